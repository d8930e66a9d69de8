"""The train, validation and test sets, the neighbor sampler, and the metrics."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from hopvec.errors import InputError
from hopvec.sampling.bottom_k import compute_priorities
from hopvec.training import trainer
from hopvec.training.metrics import compute_link_auc, compute_precision
from hopvec.training.neighbor_sampler import NeighborSampler
from hopvec.training.splits import HeldOutSet, split_graph
from hopvec.training.targets import Targets
from tests.unit.model_support import (
    SMALL_MODEL,
    build_communities,
    build_graph,
    embed_all_nodes,
    train_on_cpu,
)


def build_labeled_graph():
    graph, groups = build_communities()
    return replace(graph, target=groups.tolist())


def to_edge_set(edges):
    return {frozenset(edge) for edge in np.transpose(edges).tolist()}


def test_splits_partition_edges_and_labels():
    graph = build_labeled_graph()
    split = split_graph(graph, 0, "t")
    train_graph, held_out_sets = split.train_graph, (split.validation, split.test)
    train_edges = to_edge_set([train_graph.row_index, train_graph.neighbor_index])
    validation_edges, test_edges = (to_edge_set(held_out.edges) for held_out in held_out_sets)
    assert len(train_graph.neighbor_index) == 2 * len(train_edges)  # removed in both directions
    assert len(train_edges | validation_edges | test_edges) == graph.edge_count
    assert len(validation_edges) + len(test_edges) == graph.edge_count - len(train_edges)
    assert len(validation_edges) == graph.edge_count // 20
    row_groups = [split.train_index, *(held_out.labeled_rows for held_out in held_out_sets)]
    assert list(map(len, row_groups)) == [240, 30, 30]
    assert sorted(np.concatenate(row_groups)) == list(range(300))


def test_splits_depend_on_keys_not_row_order():
    graph, _ = build_communities()
    last_row = len(graph) - 1
    edges = last_row - graph.row_index, last_row - graph.neighbor_index
    split = split_graph(graph, 0, None)
    reversed_split = split_graph(build_graph(graph.x, edges, hashes=graph.hashes[::-1]), 0, None)
    for name in "validation", "test":
        reversed_edges = last_row - getattr(reversed_split, name).edges
        assert to_edge_set(reversed_edges) == to_edge_set(getattr(split, name).edges)


def test_held_out_sets_exclude_format_1_training_data():
    """Format 1 trained on all but the tenth of edges and the fifth of labels of lowest priority."""
    graph, seed = build_labeled_graph(), 3
    split = split_graph(graph, seed, "t")
    edges = np.stack([graph.row_index, graph.neighbor_index])[
        :, graph.row_index < graph.neighbor_index
    ]
    edge_order = np.argsort(compute_priorities(*np.sort(graph.hashes[edges], axis=0), seed + 1))
    expected_edges = to_edge_set(edges[:, edge_order[: graph.edge_count // 10]])
    assert to_edge_set(split.validation.edges) | to_edge_set(split.test.edges) == expected_edges
    expected_rows = np.argsort(compute_priorities(graph.hashes, graph.hashes, seed))[:60]
    assert {*split.validation.labeled_rows, *split.test.labeled_rows} == set(expected_rows)


@pytest.mark.parametrize(("method", "target"), [("auto", None), ("auto", "t"), ("sage-mean", "t")])
def test_test_set_changes_report_but_not_model(monkeypatch, method, target):
    def split_with_wrong_test_set(*arguments):
        split = split_graph(*arguments)
        sources, targets = split.test.edges
        test = HeldOutSet(np.stack([sources, np.roll(targets, 1)]), split.test.labeled_rows)
        if split.targets:
            split.targets.y[test.labeled_rows] = np.roll(split.targets.y[test.labeled_rows], 1, 1)
        return replace(split, test=test)

    graph, options = build_labeled_graph(), {"method": method, "target": target, "steps": 80}
    expected = train_on_cpu(graph, **options, **SMALL_MODEL)
    monkeypatch.setattr(trainer, "split_graph", split_with_wrong_test_set)
    actual = train_on_cpu(graph, **options, **SMALL_MODEL)
    assert torch.equal(*(embed_all_nodes(result.encoder, graph) for result in (actual, expected)))
    name = expected.report["chosen"]
    for metric, expected_score in expected.report["scores"][name].items():
        assert actual.report["scores"][name][metric] < expected_score - 0.1


@pytest.mark.parametrize("values", [[None] * 20, ["a"] * 20, list(range(20)), ["a", "b"] * 2])
def test_targets_reject_values_without_classes(values):
    with pytest.raises(InputError, match="'t' has"):
        Targets.from_values("t", values)


def test_split_rejects_target_mostly_on_context_nodes():
    graph = replace(build_labeled_graph(), is_embedded=np.arange(300) < 4)
    with pytest.raises(InputError, match="values on 4 nodes that get vectors"):
        split_graph(graph, 0, "t")


def test_neighbor_samples_are_uniform_and_without_duplicates():
    star = build_graph(np.zeros((11, 1)), [[0] * 10, range(1, 11)])
    sampler = NeighborSampler(star, np.random.default_rng(0))
    samples = sampler.sample_block(np.zeros(2000, np.int64), 3).neighbor_index.reshape(-1, 3)
    assert all(len(set(sample)) == 3 for sample in samples)
    assert np.bincount(samples.ravel())[1:] == pytest.approx(600, rel=0.1)
    block = sampler.sample_block(np.array([4]), 3, replacement=True)
    assert block.neighbor_index.tolist() == [0, 0, 0]


def test_link_auc_and_precision_values():
    angles = torch.tensor([0.0, 10, 25, 90]).deg2rad()
    vectors, labels = torch.stack([angles.cos(), angles.sin()], dim=1), np.zeros(4, np.int64)
    edges = np.array([[0, 2], [1, 3]])
    # Of eight comparisons, both of node 2 are wrong: it is nearer to 0 and 1 than to 3.
    assert compute_link_auc(vectors, edges, labels) == 6 / 8
    assert compute_link_auc(vectors * 0, edges, labels) == 0.5
    targets = Targets.from_values("t", ["a", "a", "a", "b"] * 3)
    precision = compute_precision(vectors, targets, np.array([0, 3]), np.arange(4))
    assert precision == pytest.approx(1 / 3)
