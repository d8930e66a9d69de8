"""The quality table: hopvec's default and OpenGDS, through one Neo4j, in one run.

python -m benchmarks.quality [--sets NAME ...] [--seeds N] [--rates RATE ...]
    [--no-gds] [--no-graphsage]

Each cell is probe / P@10 (seconds of training). hopvec is timed as a whole `hopvec train` process,
and GDS as its training call alone, on a graph that is already projected.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import DATA, baselines, graphs
from benchmarks.datasets import MAIN_DATASETS, Dataset, format_cell, print_table
from benchmarks.environment import BenchmarkEnvironment, measure_seconds, open_environment

_TUNED_GRAPHSAGE_CONFIG = {
    "embeddingDimension": 256,
    "activationFunction": "relu",
    "epochs": 3,
    "maxIterations": 10,
    "tolerance": 0.0,
}
_FASTRP_CONFIG = {"embeddingDimension": 256, "propertyRatio": 1.0}
_COMMON_CONFIG = {"featureProperties": ["x"], "randomSeed": 0}


def score_stored_vectors(
    bench: BenchmarkEnvironment, data: Dataset, property_name: str
) -> tuple[float, float]:
    """Return the linear probe score and P@10 of the vectors in `property_name`."""
    vectors = bench.graph.read_vectors(property_name, "id")
    return data.compute_scores(np.array([vectors[row] for row in range(len(data.x))], np.float32))


def measure_hopvec(bench: BenchmarkEnvironment, data: Dataset, seed_count: int) -> str:
    """Return the table cell of the default method, as the mean over `seed_count` seeds."""
    bench.client.create("q", ["Node"], trigger=False)
    runs = []
    for seed in range(seed_count):
        seconds, _ = bench.run_hopvec(f"train q --seed {seed}")
        bench.client.backfill("q", index=False)
        runs.append((*score_stored_vectors(bench, data, f"q_v{seed + 1}"), seconds))
    return format_cell(*np.mean(runs, axis=0))


def measure_graphsage(
    bench: BenchmarkEnvironment, data: Dataset, settings: dict[str, object]
) -> str:
    """Return the table cell of GDS GraphSAGE with `settings`."""
    run, config = bench.graph.run, _COMMON_CONFIG | settings | {"modelName": "m"}
    seconds = measure_seconds(
        lambda: run("CALL gds.beta.graphSage.train('g', $config)", config=config)
    )
    run("CALL gds.beta.graphSage.write('g', {modelName: 'm', writeProperty: 'gds'})")
    run("CALL gds.model.drop('m') YIELD modelName RETURN modelName")
    return format_cell(*score_stored_vectors(bench, data, "gds"), seconds)


def measure_cells(
    bench: BenchmarkEnvironment, data: Dataset, args: argparse.Namespace
) -> Iterator[list[str]]:
    """Load `data` into Neo4j, and yield a (column, row, text) triple for each method."""
    bench.graph.reset_database()
    graphs.load_graph(bench.graph.driver, data.x, data.edges)
    yield [data.name, "Raw features", format_cell(*data.compute_scores(data.x))]
    yield [data.name, "hopvec", measure_hopvec(bench, data, args.seeds)]
    if args.no_gds:
        return
    baselines.project_gds_graph(bench.graph)
    config = _COMMON_CONFIG | _FASTRP_CONFIG | {"writeProperty": "gds"}
    bench.graph.run("CALL gds.fastRP.write('g', $config)", config=config)
    yield [data.name, "GDS FastRP", format_cell(*score_stored_vectors(bench, data, "gds"))]
    if args.no_graphsage:
        return
    yield [data.name, "GDS GraphSAGE, defaults", measure_graphsage(bench, data, {})]
    for rate in args.rates:
        tuned = measure_graphsage(bench, data, _TUNED_GRAPHSAGE_CONFIG | {"learningRate": rate})
        yield [data.name, f"GDS GraphSAGE, tuned, rate {rate}", tuned]


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the quality table.")
    parser.add_argument("--sets", nargs="+", metavar="NAME", default=MAIN_DATASETS)
    parser.add_argument("--seeds", type=int, default=3, help="for hopvec; GDS runs once")
    parser.add_argument("--rates", type=float, nargs="+", default=[0.001, 0.01], help="for GDS")
    parser.add_argument("--no-gds", action="store_true")
    parser.add_argument("--no-graphsage", action="store_true", help="run only GDS's FastRP")
    parser.add_argument("--data", type=Path, default=DATA)
    args = parser.parse_args()
    with open_environment(with_gds=not args.no_gds) as bench:
        datasets = (Dataset.read_dataset(name, args.data) for name in args.sets)
        print_table(cell for data in datasets for cell in measure_cells(bench, data, args))


if __name__ == "__main__":
    main()
