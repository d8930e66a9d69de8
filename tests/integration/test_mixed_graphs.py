"""Several labels, relationship types, directions and weights, and searches among them."""

import numpy as np
import pytest

from hopvec.errors import InputError
from hopvec.store.server_info import get_server_info
from tests.support import synthetic_graph
from tests.support.assertions import assert_same_vectors, assert_vectors_current
from tests.support.in_process_worker import drain_queue
from tests.support.module_fixtures import open_module_context
from tests.support.polling import wait_until


def get_distance(vectors, first_key, second_key):
    return 1 - vectors[first_key] @ vectors[second_key]


def test_labels_have_separate_keys_and_properties(graph, client, cli):
    graph.run(
        "UNWIND range(1, 40) AS i "
        "CREATE (a:A {id: i, p: i % 3, q: i % 7 * 0.5, r: i % 2 = 0, s: 'group' + i % 4}), "
        "  (b:B {id: i}), (c:C {code: 'c' + i, t: i % 5}), (a)-[:R]->(b)-[:R]->(c)"
    )
    graph.run("CREATE (:A:C {id: 99, code: 'both'}), (:B {keyless: true})")
    graph.run("CREATE CONSTRAINT FOR (c:C) REQUIRE c.code IS UNIQUE")
    result = client.create("w", ["A", "B", "C"], keys=["id"], features=["A.p", "q", "r", "s", "t"])
    assert [(label.key, len(label.inputs)) for label in result.definition.labels] == [
        ("id", 4),
        ("id", 0),
        ("code", 1),
    ]
    assert "1 B nodes have no id, and are left out." in result.notes
    client.train("w", dim=16)
    client.backfill("w")
    assert cli.run_json("status")[0]["versions"][0]["keyless"] == 1
    assert "--label A or B" in cli.run_failing("similar w 7", 2)
    for options, label in [
        ("7 --label B", "B"),
        ("7 --label A --among C", "C"),
        ("99", "A"),
        ("both", "C"),
    ]:
        assert [hit["label"] for hit in cli.run_json(f"similar w {options} -k 3")] == [label] * 3
    assert all(isinstance(hit.key, int) for hit in client.similar("w", 7, label="A"))


@pytest.mark.core
def test_selective_filter_returns_k_hits(graph, client):
    synthetic_graph.create_embedding(graph, client, 2500, index=True)
    graph.run("MATCH (n:U) WHERE n.i % 300 = 0 SET n.rare = 7, n.set = ['a', 'b']")
    vectors = graph.read_vectors("w_v1", "k")
    rare_keys = graph.fetch_value(
        "MATCH (n:U {rare: 7}) WHERE n.w_v1 IS NOT NULL RETURN collect(n.k)"
    )
    nearest_keys = sorted(rare_keys, key=lambda key: get_distance(vectors, "k1", key))
    assert len(rare_keys) == 4
    for where in ({"rare": "7"}, {"rare": 7.0}, {"set": "b"}):
        assert [hit.key for hit in client.similar("w", "k1", 3, where=where)] == nearest_keys[:3]
    assert len(client.similar("w", "k1", 10, where={"rare": 7})) == 4
    assert client.similar("w", "k1", where={"rare": 8}) == []
    red_keys = graph.fetch_value("MATCH (n:U {colour: 'red', flag: true}) RETURN collect(n.k)")
    hits = client.similar("w", "k1", 20, where={"colour": "red", "flag": "true"})
    assert len({hit.key for hit in hits} & set(red_keys)) == 20
    assert hits[0].score == pytest.approx(
        1 - get_distance(vectors, "k1", hits[0].key) / 2, abs=1e-5
    )
    with pytest.raises(InputError, match="'unknown_property'"):
        client.similar("w", "k1", where={"unknown_property": "red"})


@pytest.mark.core
def test_user_filtering_index_is_used(graph, client):
    if get_server_info(client.db).version.startswith("5."):
        pytest.skip("indexes filter from Neo4j 2026 on")
    synthetic_graph.create_embedding(graph, client, 2500, index=True)
    graph.run("MATCH (n:U) SET n.rare = n.i % 140 = 0")
    expected = client.similar("w", "k1", 3, where={"rare": "true"})
    graph.run("CYPHER 25 CREATE VECTOR INDEX mine FOR (n:U) ON n.w_v1 WITH [n.rare]")
    graph.run("CALL db.awaitIndexes()")
    hits = client.similar("w", "k1", 3, where={"rare": "true"})
    assert [hit.key for hit in hits] == [hit.key for hit in expected]
    read_count_query = "SHOW INDEXES YIELD name, readCount WHERE name = 'mine' RETURN readCount"
    wait_until(lambda: graph.fetch_value(read_count_query))


