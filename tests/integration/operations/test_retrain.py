"""Drift, `retrain`, and versions that differ in their relationship types and context labels."""

import pytest
import tomlkit
from prometheus_client import REGISTRY

from hopvec.definition import Relationship
from hopvec.drift.link_score import run_full_drift_check
from hopvec.errors import InputError
from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.worker import Worker
from tests.support.assertions import assert_vectors_current
from tests.support.in_process_worker import drain_queue

# Items of one of six groups have a similar price, mostly one color, and links among themselves.
_CREATE_ITEMS = """
UNWIND range($first, $last) AS i
CREATE (:Item {id: i, price: 10.0 ^ (i % 6) * (1.5 + sin(i) / 2), size: cos(7 * i),
  views: i * i % 50, color: 'color ' + (i + toInteger(sin(3 * i) > 0.8)) % 6,
  listed: date('2020-01-01') + duration({days: i})})
"""
_CREATE_LINKS = """
MATCH (a:Item) WHERE a.id >= $first
UNWIND range(1, 3) AS j
WITH a, j, (a.id * a.id * 31 + j * 1009) % 9973 % ($count / 6) AS rank
MATCH (b:Item {id: 6 * rank + (a.id + $shift * j) % 6})
CREATE (a)-[:LINK]->(b)
"""


def add_items(graph, first, count):
    graph.run(_CREATE_ITEMS, first=first, last=count - 1)
    graph.run(_CREATE_LINKS, first=first, count=count, shift=0)


def edit_definition(cli, tmp_path, edit):
    document = tomlkit.loads(cli("show shop").stdout).unwrap()
    edit(document, {feature["property"]: feature for feature in document["labels"][0]["features"]})
    (tmp_path / "shop.toml").write_text(tomlkit.dumps(document))
    return cli.run_json(f"create shop --config {tmp_path / 'shop.toml'}")["outcome"]


def list_drift(client):
    return {
        (finding.kind, finding.subject, finding.harmful) for finding in client.status("shop").drift
    }


def list_inputs(client):
    return {
        feature.property: feature.weight for feature in client.definition("shop").labels[0].inputs
    }


@pytest.fixture
def shop(graph, client):
    graph.run("CREATE CONSTRAINT FOR (n:Item) REQUIRE n.id IS UNIQUE")
    add_items(graph, 0, 300)
    client.create("shop", "Item")
    client.train("shop", dim=32)
    client.backfill("shop")


def test_drift_is_reported_and_retrain_repairs_it(shop, graph, client, cli, tmp_path):
    assert client.retrain("shop", if_drifted=True).outcome == "not_drifted"
    add_items(graph, 300, 480)
    check = run_full_drift_check(client.db, client.models, client.get_embedding("shop"), 1)
    assert check.new_link_score.score > 0.8 and check.new_link_score.edge_count > 150
    assert list_drift(client) == set()

    def override_features(_, features):
        features["size"]["on"], features["color"]["weight"] = False, 2.0

    assert edit_definition(cli, tmp_path, override_features) == "changed"
    assert client.create("shop", "Item").outcome == "unchanged"
    graph.run("MATCH (n:Item) SET n.cost = n.price REMOVE n.price")
    assert list_drift(client) == {
        ("missing", "Item.price", True),
        ("new_property", "Item.cost", False),
    }
    assert "Item.price is on 0% of the nodes" in cli("status shop", code=1).stdout
    assert any(
        "Item.price" in check.message for check in client.doctor() if check.state == "failed"
    )
    Worker(client.db, client.models, WorkerConfig()).maintenance.run_maintenance()
    labels = {"embedding": "shop", "kind": "missing", "subject": "Item.price"}
    assert REGISTRY.get_sample_value("hopvec_drift", labels) == 1
    assert "Item.price is an input" in client.train("shop", dim=8).report["notes"][0]

    output = cli("retrain shop --if-drifted --device cpu").stdout
    assert "Now reads Item.cost" in output and "Searches now use shop@3" in output
    assert list_inputs(client) == {"color": 2.0, "cost": 1.0, "listed": 1.0}
    states = [(version.state, version.dim) for version in client.versions("shop")]
    assert states == [("live", 32), ("trained", 8), ("active", 32)]
    assert list_drift(client) == set()
    assert_vectors_current(client, "shop")

    result = client.retrain("shop")
    assert (result.outcome, result.retired, result.changes) == ("activated", 1, [])
    assert result.comparison.new == pytest.approx(result.comparison.previous, abs=1e-3)
    graph.run("MATCH (n:Item {id: 0}) SET n.size = 9, n.price = 1")  # only version 1 read these
    assert not any(job.get("causes") for job in graph.list_jobs())


def test_each_kind_of_drift_names_its_subject(shop, graph, client, cli, tmp_path):
    graph.run_without_trigger(
        "MATCH (n:Item) SET n.size = n.size + 5, "
        "n.color = toUpper(n.color), n.price = n.price + ' USD'"
    )
    assert list_drift(client) == {("shift", "Item.size", True), ("unreadable", "Item.price", True)}
    graph.run_without_trigger(
        "MATCH (n:Item) SET n.size = n.size - 5, n.color = 'shade ' + n.id % 6, "
        "n.price = toFloat(replace(n.price, ' USD', ''))"
    )
    graph.run_without_trigger(
        "UNWIND range(300, 339) AS i "
        "CREATE (:Item {id: i, price: 5, color: 'color 1', listed: date()})"
    )
    assert list_drift(client) == {
        ("unknown_categories", "Item.color", True),
        ("missing_on_new_nodes", "Item.size", True),
    }
    graph.run_without_trigger("MATCH (a)-[r:LINK]->(b) DELETE r CREATE (a)-[:RELATED]->(b)")
    assert list_drift(client) >= {
        ("lost_relationships", "LINK", True),
        ("new_relationship_type", "RELATED", False),
    }
    graph.run_without_trigger("MATCH ()-[r:RELATED]->() DELETE r")
    graph.run_without_trigger("MATCH (n:Item) WHERE n.id >= 300 DELETE n")
    graph.run(_CREATE_LINKS, first=0, count=300, shift=1)
    run_full_drift_check(client.db, client.models, client.get_embedding("shop"), 1)
    assert ("new_links", "relationships", True) in list_drift(client)


