"""Interaction between hopvec's writes and the application's APOC triggers."""

import pytest

from hopvec.store.application_triggers import GUARD
from hopvec_cypher import cypher
from tests.support.application import embed_items, load_items
from tests.support.assertions import assert_vectors_current
from tests.support.in_process_worker import drain_queue
from tests.support.polling import wait_until

SET_UPDATED_AT = """
UNWIND [$assignedNodeProperties, $removedNodeProperties] AS changes
UNWIND keys(changes) AS key UNWIND changes[key] AS change
WITH DISTINCT change.node AS n WHERE n:Item {condition}
SET n.updatedAt = timestamp()
"""
UNWIND_NET_PRICE_CHANGES = (
    "UNWIND $assignedNodeProperties.netPrice AS change WITH change.node AS n "
)


def read_timestamps(graph):
    return dict(graph.run("MATCH (n:Item) RETURN n.id, n.updatedAt"))


@pytest.mark.parametrize("phase", ["before", "afterAsync"])
def test_commands_fail_before_trigger_overwrites_data(graph, client, cli, phase):
    load_items(graph, 60)
    graph.run("MATCH (n:Item) SET n.updatedAt = n.id")
    statement, expected_timestamps = SET_UPDATED_AT.format(condition=""), read_timestamps(graph)
    graph.install_trigger("audit", statement, phase)
    assert GUARD in cli("create items --label Item --key id --feature price").stderr
    client.train("items", method="untrained", dim=8)
    message = cli.run_failing("backfill items", 4)
    assert "The trigger 'audit'" in message
    assert GUARD in cli("status", code=1).stdout
    assert client.versions("items")[0].state == "trained"

    graph.install_trigger("audit", message.rpartition("statement: ")[2] + statement, phase)
    cli("backfill items --no-index")
    assert_vectors_current(client, "items")

    graph.run_without_trigger("MATCH (n:Item {id: 5}) REMOVE n.items_v1")
    graph.install_trigger("audit", statement, phase)
    for command in ("verify items --repair", "retire items@1"):
        assert GUARD in cli.run_failing(command, 4)
    assert GUARD in cli("drop items --yes", code=4).stderr
    assert not client.get_embedding("items").dropping
    assert read_timestamps(graph) == expected_timestamps


def test_worker_stops_writing_on_single_node_trigger_conflict(graph, client, cli, workers):
    embed_items(graph, client, 300)
    graph.run("MATCH (n:Item) SET n.updatedAt = n.id")
    worker, expected_timestamps = workers.start(), read_timestamps(graph)
    statement = SET_UPDATED_AT.format(condition="AND n.id = 299")
    graph.install_trigger("audit", statement)
    graph.run("MATCH (:Item {id: 299})--(m) SET m.price = m.price + 50")
    wait_until(lambda: GUARD in " ".join(client.status("items").faults))
    assert GUARD in workers.read_log(worker)
    single_pass_worker = workers.launch("--once")
    assert single_pass_worker.wait(60) == 4
    assert read_timestamps(graph) == expected_timestamps
    assert {job["state"] for job in graph.list_jobs()} <= {"waiting", "running"}

    graph.install_trigger("audit", GUARD + statement)
    client.wait_until_fresh("items")
    assert_vectors_current(client, "items")
    assert read_timestamps(graph) == expected_timestamps
    wait_until(lambda: not client.status("items").faults)  # after the worker's next heartbeat


@pytest.mark.parametrize(
    ("phase", "clauses"),
    [
        ("before", "SET n.price = n.netPrice * 1.2"),
        ("before", "MATCH (n)--(m) SET m.price = n.netPrice"),
        ("before", "MATCH (hub:Item {id: 99}) MERGE (n)-[:LINK]->(hub)"),
        ("afterAsync", "CALL apoc.util.sleep(200) SET n.price = n.netPrice * 1.2"),
    ],
)
def test_trigger_derived_properties_are_refreshed(graph, client, cli, phase, clauses):
    embed_items(graph, client, 100)
    graph.install_trigger("derive", UNWIND_NET_PRICE_CHANGES + clauses, phase)
    assert "The trigger is outdated" in cli("status", code=1).stdout
    client.backfill("items", index=False)
    drain_queue(client, "items")
    graph.run("MATCH (n:Item) WHERE n.id < 4 SET n.netPrice = 70 - n.id")
    assert {job["kind"] for job in graph.list_jobs()} == {"change"}
    assert drain_queue(client, "items") >= 4
    assert_vectors_current(client, "items")


def test_lock_probe_does_not_fire_guarded_trigger(graph, client):
    """A probe's inner transactions lack the metadata that the guard tests."""
    load_items(graph, 10)
    graph.install_trigger("count", f"{GUARD} CREATE (:Commit)")
    node_ids = graph.fetch_value("MATCH (n:Item) RETURN collect(id(n))")
    client.db.run(cypher("catalog/create_tokens"))
    client.db.run(cypher("transactions/probe_locks"), lists={"ids": node_ids})
    assert graph.fetch_value("MATCH (n:Commit) RETURN count(n)") == 0
    graph.run("MATCH (n:Item) SET n.views = 1")
    assert graph.fetch_value("MATCH (n:Commit) RETURN count(n)") == 1


def test_trigger_without_input_writes_queues_no_job(graph, client):
    embed_items(graph, client, 50)
    graph.install_trigger("audit", GUARD + SET_UPDATED_AT.format(condition=""))
    assert client.status("items").trigger == "running"
    graph.run("MATCH (n:Item) SET n.views = 1")
    assert graph.list_jobs() == []