# Star graphs that differ only in the edges between the center `c` and the leaves `a` and `b`.
STAR_PATTERNS = {
    "outgoing": "(c)-[:S]->(a)",
    "duplicated": "(c)-[:S]->(a), (c)-[:S]->(a), (c)-[:S]->(c), (c)-[:T]->(b)",
    "incoming": "(c)<-[:S]-(a)",
    "undirected": "(c)-[:R]->(a)",
    "reversed": "(c)<-[:R]-(a)",
    "only_a": "(c)-[:R {w: 1}]->(a)",
    "equal": "(a)<-[:R {w: 1}]-(c)-[:R {w: 1}]->(b)",
    "heavy": "(a)<-[:R {w: 9}]-(c)-[:R {w: 1}]->(b)",
    "parallel": "(a)<-[:R {w: 4}]-(c)-[:R {w: '1'}]->(b), (a)-[:R {w: 5.0}]->(c)",
    "zero": "(a)<-[:R {w: 1}]-(c)-[:R {w: 0}]->(b)",
    "negative": "(a)<-[:R {w: 1}]-(c)-[:R {w: -3}]->(b)",
    "missing": "(a)<-[:R]-(c)-[:R {w: 0.0 / 0}]->(b)",
    "all_zero": "(a)<-[:R {w: 0}]-(c)-[:R {w: 0}]->(b)",
}


@pytest.fixture(scope="class")
def context(servers):
    with open_module_context(servers) as context:
        synthetic_graph.create_embedding(
            context.graph, context.client, 200, fanouts=(25, 10), dim=64
        )
        yield context


@pytest.fixture(scope="class")
def star_vectors(context):
    """All vectors by key. The key of a star's center is its name in STAR_PATTERNS."""
    for key, pattern in STAR_PATTERNS.items():
        context.graph.run(
            "CREATE (c:U {k: $key, x: 0}), (a:U {k: $key + '.a', x: -2, colour: 'red'}), "
            f"(b:U {{k: $key + '.b', x: 2, colour: 'blue'}}), {pattern}",
            key=key,
        )
    drain_queue(context.client, "w")
    assert_vectors_current(context.client, "w")
    vectors = context.graph.read_vectors("w_v1", "k")
    context.graph.run("MATCH (n:U&!Any) DETACH DELETE n")
    return vectors


class TestEdgeAttributes:
    """These tests share one embedding."""

    def test_types_and_directions_are_distinguished(self, star_vectors):
        assert get_distance(star_vectors, "outgoing", "duplicated") < 1e-5
        assert get_distance(star_vectors, "undirected", "reversed") < 1e-5
        assert get_distance(star_vectors, "outgoing", "incoming") > 1e-4
        assert get_distance(star_vectors, "outgoing", "undirected") > 1e-4

    def test_weights_shift_vector_toward_heavier_neighbor(self, star_vectors):
        distances = [
            get_distance(star_vectors, "only_a", key) for key in ("zero", "heavy", "equal")
        ]
        assert distances == sorted(distances)
        assert get_distance(star_vectors, "heavy", "parallel") < 1e-5
        assert get_distance(star_vectors, "zero", "negative") < 1e-5
        assert get_distance(star_vectors, "missing", "equal") < 0.01 < distances[-1]
        assert np.linalg.norm(star_vectors["all_zero"]) == pytest.approx(1, abs=1e-5)

    def test_weighted_hub_refresh_matches_backfill(self, context):
        graph, client = context.graph, context.client
        graph.run(
            "MATCH (hub:U {i: 1}) UNWIND range(1, 2000) AS i "
            "CREATE (hub)-[:R {w: i % 10 - 1}]->(:Any:W {i: -i, k: 'spoke' + i, x: i % 3})"
        )
        drain_queue(client, "w")
        old_vectors = graph.read_vectors("w_v1", "i")
        graph.run("MATCH (:U {i: 1})-[r:R]->(spoke:W) SET r.w = spoke.x")
        drain_queue(client, "w")
        new_vectors = graph.read_vectors("w_v1", "i")
        assert 1 - old_vectors[1] @ new_vectors[1] > 1e-5
        client.backfill("w", index=False)
        assert_same_vectors(graph.read_vectors("w_v1", "i"), new_vectors)
