"""Time training and inference from arrays, against full-batch PyG. It needs no Neo4j.

python -m benchmarks.device 1000000 --device cuda
python -m benchmarks.device snapshot.npz
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from hopvec.graph.arrays import Float32Array, Int64Array, split_into_batches
from hopvec.inference.artifact import Model
from hopvec.inference.layerwise import LayerBuffer, get_layer_batch_size, propagate_layerwise
from hopvec.nn.device import choose_device, copy_to_host, to_device
from hopvec.nn.pyg_compat import SAGEConv
from hopvec.sampling.blocks import sample_blocks
from hopvec.train_options import METHODS
from tests.support.array_graph import ArrayGraph, embed_nodes, train_model
from tests.support.generated_graph import WIDTH, generate_graph

_ROUND_COUNT = 7
_CPU = torch.device("cpu")

Inference = Callable[[Tensor], None]  # writes every node's vector into a host tensor


def prepare_full_batch(
    x: Float32Array, graph: ArrayGraph, device: torch.device, use_pinned_memory: bool
) -> Inference:
    """Return inference with two `SAGEConv` layers, optionally with hopvec's pinned copies."""
    conv1, conv2 = SAGEConv(x.shape[1], WIDTH).to(device), SAGEConv(WIDTH, WIDTH).to(device)
    arrays = x, np.stack([graph.adjacency.neighbor_ids, graph.row_index])

    @torch.no_grad()
    def run_inference(out: Tensor) -> None:
        h, edge_index = (
            to_device(array, device) if use_pinned_memory else torch.from_numpy(array).to(device)
            for array in arrays
        )
        h = conv2(conv1(h, edge_index).relu(), edge_index)
        out.copy_(torch.from_numpy(*copy_to_host([h], device)) if use_pinned_memory else h)

    return run_inference


def prepare_layerwise(model: Model, graph: ArrayGraph, device: torch.device) -> Inference:
    """Return hopvec's inference for the same task: from encoded features and blocks to vectors."""
    encoder, all_nodes = model.encoder.to(device), np.arange(graph.node_count)
    _, blocks = sample_blocks(graph, all_nodes, encoder.fanouts, model.seed)
    id_batches = split_into_batches(all_nodes, get_layer_batch_size(encoder, 0, device))
    inputs = [
        (model.features.encode(batch).x, graph.get_degrees(batch.ids, encoder.degree_cap))
        for batch in graph.read_nodes(id_batches)
    ]

    @torch.no_grad()
    def run_inference(out: Tensor) -> None:
        projections = (
            encoder.project(to_device(x, device), to_device(degrees, device))
            for x, degrees in inputs
        )
        vector_batches = propagate_layerwise(
            encoder, LayerBuffer(graph.node_count, device).extend(projections), blocks, device
        )
        start = 0
        for vectors in vector_batches:
            out[start : start + len(vectors)] = torch.from_numpy(vectors)
            start += len(vectors)

    return run_inference


def print_inference_times(
    variants: dict[str, Inference], node_count: int, device: torch.device
) -> None:
    """Time `variants` in turn. They share one output, so that none pays for its page faults."""
    out = torch.zeros(node_count, WIDTH)
    milliseconds, peak_memory = {title: [] for title in variants}, {}
    for title, run_inference in [*variants.items()] * (1 + _ROUND_COUNT):  # one warm-up round
        if device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(device)
        start_time = time.perf_counter()
        run_inference(out)
        milliseconds[title].append(1000 * (time.perf_counter() - start_time))
        if device.type == "cuda":
            peak_memory[title] = f", {torch.cuda.max_memory_allocated(device) / 2**30:.1f} GiB"
    for title, (warm_up, *times) in milliseconds.items():
        details = f"({min(times):.0f} to {max(times):.0f}; {warm_up:.0f} at first)"
        memory = peak_memory.get(title, "")
        print(f"  {title}: {np.median(times):.0f} ms {details}{memory}", flush=True)


def _run_timed(title, function, *arguments):
    start_time = time.perf_counter()
    result = function(*arguments)
    print(f"  {title}: {time.perf_counter() - start_time:.2f} s", flush=True)
    return result


def measure_method(
    x: Float32Array, edges: Int64Array, graph: ArrayGraph, method: str, device: torch.device
) -> None:
    """Print the times of `method` on the CPU and on `device`, and how far their vectors differ."""
    print(method)
    devices, all_nodes, vectors = dict.fromkeys([_CPU, device]), np.arange(len(x)), []
    for current in devices:
        model = _run_timed(f"Training on {current}", train_model, x, edges, current, WIDTH, method)
    for current in devices:
        title = f"Sampling, decoding and embedding on {current}"
        vectors.append(_run_timed(title, embed_nodes, model, graph, current, all_nodes))
    distance = 1 - np.einsum("ij,ij->i", vectors[0], vectors[-1], dtype=np.float64).min()
    print(f"  Largest distance from the CPU's vectors: 1 - cosine = {distance:.1e}")
    variants = {
        "hopvec's network, from arrays": prepare_layerwise(model, graph, device),
        "Full-batch SAGEConv": prepare_full_batch(x, graph, device, use_pinned_memory=False),
    }
    if device.type == "cuda":
        pinned = prepare_full_batch(x, graph, device, use_pinned_memory=True)
        variants["The same through pinned memory"] = pinned
    print_inference_times(variants, len(x), device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", help="a number of nodes, or an .npz file with `x` and `edges`")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["auto"])
    args = parser.parse_args()
    if args.graph.isdigit():
        x, edges = generate_graph(int(args.graph))
    else:
        with np.load(args.graph) as file:
            x, edges = file["x"].astype(np.float32), file["edges"].astype(np.int64)
    device, graph = choose_device(args.device), ArrayGraph(x, edges)
    for method in args.methods:
        measure_method(x, edges, graph, method, device)


if __name__ == "__main__":
    main()
