"""Measure hopvec against OpenGDS and against raw Cypher, on the same server in one run.

python -m benchmarks.speed github 100000
"""

import itertools
import sys

import click
import numpy as np

from benchmarks import baselines, freshness, offline_import
from benchmarks.environment import (
    BenchmarkEnvironment,
    measure_seconds,
    open_environment,
    print_heading,
    print_row,
)
from benchmarks.freshness import EMBEDDING_NAME, VECTOR_PROPERTY
from benchmarks.recall import fetch_candidate_count, measure_recall, sample_keys
from tests.support.database import GraphClient
from tests.support.generated_graph import WIDTH
from tests.support.recall import RESULT_COUNT

WARM_UP_SEARCH_COUNT = 500
SEARCH_COUNT = 500
COMMAND_ROUND_COUNT = 7
_MIN_CANDIDATE_COUNT = RESULT_COUNT + 1  # a node also finds itself
_LATENCY_WORKLOAD = "New node to its vector, median"


@click.command()
@click.argument("names", nargs=-1, required=True)
@click.option(
    "--rounds", "round_count", default=3, show_default=True, help="Backfills to take the median of."
)
def main(names: tuple[str, ...], round_count: int) -> None:
    """Each of NAMES is a public dataset, or the node count of a generated graph."""
    backfill_seconds, latency_ms = {}, {}
    for name in names:
        with open_environment(with_gds=True) as environment:
            offline_import.load_named_graph(environment, name)
            report_training(environment)
            backfill_seconds[name], gds_seconds = report_backfill(environment, round_count)
            freshness.report_on_demand_rate(environment)
            report_search(environment)
            report_command_startup(environment)
            latency_ms[name] = freshness.report_refresh(environment)
            baseline = "GDS project and write"
            print_row(_LATENCY_WORKLOAD, latency_ms[name], baseline, 1000 * gds_seconds, "ms")
    for smaller, larger in itertools.pairwise(sorted(filter(str.isdigit, latency_ms), key=int)):
        print_heading(f"From {int(smaller):,} to {int(larger):,} nodes")
        for workload, results, unit in [
            ("Backfill, whole process", backfill_seconds, "s"),
            (_LATENCY_WORKLOAD, latency_ms, "ms"),
        ]:
            print_row(workload, results[larger], f"At {int(smaller):,}", results[smaller], unit)


def report_training(environment: BenchmarkEnvironment) -> None:
    """Create the embedding, train both hopvec's model and that of GDS, and print their times."""
    environment.run_hopvec(f"create {EMBEDDING_NAME} --label Node")
    baselines.project_gds_graph(environment.graph)
    gds_seconds = measure_seconds(baselines.train_gds_model, environment.graph)
    seconds, peak_gib = environment.run_hopvec(
        f"train {EMBEDDING_NAME} --dim {WIDTH} --samples 25,10"
    )
    workload = f"Train, whole process ({peak_gib:.1f} GiB)"
    print_row(workload, seconds, "GDS default training", gds_seconds)


def report_backfill(environment: BenchmarkEnvironment, round_count: int) -> tuple[float, float]:
    """Print backfill times. Every run starts from nodes without vectors.

    Version 1 is left backfilled and indexed.

    Returns:
        The median seconds of a `hopvec backfill --no-index` process, and those of GDS.
    """
    graph, client, round_seconds = environment.graph, environment.client, []
    client.models.get_embedder(client.get_embedding(EMBEDDING_NAME), 1)  # imports torch, untimed
    for round_number in range(1, round_count + 1):
        raw_seconds = measure_seconds(baselines.run_raw_backfill, graph)
        baselines.remove_property(graph, baselines.RAW_PROPERTY)
        call_seconds = measure_seconds(client.backfill, EMBEDDING_NAME, index=False)
        client.retire(EMBEDDING_NAME, 1)
        gds_seconds = measure_seconds(baselines.write_gds_vectors, graph)
        if round_number == round_count:
            index_seconds = measure_seconds(baselines.build_index, graph, baselines.GDS_PROPERTY)
            graph.run(f"DROP INDEX {baselines.GDS_PROPERTY}")
        baselines.remove_property(graph, baselines.GDS_PROPERTY)
        process_seconds, peak_gib = environment.run_hopvec(f"backfill {EMBEDDING_NAME} --no-index")
        client.retire(EMBEDDING_NAME, 1)
        round_seconds.append((raw_seconds, call_seconds, gds_seconds, process_seconds))
    raw_seconds, call_seconds, gds_seconds, process_seconds = np.median(round_seconds, axis=0)
    for workload, seconds in [
        ("Backfill, no index, from Python", call_seconds),
        (f"Backfill, no index, whole process ({peak_gib:.1f} GiB)", process_seconds),
    ]:
        print_row(workload, seconds, "GDS project and write", gds_seconds)
        print_row(workload, seconds, "Raw read and write", raw_seconds)
    seconds = environment.run_hopvec(f"backfill {EMBEDDING_NAME}").seconds
    workload = f"Backfill until searchable (recall {measure_recall(environment, EMBEDDING_NAME)})"
    print_row(workload, seconds, "GDS and the same index", gds_seconds + index_seconds)
    return process_seconds, gds_seconds


def report_search(environment: BenchmarkEnvironment) -> None:
    """Print the median time of `Client.similar`, against raw index queries."""
    graph = environment.graph
    candidate_counts = fetch_candidate_count(environment, RESULT_COUNT), _MIN_CANDIDATE_COUNT
    # Each of the three searches has its own key, so that none warms the page cache for another.
    keys = sample_keys(graph, 3 * (WARM_UP_SEARCH_COUNT + SEARCH_COUNT))
    search_seconds = [
        (
            measure_seconds(environment.client.similar, EMBEDDING_NAME, first_key),
            measure_seconds(_query_index, graph, second_key, candidate_counts[0]),
            measure_seconds(_query_index, graph, third_key, candidate_counts[1]),
        )
        for first_key, second_key, third_key in itertools.batched(keys, 3, strict=True)
    ]
    similar_ms, *baseline_ms = 1000 * np.median(search_seconds[WARM_UP_SEARCH_COUNT:], axis=0)
    for candidate_count, query_ms in zip(candidate_counts, baseline_ms, strict=True):
        baseline = f"Raw index query for {candidate_count}"
        print_row("`similar` from Python", similar_ms, baseline, query_ms, "ms")


def _query_index(graph: GraphClient, key: int, candidate_count: int) -> None:
    with graph.driver.session(database="neo4j") as session:
        session.run(
            f"MATCH (a:Node {{id: $key}}) CALL db.index.vector.queryNodes("
            f"'{VECTOR_PROPERTY}_Node', $candidates, a.{VECTOR_PROPERTY}) YIELD node, score "
            f"RETURN node.id, score LIMIT {_MIN_CANDIDATE_COUNT}",
            key=key,
            candidates=candidate_count,
        ).values()


def report_command_startup(environment: BenchmarkEnvironment) -> None:
    """Print the median time of the commands that need no torch, against importing the driver."""
    for command in (f"similar {EMBEDDING_NAME} 7", "status"):
        round_seconds = [
            (
                environment.run_hopvec(command).seconds,
                environment.run_process(sys.executable, "-c", "import neo4j").seconds,
            )
            for _ in range(COMMAND_ROUND_COUNT)
        ]
        seconds, import_seconds = np.median(round_seconds, axis=0)
        workload = f"`hopvec {command.split()[0]}`, whole process"
        print_row(workload, seconds, "`import neo4j`", import_seconds)


if __name__ == "__main__":
    main()
