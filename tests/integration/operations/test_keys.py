"""Composite keys, list keys, keys of a base label, and secondary labels."""

from datetime import date

import numpy as np
import pytest

from hopvec.api import Neighbour
from hopvec.errors import InputError, NotFoundError
from hopvec.store.matching import build_key_matcher
from hopvec_cypher import cypher
from tests.support.assertions import assert_vectors_current, compute_cosine_distance
from tests.support.in_process_worker import drain_queue
from tests.support.module_fixtures import open_module_context

_LOAD_GRAPH = """
UNWIND range(0, 59) AS i
WITH i, 'shop,' + i % 3 AS shop, i / 3 AS number
CREATE (a:Invoice {shop: shop, number: number, total: i * 37 % 101}),
  (b:Shelf {path: [i % 3, number], total: i * 11 % 7}),
  (c:Staff:Clerk {id: 'c' + i}), (a)-[:R]->(b), (a)-[:R]->(c)
FOREACH (_ IN CASE WHEN i % 2 = 0 THEN [1] ELSE [] END | SET c:Senior)
"""


@pytest.fixture(scope="module")
def context(servers):
    with open_module_context(servers) as context:
        graph, client = context.graph, context.client
        graph.run("CREATE CONSTRAINT FOR (n:Invoice) REQUIRE (n.shop, n.number) IS UNIQUE")
        graph.run("CREATE CONSTRAINT FOR (n:Shelf) REQUIRE n.path IS UNIQUE")
        graph.run("CREATE CONSTRAINT FOR (n:Staff) REQUIRE n.id IS UNIQUE")
        graph.run(_LOAD_GRAPH)
        graph.run(
            "MATCH (a:Invoice), (b:Shelf) WHERE (a.total + b.path[1]) % 9 = 0 CREATE (a)-[:R]->(b)"
        )
        assert client.create("k", ["Invoice", "Shelf", "Clerk"]).notes == []
        client.train("k", dim=16, fanouts=(3, 2))
        client.backfill("k")
        yield context


def test_constraints_become_keys_and_are_not_features(context):
    labels = context.client.definition("k").labels
    assert [set(label.key_properties) for label in labels] == [{"shop", "number"}, {"path"}, {"id"}]
    inputs = [[feature.property for feature in label.inputs] for label in labels]
    assert inputs == [["total"], ["total"], [":labels"]]
    assert {check.state for check in context.client.doctor() if "index" in check.name} == {"ok"}


def test_repeated_key_option_gives_composite_key(context):
    options = "--label Invoice --key number --key shop --no-trigger"
    assert context.cli.run_json(f"create pair {options}")["definition"]["labels"][0]["key"] == [
        "number",
        "shop",
    ]
    context.client.drop("pair")


def test_definition_file_round_trips(context, tmp_path):
    (tmp_path / "k.toml").write_text(context.cli("show k").stdout)
    assert context.client.create("k", config=tmp_path / "k.toml").outcome == "unchanged"


def test_every_spelling_of_a_compound_key_finds_the_node(context):
    client, cli = context.client, context.cli
    expected = client.similar("k", ("shop,1", 4), 3)
    assert [(hit.label, len(hit.key)) for hit in expected] == [("Invoice", 2)] * 3
    for key in (["shop,1", "4"], {"number": 4, "shop": "shop,1"}, r"shop\,1,4", '["shop,1", 4]'):
        assert client.similar("k", key, 3) == expected
    printed_key = cli(r"similar k 'shop\,1,4' -k 1").stdout.split()[1]
    assert client.similar("k", printed_key) == client.similar("k", expected[0].key)
    assert cli.run_json("similar k 1,4 -k 3") == cli.run_json("similar k [1,4] -k 3 --label Shelf")
    rows = context.graph.run(client.statements("k")[0], shop="shop,1", number=4)
    assert [row[2] for row in rows[:3]] == pytest.approx([hit.score for hit in expected], abs=1e-4)
    with pytest.raises(InputError, match=r"does not fit the key \(shop, number\)"):
        client.similar("k", "shop", label="Invoice")
    with pytest.raises(NotFoundError):
        client.similar("k", ("shop,1", date(2020, 1, 1)))


