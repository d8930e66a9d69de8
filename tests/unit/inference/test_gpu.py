"""A GPU gives the CPU's vectors. With `pytest --noconftest`, these need no database packages."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from hopvec.errors import TrainingError
from hopvec.inference import layerwise
from hopvec.nn.device import choose_device, get_free_bytes
from hopvec.train_options import METHODS, TrainOptions
from hopvec.training.trainer import train_encoder
from hopvec.utils.progress import ignore_progress
from tests.support.array_graph import ArrayGraph, embed_nodes, train_model
from tests.support.generated_graph import WIDTH, generate_graph
from tests.unit.model_support import (
    CPU,
    build_communities,
    build_typed_graph,
    compute_purity,
    embed_all_nodes,
)

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.filterwarnings("error::UserWarning"),
]
NODES = np.arange(100_000)
MIB = 1 << 20


@pytest.fixture
def gpu():
    return choose_device("cuda")


@cache
def build_case(method):
    """Return a model, a graph of several batches, and the CPU's vectors."""
    x, edges = generate_graph(len(NODES))
    model = train_model(x[:2000], edges, choose_device("cuda"), WIDTH, method)
    graph = ArrayGraph(x, edges)
    return model, graph, embed_nodes(model, graph, CPU, NODES)


def compute_max_distance(first, second):
    return float(1 - (first * second).sum(1).min())


@contextmanager
def limit_memory(free_bytes_limit, gpu):
    """Limit further allocations, and yield a function that counts out-of-memory errors."""
    torch.cuda.empty_cache()
    total_bytes, initial_count = (
        torch.cuda.mem_get_info(gpu)[1],
        torch.cuda.memory_stats(gpu)["num_ooms"],
    )
    fraction = (torch.cuda.memory_reserved(gpu) + free_bytes_limit) / total_bytes
    torch.cuda.set_per_process_memory_fraction(fraction, gpu)
    try:
        yield lambda: torch.cuda.memory_stats(gpu)["num_ooms"] - initial_count
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, gpu)


@pytest.mark.parametrize("target", [None, "group"])
@pytest.mark.parametrize("method", METHODS)
def test_gpu_vectors_match_cpu(gpu, method, target):
    graph = replace(build_typed_graph(), target=(np.arange(len(build_typed_graph())) % 4).tolist())
    encoder = train_encoder(
        graph, TrainOptions(method=method, steps=5, target=target), gpu, ignore_progress
    ).encoder
    cpu_vectors = embed_all_nodes(encoder, graph)
    assert compute_max_distance(cpu_vectors, embed_all_nodes(encoder.to(gpu), graph)) < 1e-5


@pytest.mark.parametrize("method", ["auto", "sage-mean", "dgi"])
def test_gpu_training_learns_and_continues(gpu, method):
    (graph, groups), encoder = build_communities(), None
    for _ in range(2):
        encoder = train_encoder(
            graph, TrainOptions(method=method), gpu, ignore_progress, encoder
        ).encoder
        assert compute_purity(embed_all_nodes(encoder, graph), groups) > 0.8


def test_featureless_gpu_vectors_match_cpu(gpu):
    graph = replace(build_typed_graph(), x=np.zeros_like(build_typed_graph().x))
    encoder = train_encoder(graph, TrainOptions(), gpu, ignore_progress).encoder
    assert (
        compute_max_distance(
            embed_all_nodes(encoder, graph), embed_all_nodes(encoder.to(gpu), graph)
        )
        < 1e-5
    )


@pytest.mark.parametrize("free_bytes", [0, 1 << 40])
def test_host_and_device_buffers_give_same_vectors(gpu, monkeypatch, free_bytes):
    monkeypatch.setattr(layerwise, "get_free_bytes", lambda gpu: free_bytes)
    model, graph, expected = build_case("auto")
    assert compute_max_distance(embed_nodes(model, graph, gpu, NODES), expected) < 1e-5


@pytest.mark.parametrize("free_mebibytes", [24, 48, 96])
@pytest.mark.parametrize("method", ["auto", "sage-maxpool", "sage-lstm"])
def test_out_of_memory_keeps_vectors(gpu, method, free_mebibytes):
    model, graph, expected = build_case(method)
    with limit_memory(free_mebibytes * MIB, gpu) as count_memory_errors:
        assert compute_max_distance(embed_nodes(model, graph, gpu, NODES), expected) < 1e-5
        assert count_memory_errors()


def test_training_out_of_memory_error_suggests_cpu(gpu):
    graph, _ = build_communities(node_count=40_000, width=512)
    with limit_memory(2 * MIB, gpu), pytest.raises(TrainingError, match="`device=` cpu"):
        train_encoder(graph, TrainOptions(), gpu, ignore_progress)


def test_concurrent_inference_gives_same_vectors(gpu):
    model, graph, expected = build_case("auto")
    node_groups = [NODES[start::step] for start, step in enumerate([1, 7, 50_000, 3, 999, 2] * 2)]
    with ThreadPoolExecutor(3) as executor:
        results = executor.map(lambda nodes: embed_nodes(model, graph, gpu, nodes), node_groups)
        assert (
            max(
                map(
                    compute_max_distance,
                    results,
                    (expected[nodes] for nodes in node_groups),
                    strict=False,
                )
            )
            < 1e-5
        )


def test_cached_memory_counts_as_free(gpu):
    torch.cuda.empty_cache()
    initial_bytes = get_free_bytes(gpu)
    torch.empty(1024 * MIB, dtype=torch.uint8, device=gpu)
    assert get_free_bytes(gpu) > initial_bytes - 512 * MIB
