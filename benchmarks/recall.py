"""Measure the mean and the worst recall at 10 of `similar` and of the printed statement.

python -m benchmarks.recall air_routes wordnet github
"""

from collections.abc import Callable
from typing import Any

import click
import numpy as np

from benchmarks import offline_import
from benchmarks.environment import BenchmarkEnvironment, open_environment
from benchmarks.real_graphs import LOADERS
from hopvec.definition import Label
from hopvec.store.search import compute_base_candidate_count
from hopvec_cypher import cypher
from tests.support.database import GraphClient
from tests.support.recall import Recall, compute_recall, compute_thresholds

SAMPLE_SIZE = 1000


def sample_keys(graph: GraphClient, count: int) -> list[int]:
    """Return `count` keys of the `Node` label, drawn with replacement from a fixed seed."""
    max_key = graph.fetch_value("MATCH (n:Node) RETURN max(n.id)")
    return [int(key) for key in np.random.default_rng(1).integers(max_key, size=count)]


def fetch_candidate_count(environment: BenchmarkEnvironment, k: int) -> int:
    """Return how many candidates `similar` requests for `k` results among the `Node` label."""
    base_count = compute_base_candidate_count(k)
    return environment.graph.fetch_value(
        cypher("public/candidate_count", label=Label("Node", "id"), base_count=base_count)
    )


def measure_recall(environment: BenchmarkEnvironment, name: str) -> Recall:
    """Return the recall of `similar` on a sample of the `Node` label, for version 1."""
    keys = sample_keys(environment.graph, SAMPLE_SIZE)
    thresholds = compute_thresholds(environment.graph, Label("Node", "id"), f"{name}_v1", keys)
    scores = [[hit.score for hit in environment.client.similar(name, key)] for key in keys]
    return compute_recall(scores, thresholds)


def _print_recalls(environment: BenchmarkEnvironment, title: str, sample_size: int) -> None:
    graph, client = environment.graph, environment.client
    label, statement = client.definition("g").embedded_labels[0], client.statements("g")[0]
    keys = sorted(graph.fetch_value(f"MATCH (n:{label.name}) RETURN collect(n.{label.key})"))
    keys = np.random.default_rng(1).permutation(keys)[:sample_size].tolist()
    thresholds = compute_thresholds(graph, label, f"g_v{client.get_embedding('g').active}", keys)
    searches: dict[str, Callable[[Any], list[float]]] = {
        "`similar`": lambda key: [hit.score for hit in client.similar("g", key)],
        "statement": lambda key: [score for _, score in graph.run(statement, **{label.key: key})],
    }
    for search_name, search in searches.items():
        result = compute_recall([search(key) for key in keys], thresholds)
        print(f"| {title} | {search_name} | {len(keys):,} nodes | {result} |", flush=True)


def _rewrite_vectors(environment: BenchmarkEnvironment, round_count: int) -> int:
    """Delete 2% of the relationships and backfill, in each round. Return the vectors written."""
    written_count = 0
    for round_index in range(round_count):
        environment.graph.run_without_trigger(
            "MATCH ()-[r]->() WHERE id(r) % 50 = $i DELETE r", i=round_index
        )
        written_count += environment.client.backfill("g").written
    return written_count


@click.command()
@click.argument("names", nargs=-1, required=True)
@click.option("--seed", default=0, show_default=True, help="The training seed.")
@click.option(
    "--sample",
    "sample_size",
    default=4000,
    show_default=True,
    help="How many nodes to search from.",
)
@click.option("--rounds", "round_count", default=3, show_default=True, help="Rounds of changes.")
def main(names: tuple[str, ...], seed: int, sample_size: int, round_count: int) -> None:
    """Each of NAMES is a public dataset, or the node count of a generated graph."""
    for name in names:
        with open_environment() as environment:
            if name in LOADERS:
                label_name = LOADERS[name](environment.graph).labels[0]
            else:
                offline_import.load_named_graph(environment, name)
                label_name = "Node"
            environment.client.create("g", label_name, trigger=False)
            environment.client.train("g", seed=seed)
            environment.client.backfill("g")
            _print_recalls(environment, f"{name}, after the backfill", sample_size)
            written_count = _rewrite_vectors(environment, round_count)
            _print_recalls(environment, f"{name}, after {written_count:,} rewrites", sample_size)


if __name__ == "__main__":
    main()
