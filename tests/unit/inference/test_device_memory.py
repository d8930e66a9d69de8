"""Running out of device memory reduces the batch size, and changes no vector."""

from functools import cache

import numpy as np
import pytest
import torch

from hopvec.errors import TrainingError
from hopvec.inference.embedder import Embedder
from hopvec.training.losses import RandomWalkLoss
from tests.support.array_graph import ArrayGraph, train_model
from tests.support.generated_graph import generate_graph
from tests.unit.model_support import (
    CPU,
    build_communities,
    compute_purity,
    embed_all_nodes,
    train_on_cpu,
)

NODE_COUNT = 3000


@cache
def build_model_and_graph():
    x, edges = generate_graph(NODE_COUNT)
    return train_model(x[:500], edges, CPU, dim=32), ArrayGraph(x, edges)


def compute_vectors(device, nodes):
    model, graph = build_model_and_graph()
    batches = list(Embedder(model, device).compute_outputs(graph, nodes))
    assert np.concatenate([batch.ids for batch in batches]).tolist() == nodes.tolist()
    assert [key for batch in batches for key in batch.keys] == list(map(str, nodes))
    return np.concatenate([batch.vectors for batch in batches])


def limit_encoder_rows(monkeypatch, method_name, max_rows):
    """Make an encoder method run out of memory above `max_rows`. Return the failed sizes."""
    encoder = build_model_and_graph()[0].encoder
    original, failed_sizes = getattr(encoder, method_name), []

    def call_with_limit(*arguments):
        if len(result := original(*arguments)) > max_rows:
            failed_sizes.append(len(result))
            raise torch.OutOfMemoryError
        return result

    monkeypatch.setattr(encoder, method_name, call_with_limit)
    return failed_sizes


@pytest.mark.parametrize("method_name", ["project", "apply_layer", "normalize_output"])
def test_out_of_memory_halves_inference_batch(monkeypatch, method_name):
    nodes = np.random.default_rng(0).permutation(NODE_COUNT)
    expected = compute_vectors(CPU, nodes)
    failed_sizes = limit_encoder_rows(monkeypatch, method_name, 300)
    assert np.allclose(compute_vectors(CPU, nodes), expected, atol=1e-5)
    assert failed_sizes[1] == failed_sizes[0] // 2
    if method_name == "project":  # later reads keep the reduced batch size
        assert failed_sizes == sorted(set(failed_sizes), reverse=True)


def test_out_of_memory_for_single_row_is_raised(monkeypatch):
    limit_encoder_rows(monkeypatch, "apply_layer", 0)
    with pytest.raises(torch.OutOfMemoryError):
        compute_vectors(CPU, np.arange(10))


def test_host_buffers_give_same_vectors():
    """torch distinguishes cpu:0 from the cpu on which the layer buffers are allocated."""
    nodes = np.arange(0, NODE_COUNT, 7)
    assert np.allclose(
        compute_vectors(torch.device("cpu", 0), nodes), compute_vectors(CPU, nodes), atol=1e-5
    )


def limit_training_batch(monkeypatch, max_rows):
    """Make training run out of memory above `max_rows`. Return each step's batch size."""
    original, batch_sizes = RandomWalkLoss.sample_examples, []

    def call_with_limit(loss):
        batch_sizes.append(loss.batch_size)
        if loss.batch_size > max_rows:
            raise torch.OutOfMemoryError
        return original(loss)

    monkeypatch.setattr(RandomWalkLoss, "sample_examples", call_with_limit)
    return batch_sizes


def test_out_of_memory_halves_training_batch(monkeypatch):
    (graph, groups), batch_sizes = build_communities(), limit_training_batch(monkeypatch, 200)
    result = train_on_cpu(graph, method="sage-mean", dim=32, steps=40, rate=0.01)
    assert batch_sizes == [512, 256] + [128] * 40
    assert result.report["curve"][-1][0] == 40
    assert compute_purity(embed_all_nodes(result.encoder, graph), groups) > 0.8


def test_training_out_of_memory_error_suggests_cpu(monkeypatch):
    limit_training_batch(monkeypatch, 0)
    with pytest.raises(TrainingError, match=r"too little free memory.*`device=` cpu"):
        train_on_cpu(build_communities()[0], method="sage-mean")
