"""Promise 5: no statement of the application fails beside hopvec's writes.

benchmarks/deadlocks.py is the long version.
"""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from hopvec.store.database import Database
from tests.support.application import (
    BULK_FORMS,
    BULK_UPDATES,
    Application,
    cycle_versions,
    embed_items,
)
from tests.support.assertions import assert_vectors_current

NODE_COUNT = 2000


def test_application_statements_succeed_without_retries(graph, client, workers, tmp_path):
    embed_items(graph, client, NODE_COUNT, index=True)
    workers.start()
    application, stopped = Application(graph, NODE_COUNT, tmp_path, seed=1), threading.Event()
    with ThreadPoolExecutor(1) as executor:
        cycles = executor.submit(cycle_versions, client, stopped.is_set)
        try:
            for _ in range(150):
                application.run_unmanaged_transaction()
                application.sleep_randomly(0.03)
            batch_sizes = itertools.cycle([20, 100, 1000, 100, 10_000])
            for form, update in itertools.product(BULK_FORMS, BULK_UPDATES):
                application.run_bulk_statement(form, update, next(batch_sizes), 600)
                application.sleep_randomly(0.3)
        finally:
            stopped.set()
        assert cycles.result() >= 1
    assert application.errors == []
    client.wait_until_fresh("items", 300)
    assert_vectors_current(client, "items")


def test_small_writes_keep_backfill_batches_large(graph, client, monkeypatch):
    embed_items(graph, client, NODE_COUNT)
    batch_sizes, stopped, run_with_options = [], threading.Event(), Database.run_with_options

    def record_batch_size(database, statement, parameters, **options):
        rows = run_with_options(database, statement, parameters, **options)
        if "tolerance" in parameters and rows[0]["admitted"]:
            batch_sizes.append(len(parameters["lists"]["ids"]))
        return rows

    def write_single_nodes():
        for node_id in itertools.takewhile(lambda _: not stopped.wait(0.01), itertools.count()):
            graph.run_auto_commit(
                "MATCH (n:Item {id: $id}) SET n.views = 1", id=node_id % NODE_COUNT
            )

    monkeypatch.setattr(Database, "run_with_options", record_batch_size)
    with ThreadPoolExecutor(1) as executor:
        stream = executor.submit(write_single_nodes)
        try:
            client.backfill("items", index=False)
        finally:
            stopped.set()
        stream.result()
    assert sum(batch_sizes) == NODE_COUNT
    assert NODE_COUNT / len(batch_sizes) > 12
