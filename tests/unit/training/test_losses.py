"""Each loss against values computed by hand."""

import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from hopvec.nn.gnn_encoder import GNNEncoder, GNNEncoderConfig
from hopvec.train_options import TrainOptions
from hopvec.training import losses
from hopvec.training.targets import Targets
from hopvec.training.trainer import create_context
from hopvec.utils.progress import ignore_progress
from tests.unit.model_support import CPU, build_graph


def create_loss(loss_class, graph, method, fanout, batch_size):
    context = create_context(graph, TrainOptions(), CPU, ignore_progress)
    degree_cap = fanout if method == "dgi" else 0
    config = GNNEncoderConfig(
        method=method, in_channels=2, dim=2, fanouts=(fanout,), degree_cap=degree_cap
    )
    return loss_class(context, GNNEncoder(config, context.generator), batch_size)


def compute_log_sigmoid_sum(*values):
    return -sum(math.log(1 + math.exp(-value)) for value in values)


def test_negative_sampling_loss_value():
    anchors, positives = torch.tensor([[1.0, 0], [0, 1]]), torch.tensor([[0.6, 0.8], [0, 1]])
    negatives = torch.tensor([[-1.0, 0], [0.8, 0.6]])
    expected = -compute_log_sigmoid_sum(0.6, 1, -0.8, 1, 0, -0.6) / 2
    loss = losses.compute_negative_sampling_loss(anchors, positives, negatives)
    assert loss == pytest.approx(expected)


def test_random_walk_length_and_negative_distribution():
    path = [(i, i + 1) for i in range(20)]
    star = [(21, 22 + i) for i in range(16)]
    graph = build_graph(np.zeros((39, 2)), np.transpose(path + star))
    loss = create_loss(losses.RandomWalkLoss, graph, "sage-mean", 2, 99)
    examples = zip(*(loss.sample_examples() for _ in range(300)), strict=True)
    anchors, positives, negatives = map(np.concatenate, examples)
    assert set(abs(anchors - positives)[anchors <= 20]) == {1, 2, 3, 4, 5}
    assert 38 not in {*anchors, *positives, *negatives}
    assert (negatives == 21).mean() == pytest.approx(8 / (8 + 18 + 19 * 2**0.75), rel=0.1)


def test_dgi_loss_value():
    loss = create_loss(losses.DGILoss, build_graph(np.eye(2), [[0], [1]]), "dgi", 2, 3)
    loss.infomax.weight.data = torch.tensor([[2.0, 0], [0, 4]])
    positives, negatives = torch.tensor([[1.0, 1], [-1, -1]]), torch.tensor([[1.0, 0], [0, -1]])
    # The summary is (0.5, 0.5), so the logit of a vector (a, b) is a + 2b.
    value = loss.compute_loss(positives, negatives, loss.infomax.summary(positives))
    assert value.item() == pytest.approx(-compute_log_sigmoid_sum(3, -3, -1, 2) / 4)


def test_dgi_corruption_shuffles_features_and_keeps_degrees():
    graph = build_graph(np.ones((6, 2)), [[0, 0, 0, 4], [1, 2, 3, 3]])
    positives, negatives, _ = create_loss(losses.DGILoss, graph, "dgi", 5, 6).encode_random_batch()
    assert_close(positives, negatives)


def test_multi_graph_dgi_corruption_is_another_component():
    graph = build_graph(np.ones((5, 2)), [[0, 2, 3], [1, 3, 4]])
    loss = create_loss(losses.MultiGraphDGILoss, graph, "dgi-many", 2, 5)
    sizes = {tuple(map(len, loss.encode_random_batch()[:2])) for _ in range(20)}
    assert sizes == {(2, 3), (3, 2)}


def test_classification_loss_values():
    logits, rows = torch.tensor([[math.log(3), 0]]), np.array([0])
    single_label = Targets.from_values("t", ["a", "b"] * 5)
    assert single_label.compute_loss(logits, rows).item() == pytest.approx(-math.log(3 / 4))
    multilabel = Targets.from_values("t", [["a", "b"], []] * 5)
    expected = -math.log(3 / 4 * 1 / 2) / 2
    assert multilabel.compute_loss(logits, rows).item() == pytest.approx(expected)
