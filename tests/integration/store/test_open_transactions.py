"""An open transaction of the application delays only the vectors of the nodes that it locks."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from hopvec.errors import NotReadyError
from hopvec.store import transactions
from tests.support.application import embed_items
from tests.support.assertions import assert_vectors_current
from tests.support.polling import wait_until

LOCK_ITEM = "MATCH (n:Item {id: 0}) SET n.note = 'held'"
CHANGE_NEIGHBORS = "MATCH (:Item {id: 0})--(m) SET m.price = m.price + 50"


def list_stale_keys(client):
    (result,) = client.verify("items", 1)
    return result.examples


@pytest.mark.core
def test_worker_defers_only_locked_node(graph, client, cli, workers):
    def is_every_job_deferred():
        return all("blockedBy" in job for job in graph.list_jobs())

    embed_items(graph, client, 200)
    workers.start()
    with graph.hold_transaction(LOCK_ITEM) as transaction_id:
        for _ in range(3):
            graph.run_auto_commit(CHANGE_NEIGHBORS)
            graph.run_auto_commit("CREATE (:Item {id: toInteger(1e6 + rand() * 1e9), price: 1})")
            wait_until(lambda: list_stale_keys(client) == ["0"] and is_every_job_deferred())
        # A node joins the job that waits for its lock, unless that job is running at that moment.
        jobs = graph.list_jobs()
        assert {(job["blockedBy"], len(job["embed"])) for job in jobs} == {(transaction_id, 1)}
        assert len(jobs) <= 3
        wait_until(lambda: client.status("items").faults)
        assert f"wait for a lock of {transaction_id} (user 'neo4j'" in cli("status", code=1).stdout
        assert cli.run_json("status items", code=1)[0]["waiting_for"] == [transaction_id]
        with pytest.raises(NotReadyError, match=f"still has {len(jobs)} earlier jobs"):
            client.wait_until_fresh("items", 0.5)
    client.wait_until_fresh("items")
    assert_vectors_current(client, "items")
    cli("status")

    # A new node that is locked before its first vector does not stall the others.
    graph.run_without_trigger("CREATE (:Item {id: -1, price: 1})")
    with graph.hold_transaction("MATCH (n:Item {id: -1}) SET n.note = 'held'"):
        graph.run(client.statements("items")[1], id=-1)
        graph.run("CREATE (:Item {id: -2, price: 2})")
        wait_until(lambda: list_stale_keys(client) == ["-1"])
    client.wait_until_fresh("items")
    assert_vectors_current(client, "items")


@pytest.mark.parametrize("has_apoc", [True, False])
def test_backfill_and_retire_write_locked_nodes_last(graph, client, monkeypatch, has_apoc):
    if not has_apoc:
        monkeypatch.setattr("hopvec.store.server_features._can_run", lambda *_, **__: False)
    embed_items(graph, client, 900, trigger=False)
    lock_items = "MATCH (n:Item) WHERE n.id % 100 = 0 SET n.note = rand()"
    count_vectors = "MATCH (n:Item) RETURN count(n.items_v1)"
    with ThreadPoolExecutor(1) as executor:
        for command, expected_count in [
            (lambda: client.retire("items", 1), 9),
            (lambda: client.backfill("items", index=False), 891),
        ]:
            with graph.hold_transaction(lock_items) as transaction_id:
                future = executor.submit(command)
                wait_until(lambda count=expected_count: graph.fetch_value(count_vectors) == count)
                wait_until(lambda id=transaction_id: client.status("items").waiting_for == [id])
                graph.run_auto_commit("MATCH (n:Item) WHERE n.id % 100 > 0 SET n.note = rand()")
                assert not future.done()
            future.result()
    assert_vectors_current(client, "items")


def test_schema_changes_do_not_block_application(graph, client):
    """A waiting schema change blocks its whole label, and deadlocks with IN TRANSACTIONS."""
    graph.run("CREATE CONSTRAINT FOR (n:Item) REQUIRE n.id IS UNIQUE")  # a seek locks the label
    embed_items(graph, client, 100)
    phases = []
    client.progress = lambda phase, *_: phases.append(phase)
    lock_label = "CREATE (:Item {id: -1})"
    with ThreadPoolExecutor(2) as executor:
        with graph.hold_transaction(lock_label) as transaction_id:
            backfill = executor.submit(client.backfill, "items")

            def write_until_reported():
                graph.run_auto_commit("MATCH (n:Item {id: 1}) SET n.note = rand()")
                return f"Waiting for {transaction_id}" in phases

            assert executor.submit(wait_until, write_until_reported).result(timeout=60)
        assert backfill.result().active

        drop = executor.submit(client.drop, "items")
        bulk = executor.submit(
            graph.run_auto_commit,
            "UNWIND range(0, 49) AS id CALL (id) { MATCH (n:Item {id: id}) "
            "CALL apoc.util.sleep(60) SET n.note = 1 } IN TRANSACTIONS OF 2 ROWS",
        )
        bulk.result(timeout=60)
        drop.result(timeout=60)
    assert graph.run("SHOW VECTOR INDEXES") == []


def test_lock_timeout_error_names_blocking_transaction(graph, client, monkeypatch):
    embed_items(graph, client, 50)
    monkeypatch.setattr("hopvec.store.node_writer.COMMAND_TIMEOUT_SECONDS", 0.3)
    with (
        graph.hold_transaction(LOCK_ITEM) as transaction_id,
        pytest.raises(NotReadyError, match=f"Timed out .* waiting for {transaction_id}"),
    ):
        client.retire("items", 1)
    assert not any(
        transaction.is_own and transaction.wait_ms
        for transaction in transactions.list_open_transactions(client.db).values()
    )
    client.retire("items", 1)
    assert graph.fetch_value("MATCH (n:Item) RETURN count(n.items_v1_stamp)") == 0


def test_retire_waits_for_search_started_before_activation(graph, client, monkeypatch):
    monkeypatch.setattr("hopvec.operations.versions._GRACE_SECONDS", 0.1)
    embed_items(graph, client, 50, index=True)
    client.train("items", method="untrained", dim=8)
    client.backfill("items", 2)
    slow_search = (
        "MATCH (e:HopvecEmbedding {name: 'items'}), (a:Item {id: 0}) "
        "WITH collect([a, e.property])[0] AS start CALL apoc.util.sleep(4000) "
        "MATCH (b:Item) RETURN start[1], "
        "count(vector.similarity.cosine(start[0][start[1]], b[start[1]]))"
    )
    is_sleeping = (
        "SHOW TRANSACTIONS YIELD currentQuery, currentQueryStatus, pageHits "
        "WHERE currentQuery = $text AND currentQueryStatus = 'running' AND pageHits > 2 RETURN 1"
    )
    with ThreadPoolExecutor(1) as executor:
        search = executor.submit(graph.run, slow_search)
        wait_until(lambda: graph.run(is_sleeping, text=slow_search))
        client.activate("items", 2)
        client.retire("items", 1)
        assert search.result() == [("items_v1", 50)]
