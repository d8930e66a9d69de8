"""Inject faults into real processes while writers change the graph, and check every vector."""

import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from random import Random

import redis
from neo4j.exceptions import ClientError, IncompleteCommit

from hopvec.store.job_queue import DEFAULT_LEASE_SECONDS
from tests.support import synthetic_graph
from tests.support.assertions import assert_vectors_current
from tests.support.cli_runner import HOPVEC_COMMAND
from tests.support.polling import wait_until

NODE_COUNT = 500
WRITER_COUNT = 3
WORKER_COUNT = 2
# These end in a full recompute, which would hide another fault's damage, so they need own rounds.
RECOMPUTING_FAULTS = ["restart_neo4j", "drop_trigger", "pause_trigger", "kill_backfill"]
INCREMENTAL_FAULTS = ["kill_worker", "freeze_worker", "flush_redis", "restart_redis"]

# Two writers may delete one node. Any other error, above all the trigger's, fails the test.
_WRITER_CONFLICT_CODES = ("EntityNotFound", "ConstraintValid")
_LIST_LEASE_HOLDERS = (
    "MATCH (j:HopvecJob {state: 'running'}) WHERE j.until > $minExpiry RETURN collect(j.worker)"
)


class FaultInjector:
    """Each name in the two lists of faults is a method.

    Attributes:
        max_recovery_seconds: The longest time from a worker's death until its jobs were claimed.
    """

    def __init__(self, servers, graph, client, workers, seed, changes_per_fault):
        self._servers, self._graph, self._client, self._workers = servers, graph, client, workers
        self._random, self._changes_per_fault = Random(seed), changes_per_fault
        self._generators = [
            synthetic_graph.MutationGenerator(NODE_COUNT, seed * WRITER_COUNT + index)
            for index in range(WRITER_COUNT)
        ]
        self._change_counts = [0] * WRITER_COUNT
        self._pending_threads = []
        self.fault_count = self._neo4j_restart_count = 0
        self.max_recovery_seconds = 0.0
        synthetic_graph.create_embedding(graph, client, NODE_COUNT, fanouts=(5, 3))
        self._processes = [workers.start() for _ in range(WORKER_COUNT)]

    @property
    def change_count(self):
        return sum(self._change_counts)

    def run_round(self, faults):
        """Inject `faults` under load, let the queue drain, and compare every vector."""
        with self._run_writers() as writers:
            for fault in faults:
                self._wait_for_changes(self.change_count + self._changes_per_fault, writers)
                getattr(self, fault)()
                self.fault_count += 1
                self._supervise_workers()
        wait_until(lambda: self._supervise_workers() or self._is_trigger_running())
        wait_until(lambda: self._supervise_workers() or self._is_restart_recorded())
        self._client.wait_until_fresh("w", 120)
        while self._pending_threads:
            self._pending_threads.pop().join()
            time.sleep(1)  # the resumed worker now attempts its stale writes
        wait_until(lambda: not self._graph.list_jobs())
        assert_vectors_current(self._client, "w")
        self._supervise_workers()
        self._restore_nodes()

    def kill_worker(self):
        process, worker_id = self._suspend_lease_holder()
        process.kill()
        process.wait()
        self._start_thread(threading.Thread(target=self._measure_recovery, args=(worker_id,)))
        self._processes[self._processes.index(process)] = self._workers.launch()

    def freeze_worker(self):
        process, _ = self._suspend_lease_holder()
        self._start_thread(
            threading.Timer(DEFAULT_LEASE_SECONDS + 3, process.send_signal, [signal.SIGCONT])
        )

    def flush_redis(self):
        with redis.Redis.from_url(self._graph.settings.redis_url) as broker:
            broker.flushall()

    def restart_redis(self):
        self._restart_server("redis")

    def restart_neo4j(self):
        self._neo4j_restart_count += 1
        self._restart_server("neo4j")

    def drop_trigger(self):
        self._graph.run_system_query("CALL apoc.trigger.drop('neo4j', 'hopvec_w')")
        time.sleep(0.3)

    def pause_trigger(self):
        self._graph.run_system_query("CALL apoc.trigger.stop('neo4j', 'hopvec_w')")
        time.sleep(0.3)

    def kill_backfill(self):
        client = self._client
        for old_version in client.versions("w")[1:]:
            client.retire("w", old_version.version)
        version = client.train("w", method="untrained", dim=8, fanouts=(3, 2)).version
        with subprocess.Popen(
            [*HOPVEC_COMMAND, "backfill", "w", "--no-index"],
            env={**os.environ, **self._graph.settings.to_environment()},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as backfill:
            assert any(b"Reading properties" in line for line in backfill.stderr)
            time.sleep(self._random.uniform(0, 0.1))
            backfill.kill()
        client.backfill("w", version, index=False)

    def _wait_for_changes(self, target_count, writers):
        wait_until(
            lambda: self.change_count >= target_count or any(writer.done() for writer in writers),
            300,
        )

    def _start_thread(self, thread):
        self._pending_threads.append(thread)
        thread.start()

    def _supervise_workers(self):
        """A worker refuses to start while a server is down. Once started, it must never exit."""
        for index, process in enumerate(self._processes):
            if process.poll() is not None:
                log = self._workers.read_log(process)
                assert "Cannot reach" in log and "worker_started" not in log, log
                self._processes[index] = self._workers.launch()

    def _measure_recovery(self, worker_id):
        start_time, restart_count = time.monotonic(), self._neo4j_restart_count
        count_leased_jobs = "MATCH (j:HopvecJob {worker: $id}) RETURN count(j)"
        wait_until(lambda: not self._graph.fetch_value(count_leased_jobs, id=worker_id), 600)
        if restart_count == self._neo4j_restart_count:
            seconds = time.monotonic() - start_time
            self.max_recovery_seconds = max(self.max_recovery_seconds, seconds)

    def _restart_server(self, server):
        self._servers.stop(server, kill=True)
        assert self._servers.start() == self._graph.settings

    def _is_trigger_running(self):
        return self._graph.list_triggers() == {"hopvec_w": False}

    def _is_restart_recorded(self):
        start_time = self._graph.fetch_value(
            "CALL dbms.queryJmx('java.lang:type=Runtime') YIELD attributes "
            "RETURN attributes.StartTime.value"
        )
        instance_id = self._graph.fetch_value("MATCH (e:HopvecEmbedding) RETURN e.epoch") or ""
        return instance_id.endswith(str(start_time))

    def _suspend_lease_holder(self):
        """Suspend a worker while it holds a fresh lease, and return its process and id."""

        def try_suspend():
            self._supervise_workers()
            min_expiry = (time.time() + DEFAULT_LEASE_SECONDS - 1) * 1000
            for worker_id in self._graph.fetch_value(_LIST_LEASE_HOLDERS, minExpiry=min_expiry):
                for process in self._processes:
                    if worker_id in self._workers.read_log(process):
                        process.send_signal(signal.SIGSTOP)
                        time.sleep(0.05)
                        holders = self._graph.fetch_value(_LIST_LEASE_HOLDERS, minExpiry=min_expiry)
                        if worker_id in holders:
                            return process, worker_id
                        process.send_signal(signal.SIGCONT)
            return None

        return wait_until(try_suspend)

    @contextmanager
    def _run_writers(self):
        stop_event = threading.Event()

        def write_changes(index):
            while not stop_event.wait(0.01):
                with suppress(IncompleteCommit):
                    try:
                        self._generators[index].apply_mutation(self._graph)
                        self._change_counts[index] += 1
                    except ClientError as error:
                        if not any(code in error.code for code in _WRITER_CONFLICT_CODES):
                            raise

        with ThreadPoolExecutor(WRITER_COUNT) as pool:
            writers = [pool.submit(write_changes, index) for index in range(WRITER_COUNT)]
            try:
                yield writers
            finally:
                stop_event.set()
            for writer in writers:
                writer.result()

    def _restore_nodes(self):
        """The mutations delete more than they create, and an empty graph would prove nothing."""
        self._graph.run(
            "UNWIND range(0, $size - 1) AS i WITH i WHERE NOT EXISTS { (:Any {i: i}) } "
            "CREATE (:Any {i: i, x: i % 7})",
            size=NODE_COUNT,
        )
        self._graph.run(
            "MATCH (n:Any) WHERE n.i < $size AND (n.k IS NULL OR NOT (n:U OR n:V OR n:W)) "
            "SET n:U, n.k = randomUUID(), n.name = randomUUID() "
            "WITH n MATCH (hub:Any {i: n.i % 11}) CREATE (n)-[:R]->(hub)",
            size=NODE_COUNT,
        )
