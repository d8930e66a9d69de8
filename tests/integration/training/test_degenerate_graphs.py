"""Every method on tiny, disconnected and extreme graphs."""

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hopvec.errors import TrainingError
from hopvec.train_options import METHODS
from tests.unit.model_support import PRESETS, build_graph, embed_all_nodes, train_on_cpu


@settings(max_examples=150)
@given(
    method=st.sampled_from(["auto", *METHODS]),
    node_count=st.sampled_from([2, 3, 12, 60]),
    width=st.sampled_from([0, 1, 2, 40]),
    edge_count=st.sampled_from([0, 1, 5, 200]),
    dim=st.sampled_from([2, 3, 8, 33]),
    fanouts=st.sampled_from([(1,), (3, 2), (2, 2, 2)]),
    edge_type_count=st.sampled_from([0, 1, 64]),
    weight=st.sampled_from([None, 0, 1e30]),
    label_count=st.sampled_from([1, 3]),
)
def test_training_gives_unit_vectors_or_training_error(
    method, node_count, width, edge_count, dim, fanouts, edge_type_count, weight, label_count
):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(node_count, width)) if width else np.zeros((node_count, 1))
    edges, edge_types = rng.integers(node_count, size=(2, edge_count)), None
    if edge_type_count and edge_count:
        edge_types = [1 << int(bit) for bit in rng.integers(edge_type_count, size=edge_count)]
    weights = None if weight is None else [weight] * edge_count
    graph = build_graph(x, edges, edge_types, weights, labels=np.arange(node_count) % label_count)
    try:
        encoder = train_on_cpu(graph, method=method, dim=dim, fanouts=fanouts, steps=2).encoder
    except TrainingError as error:
        assert "finite" not in str(error)
        assert method in PRESETS or not width
        return
    vectors = embed_all_nodes(encoder, graph)
    assert vectors.shape == (node_count, dim)
    assert torch.allclose(vectors.norm(dim=1), torch.tensor(1.0), atol=1e-5)
