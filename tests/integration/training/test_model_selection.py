"""The default method recovers planted groups in graphs with various schemas."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from hopvec.definition import Definition, Feature, Label
from hopvec.features.type_inference import infer_feature
from hopvec.graph.types import NodeBatch
from hopvec.training.metrics import find_nearest_neighbors
from tests.support.public_datasets import Dataset
from tests.unit.model_support import (
    build_communities,
    build_encoded_graph,
    build_graph,
    compute_purity,
    embed_all_nodes,
    sample_group_members,
    train_on_cpu,
)

NOISE_FEATURES = (*(Feature(f"n{i}", "number") for i in range(6)), Feature("color", "category"))


def generate_noise(rng, count):
    return [[*rng.normal(size=6).tolist(), f"c{rng.integers(8)}"] for _ in range(count)]


def compute_default_purity(graph, groups):
    return compute_purity(embed_all_nodes(train_on_cpu(graph).encoder, graph), groups)


def test_propagation_denoises_features():
    graph, groups = build_communities()
    assert compute_default_purity(graph, groups) > 0.9


@pytest.mark.parametrize(("users", "items"), [(300, 100), (1000, 1000)])
def test_identity_recovers_preferences_despite_noise(users, items):
    rng = np.random.default_rng(0)
    buyers = np.repeat(np.arange(users), 10)
    item_groups = np.where(
        rng.random(len(buyers)) < 0.9, buyers, rng.integers(10, size=len(buyers))
    )
    bought = users + sample_group_members(rng, item_groups % 10, items, 10)
    labels = Label("User", "id", features=NOISE_FEATURES), Label("Item", "id", identity=True)
    graph, _ = build_encoded_graph(
        Definition("shop", labels),
        [0] * users + [1] * items,
        generate_noise(rng, users) + [[]] * items,
        (buyers, bought),
    )
    assert compute_default_purity(graph, np.arange(users) % 10) > 0.95


@pytest.mark.parametrize("per_order", [1, 3])
def test_identity_propagates_over_two_hops(per_order):
    rng, customers, orders, products = np.random.default_rng(0), 400, 2400, 200
    lines = np.repeat(np.arange(orders), per_order)
    sources = customers + np.concatenate([np.arange(orders), lines])
    bought = customers + orders + sample_group_members(rng, lines % 10, products, 10)
    labels = [Label(name, "id", features=NOISE_FEATURES) for name in ("Customer", "Order")]
    graph, _ = build_encoded_graph(
        Definition("shop", (*labels, Label("Product", "id", identity=True))),
        [0] * customers + [1] * orders + [2] * products,
        generate_noise(rng, customers + orders) + [[]] * products,
        (sources, np.concatenate([np.arange(orders) % customers, bought])),
    )
    assert compute_default_purity(graph, np.arange(customers) % 10) > 0.9


def test_unpredictable_cross_label_edges_are_used():
    """An order has one customer and one product, so a held-out edge cannot be predicted."""
    rng, customers, orders = np.random.default_rng(0), 200, 1200
    categories = [[f"kind {order % 10}"] for order in range(orders)]
    labels = Label("Customer", "id", features=NOISE_FEATURES), Label("Order", "id")
    graph, _ = build_encoded_graph(
        Definition("shop", (*labels, Label("Product", "id", features=NOISE_FEATURES[-1:]))),
        [0] * customers + [1] * orders + [2] * orders,
        generate_noise(rng, customers) + [[]] * orders + categories,
        (
            customers + np.tile(np.arange(orders), 2),
            np.concatenate([np.arange(orders) % customers, customers + orders + np.arange(orders)]),
        ),
    )
    assert compute_default_purity(graph, np.arange(customers) % 10) > 0.7


def test_featureless_graph_uses_degrees():
    """Stars of 4 and of 20: a leaf is similar to the leaves of stars of the same size."""
    sizes = [4, 20] * 10
    hubs = np.repeat(np.arange(len(sizes)), sizes)
    graph = build_graph(np.zeros((len(hubs) + 20, 1)), (np.arange(len(hubs)), len(hubs) + hubs))
    assert compute_purity(embed_all_nodes(train_on_cpu(graph).encoder, graph), hubs % 2, k=30) == 1


def test_edge_types_separate_groups():
    """Every user rates films of both genres, so only the edge types separate the two groups."""
    rng, users, films = np.random.default_rng(0), 200, 100
    raters = np.repeat(np.arange(users), 10)
    rated = rng.integers(films, size=len(raters))
    x = rng.normal(size=(users + films, 8)) * 0.1
    x[users:, 0] += np.arange(films) % 2 - 0.5
    edge_types = np.where(raters % 2 == rated % 2, 1, 2)
    graph = build_graph(
        x, (raters, users + rated), edge_types, labels=np.repeat([0, 1], [users, films])
    )
    user_groups = np.arange(users) % 2
    assert compute_default_purity(replace(graph, edge_type_count=0), user_groups) < 0.65
    assert compute_default_purity(graph, user_groups) > 0.85


def test_random_edge_type_gets_lower_weight():
    graph, groups = build_communities(node_count=600)
    random_edges = np.random.default_rng(1).integers(600, size=(2, 3000))
    edges = np.concatenate([[graph.row_index, graph.neighbor_index], random_edges], axis=1)
    typed_graph = build_graph(
        graph.x, edges, edge_types=[1] * len(graph.neighbor_index) + [2] * 3000
    )
    untyped_graph = build_graph(graph.x, edges)
    assert (
        compute_default_purity(typed_graph, groups)
        > compute_default_purity(untyped_graph, groups) + 0.1
    )


def test_target_improves_class_purity():
    graph, _ = build_communities(node_count=600, width=32)
    classes = (graph.x[:, 0] > 0).astype(int)  # independent of the edges
    result = train_on_cpu(replace(graph, target=classes.tolist()), target="side")
    assert (
        compute_purity(embed_all_nodes(result.encoder, graph), classes)
        > compute_default_purity(graph, classes) + 0.1
    )


@pytest.mark.parametrize("name", ["unlike", "cyclic"])
def test_heterophilous_graph_scores_at_least_raw_features(name):
    dataset = Dataset.read_dataset(name)
    graph = dataset.build_graph()
    probe, precision = dataset.compute_scores(embed_all_nodes(train_on_cpu(graph).encoder, graph))
    raw_probe, raw_precision = dataset.compute_scores(dataset.x)
    assert probe >= raw_probe - 0.2 and precision >= raw_precision


def test_cora_scores(data):
    dataset = Dataset.read_dataset("cora", data)
    graph = dataset.build_graph()
    probe, precision = dataset.compute_scores(embed_all_nodes(train_on_cpu(graph).encoder, graph))
    assert probe > 82 and precision > 81


@pytest.mark.parametrize(
    ("present_properties", "min_texan_count"),
    [(("country", "region", "lat", "lon"), 8), (("country", "runways"), 5)],
)
def test_unseen_airport_is_similar_to_its_region(data, present_properties, min_texan_count):
    def read_csv(table):
        path = data / f"air_routes/air-routes-latest-{table}.csv"
        return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))

    airports = [row for row in read_csv("nodes") if row["~label"] == "airport"]
    columns = {name.split(":")[0]: [row[name] for row in airports] for name in airports[0]}
    features = [infer_feature(name, values) for name, values in columns.items() if name[0] != "~"]
    label = Label("Airport", "code", features=tuple(features))
    names = [feature.property for feature in label.inputs]
    row_by_id = {airport_id: row for row, airport_id in enumerate(columns["~id"])}
    routes = [
        (row_by_id[edge["~from"]], row_by_id[edge["~to"]])
        for edge in read_csv("edges")
        if edge["~label"] == "route"
    ]
    values = list(zip(*(columns[name] for name in names), strict=True))
    definition = Definition("airports", (label,))
    graph, encoder = build_encoded_graph(
        definition, [0] * len(values), values, np.transpose(routes)
    )

    new_airport = {"country": "US", "region": "US-TX", "lat": 31.1, "lon": -98.2, "runways": 2}
    row = [new_airport[name] if name in present_properties else None for name in names]
    x = encoder.encode(NodeBatch(np.zeros(1), np.zeros(1), ["NEW"], [row])).x
    routes += [(len(values), columns["code"].index(code)) for code in ("DFW", "IAH", "AUS")]
    extended_graph = build_graph(np.concatenate([graph.x, x]), np.transpose(routes))
    vectors = embed_all_nodes(train_on_cpu(graph).encoder, extended_graph)
    (similar,) = find_nearest_neighbors(
        vectors, np.array([len(values)]), np.arange(len(extended_graph))
    )
    assert [columns["region"][row] for row in similar].count("US-TX") >= min_texan_count
