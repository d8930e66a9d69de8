"""The quality tables that need no database.

python -m benchmarks.quality_papers TABLE [--sets NAME ...] [--methods NAME ...] [--seeds N]
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize

from benchmarks import DATA
from benchmarks.datasets import MAIN_DATASETS, Dataset, format_cell, print_table
from hopvec.graph.arrays import Float32Array
from hopvec.train_options import METHODS, TrainOptions
from hopvec.training.data import TrainingGraph
from hopvec.training.minibatch import embed_rows
from hopvec.training.neighbor_sampler import NeighborSampler
from hopvec.training.trainer import train_encoder
from hopvec.utils.progress import ignore_progress

Cells = Iterator[list[str]]

_SAGE_METHODS = [method for method in METHODS if method.startswith("sage-")]
_FANOUTS = [(25,), (5, 5), (10, 5), (25, 10), (25, 25), (10, 10, 10)]
_FASTRP_DIM, _FASTRP_ITERATION_WEIGHTS = 256, (0, 1, 1)
_UNSEEN_FRACTION = 0.2
_CPU = torch.device("cpu")


def train_and_embed(
    train_graph: TrainingGraph, full_graph: TrainingGraph, **options: Any
) -> tuple[Float32Array, float]:
    """Return the vectors of `full_graph`, and the CPU seconds of training on `train_graph`."""
    start_time = time.process_time()
    encoder = train_encoder(train_graph, TrainOptions(**options), _CPU, ignore_progress).encoder
    seconds = time.process_time() - start_time
    sampler = NeighborSampler(full_graph, np.random.default_rng(options["seed"]))
    return embed_rows(encoder, sampler, np.arange(len(full_graph))).numpy(), seconds


def measure_mean_cell(data: Dataset, graph: TrainingGraph, seed_count: int, **options: Any) -> str:
    """Return the table cell with the mean scores and training time over `seed_count` seeds."""
    runs = [train_and_embed(graph, graph, seed=seed, **options) for seed in range(seed_count)]
    means = np.mean([(*data.compute_scores(vectors), seconds) for vectors, seconds in runs], axis=0)
    return format_cell(*means)


def compute_fastrp(x: Float32Array, graph: TrainingGraph) -> Float32Array:
    """Return FastRP's vectors for `propertyRatio` 1 and GDS's default iteration weights."""
    rng = np.random.default_rng(0)
    projection = rng.choice([-1, 0, 1], (x.shape[1], _FASTRP_DIM), p=[1 / 6, 2 / 3, 1 / 6])
    weights = np.ones(len(graph.neighbor_index), np.float32)
    adjacency = sparse.csr_array((weights, graph.neighbor_index, graph.indptr), (len(x), len(x)))
    h = normalize(x @ projection.astype(np.float32))
    vectors = np.zeros_like(h)
    for weight in _FASTRP_ITERATION_WEIGHTS:
        h = normalize(adjacency @ h)
        vectors += weight * h
    return vectors


def compare_methods(data: Dataset, args: argparse.Namespace) -> Cells:
    """Probe / P@10 (CPU seconds of training) of each method."""
    yield [data.name, "raw features", format_cell(*data.compute_scores(data.x))]
    graph = data.build_graph()
    yield [data.name, "FastRP", format_cell(*data.compute_scores(compute_fastrp(data.x, graph)))]
    for method in args.methods or ["untrained", "auto"]:
        dim = 256 if (method, data.name) == ("dgi", "pubmed") else None  # as in the paper
        yield [
            data.name,
            method,
            measure_mean_cell(data, graph, args.seeds, method=method, dim=dim),
        ]


def compare_fanouts(data: Dataset, args: argparse.Namespace) -> Cells:
    """The default method at each fan-out, with the mean number of nodes that one vector reads."""
    graph = data.build_graph()
    sampler = NeighborSampler(graph, np.random.default_rng(0))
    for fanouts in _FANOUTS:
        batches = (sampler.sample_batch(rows, fanouts) for rows in data.test_index[:500, None])
        input_count = np.mean([len(batch.input_rows) for batch in batches])
        scores = measure_mean_cell(data, graph, args.seeds, fanouts=fanouts)
        yield [data.name, ",".join(map(str, fanouts)), f"{scores}, {input_count:.0f} nodes"]


def compare_unseen_nodes(data: Dataset, args: argparse.Namespace) -> Cells:
    """A fifth of the nodes, scored by a model that was trained with them and by one without."""
    graph, scores = data.build_graph(), {"seen": [], "hidden": []}
    for seed in range(args.seeds):
        is_unseen = np.random.default_rng(seed + 1).random(len(graph)) < _UNSEEN_FRACTION
        labeled_rows = np.flatnonzero(is_unseen & data.targets.is_labeled)
        test_index = np.setdiff1d(labeled_rows, data.train_index)
        train_graphs = {"seen": graph, "hidden": data.build_graph(np.flatnonzero(~is_unseen))}
        for name, train_graph in train_graphs.items():
            vectors, _ = train_and_embed(train_graph, graph, seed=seed)
            scores[name].append(data.compute_scores(vectors, test_index))
    for name, seed_scores in scores.items():
        yield [data.name, name, format_cell(*np.mean(seed_scores, axis=0))]


def compare_unseen_graphs(data: Dataset, args: argparse.Namespace) -> Cells:
    """Micro-F1 on unseen graphs (gain over raw features, CPU seconds of training). One seed."""
    raw_score, full_graph = data.compute_scores(data.x)[0], data.build_graph()
    train_graph = data.build_graph(data.train_index, supervised=True)
    yield [data.name, "raw features", f"{raw_score:.1f}"]
    for method in args.methods or [*_SAGE_METHODS, "dgi-many", "auto"]:
        for target in [None] if method.startswith("dgi") else [None, "classes"]:
            options = {"method": method, "target": target, "steps": args.steps, "seed": 0}
            vectors, seconds = train_and_embed(train_graph, full_graph, **options)
            score, name = data.compute_scores(vectors)[0], method + ", supervised" * bool(target)
            yield [data.name, name, f"{score:.1f} ({score - raw_score:+.1f}, {seconds:.0f} s)"]


_TABLES = {
    "methods": compare_methods,
    "samples": compare_fanouts,
    "hidden": compare_unseen_nodes,
    "ppi": compare_unseen_graphs,
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Print a quality table.")
    parser.add_argument("table", choices=_TABLES)
    parser.add_argument("--sets", nargs="+", metavar="NAME")
    parser.add_argument("--methods", nargs="+", choices=METHODS, metavar="NAME")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="for the ppi table: the maximum for each method")
    parser.add_argument("--data", type=Path, default=DATA)
    args = parser.parse_args()
    measure_cells = _TABLES[args.table]
    print(measure_cells.__doc__)
    names = args.sets or (["ppi_rebuilt"] if args.table == "ppi" else MAIN_DATASETS)
    datasets = (Dataset.read_dataset(name, args.data) for name in names)
    print_table(cell for data in datasets for cell in measure_cells(data, args))


if __name__ == "__main__":
    main()
