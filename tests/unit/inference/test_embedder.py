"""With every method, a vector depends only on the sample of its node."""

from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hopvec.graph.types import EdgeAttributes
from hopvec.nn.serialization import load_encoder, save_encoder
from hopvec.sampling.blocks import Block
from hopvec.train_options import METHODS
from tests.unit.model_support import build_block, build_typed_graph, embed_block, train_on_cpu

parametrize_methods = pytest.mark.parametrize("method", METHODS)


@cache
def train_small_encoder(method):
    return train_on_cpu(build_typed_graph(), method=method, dim=24, fanouts=(4, 3), steps=3).encoder


@torch.no_grad()
def embed_rows_separately(encoder, x, block):
    degrees = torch.from_numpy(np.diff(block.indptr)).clamp(max=encoder.degree_cap)
    rows = range(len(x))
    h = torch.cat([encoder.project(x[[row]], degrees[[row]]) for row in rows])
    for index in range(len(encoder.fanouts)):
        h = torch.cat(
            [encoder.apply_layer(index, h, block.slice_rows(row, row + 1)) for row in rows]
        )
    return torch.cat([encoder.normalize_output(h[[row]]) for row in rows])


def compute_max_distance(first, second):
    return float((1 - (first * second).sum(dim=1)).max())


@st.composite
def draw_small_graph(draw):
    """Include missing values, isolated nodes, unknown edge types and extreme weights."""
    node_count = draw(st.integers(1, 7))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    x = rng.normal(size=(node_count, 6)).astype(np.float32)
    x[draw(st.lists(st.integers(0, node_count - 1)))] = 0
    sample = st.lists(st.integers(0, node_count - 1), max_size=3, unique=True)
    samples = [draw(sample) for _ in range(node_count)]
    entries = range(sum(map(len, samples)))
    weights = [draw(st.sampled_from([0, 1e-30, 0.5, 1, 3, 3e38])) for _ in entries]
    edge_types = [draw(st.integers(0, 3)) for _ in entries]
    return torch.from_numpy(x), build_block(samples, weights, edge_types)


@parametrize_methods
@settings(max_examples=25)
@given(draw_small_graph())
def test_vectors_are_independent_of_batch(method, graph):
    batched_vectors = embed_block(train_small_encoder(method), *graph)
    assert torch.allclose(batched_vectors.norm(dim=1), torch.tensor(1.0), atol=1e-5)
    assert (
        compute_max_distance(
            batched_vectors, embed_rows_separately(train_small_encoder(method), *graph)
        )
        < 1e-5
    )


@pytest.mark.parametrize("method", [method for method in METHODS if method != "sage-lstm"])
@settings(max_examples=15)
@given(draw_small_graph())
def test_vectors_are_independent_of_neighbor_order(method, graph):
    x, block = graph
    row_index = np.repeat(block.root_index, np.diff(block.indptr))
    order = np.lexsort((-np.arange(len(row_index)), row_index))
    reversed_block = Block(
        block.root_index, block.indptr, block.neighbor_index[order], block.edge_attributes[order]
    )
    encoder = train_small_encoder(method)
    assert (
        compute_max_distance(
            embed_block(encoder, x, block), embed_block(encoder, x, reversed_block)
        )
        < 1e-5
    )


X = torch.from_numpy(build_typed_graph().x[:3])
BLOCK = build_block([[1, 2], [0], [0]], weights=[1, 1, 1, 1], edge_types=[1, 1, 1, 1])


@parametrize_methods
def test_only_non_unit_edge_weights_change_vectors(method):
    encoder = train_small_encoder(method)
    unweighted_vectors = embed_block(
        encoder, X, replace(BLOCK, edge_attributes=EdgeAttributes(BLOCK.edge_attributes.edge_types))
    )
    assert compute_max_distance(unweighted_vectors, embed_block(encoder, X, BLOCK)) < 1e-6
    weighted_attributes = EdgeAttributes(BLOCK.edge_attributes.edge_types, np.float32([9, 1, 1, 1]))
    assert (
        compute_max_distance(
            unweighted_vectors,
            embed_block(encoder, X, replace(BLOCK, edge_attributes=weighted_attributes)),
        )
        > 1e-4
    )


@pytest.mark.parametrize("method", ["auto", "untrained"])
@pytest.mark.parametrize("mask", [0, 2, 3])
def test_edge_types_change_default_vectors(method, mask):
    retyped_block = replace(BLOCK, edge_attributes=EdgeAttributes(np.uint64([1, 1, mask, 1])))
    before, after = (
        embed_block(train_small_encoder(method), X, block)[[1]] for block in (BLOCK, retyped_block)
    )
    assert compute_max_distance(before, after) > 1e-4


@parametrize_methods
def test_loaded_encoder_gives_same_vectors(method):
    config, arrays = save_encoder(train_small_encoder(method))
    loaded = load_encoder(msgspec.json.decode(msgspec.json.encode(config)), arrays)
    assert torch.equal(
        embed_block(loaded, X, BLOCK), embed_block(train_small_encoder(method), X, BLOCK)
    )
