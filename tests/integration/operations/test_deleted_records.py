"""The application deletes hopvec's own nodes, as a clean-up of unconnected nodes does."""

import pytest

from tests.support.application import embed_items
from tests.support.assertions import assert_vectors_current
from tests.support.in_process_worker import drain_queue
from tests.support.polling import wait_until

DELETE_UNCONNECTED = "MATCH (n) WHERE NOT (n)--() DELETE n"


@pytest.mark.core
def test_cleanup_keeps_models_and_replaces_jobs_with_rescan(graph, client):
    embed_items(graph, client, 100)
    client.train("items", method="untrained", dim=8)
    graph.run("MATCH (n:Item) WHERE n.id < 20 SET n.price = 100 - n.price")
    (job,) = graph.list_jobs()
    delete_batch = "MATCH (n) WHERE NOT (n)--() WITH n LIMIT 2 DELETE n RETURN count(*)"
    wait_until(lambda: graph.fetch_value(delete_batch) == 0, 20)
    assert [version.state for version in client.versions("items")] == ["live", "trained"]
    assert {replacement["kind"] for replacement in graph.list_jobs()} == {"rescan"}
    assert min(replacement["at"] for replacement in graph.list_jobs()) == job["at"]
    assert drain_queue(client, "items") >= 20
    assert_vectors_current(client, "items")


def test_worker_restores_deleted_relationships_and_survives_cleanups(graph, client, workers):
    embed_items(graph, client, 100)
    graph.run("MATCH ()-[r:HOPVEC_RETAINS]->() DELETE r")
    workers.start()
    wait_until(lambda: graph.fetch_value("MATCH (m:HopvecModel) RETURN COUNT { (m)--() }"))
    for node_id in range(60):
        graph.run_auto_commit("MATCH (n:Item {id: $id}) SET n.price = 100 - n.price", id=node_id)
        if node_id % 3 == 0:
            graph.run_auto_commit(DELETE_UNCONNECTED)
    assert len(client.status("items").workers) == 1
    client.wait_until_fresh("items")
    assert_vectors_current(client, "items")


@pytest.mark.parametrize(
    ("labels", "options", "remediation"),
    [
        ("HopvecEmbedding|HopvecModel", {"index": True}, "drop"),
        ("HopvecEmbedding", {"index": True}, "create"),
        ("HopvecModel", {}, "drop"),
        ("HopvecEmbedding|HopvecModel", {"trigger": False}, "drop"),
    ],
)
def test_leftovers_are_reported_and_removed(graph, client, cli, labels, options, remediation):
    embed_items(graph, client, 30, **options)
    graph.run("MATCH (n:Item {id: 3}) SET n.other_v1_stamp = 7, n.other_v1 = 'mine'")
    graph.run(f"MATCH (n:{labels}) DETACH DELETE n")
    assert "was deleted from the database" in cli("status items", code=1).stdout
    assert "`hopvec drop items`" in cli("doctor --device cpu", code=1).stdout
    if options.get("trigger", True):
        assert [status["name"] for status in cli.run_json("status", code=1)] == ["items"]
    assert cli.run_json("drop items --dry-run")["properties"] == {"items_v1": 30}
    if remediation == "create":
        assert (
            "Removed what was left"
            in cli("create items --label Item --key id --feature price").stderr
        )
        assert client.train("items", method="untrained", dim=4).version == 1
        assert client.backfill("items").written == 30
        assert len(client.similar("items", 1)) == 10
    cli("drop items --yes")
    property_names = graph.fetch_value(
        "MATCH (n) UNWIND keys(n) AS key RETURN collect(DISTINCT key)"
    )
    assert sorted(property_names) == ["id", "other_v1", "other_v1_stamp", "price"]
    assert (graph.run("SHOW VECTOR INDEXES"), graph.list_triggers()) == ([], {})
    assert cli.run_json("status") == []
    for name in ("items", "other"):
        assert "There is no embedding called" in cli.run_failing(f"drop {name} --yes", 3)
