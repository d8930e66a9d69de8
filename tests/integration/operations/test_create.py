"""Every property type and irregular values, from Cypher to the stored vector."""

from importlib.util import find_spec

import numpy as np
import pytest

from hopvec.errors import NotReadyError, TrainingError
from hopvec.features.type_inference import infer_feature
from hopvec.store.server_info import get_server_info
from tests.support.assertions import assert_same_vectors, assert_vectors_current
from tests.support.in_process_worker import drain_queue

# For each property: its type, its value on node i, and three values whose first two are near.
PROPERTY_CASES = {
    "integer": ("number", "i * i", "[100, 121, 1500]"),
    "float": ("number", "exp(i)", "[exp(5), exp(6), exp(35)]"),
    "boolean": ("boolean", "i % 2 = 0", "[true, true, false]"),
    "category": ("category", "['DE', 'NA', 'US'][i % 3]", "['NA', ' NA', 'US']"),
    "integers": ("numbers", "[i % 7, i % 5]", "[[0, 1], [1, 1], [6, 4]]"),
    "floats": (
        "numbers",
        "[j IN range(1, 12) | sin(i * j)]",
        "[x IN [1, 1.01, 2] | [j IN range(1, 12) | sin(x * j)]]",
    ),
    "strings": (
        "categories",
        "['a' + i % 3, 'b' + i % 4]",
        "[['a0', 'b0'], ['b0', 'a0', 'b1'], ['a2', 'b3']]",
    ),
    "date": (
        "date",
        "date({year: 1980 + i})",
        "[date('1990-12-31'), date('1991-01-01'), date('2019-01-01')]",
    ),
    "zoned": (
        "date",
        "datetime({epochSeconds: i * 3600})",
        "[datetime('1970-01-01T02:00Z'), datetime('1970-01-01T11:00[Asia/Tokyo]'), "
        "datetime('1970-01-01T11:00Z')]",
    ),
    "local": (
        "date",
        "localdatetime({year: 1980 + i})",
        "[y IN [1981, 1982, 99999] | localdatetime({year: y})]",
    ),
    "time": ("time", "time({hour: i % 24})", "[time('23:59Z'), time('00:01Z'), time('12:00Z')]"),
    "local_time": (
        "time",
        "localtime({hour: i * 5 % 24})",
        "[localtime('23:59'), localtime('00:01'), localtime('12:00')]",
    ),
    "duration": (
        "duration",
        "duration({days: 3 * i})",
        "[duration('P1M'), duration('PT730H'), duration('P4M')]",
    ),
    "wgs84": (
        "point",
        "point({longitude: 9 * i - 179, latitude: 60 * sin(i)})",
        "[x IN [179, -179, 0] | point({longitude: x, latitude: 0})]",
    ),
    "cartesian": (
        "point",
        "point({x: i % 4, y: i % 9, z: i})",
        "[z IN [1, 2, 39] | point({x: 1, y: 1, z: z})]",
    ),
    "number_text": ("number", "'$' + (i * i + 0.5)", "['$1,000.00', '1001', '$2']"),
    "date_text": ("date", "'25/12/' + (1980 + i)", "['31/12/1990', '01/01/1991', '25/12/2019']"),
    "text": (
        "text",
        "'the ' + ['old stone bridge', 'new glass tower'][i % 2] + ' by road ' + i",
        "['a stone bridge', 'Old Bridges', 'glass tower']",
    ),
}


def create_nodes(graph, properties, count=40):
    """Create T nodes with the keys 0, 1, ... `properties` is a Cypher map over the key `i`."""
    graph.run_without_trigger(
        f"UNWIND range(0, {count - 1}) AS i CREATE (n:T {{k: i}}) SET n += {properties}"
    )


def connect_as_path(graph):
    graph.run_without_trigger("MATCH (a:T), (b:T {k: a.k + 1}) CREATE (a)-[:R]->(b)")


