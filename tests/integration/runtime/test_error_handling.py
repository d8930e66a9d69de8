"""Dead-lettered jobs, encoding errors, large backlogs, and writes that the trigger missed."""

import json
import re
import signal
import urllib.request

import pytest

from hopvec.refresh.policy import RefreshPolicy
from hopvec.store import job_queue, trigger
from hopvec.store.jobs import RecomputeJob
from tests.support import synthetic_graph
from tests.support.assertions import assert_vectors_current
from tests.support.in_process_worker import drain_queue
from tests.support.polling import wait_until
from tests.support.ports import find_free_port


def test_malformed_jobs_are_dead_lettered_and_others_run(graph, client, cli, workers):
    synthetic_graph.create_embedding(graph, client, trigger=False)
    malformed = [
        {"embedding": "w"},
        {"embedding": "w", "nodes": 5},
        {"embedding": "w", "nodes": [1, 2]},
        {"embedding": "w", "nodes": ["k0"]},
        {"embedding": "w", "nodes": "4:x:1", "at": "noon", "state": 3},
        {"embedding": "w", "state": "waiting"},
        {"embedding": "w", "state": "waiting", "kind": "embed", "until": "never"},
        {"embedding": "w", "state": "waiting", "kind": "change", "changed": "x", "attempts": "y"},
        {"embedding": "nobody", "nodes": []},
        {"embedding": [1], "nodes": []},
        {},
    ]
    graph.run("UNWIND $jobs AS job CREATE (j:HopvecJob) SET j = job", jobs=malformed)
    graph.run(
        "MATCH (a:U {i: 0}) SET a.x = 7 "
        "CREATE (:HopvecJob {embedding: 'w', nodes: [elementId(a), '4:gone:999999']})"
    )
    workers.run_once()
    assert_vectors_current(client, "w")
    assert [job["state"] for job in graph.list_jobs()] == ["failed"] * len(malformed)
    report = cli("status", code=1).stdout
    assert "must be a list of element ids" in report
    assert "Jobs that name no embedding: 3" in report
    assert cli("retry w --discard").stdout == f"Jobs deleted: {len(malformed)}.\n"
    cli("status")


def test_encoding_error_is_reported_until_corrected(graph, client, cli):
    synthetic_graph.create_embedding(graph, client, index=True)
    graph.run("MATCH (n:U {i: 0}) SET n.pair = [1.0, 2.0, 3.0]")
    drain_queue(client, "w")
    assert_vectors_current(client, "w")
    assert re.search(r"k0: 'pair' .*3", cli("status w", code=1).stdout)
    assert "'pair'" in cli.run_failing("similar w k0", 4)
    graph.run("MATCH (n:U {i: 0}) SET n.pair = [1.0, 2.0]")
    drain_queue(client, "w")
    cli("status w")
    assert len(cli.run_json("similar w k0")) == 10


@pytest.mark.core
def test_status_counts_each_node_once_while_changes_wait(graph, client):
    synthetic_graph.create_embedding(graph, client, 100)
    generator = synthetic_graph.MutationGenerator(100, seed=12)
    for kind in ["set invalid value", "unkey", "label U", "label V", "create"] * 4:
        generator.apply_mutation(graph, kind)
        if kind == "set invalid value":
            drain_queue(client, "w")
    ((nodes, keyless, embedded, error_count),) = graph.run(
        "MATCH (n:U|V) WITH n, CASE WHEN n:U THEN n.k ELSE n.name END IS NOT NULL AS keyed "
        "RETURN sum(toInteger(keyed)), sum(toInteger(NOT keyed)), "
        "sum(toInteger(keyed AND n.w_v1 IS NOT NULL)), count(n.w_v1_problem)"
    )
    (status,) = client.status("w").versions
    assert keyless > 0 < error_count < nodes - embedded
    assert (status.nodes, status.keyless) == (nodes, keyless)
    assert (status.embedded, status.set_aside) == (embedded, error_count)


def test_job_that_exhausts_memory_is_split(graph, client, monkeypatch):
    synthetic_graph.create_embedding(graph, client, 400)
    encoder = client.models.get_embedder(client.get_embedding("w"), 1).model.encoder
    project = encoder.project

    def project_small_batch(x, degrees):
        if len(x) > 60:
            raise MemoryError("too many rows")
        return project(x, degrees)

    with monkeypatch.context() as patch:
        patch.setattr(encoder, "project", project_small_batch)
        graph.run("MATCH (n:U) SET n.x = n.i / 100.0")
        drain_queue(client, "w", expected_error=MemoryError)
    assert graph.list_jobs() == []
    assert_vectors_current(client, "w")


def test_failing_node_is_isolated_and_can_be_retried(graph, client, cli, monkeypatch):
    synthetic_graph.create_embedding(graph, client, 200)
    features = client.models.get_embedder(client.get_embedding("w"), 1).model.features
    encode = features.encode

    def encode_unless_poisoned(nodes):
        if "poison" in nodes.keys:
            raise MemoryError("the poisoned node")
        return encode(nodes)

    with monkeypatch.context() as patch:
        patch.setattr(features, "encode", encode_unless_poisoned)
        graph.run("CREATE (:U {k: 'poison'}) WITH 1 AS one MATCH (n:U) SET n.x = n.i / 100.0")
        drain_queue(client, "w", expected_error=MemoryError)
    (job,) = graph.list_jobs()
    assert (job["state"], job["attempts"]) == ("failed", RefreshPolicy.max_attempts)
    assert client.verify("w")[0].examples == ["poison"]
    assert "MemoryError: the poisoned node" in cli("status", code=1).stdout
    cli("retry w")
    drain_queue(client, "w")
    assert_vectors_current(client, "w")


