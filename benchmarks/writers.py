"""Measure what the trigger and a worker cost the application's own writes.

python -m benchmarks.writers
"""

import itertools
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import click
import numpy as np

from benchmarks import baselines, graphs
from benchmarks.application_writer import run_writer
from benchmarks.environment import (
    BenchmarkEnvironment,
    measure_seconds,
    open_environment,
    print_heading,
    print_row,
)
from benchmarks.freshness import EMBEDDING_NAME, VECTOR_PROPERTY, wait_until_cpu_idle
from tests.support.database import GraphClient
from tests.support.generated_graph import WIDTH, generate_graph

NODE_COUNT = 20_000
WRITER_COUNT = 8
ROUND_SECONDS = 20
# Whether a worker runs in each round. The ABBA order gives both conditions the same mean position,
# which cancels linear drift from JIT compilation and from the growth of the graph.
WARM_UP_ROUNDS = (False, True)
MEASURED_ROUNDS = (False, True, True, False) * 2
_DRAIN_TIMEOUT_SECONDS = 600

TRIGGER_WARM_UP_ROUND_COUNT = 2
TRIGGER_ROUND_COUNT = 5
UPDATES_PER_ROUND = 700
INSERTS_PER_ROUND = 3
INSERT_ROW_COUNT = 10_000
_INSERT_ROWS = (
    f"UNWIND range($first, $first + {INSERT_ROW_COUNT - 1}) AS id "
    "CREATE (:Row {id: id, a: id % 7, b: rand()})"
)
_UPDATE_ROW = "MATCH (n:Row {id: $id}) SET n.b = rand()"
_DELETE_INSERTED_ROWS_AND_JOBS = (
    f"MATCH (n) WHERE n:HopvecJob OR (n:Row AND n.id >= {INSERT_ROW_COUNT}) DELETE n"
)


class RoundResult(NamedTuple):
    """Totals over all writers in one round."""

    commit_count: float
    retry_count: float
    refreshed_count: float  # of nodes, while the writers ran
    drain_seconds: float  # from the last commit until every vector was fresh


@click.command()
@click.option("--only-contention", is_flag=True, help="Skip the trigger's overhead.")
def main(only_contention: bool) -> None:
    with open_environment() as environment:
        print_heading("The application's writes")
        if not only_contention:
            report_trigger_overhead(environment)
        graphs.load_graph(environment.graph.driver, *generate_graph(NODE_COUNT))
        environment.client.create(EMBEDDING_NAME, ["Node"])
        environment.client.train(EMBEDDING_NAME, dim=WIDTH, fanouts=(25, 10))
        environment.client.backfill(EMBEDDING_NAME)
        report_contention(environment)


def report_trigger_overhead(environment: BenchmarkEnvironment) -> None:
    """Print the time of updates and inserts with and without the trigger.

    Rows are small, which is the worst case. A paused trigger still adds time, so the baseline drops
    the embedding.
    """
    graph, client = environment.graph, environment.client
    graph.run("CREATE CONSTRAINT FOR (n:Row) REQUIRE n.id IS UNIQUE")
    first_keys = itertools.count(0, INSERT_ROW_COUNT)
    graph.run(_INSERT_ROWS, first=next(first_keys))
    trigger_ms, baseline_ms = [], []
    for _ in range(TRIGGER_WARM_UP_ROUND_COUNT + TRIGGER_ROUND_COUNT):
        client.create("rows", ["Row"])
        trigger_ms.append(_measure_write_ms(graph, first_keys))
        client.drop("rows")
        baseline_ms.append(_measure_write_ms(graph, first_keys))
    for workload, value, baseline_value in zip(
        ("One-row write", f"{INSERT_ROW_COUNT:,}-row insert"),
        np.median(trigger_ms[TRIGGER_WARM_UP_ROUND_COUNT:], axis=0),
        np.median(baseline_ms[TRIGGER_WARM_UP_ROUND_COUNT:], axis=0),
        strict=True,
    ):
        print_row(f"{workload} with the trigger", value, "No trigger", baseline_value, "ms")