def create_and_train(client, *, trigger=False, dim=16, **options):
    """Return each property's type, or the reason why it was dropped."""
    definition = client.create("t", "T", keys="k", trigger=trigger, **options).definition
    client.train("t", dim=dim)
    features = definition.labels[0].features
    return {feature.property: feature.type if feature.on else feature.why for feature in features}


def backfill_vectors(graph, client, index=False):
    client.backfill("t", index=index)
    vectors = graph.read_vectors("t_v1", "k")
    assert np.linalg.norm(list(vectors.values()), axis=1) == pytest.approx(1, abs=1e-5)
    return vectors


def create_test_nodes(graph, property_name, values):
    """Create a node for each value, with only this property and a key like "x 0"."""
    graph.run_without_trigger(
        f"WITH {values} AS values UNWIND range(0, size(values) - 1) AS j "
        "CREATE (n:T {k: $name + ' ' + j}) SET n[$name] = values[j]",
        name=property_name,
    )


def are_vectors_equal(vectors, *keys):
    return all(1 - vectors[keys[0]] @ vectors[key] < 1e-6 for key in keys)


def assert_first_two_are_nearest(vectors, name):
    anchor, near, far = (vectors[f"{name} {j}"] for j in range(3))
    assert 1 - anchor @ near < 0.6 * (1 - anchor @ far), name


def test_every_type_preserves_similarity(graph, client):
    values = ", ".join(f"`{name}`: {value}" for name, (_, value, _) in PROPERTY_CASES.items())
    create_nodes(graph, f"{{{values}}}")
    graph.run_without_trigger("MATCH (n:T) SET n.bytes = $bytes", bytes=b"\x00\xff")
    expected = {name: feature_type for name, (feature_type, _, _) in PROPERTY_CASES.items()}
    assert create_and_train(client, dim=64) == expected | {"k": "the key", "bytes": "binary data"}
    for name, (_, _, values) in PROPERTY_CASES.items():
        create_test_nodes(graph, name, values)
    vectors = backfill_vectors(graph, client)
    for name in PROPERTY_CASES:
        assert_first_two_are_nearest(vectors, name)
    assert are_vectors_equal(vectors, "zoned 0", "zoned 1")


@pytest.mark.core
def test_vector_type_is_encoded_as_list(graph, client):
    """The Community edition cannot store a VECTOR, so these come back from queries."""
    if get_server_info(client.db).version.startswith("5."):
        pytest.skip("VECTOR needs HOPVEC_TEST_NEO4J=2026.10")
    create_nodes(graph, "{x: [j IN range(1, 12) | toInteger(100 * sin(i * j + 1))]}")
    create_and_train(client)
    vectors = backfill_vectors(graph, client)
    for element_type in ("FLOAT32", "FLOAT64", "INTEGER8", "INTEGER64"):
        values = graph.fetch_value(
            f"CYPHER 25 MATCH (n:T) ORDER BY n.k RETURN collect(vector(n.x, 12, {element_type}))"
        )
        assert infer_feature("x", values).why == "a list of 12 numbers"
        vectors[element_type] = client.embed("t", "new", {"x": values[7]})
        assert are_vectors_equal(vectors, 7, element_type) and not are_vectors_equal(
            vectors, 8, element_type
        )


@pytest.mark.skipif(not find_spec("sentence_transformers"), reason="no text extra is installed")
def test_text_model_matches_texts_without_shared_words(graph, client, tmp_path):
    texts = ["a dog barks", "stocks fell today", "rain and wind", "she baked bread", "kittens purr"]
    texts += ["banks lend money", "the storm is coming", "soup for dinner"]
    create_nodes(graph, f"{{about: {texts}[i]}}", len(texts))
    (tmp_path / "t.toml").write_text(
        '[[labels]]\nname = "T"\nkey = "k"\n[[labels.features]]\nproperty = "about"\n'
        'type = "text"\nmodel = "sentence-transformers/all-MiniLM-L6-v2"\n'
    )
    client.create("t", config=tmp_path / "t.toml", trigger=False)
    client.train("t", dim=16)
    create_test_nodes(
        graph, "about", "['the puppy howled', 'share prices dropped', 'cooking our evening meal']"
    )
    vectors = backfill_vectors(graph, client)
    nearest = [max(range(8), key=lambda k: vectors[k] @ vectors[f"about {j}"]) for j in range(3)]
    assert nearest == [0, 1, 7]