def test_huge_transaction_queues_one_small_job(graph, client):
    synthetic_graph.create_embedding(graph, client)
    graph.run(
        "MATCH (hub:U {i: 0}) UNWIND range(1, $count) AS i CREATE (hub)-[:S]->(:W {k: 'bulk' + i})",
        count=trigger.MAX_JOB_SIZE // 2 + 1,
    )
    (job,) = graph.list_jobs()
    assert job["kind"] == "rescan"
    assert len(json.dumps(job)) < 200
    drain_queue(client, "w")
    assert_vectors_current(client, "w")


def test_rekey_of_large_hub_queues_recompute(graph, client, monkeypatch):
    monkeypatch.setattr(trigger, "MAX_JOB_SIZE", 5)
    synthetic_graph.create_embedding(graph, client)
    graph.run("MATCH (hub:U {i: 0}) SET hub.k = 'moved'")
    assert [job["kind"] for job in graph.list_jobs()] == ["rescan"]


def test_long_backlog_becomes_one_recompute(graph, client, cli, workers):
    synthetic_graph.create_embedding(graph, client, 300)
    with graph.driver.session() as session:
        session.run(
            "MATCH (n:U) UNWIND range(1, 12) AS round "
            "CALL (n, round) { SET n.x = n.x + round / 1000.0 } IN TRANSACTIONS OF 1 ROW"
        ).consume()
    assert cli.run_json("status w")[0]["queued"] > 1000
    assert "Start `hopvec worker`" in cli("status w --max-lag 0.001s", code=1).stdout
    cli("status w --max-lag 1h")
    assert "kind=rescan" in workers.run_once()
    assert_vectors_current(client, "w")


def test_worker_repairs_writes_that_trigger_missed(graph, client, cli, workers):
    synthetic_graph.create_embedding(graph, client, 100)
    generator = synthetic_graph.MutationGenerator(100, seed=3)
    for verb, state in [("stop", "paused"), ("drop", "missing")]:
        graph.run_system_query(f"CALL apoc.trigger.{verb}('neo4j', 'hopvec_w')")
        wait_until(lambda: graph.list_triggers() != {"hopvec_w": False})
        for _ in range(20):
            generator.apply_mutation(graph)
        assert f"The trigger is {state}" in cli("status", code=1).stdout
        cli("verify w", code=1)
        workers.run_once()
        assert graph.list_triggers() == {"hopvec_w": False}
        cli("verify w")


@pytest.mark.parametrize("with_trigger", [False, True])
def test_consistency_check_finds_offline_import(graph, client, workers, with_trigger):
    synthetic_graph.create_embedding(graph, client, 900, trigger=with_trigger)
    generator = synthetic_graph.MutationGenerator(900, seed=4)
    for _ in range(60):
        statement, parameters = generator.draw_mutation()
        graph.run_without_trigger(statement, **parameters)
    assert client.verify("w")[0].wrong > 20
    if with_trigger:
        workers.start("--scan-every", "0s")
        wait_until(lambda: not client.verify("w")[0].wrong)
    else:
        workers.run_once()
        assert_vectors_current(client, "w")


def test_worker_once_fails_if_trigger_cannot_be_installed(graph, client, workers):
    synthetic_graph.create_embedding(graph, client)
    graph.run_system_query("CALL apoc.trigger.drop('neo4j', 'hopvec_w')")
    wait_until(lambda: not graph.list_triggers())
    # No statement can hold this name, so every attempt to install the trigger fails.
    graph.run_without_trigger(
        "MATCH (e:HopvecEmbedding) SET e.definition = replace(e.definition, $old, $new)",
        old='"name":"W"',
        new='"name":""',
    )
    worker = workers.launch("--once")
    assert worker.wait(60) == 2
    assert "Error: Cypher cannot hold the name" in workers.read_log(worker)


def test_verify_samples_and_repairs(graph, client, cli):
    synthetic_graph.create_embedding(graph, client)
    graph.run_without_trigger("MATCH (n:U {i: 1}) SET n.w_v1 = [x IN n.w_v1 | x + 0.01]")
    assert "1 wrong (k1)" in cli("verify w", code=1).stdout
    assert cli.run_json("verify w --sample 1000", code=1)[0]["wrong"] == 1
    assert cli.run_json("verify w --repair")[0]["wrong"] == 1
    assert cli.run_json("verify w --sample 5")[0]["checked"] == 5
    cli("verify w")


def test_worker_reports_metrics_and_finishes_task_on_sigterm(graph, client, cli, workers):
    synthetic_graph.create_embedding(graph, client, 4000)
    port = find_free_port()
    worker = workers.start("--json", "--metrics-port", str(port))
    assert [info["device"] for info in cli.run_json("status w")[0]["workers"]] == ["cpu"]
    graph.run("CREATE (:U {k: 'new', x: 1})")
    client.wait_until_fresh("w")

    def read_metrics():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}") as response:
            return response.read().decode()

    wait_until(lambda: 'hopvec_jobs_total{embedding="w",kind="change"} 1.0' in read_metrics())
    assert 'hopvec_vectors_written_total{embedding="w"} 1.0' in read_metrics()
    graph.run_without_trigger("MATCH (n:U) SET n.x = n.x + 0.05")
    job_queue.add_jobs(client.db, client.get_embedding("w"), [RecomputeJob()])
    wait_until(lambda: graph.list_jobs()[0]["state"] == "running")
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(60) == 0
    assert graph.list_jobs() == []
    assert_vectors_current(client, "w")
    assert cli.run_json("status w")[0]["workers"] == []
    events = [
        json.loads(line)["event"] for line in re.findall("^{.*", workers.read_log(worker), re.M)
    ]
    assert (events[0], events[-1]) == ("worker_started", "worker_stopped")
    assert graph.settings.password not in workers.read_log(worker)
