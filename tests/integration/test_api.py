"""The Python interface, through a driver that the caller supplies."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
import torch
from neo4j.spatial import WGS84Point

from hopvec.api import Client, Neighbour
from hopvec.errors import HopvecError, InputError, NotFoundError, NotReadyError
from hopvec.settings import Settings
from tests.support import synthetic_graph
from tests.support.assertions import assert_same_vectors
from tests.support.in_process_worker import drain_queue
from tests.support.module_fixtures import open_module_context

PROPERTIES = {
    "x": 0.3,
    "colour": "mauve",
    "pair": (0.2, 0.9),
    "tags": ["red", "NA"],
    "born": date(2011, 5, 6),
    "place": WGS84Point((12.5, 41.9)),
    "note": "old stone bridge",
    "flag": True,
    "unwatched": 1,
}
NEIGHBORS = [
    Neighbour("k0", "R", "U", properties={"w": 2.5}),  # a hub
    Neighbour("k0", "R", "U", incoming=True, properties={"w": "0.5"}),
    Neighbour("k0", "S", "U", incoming=True),
    Neighbour("k49", "S", "U"),
    Neighbour("k57", "R", "U"),
    Neighbour("name 59", "S", "V", incoming=True),
    Neighbour("k54", "R", "W", properties={"w": -1}),
]


@pytest.fixture(scope="module")
def context(servers):
    with open_module_context(servers) as context:
        synthetic_graph.load_graph(context.graph, 60)
        context.client.create("w", **synthetic_graph.CREATE_OPTIONS, identity="W")
        context.client.train("w", dim=16, fanouts=(3, 2))
        context.client.backfill("w", index=False)
        yield context


@pytest.fixture
def client(context):
    """A client whose URI is invalid, so that it can connect only through the supplied driver."""
    with Client(context.graph.driver, settings=Settings(uri="no address"), device="cpu") as client:
        yield client


def create_node(graph, label, properties, neighbors):
    graph.run(f"CREATE (n:New:{label}) SET n = $properties", properties=properties)
    for neighbor in neighbors:
        pattern = f"<-[r:{neighbor.type}]-" if neighbor.incoming else f"-[r:{neighbor.type}]->"
        graph.run(
            f"MATCH (n:New), (m:Any) WHERE $key IN [m.k, m.name] CREATE (n){pattern}(m) SET r = $p",
            key=neighbor.key,
            p=neighbor.properties,
        )


def assert_embed_matches_stored_vector(context, client, name, key, properties, neighbors):
    """Assert that `embed` returns the vector that a refresh then stores, and return it."""
    initial_contents = context.graph.dump_contents()
    predicted = client.embed(name, key, properties, neighbors, label="U")
    assert context.graph.dump_contents() == initial_contents
    create_node(context.graph, "U", {**properties, "k": key}, neighbors)
    drain_queue(client, name)
    vector = context.graph.fetch_value("MATCH (n:New) RETURN n[$vector]", vector=f"{name}_v1")
    context.graph.run("MATCH (n:New) DETACH DELETE n")
    drain_queue(client, name)
    assert_same_vectors({key: np.array(vector)}, {key: predicted})
    return predicted


def test_embed_matches_stored_vector(context, client):
    cases = [(key, PROPERTIES, NEIGHBORS) for key in ("new", "other", 7, 2.5)]
    cases += [("new", PROPERTIES, [neighbor]) for neighbor in NEIGHBORS[2:5]]
    cases += [("new", PROPERTIES, []), ("new", {}, NEIGHBORS)]
    vectors = [assert_embed_matches_stored_vector(context, client, "w", *case) for case in cases]
    assert len({vector.round(3).tobytes() for vector in vectors}) >= 6


def test_embed_increments_neighbor_degrees(context, client):
    context.graph.run_without_trigger(
        "UNWIND range(0, 19) AS i CREATE (:Any:Bare {k: 'b' + i, i: i}) WITH count(*) AS done "
        "MATCH (a:Bare), (b:Bare) WHERE a.i > 0 AND b.i = toInteger(sqrt(a.i - 1)) "
        "CREATE (a)-[:R]->(b) WITH count(*) AS done MATCH (n:Bare) REMOVE n.i"
    )
    client.create("bare", "Bare", keys="k", trigger=False)
    client.train("bare", dim=8)
    predicted = client.embed("bare", "new", neighbours=["b19", "b1"])
    create_node(context.graph, "Bare", {"k": "new"}, [Neighbour("b19", "R"), Neighbour("b1", "R")])
    client.backfill("bare", index=False)
    stored = context.graph.read_vectors("bare_v1", "k")["new"]
    context.graph.run_without_trigger("MATCH (n:Bare) DETACH DELETE n")
    client.drop("bare")
    assert_same_vectors({"new": stored}, {"new": predicted})


@pytest.mark.parametrize(
    ("arguments", "error_type", "expected_pattern"),
    [
        ({"key": "k0"}, InputError, "U 'k0' is stored already"),
        ({"key": None}, InputError, "None cannot be a key"),
        ({"label": None}, InputError, "A label is needed here. Use U or V."),
        ({"label": "W"}, InputError, "The label 'W' does not fit"),
        ({"neighbours": [Neighbour("k0", "T", "U")]}, InputError, "'T' does not count"),
        ({"neighbours": ["k0"]}, InputError, "A type is needed"),
        ({"neighbours": [Neighbour("k", "R", "U")]}, NotFoundError, "no neighbour U 'k'"),
        ({"properties": {"pair": [1, 2, 3]}}, InputError, "'pair' should be a list of 2"),
        ({"properties": {"x": object()}}, InputError, "cannot store one of these values"),
        ({"version": 9}, NotFoundError, "no version 9"),
    ],
)
def test_embed_rejects_invalid_arguments(client, arguments, error_type, expected_pattern):
    with pytest.raises(error_type, match=expected_pattern):
        client.embed("w", **{"key": "new", "label": "U", **arguments})


def test_to_pyg_edges_match_cypher(context, client):
    data = client.to_pyg("w")
    assert data.validate()
    assert data.edge_attr_names == ["R", "S out", "S in"]
    key_expression = "CASE WHEN {0}:V THEN {0}.name ELSE {0}.k END"
    expected_edges = context.graph.run(
        "MATCH (n:U|V|W)-[r:R|S]-(m:U|V|W) WHERE n <> m "
        "WITH n, m, collect(type(r) + CASE WHEN r:R THEN '' WHEN startNode(r) = n THEN ' out' "
        "ELSE ' in' END) AS edge_types, sum(CASE WHEN r:R THEN r.w END) AS weight "
        f"RETURN {key_expression.format('m')}, {key_expression.format('n')}, edge_types, weight"
    )
    edges = {
        (data.key[source], data.key[target]): edge
        for edge, (source, target) in enumerate(data.edge_index.T.tolist())
    }
    assert len(edges) == data.num_edges == len(expected_edges)
    median_weight = client.definition("w").relationships[0].usual_weight
    for source, target, edge_types, weight in expected_edges:
        edge = edges[source, target]
        assert data.edge_attr[edge].tolist() == [
            name in edge_types for name in data.edge_attr_names
        ]
        assert data.edge_weight[edge].item() == pytest.approx(
            weight / median_weight + ({*edge_types} != {"R"})
        )
    assert data.node_type_names[data.node_type[data.key.index("name 3")]] == "V"


def test_to_pyg_uses_frozen_statistics_of_version(context, client):
    original = client.to_pyg("w", 1)
    assert torch.equal(original.x, client.to_pyg("w").x)
    context.graph.run_without_trigger(
        "MATCH (n:U {i: 0}) CREATE (t:U:Twin) SET t = n {.*, k: 'twin', w_v1: null}"
    )
    frozen, fitted = client.to_pyg("w", 1), client.to_pyg("w")
    context.graph.run_without_trigger("MATCH (n:Twin) DELETE n")
    rows = [frozen.key.index(key) for key in original.key]
    assert torch.equal(frozen.x[rows], original.x)
    assert not torch.equal(fitted.x, frozen.x)
    assert torch.equal(frozen.x[frozen.key.index("twin")], original.x[original.key.index("k0")])


def test_progress_callback_receives_phases(context):
    reports = []
    settings = context.graph.settings
    with Client(settings=settings, progress=lambda *report: reports.append(report)) as client:
        client.to_pyg("w")
    assert reports
    assert all(isinstance(phase, str) and completed <= total for phase, completed, total in reports)


def test_database_argument_overrides_settings(context):
    settings = context.graph.settings
    with Client(settings=replace(settings, database="missing"), database="neo4j") as client:
        assert client.names() == ["w"]
    with Client(settings=settings, database="shop") as client:
        assert client.settings == replace(settings, database="shop")
        with pytest.raises(HopvecError, match="shop"):
            client.names()
    with Client(settings=settings) as client:
        assert client.settings == settings


def test_model_export_and_import_round_trip(client, tmp_path):
    assert client.export_model("w", str(tmp_path / "w.safetensors")) == 1
    assert client.import_model("w", str(tmp_path / "w.safetensors")).version == 2
    evaluation = client.evaluate("w")
    assert (evaluation.version, evaluation.against, evaluation.agreement) == (2, 1, 1)


def test_embedding_lifecycle_leaves_database_unchanged(context, client):
    graph = context.graph
    graph.run_without_trigger("UNWIND range(0, 19) AS i CREATE (:Town {k: i, size: i * i + 0.5})")

    def read_contents():
        """Omits the counters that installing or dropping a trigger advances on every embedding."""
        contents = graph.dump_contents()
        for _, labels, properties in contents["nodes"]:
            if labels == ["HopvecEmbedding"]:
                del properties["counter"], properties["epoch"]
        return contents

    initial_contents = read_contents()
    assert client.create("towns", "Town", keys="k").outcome == "created"
    assert client.names() == ["towns", "w"]
    assert [feature.property for feature in client.definition("towns").labels[0].inputs] == ["size"]
    with pytest.raises(NotReadyError, match="no model yet"):
        client.backfill("towns")
    assert client.train("towns", method="untrained", dim=4).state == "trained"
    assert client.backfill("towns").written == 20
    assert {hit.key for hit in client.similar("towns", 10, 2)} == {9, 11}
    with ThreadPoolExecutor(4) as pool:
        nearest_keys = pool.map(lambda key: client.similar("towns", key, 1)[0].key, [0, 19] * 4)
    assert list(nearest_keys) == [1, 18] * 4

    graph.run("MATCH (n:Town {k: 0}) SET n.size = 100.5")
    with pytest.raises(NotReadyError, match="1 earlier jobs"):
        client.wait_until_fresh("towns", timeout=0)
    assert (client.status("towns").queued, client.verify("towns")[0].examples) == (1, ["0"])
    drain_queue(client, "towns")
    client.wait_until_fresh("towns")
    assert graph.run(client.statements("towns")[0], k=0)[0][0] == 10
    graph.run("MATCH (n:Town {k: 0}) SET n.size = 0.5")
    drain_queue(client, "towns")

    client.train("towns", method="untrained", dim=2)
    client.backfill("towns", index=False)
    assert [info.state for info in client.versions("towns")] == ["active", "live"]
    assert client.footprint("towns").properties == {"towns_v1": 20, "towns_v2": 20}
    client.retire("towns", 2)
    assert (client.activate("towns", 1), client.retry("towns")) == (1, 0)
    client.drop("towns")
    client.close()
    assert read_contents() == initial_contents  # through the driver, which is still open