def test_numbers_of_different_scales_weigh_equally(graph, client):
    create_nodes(graph, "{height: 175.5 + i % 8, wealth: 1e9 + 1e7 * (i / 8) + 0.5}", 64)
    create_and_train(client)
    vectors = backfill_vectors(graph, client)
    similarities = np.array(list(vectors.values())) @ np.array(list(vectors.values())).T
    assert (similarities - np.eye(64)).max() < 0.9999
    height_distance, wealth_distance = 1 - vectors[0] @ vectors[7], 1 - vectors[0] @ vectors[56]
    assert height_distance > 0.3 and height_distance == pytest.approx(wealth_distance, rel=0.25)


@pytest.mark.parametrize("properties", ["{x: 0, y: [0.0, 0.0]}", "{}"])
def test_structure_replaces_constant_features(graph, client, properties):
    create_nodes(graph, properties, 12)
    connect_as_path(graph)
    graph.run_without_trigger("CREATE (:T {k: 'alone'})")
    create_and_train(client)
    vectors = backfill_vectors(graph, client)
    assert are_vectors_equal(vectors, 0, 11) and are_vectors_equal(vectors, 5, 6)
    assert not are_vectors_equal(vectors, 0, 5) and not are_vectors_equal(vectors, 0, "alone")


def test_isolated_zero_feature_nodes_are_indexed(graph, client):
    create_nodes(graph, "{x: [j IN range(1, 12) | CASE WHEN i < 2 THEN 0.0 ELSE sin(i * j) END]}")
    create_and_train(client)
    graph.run_without_trigger("CREATE (:T {k: 'bare'})")
    assert len(backfill_vectors(graph, client, index=True)) == 41
    search = "MATCH (n:T) CALL db.index.vector.queryNodes('t_v1_T', 2, n.t_v1) YIELD node "
    pairs = graph.run(search + "RETURN n.k, node.k")
    assert {(0, 1), (1, 0), ("bare", "bare")} <= set(pairs)


@pytest.mark.parametrize(
    ("count", "message"), [(1, "at least two nodes"), (5, "no property or degree tells")]
)
def test_training_rejects_uninformative_graph(graph, client, count, message):
    create_nodes(graph, "{x: 0}", count)
    with pytest.raises(TrainingError, match=message):
        create_and_train(client)
    assert client.versions("t") == []


def test_missing_value_forms_are_equivalent_and_na_is_valid(graph, client):
    create_nodes(graph, "{x: i * 1.5, country: ['NA', 'DE', 'US'][i % 3]}")
    create_test_nodes(graph, "x", "[null, NaN, Infinity, -Infinity, 'NULL', 'none', '', 0.0]")
    create_test_nodes(graph, "country", "['', 'NULL', 'NA']")
    assert create_and_train(client) == {"k": "the key", "x": "number", "country": "category"}
    vectors = backfill_vectors(graph, client)
    assert are_vectors_equal(vectors, *(f"x {j}" for j in range(7)), "country 0", "country 1")
    assert not are_vectors_equal(vectors, "x 0", "x 7")
    assert vectors["country 2"] @ vectors[18] > vectors["country 2"] @ vectors[19] + 0.3