@pytest.mark.parametrize(("label_index", "key"), [(0, "a,1"), (1, "1,4"), (2, "c1")])
def test_key_lookup_uses_index_seek(context, label_index, key):
    label = context.client.definition("k").labels[label_index]
    statement = cypher("graph/find_by_key", label=label, has_ranges=False)
    keys = [build_key_matcher(context.client.db, key, label).to_parameter()]
    plan = context.graph.driver.execute_query(
        f"CYPHER 5 EXPLAIN {statement}", keys=keys
    ).summary.plan
    assert "IndexSeek" in str(plan) and "Scan" not in str(plan)


def test_search_among_secondary_label(context):
    hits = context.client.similar("k", "c1", 30, among="Senior")
    assert sorted(int(hit.key[1:]) for hit in hits) == list(range(0, 60, 2))
    assert all(hit.label == "Clerk" for hit in context.client.similar("k", [1, 4], among="Senior"))
    with pytest.raises(InputError, match="no vectors for the label 'Junior'"):
        context.client.similar("k", "c1", among="Junior")


def test_unsaved_node_with_composite_key_gets_its_later_vector(context):
    neighbors = [Neighbour([0, 3], label="Shelf"), Neighbour("c7", label="Clerk")]
    vector = context.client.embed("k", ("new\\", 1), {"total": 5}, neighbors, label="Invoice")
    context.graph.run(
        "MATCH (b:Shelf {path: [0, 3]}), (c:Clerk {id: 'c7'}) "
        "CREATE (b)<-[:R]-(:Invoice {shop: $shop, number: 1, total: 5})-[:R]->(c)",
        shop="new\\",
    )
    drain_queue(context.client, "k")
    stored = context.graph.read_vectors("k_v1", "shop")["new\\"]
    assert compute_cosine_distance(vector, stored) < 1e-5


def test_identity_version_can_be_evaluated_and_continued(context):
    client = context.client
    client.create("same", "Invoice", context="Shelf", identity="Shelf", trigger=False)
    report = client.train("same", dim=16).report
    assert report["identity"] == ["Shelf"]
    expected_score = report["scores"][report["chosen"]]["links"]
    assert client.evaluate("same").scores["model"]["links"] == pytest.approx(expected_score)
    assert client.train("same", start=1).report["scores"]["earlier"]["links"] == pytest.approx(
        expected_score
    )
    client.drop("same")


def test_changes_to_key_parts_and_labels_are_refreshed(context):
    graph, client = context.graph, context.client
    before = graph.read_vectors("k_v1", "id")["c3"]
    graph.run("MATCH (n:Invoice {shop: 'shop,0', number: 2}) SET n.number = 902")
    graph.run("MATCH (n:Shelf {path: [2, 5]}) SET n.path = [7, 7, 7]")
    graph.run("MATCH (n:Invoice {shop: 'shop,2', number: 9}) DETACH DELETE n")
    graph.run("MATCH (n:Shelf {path: [1, 9]}) DETACH DELETE n")
    former_keys = {key for job in graph.list_jobs() for key in job["formerKeys"]}
    assert former_keys >= {r"shop\,0,2", "2,5", r"shop\,2,9", "1,9"}
    graph.run("MATCH (n:Invoice {shop: 'shop,1', number: 7}) REMOVE n.shop")
    graph.run("MATCH (n:Clerk {id: 'c3'}) SET n:Senior")
    graph.run("MATCH (n:Clerk {id: 'c8'}) REMOVE n:Senior:Staff")
    drain_queue(client, "k")
    assert_vectors_current(client, "k")
    assert not np.allclose(graph.read_vectors("k_v1", "id")["c3"], before, atol=0.01)
    assert len(client.similar("k", "c8")) == 10
