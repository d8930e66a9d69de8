"""hopvec as a Celery application: its commands, Flower, its queues, and a broker that fails."""

import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import redis

from hopvec.errors import NotReadyError
from hopvec.store import job_queue
from hopvec.store.jobs import TrainJob
from tests.support.application import embed_items
from tests.support.assertions import assert_vectors_current
from tests.support.polling import wait_until
from tests.support.ports import find_free_port

CELERY_COMMAND = [sys.executable, "-m", "celery", "-A", "hopvec.tasks"]
HEALTH_CHECK_PATH = Path(__file__).parents[3] / "docker" / "healthcheck.py"
CHANGE_PRICE = "MATCH (n:Item {id: 0}) SET n.price = n.price + 1"
CRASHING_WORKER = """
from unittest.mock import patch
from hopvec_cli.main import main
with patch("celery.worker.consumer.Consumer.start", side_effect=RuntimeError("injected")):
    main(["worker"])
"""


@pytest.fixture
def environment(graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return {**os.environ, **graph.settings.to_environment()}


def run_command(command, environment):
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


@contextmanager
def run_celery(arguments, environment, log_path):
    with log_path.open("w") as log:
        command = [*CELERY_COMMAND, *arguments]
        with subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process:
            try:
                yield process
            finally:
                process.kill()


def fetch_flower_tasks(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), opener.open(f"http://127.0.0.1:{port}/api/tasks", timeout=10) as reply:
        return list(json.load(reply).values())
    return []


def test_celery_commands_and_flower_show_the_tasks(graph, client, environment, tmp_path):
    embed_items(graph, client, 30)
    flower_port = find_free_port()
    other_broker = socket.create_server(("127.0.0.1", 0))
    environment["CELERY_BROKER_URL"] = f"redis://127.0.0.1:{other_broker.getsockname()[1]}/0"
    environment["FLOWER_UNAUTHENTICATED_API"] = "true"
    worker_log, flower_log = tmp_path / "worker.log", tmp_path / "flower.log"
    flower_arguments = ["flower", "--address=127.0.0.1", f"--port={flower_port}"]

    def has_task(name, state):
        tasks = fetch_flower_tasks(flower_port)
        return any((task["name"], task["state"]) == (name, state) for task in tasks)

    def change_until_reported():
        graph.run(CHANGE_PRICE)
        client.wait_until_fresh("items")
        return has_task("hopvec.refresh", "SUCCESS")

    with (
        other_broker,
        run_celery(["worker", "-E", "-n", "test@host"], environment, worker_log) as worker,
        run_celery(flower_arguments, environment, flower_log),
    ):
        wait_until(lambda: "worker_started" in worker_log.read_text() or worker.poll() is not None)
        assert worker.poll() is None, worker_log.read_text()
        wait_until(change_until_reported)
        bad_job = TrainJob("request", '{"method": "no such method"}')
        job_queue.add_jobs(client.db, client.get_embedding("items"), [bad_job])
        wait_until(lambda: has_task("hopvec.train", "FAILURE"))

        options = ["--destination", "test@host", "--timeout", "20"]
        assert (
            "test@host: OK"
            in run_command([*CELERY_COMMAND, "status", *options], environment).stdout
        )
        inspect_command = [*CELERY_COMMAND, "inspect", "--json", *options, "registered"]
        assert json.loads(run_command(inspect_command, environment).stdout) == {
            "test@host": ["hopvec.backfill", "hopvec.refresh", "hopvec.train"]
        }
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(60) == 0
        other_broker.setblocking(False)
        with pytest.raises(BlockingIOError):
            other_broker.accept()
    assert client.status("items").workers == []
    assert_vectors_current(client, "items")
    assert graph.settings.password not in worker_log.read_text() + flower_log.read_text()
    with redis.Redis.from_url(graph.settings.redis_url) as broker:
        assert {key.split(b".")[0] for key in broker.scan_iter()} == {b"hopvec"}


def test_each_worker_serves_only_its_queues(graph, client, workers):
    embed_items(graph, client, 30)
    gpu_worker = workers.start("--queues", "train,backfill", "--concurrency", "2")
    graph.run(CHANGE_PRICE)
    client.train("items", method="untrained", dim=4, distributed=True)
    assert client.backfill("items", distributed=True, index=False).nodes == 30
    assert "No worker serves the refresh queue" in " ".join(client.status("items").faults)
    assert len(graph.list_jobs()) == 1

    cpu_worker = workers.start("-Q", "refresh")
    client.wait_until_fresh("items")
    assert_vectors_current(client, "items")
    gpu_worker.send_signal(signal.SIGTERM)
    assert gpu_worker.wait(60) == 0
    with pytest.raises(NotReadyError, match="No worker is running on the train queue"):
        client.train("items", method="untrained", distributed=True)
    for process, expected_types in [(gpu_worker, {"train", "embed"}), (cpu_worker, {"change"})]:
        log = workers.read_log(process)
        assert {kind for kind in ("train", "embed", "change") if f"kind={kind}" in log} == (
            expected_types
        )


def test_worker_refreshes_while_redis_hangs_or_is_down(servers, graph, client, workers):
    embed_items(graph, client, 30)
    worker = workers.start()

    def assert_change_is_refreshed():
        graph.run(CHANGE_PRICE)
        client.wait_until_fresh("items", 30)
        assert_vectors_current(client, "items")

    assert_change_is_refreshed()
    with redis.Redis.from_url(graph.settings.redis_url) as broker:
        broker.replicaof("127.0.0.1", broker.connection_pool.connection_kwargs["port"])
        assert_change_is_refreshed()  # on a read-only replica, as after a failover
        broker.replicaof("NO", "ONE")
        broker.client_pause(600_000)
    try:
        assert_change_is_refreshed()
        servers.stop("redis", kill=True)
        assert_change_is_refreshed()
    finally:
        servers.stop("redis", kill=True)
        servers.start()
    assert_change_is_refreshed()
    assert worker.poll() is None


def test_model_load_error_is_reported_until_it_clears(graph, client, workers, environment):
    embed_items(graph, client, 30)
    graph.run("MATCH (m:HopvecModel) SET m.backup = m.artifact, m.artifact = $data", data=b"bad")
    workers.start()
    graph.run(CHANGE_PRICE)
    (fault,) = wait_until(lambda: client.status("items").faults)
    assert "cannot serve it. The model items@1" in fault
    result = run_command([sys.executable, HEALTH_CHECK_PATH], environment)
    assert (result.returncode, "cannot serve items" in result.stderr) == (1, True)

    graph.run("MATCH (m:HopvecModel) SET m.artifact = m.backup")
    client.wait_until_fresh("items")
    wait_until(lambda: not client.status("items").faults)
    assert run_command([sys.executable, HEALTH_CHECK_PATH], environment).returncode == 0
    assert_vectors_current(client, "items")


def test_crashed_worker_exits_with_nonzero_code(graph, environment):
    result = run_command([sys.executable, "-c", CRASHING_WORKER], environment)
    assert (result.returncode, "injected" in result.stderr) == (1, True)
    assert graph.run("MATCH (w:HopvecWorker) RETURN w") == []