def test_mixed_storage_types_are_equivalent(graph, client):
    create_nodes(
        graph,
        "{x: CASE WHEN i % 10 = 0 THEN toString(3 * i) WHEN i % 2 = 0 THEN 3 * i ELSE 3.0 * i END, "
        "y: CASE WHEN i % 2 = 0 THEN [i % 3, i % 7] ELSE [i % 3 + 0.0, i % 7 + 0.0] END}",
    )
    create_test_nodes(graph, "x", "[7, 7.0, '7', 90]")
    create_test_nodes(graph, "y", "[[1, 2], [1.0, 2.0], [2, 6], [1, 2, 3]]")
    assert create_and_train(client) == {"k": "the key", "x": "number", "y": "numbers"}
    vectors = backfill_vectors(graph, client)
    assert are_vectors_equal(vectors, "x 0", "x 1", "x 2") and not are_vectors_equal(
        vectors, "x 0", "x 3"
    )
    assert are_vectors_equal(vectors, "y 0", "y 1") and not are_vectors_equal(vectors, "y 0", "y 2")
    assert (len(vectors), "y 3" in vectors) == (47, False)
    (error_message,) = client.status("t").faults
    assert "(y 3: 'y' should be a list of 2 numbers, but has 3)" in error_message
    client.backfill("t")
    with pytest.raises(NotReadyError, match="'y 3' is not embedded: 'y' should be a list of 2"):
        client.similar("t", "y 3")


def test_unseen_categories_are_embedded_and_unseen_labels_and_types_ignored(graph, client):
    create_nodes(graph, "{x: sin(i / 6.0), colour: ['red', 'blue'][i / 20]}")
    connect_as_path(graph)
    create_and_train(client, trigger=True)
    initial_vectors = backfill_vectors(graph, client)
    graph.run(
        "CREATE (:T {k: 'mauve', x: 0.5, colour: 'mauve'}), "
        "(:T {k: 'teal', x: 0.5, colour: 'teal'}), "
        "(:T {k: 'red', x: 0.5, colour: 'red'}), (:T:Novel {k: 'novel', x: 0.5, colour: 'red'})"
    )
    graph.run("MATCH (a:T {k: 3}) CREATE (a)-[:R]->(:Novel {k: 'outside', x: 9})")
    drain_queue(client, "t")
    vectors = graph.read_vectors("t_v1", "k")
    assert are_vectors_equal(vectors, "mauve", "teal") and not are_vectors_equal(
        vectors, "mauve", "red"
    )
    assert are_vectors_equal(vectors, "red", "novel")
    assert_same_vectors({key: vectors[key] for key in initial_vectors}, initial_vectors)

    graph.run("MATCH (a:T {k: 'mauve'}), (b:T {k: 30}) CREATE (a)-[:NOVEL]->(b)")
    assert drain_queue(client, "t") == 0
    graph.run("MATCH (a:T {k: 'mauve'}), (b:T {k: 30}) CREATE (a)-[:R]->(b)")
    drain_queue(client, "t")
    connected_vectors = graph.read_vectors("t_v1", "k")
    assert connected_vectors["mauve"] @ connected_vectors[30] > vectors["mauve"] @ vectors[30] + 0.2
    assert_vectors_current(client, "t")


def test_new_disconnected_copy_gets_same_vectors(graph, client):
    create_nodes(graph, "{x: sin(i / 6.0), colour: ['red', 'blue'][i / 20]}")
    connect_as_path(graph)
    create_and_train(client, trigger=True)
    client.backfill("t", index=False)
    graph.run(
        "MATCH (a:T), (b:T {k: a.k + 1}) WITH a, b ORDER BY a.k "
        "MERGE (c:T {k: a.k + 100, x: a.x, colour: a.colour}) "
        "MERGE (d:T {k: b.k + 100, x: b.x, colour: b.colour}) CREATE (c)-[:R]->(d)"
    )
    assert drain_queue(client, "t") == 40
    vectors = graph.read_vectors("t_v1", "k")
    assert_same_vectors(
        {k: vectors[k + 100] for k in range(40)}, {k: vectors[k] for k in range(40)}
    )
