"""Each layer against values computed by hand on a tiny graph, and against PyG's layers."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from hopvec.nn import conv
from hopvec.nn.gnn_encoder import GNNEncoder, GNNEncoderConfig
from hopvec.nn.propagation_encoder import PropagationEncoder, PropagationEncoderConfig
from hopvec.nn.pyg_compat import GCNConv, SAGEConv
from hopvec.training.minibatch import project_rows
from hopvec.training.neighbor_sampler import NeighborSampler
from tests.unit.model_support import build_block, build_graph

# Node 0 samples 1 and 2, node 1 samples 0, and node 2 has no neighbors.
SAMPLES = [[1, 2], [0], []]
H = torch.tensor([[1.0, 2.0], [3.0, -4.0], [-5.0, 6.0]])


def set_identity_weights(layer):
    for module in layer.modules():
        if (weight := getattr(module, "weight", None)) is not None:
            weight.data = torch.eye(2).repeat(3, 3)[: weight.shape[0], : weight.shape[1]].clone()
    return layer.requires_grad_(False)


def apply_conv(layer, weights=None, samples=SAMPLES):
    return layer.aggregate(layer.transform(H), build_block(samples, weights))


def normalize_rows(rows):
    return functional.normalize(torch.tensor(rows, dtype=torch.float32))


def create_sage_conv(aggregator, is_last=True):
    out_channels = 2 if aggregator == "gcn" else 4
    layer = set_identity_weights(conv.WeightedSAGEConv(aggregator, 2, out_channels, is_last))
    if layer.has_pooling:
        layer.lin_neighbor.weight[:, 2:] = 0
    return layer


def create_encoder(method, fanouts, dim=2, **fields):
    config = GNNEncoderConfig(method=method, in_channels=2, dim=dim, fanouts=fanouts, **fields)
    return GNNEncoder(config)


@pytest.mark.parametrize(
    ("aggregator", "weights", "expected"),
    [
        ("mean", None, [[1, 2, -1, 1], [3, -4, 1, 2], [-5, 6, 0, 0]]),
        ("mean", [3, 1, 0], [[1, 2, 1, -1.5], [3, -4, 0, 0], [-5, 6, 0, 0]]),
        ("gcn", None, [[-1, 4], [4, -2], [-5, 6]]),
        ("gcn", [3, 1, 0], [[5, -4], [3, -4], [-5, 6]]),
        # After the dense layer and ReLU, the nodes are (1, 2), (3, 0) and (0, 6).
        ("maxpool", None, [[1, 2, 3, 6], [3, -4, 1, 2], [-5, 6, 0, 0]]),
        ("maxpool", [3, 1, 0], [[1, 2, 4.5, 3], [3, -4, 0, 0], [-5, 6, 0, 0]]),
        ("meanpool", None, [[1, 2, 1.5, 3], [3, -4, 1, 2], [-5, 6, 0, 0]]),
        ("meanpool", [3, 1, 0], [[1, 2, 2.25, 1.5], [3, -4, 0, 0], [-5, 6, 0, 0]]),
    ],
)
def test_sage_conv_aggregators(aggregator, weights, expected):
    assert_close(apply_conv(create_sage_conv(aggregator), weights), normalize_rows(expected))


def test_sage_conv_applies_relu_before_last_layer():
    expected = normalize_rows([[1, 2, 0, 1], [3, 0, 1, 2], [0, 6, 0, 0]])
    assert_close(apply_conv(create_sage_conv("mean", is_last=False)), expected)


def test_lstm_aggregation_depends_on_order_and_ignores_padding():
    layer = create_sage_conv("lstm")
    lstm = layer.conv.aggr_module.lstm
    for parameter in lstm.parameters():
        parameter.zero_()
    lstm.weight_ih_l0[4:6] = torch.eye(2)  # every gate is 0.5, and the cell adds tanh(input)

    def compute_state(*inputs):
        cell = 0
        for value in inputs:
            cell = cell / 2 + math.tanh(value) / 2
        return math.tanh(cell) / 2

    expected = normalize_rows(
        [
            [1, 2, compute_state(3, -5), compute_state(-4, 6)],
            [3, -4, compute_state(1), compute_state(2)],
            [-5, 6, 0, 0],
        ]
    )
    assert_close(apply_conv(layer), expected)
    assert not torch.allclose(apply_conv(layer, samples=[[2, 1], [0], []])[0], expected[0])


def test_fused_sum_equals_simple_conv_and_creates_no_messages():
    layer, messages = create_sage_conv("gcn"), []
    layer.conv.register_message_forward_hook(lambda *arguments: messages.append(arguments))
    fused_output = apply_conv(layer, [3, 1, 0])
    assert not messages
    layer.conv.fuse = False
    assert_close(apply_conv(layer, [3, 1, 0]), fused_output)
    assert messages


def test_concat_mean_conv_concatenates_root_and_mean():
    expected = [[1, 2, -1 / 12, 4 / 3], [3, -1, 2, -1 / 4], [-5 / 4, 6, -5 / 4, 6]]
    layer = set_identity_weights(conv.ConcatMeanConv(2, 4))
    assert_close(apply_conv(layer), torch.tensor(expected))


def test_skip_mean_conv_sums_features_and_previous_layers():
    encoder = set_identity_weights(create_encoder("dgi-many", (2, 2, 2)))
    mean = torch.tensor([[1 / 3] * 3, [0.5, 0.5, 0], [0, 0, 1]])

    def apply_layer(h):
        return torch.where(mean @ h > 0, mean @ h, mean @ h / 4)

    first = apply_layer(H)
    second = apply_layer(first + H)
    actual = encoder(encoder.project(H, None), [build_block(SAMPLES)] * 3)
    assert_close(actual, apply_layer(second + first + H))


def test_gcn_conv_caps_degrees_at_fanout():
    encoder = set_identity_weights(create_encoder("dgi", (2,), degree_cap=2))
    x = torch.tensor([[2.0, 0], [0, 5], [1, 3]])
    h = encoder.project(x, torch.tensor([7, 1, 1]))
    actual = encoder.apply_layer(0, h, build_block([[1, 2], [0], [0]]))
    norm = 6**0.5
    expected = [[1 / 3 + 0.25 / norm, 1.75 / norm], [1 / norm, 0.5], [1 / norm + 1 / 8, 3 / 8]]
    assert_close(actual, torch.tensor(expected))


def test_layers_equal_gcn_conv_and_sage_conv_on_full_unweighted_graph():
    rng = np.random.default_rng(0)
    graph = build_graph(rng.dirichlet([1, 1], 30), rng.integers(30, size=(2, 50)))
    sampler, rows = NeighborSampler(graph, rng), np.arange(30)
    x = torch.from_numpy(graph.x)
    edge_index = torch.tensor(np.stack([graph.neighbor_index, graph.row_index]))

    def apply_encoder(encoder):
        return encoder(project_rows(encoder, sampler, rows), [sampler.sample_block(rows, 30)])

    encoder, reference = create_encoder("dgi", (30,), 4, degree_cap=30), GCNConv(2, 4)
    reference.lin.weight = encoder.convs[0].lin.weight
    assert_close(apply_encoder(encoder), functional.leaky_relu(reference(x, edge_index), 0.25))

    encoder = create_encoder("sage-mean", (30,), 4)
    reference = SAGEConv(2, 4, normalize=True, bias=False)
    is_root, weight = (torch.arange(4) < 2)[:, None], encoder.convs[0].lin.weight
    reference.lin_r.weight.data, reference.lin_l.weight.data = weight * is_root, weight * ~is_root
    assert_close(apply_encoder(encoder), reference(x, edge_index))


def test_propagation_layer_averages_neighborhood_and_imputes_self_columns():
    sizes = {"in_channels": 1, "dim": 2, "neighborhood_dim": 1, "self_dim": 1, "pca_dim": 0}
    encoder = PropagationEncoder(PropagationEncoderConfig(fanouts=(2, 2), self_weight=1, **sizes))
    h = torch.tensor([[1.0, 0.6], [3.0, 1.0], [-5.0, -1.0]])
    block = build_block(SAMPLES, weights=[3, 1, 0])
    means = [(1.5 * 1 + 3 * 3 - 5) / 5.5, 3, -5]
    imputed = [0.6 + (1 - 0.6**2) * (3 - 1) / 5.5, 1, -1]
    assert_close(encoder.apply_layer(0, h, block), torch.tensor([means, imputed]).T)
    assert_close(encoder.apply_layer(1, h, block), torch.tensor([means, [0.6, 1, -1]]).T)