def _measure_write_ms(graph: GraphClient, first_keys: Iterator[int]) -> tuple[float, float]:
    """Return the median time of an update and of an insert, and delete what they created."""
    update_seconds = [
        measure_seconds(graph.run, _UPDATE_ROW, id=key) for key in range(UPDATES_PER_ROUND)
    ]
    insert_seconds = [
        measure_seconds(graph.run, _INSERT_ROWS, first=first_key)
        for first_key in itertools.islice(first_keys, INSERTS_PER_ROUND)
    ]
    graph.run_without_trigger(_DELETE_INSERTED_ROWS_AND_JOBS)
    return 1000 * float(np.median(update_seconds)), 1000 * float(np.median(insert_seconds))


def report_contention(environment: BenchmarkEnvironment) -> None:
    """Print the writers' commit rate with and without a worker. The trigger runs in both cases."""
    results: dict[bool, list[RoundResult]] = {False: [], True: []}
    with ProcessPoolExecutor(WRITER_COUNT, get_context("spawn")) as pool:
        for round_index, has_worker in enumerate(WARM_UP_ROUNDS + MEASURED_ROUNDS):
            result = _run_round(environment, pool, round_index, has_worker=has_worker)
            if round_index >= len(WARM_UP_ROUNDS):
                results[has_worker].append(result)
    baseline = RoundResult(*np.mean(results[False], axis=0))
    with_worker = RoundResult(*np.mean(results[True], axis=0))
    print_row(
        f"Commits of {WRITER_COUNT} writers with a worker",
        with_worker.commit_count / ROUND_SECONDS,
        "No worker",
        baseline.commit_count / ROUND_SECONDS,
        "/s",
    )
    print(
        f"\nIn each {ROUND_SECONDS} s, the worker refreshed {with_worker.refreshed_count:,.0f} of "
        f"{NODE_COUNT:,} nodes.\n"
        f"Every vector was fresh {with_worker.drain_seconds:.1f} s after the last commit.\n"
        f"Deadlock retries in each round: {with_worker.retry_count:.1f}, and "
        f"{baseline.retry_count:.1f} with no worker."
    )


def _run_round(
    environment: BenchmarkEnvironment, pool: Executor, round_index: int, *, has_worker: bool
) -> RoundResult:
    """Run the writers for `ROUND_SECONDS`, and then drain the queue for the next round."""
    graph = environment.graph
    worker = environment.workers.start() if has_worker else None
    end_time = time.time() + ROUND_SECONDS
    seeds = range(round_index * WRITER_COUNT, (round_index + 1) * WRITER_COUNT)
    writers = [
        pool.submit(run_writer, graph.settings, NODE_COUNT, end_time, seed) for seed in seeds
    ]
    initial_tokens = _read_fencing_tokens(graph)
    commit_count, retry_count = np.sum([writer.result() for writer in writers], axis=0)
    refreshed_count = int(np.count_nonzero(_read_fencing_tokens(graph) != initial_tokens))
    if worker:
        drain_seconds = measure_seconds(
            environment.client.wait_until_fresh, EMBEDDING_NAME, _DRAIN_TIMEOUT_SECONDS
        )
        worker.terminate()
        worker.wait()
    else:
        drain_seconds = measure_seconds(environment.workers.run_once)
    wait_until_cpu_idle(graph, baselines.list_node_ids(graph))
    return RoundResult(commit_count, retry_count, refreshed_count, drain_seconds)


def _read_fencing_tokens(graph: GraphClient) -> np.ndarray:
    statement = f"MATCH (n:Node) WITH n ORDER BY n.id RETURN collect(n.{VECTOR_PROPERTY}_stamp)"
    return np.array(graph.fetch_value(statement))


if __name__ == "__main__":
    main()