def test_worse_model_is_not_activated_and_task_is_kept(shop, graph, client, cli, tmp_path):
    assert client.train("shop", target="color", dim=32).report["reads_target"] is False
    result = cli("train shop --dim 32 --device cpu")
    assert (
        result.stdout.startswith("Good: its P@10 is")
        and "Kept the task of version 2" in result.stderr
    )
    assert cli("versions shop").stdout.count("predict color") == 2
    client.backfill("shop")
    drain_queue(client, "shop")
    client.activate("shop")

    def keep_only_noise(document, features):
        features["price"]["on"], document["relationships"] = False, []

    edit_definition(cli, tmp_path, keep_only_noise)
    result = client.retrain("shop")
    assert (result.outcome, result.version, result.comparison.metric) == (
        "rejected",
        4,
        "precision",
    )
    assert [version.state for version in client.versions("shop")[2:]] == ["active", "trained"]
    assert client.train("shop", similarity=True, dim=8).report["target"] is None


def test_status_names_property_that_causes_most_work(shop, graph, client, cli):
    graph.run("MATCH (n:Item {id: 1}) SET n.views = 7")
    assert graph.list_jobs() == []
    graph.run("MATCH (n:Item {id: 1}) SET n.price = 12")
    for key in range(8):
        graph.run("MATCH (n:Item {id: $key}) SET n.size = n.size + 0.1", key=key)
    drain_queue(client, "shop")
    (notice,) = client.status("shop").notices
    assert notice.startswith("Writes to 'size' cause 89% of the refreshes.")
    assert notice in cli("status shop").stdout


def test_definition_file_and_imported_model_count_only_known_types(graph, client, tmp_path):
    add_items(graph, 0, 60)
    path = tmp_path / "shop.toml"
    path.write_text('[[labels]]\nname = "Item"\nkey = "id"\n[[labels.features]]\nproperty = "size"')
    definition = client.create("shop", config=path, trigger=False).definition
    assert (definition.relationships, definition.other_relationships) == (
        (Relationship("LINK"),),
        False,
    )
    client.train("shop", dim=8, method="untrained")
    client.export_model("shop", tmp_path / "shop.safetensors")
    graph.run("MATCH (a)-[r:LINK]->(b) DELETE r CREATE (a)-[:SIMILAR_TO]->(b)")
    assert client.create("shop", config=path, trigger=False).outcome == "unchanged"
    assert client.import_model("copy", tmp_path / "shop.safetensors", trigger=False).version == 1


def test_later_version_changes_types_and_context_labels(graph, client, cli, tmp_path):
    graph.run("CREATE CONSTRAINT FOR (n:Item) REQUIRE n.id IS UNIQUE")
    add_items(graph, 0, 60)
    graph.run(
        "MATCH (a:Item) WHERE a.id < 20 CREATE (a)-[:IN]->(b:Box {id: a.id, x: sin(a.id)}) "
        "FOREACH (_ IN CASE WHEN a.id % 2 = 0 THEN [1] ELSE [] END | "
        "SET b:Tag, b.code = 't' + a.id)"
    )
    client.create("shop", "Item", context="Box", keys="id")
    client.train("shop", dim=16, fanouts=(3, 2))
    client.backfill("shop")
    graph.run("MATCH (a:Item), (b:Item {id: (a.id + 7) % 60}) CREATE (a)-[:SIMILAR_TO]->(b)")
    assert graph.list_jobs() == []

    def change_topology(document, _):
        document["relationships"] = [{"type": "IN"}, {"type": "SIMILAR_TO"}]
        document["labels"][1] = {
            "name": "Tag",
            "key": "code",
            "context": True,
            "features": [{"property": "x"}],
        }

    assert edit_definition(cli, tmp_path, change_topology) == "changed"
    assert len(client.similar("shop", 1)) == 10
    client.train("shop", dim=16, fanouts=(3, 2))
    client.backfill("shop", index=False)
    drain_queue(client, "shop")
    for statement in [
        "MATCH (:Item {id: 5})-[r:LINK|SIMILAR_TO]->() DELETE r",
        "MATCH (:Box {id: 2})<-[r]-() DELETE r",  # it is a Box in version 1, and a Tag in version 2
        "MATCH (n:Box {id: 2}) DELETE n",
        "MATCH (n:Box) WHERE n.id IN [3, 4] SET n.x = 3",
        "MATCH (n:Box {id: 6}) SET n.code = 'renamed'",
        "MATCH (n:Item {id: 30}) CREATE (n)-[:IN]->(:Tag {code: 'new', x: 1})",
    ]:
        graph.run(statement)
    drain_queue(client, "shop")
    assert_vectors_current(client, "shop")
    (tmp_path / "key.toml").write_text('[[labels]]\nname = "Item"\n')
    with pytest.raises(InputError, match="the key of each label, are fixed"):
        client.create("shop", config=tmp_path / "key.toml")
