"""The default method gives the right neighbors on graphs as real tools write them."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from hopvec.training.metrics import find_nearest_neighbors
from tests.support import realistic_graphs
from tests.support.property_graph import PropertyGraph
from tests.unit.model_support import build_communities, build_graph, compute_purity, train_on_cpu


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"run_length": 1},
        {"with_text": False},
        {"with_text": False, "dimension": 48, "run_length": 1},
    ],
)
def test_chunks_are_compared_by_content_not_position(options):
    graph, topics = realistic_graphs.generate_chunks(seed=1, **options)
    assert compute_purity(graph.compute_vectors(), topics, k=10) > 0.9


def test_category_that_a_taxonomy_follows_is_no_shortcut():
    rng, graph = np.random.default_rng(0), PropertyGraph()
    kingdoms = np.arange(600) % 12
    graph.add_nodes(
        "Taxon",
        [
            {"kingdom": f"k{kingdom}", "vector": rng.normal(size=12).tolist()}
            for kingdom in kingdoms
        ],
    )
    for taxon in range(12, 600):
        graph.add_relationship("WITHIN", taxon, 12 * rng.integers(taxon // 12) + kingdoms[taxon])
    assert compute_purity(graph.compute_vectors(), kingdoms, k=20) > 0.8


def test_weights_of_different_types_count():
    graph, topics = realistic_graphs.generate_activity_log()
    plain, weighted = graph.compute_vectors(), graph.compute_vectors(weighted=True)
    assert torch.linalg.vecdot(plain, weighted).mean() < 0.99
    assert compute_purity(weighted, topics) >= compute_purity(plain, topics) > 0.9


def test_own_identity_that_predicts_nothing_does_no_harm():
    graph, topics = realistic_graphs.generate_activity_log()
    assert compute_purity(graph.compute_vectors(identity=["Event"]), topics) > 0.9
    assert "almost no weight" in graph.report["notes"][0]


@pytest.mark.parametrize("options", [{}, {"identity": ["Film"], "embedded_count": 2}])
def test_validation_finds_identities_and_large_samples_for_ratings(options):
    graph, tastes = realistic_graphs.generate_ratings()
    assert compute_purity(graph.compute_vectors(weighted=True, **options), tastes) > 0.95
    assert graph.report["fanouts"][-1] >= 50


def test_small_samples_are_chosen_if_they_suffice_and_given_ones_are_kept():
    graph, _ = build_communities(node_count=1200)
    assert train_on_cpu(graph).encoder.fanouts == (10, 5)
    assert train_on_cpu(graph, fanouts=(30, 7)).encoder.fanouts == (30, 7)


def test_identity_matches_exact_shared_purchases():
    graph, purchases = realistic_graphs.generate_orders()
    rows = np.arange(len(purchases))
    nearest, expected = (
        find_nearest_neighbors(vectors, rows, rows, k=5)
        for vectors in (
            graph.compute_vectors(identity=["Product"]),
            functional.normalize(torch.tensor(purchases)),
        )
    )
    assert np.mean(list(map(np.isin, nearest, expected, strict=True))) > 0.55


def test_character_ngrams_find_duplicates():
    graph, names = realistic_graphs.generate_duplicate_people()
    vectors = graph.compute_vectors(requested=names)
    first, second = np.triu_indices(len(vectors), 1)
    best_pairs = np.argsort(-(vectors @ vectors.T).numpy()[first, second])[: len(vectors) // 2]
    assert np.mean((second - first)[best_pairs] == len(vectors) // 2) > 0.99


def test_verdict_tells_signal_from_chance():
    graph, _ = build_communities(node_count=1200)
    random_edges = np.random.default_rng(0).integers(1200, size=(2, 4000))
    graphs = graph, build_graph(graph.x, random_edges), build_graph(graph.x, random_edges[:, :50])
    levels = [train_on_cpu(graph).report["verdict"]["level"] for graph in graphs]
    assert levels == ["good", "poor", "unscored"]
