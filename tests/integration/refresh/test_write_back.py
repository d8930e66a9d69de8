"""The concurrency and memory of write-back."""

import gc
import re
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pytest

from hopvec.refresh.model_cache import ModelCache
from hopvec.refresh.policy import RefreshPolicy
from hopvec.refresh.refresher import Refresher
from hopvec.refresh.vector_writer import VectorWriter
from hopvec.runtime.worker import Worker
from hopvec.store import job_queue
from hopvec.store.database import Database
from tests.support import synthetic_graph
from tests.support.assertions import assert_vectors_current
from tests.support.in_process_worker import run_worker
from tests.support.polling import wait_until


class WriteRecordingDatabase(Database):
    """Records the number of nodes in flight at the start of each write."""

    def __init__(self, graph):
        super().__init__(graph.settings, graph.driver)
        self.in_flight_counts, self._batch_sizes, self._lock = [], [], threading.Lock()

    def run_with_options(self, statement, parameters, **options):
        if "tolerance" not in parameters:
            return super().run_with_options(statement, parameters, **options)
        with self._lock:
            self._batch_sizes.append(batch_size := len(parameters["lists"]["ids"]))
            self.in_flight_counts.append(sum(self._batch_sizes))
        try:
            time.sleep(0.02)  # so that the writes that may overlap do
            return super().run_with_options(statement, parameters, **options)
        finally:
            self._batch_sizes.remove(batch_size)


def test_index_and_new_nodes_each_reduce_nodes_in_flight(graph, client):
    synthetic_graph.create_embedding(graph, client, 2500)
    db = WriteRecordingDatabase(graph)
    writer = VectorWriter(db, RefreshPolicy(max_indexed_batch_size=50))
    refresher = Refresher(db, ModelCache(db, "cpu"), writer)

    def measure_peak_in_flight():
        db.in_flight_counts.clear()
        refresher.recompute_version(job_queue.next_fencing_token(db, client.get_embedding("w")), 1)
        return max(db.in_flight_counts)

    assert measure_peak_in_flight() > 200
    client.backfill("w")
    assert measure_peak_in_flight() == 100
    with writer.throttle.run_high_priority():
        pass
    assert measure_peak_in_flight() == 50
    assert_vectors_current(client, "w")


def test_blocked_write_does_not_block_other_writes(graph, client):
    synthetic_graph.create_embedding(graph, client)
    writer = VectorWriter(client.db)
    refresher = Refresher(client.db, client.models, writer)
    context = job_queue.next_fencing_token(client.db, client.get_embedding("w"))
    ids = np.array(
        graph.fetch_value("MATCH (n) WHERE n.w_v1 IS NOT NULL RETURN collect(id(n))[..2]")
    )
    graph.run_without_trigger("MATCH (n) WHERE id(n) IN $ids REMOVE n.w_v1", ids=ids)
    with writer.throttle.run_high_priority():
        pass
    with ThreadPoolExecutor(2) as pool:
        with client.db.hold_locks(f"MATCH (n) WHERE id(n) = {ids[0]} SET n.unwatched = 1"):
            blocked_write = pool.submit(refresher.refresh_nodes, context, 1, ids[:1])
            wait_until(lambda: graph.run("SHOW TRANSACTIONS WHERE status STARTS WITH 'Blocked'"))
            assert pool.submit(refresher.refresh_nodes, context, 1, ids[1:]).result(20) == 1
        assert blocked_write.result(60) == 1


@pytest.mark.core
def test_warm_up_covers_first_change_and_repeats_after_schema_change(graph, client):
    """Neo4j caches a plan by the statement's text, so a text that it has seen is not compiled."""
    synthetic_graph.create_embedding(graph, client)
    db = WriteRecordingDatabase(graph)
    with patch.object(db, "run_with_options", wraps=db.run_with_options) as run_statement:
        with run_worker(Worker(db, ModelCache(db, "cpu"))) as worker:
            assert db.in_flight_counts == [1]
            wait_until(worker.is_drained)
            warm_statements = {call.args[0] for call in run_statement.call_args_list}
            graph.run("CREATE INDEX FOR (n:X) ON n.anything")
            wait_until(lambda: len(db.in_flight_counts) > 1)
            graph.run("MATCH (n:U {i: 7}) SET n.x = 2.5")
            wait_until(lambda: not graph.list_jobs())
        worker_statements = {call.args[0] for call in run_statement.call_args_list}
    cold_statements = worker_statements - warm_statements
    assert [text for text in cold_statements if re.search(r":`?[UVW]\b|w_v1", text)] == []
    assert_vectors_current(client, "w")


def test_sent_arrays_are_freed_without_garbage_collection(client):
    rows = np.random.default_rng(0).random((500, 128))
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(5):
            assert (
                client.db.fetch_row("RETURN $lists.rows[9][9] AS x", lists={"rows": rows})["x"] > 0
            )
        retained_bytes, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert retained_bytes < peak_bytes / 3
