"""Measure refresh latency and throughput. `benchmarks.speed` includes these measurements.

python -m benchmarks.freshness github 100000
"""

import gc
import itertools
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from subprocess import Popen

import click
import numpy as np
import psutil

from benchmarks import baselines, offline_import
from benchmarks.environment import (
    BenchmarkEnvironment,
    measure_during,
    measure_seconds,
    open_environment,
    print_row,
)
from benchmarks.recall import measure_recall
from hopvec.graph.arrays import Int64Array, split_into_batches
from hopvec.store import indexes
from hopvec.store.graphs.live_graph import LiveGraph
from hopvec.utils.process_tuning import tune_worker_process
from hopvec.utils.progress import ignore_progress
from tests.support.database import GraphClient
from tests.support.generated_graph import WIDTH
lazy from hopvec.inference.embedder import Embedder

EMBEDDING_NAME = "bench"
VECTOR_PROPERTY = f"{EMBEDDING_NAME}_v1"
REFRESH_TIMEOUT_SECONDS = 3600

ON_DEMAND_ROUND_COUNT = 7
ON_DEMAND_NODE_COUNT = 1000

# How many new nodes are timed in each condition.
WARM_UP_SAMPLE_COUNT = 30  # discarded, because the JVM is still compiling
IDLE_SAMPLE_COUNT = 100
HUB_SAMPLE_COUNT = 20
MIN_LOADED_SAMPLE_COUNT = 200
_LOADED_SAMPLE_INTERVAL_SECONDS = 0.1
_NEW_NODE_DEGREE = 3
_POLL_INTERVAL_SECONDS = 0.003
_MAX_JITTER_SECONDS = 0.05  # keeps new nodes out of phase with the dispatcher's polling

NODES_PER_CHANGE = 500  # a proportional backlog changes one node in this many
FIXED_BACKLOG_SIZE = 2000
MIN_BACKLOG_SECONDS = 15
_RAW_WRITE_NODE_COUNT = 20_000
_RAW_WRITE_BATCH_SIZE = 1000
_PERTURBATION_SCALE = 1e-4
MAX_IDLE_CPU_PERCENT = 60  # of one core

_generator = np.random.default_rng(2)
_new_keys = itertools.count(-1, -1)


@click.command()
@click.argument("names", nargs=-1, required=True)
def main(names: tuple[str, ...]) -> None:
    """Each of NAMES is a public dataset, or the node count of a generated graph."""
    for name in names:
        with open_environment() as environment:
            offline_import.load_named_graph(environment, name)
            environment.run_hopvec(f"create {EMBEDDING_NAME} --label Node")
            environment.run_hopvec(f"train {EMBEDDING_NAME} --dim {WIDTH} --samples 25,10")
            environment.run_hopvec(f"backfill {EMBEDDING_NAME}")
            report_on_demand_rate(environment)
            report_refresh(environment)


def report_on_demand_rate(environment: BenchmarkEnvironment) -> None:
    """Print how fast random nodes are sampled and embedded, against random sampling in Cypher."""
    graph, client = environment.graph, environment.client
    embedding = client.get_embedding(EMBEDDING_NAME)
    embedder = client.models.get_embedder(embedding, 1)
    node_ids, rates = baselines.list_node_ids(graph), []
    with _use_worker_gc_settings():
        for _ in range(ON_DEMAND_ROUND_COUNT):
            root_ids, other_ids = _generator.choice(
                node_ids, (2, ON_DEMAND_NODE_COUNT), replace=False
            )
            baseline_ids = other_ids[: baselines.SAMPLER_BATCH_SIZE]
            live_graph = LiveGraph(client.db, embedding.definition)
            seconds = measure_seconds(_compute_vectors, embedder, live_graph, root_ids)
            baseline_seconds = measure_seconds(
                baselines.sample_random_neighbors, graph, baseline_ids
            )
            rates.append((len(root_ids) / seconds, len(baseline_ids) / baseline_seconds))
    rate, baseline_rate = np.median(rates, axis=0)
    workload = f"Sample and embed {ON_DEMAND_NODE_COUNT:,} random nodes"
    print_row(workload, rate, "`ORDER BY rand()`", baseline_rate, "nodes/s")


def _compute_vectors(embedder: Embedder, live_graph: LiveGraph, node_ids: Int64Array) -> None:
    list(embedder.compute_outputs(live_graph, node_ids))


@contextmanager
def _use_worker_gc_settings() -> Iterator[None]:
    """Apply a worker's garbage collection settings, but not its switch interval, in the block."""
    gc_thresholds, switch_interval = gc.get_threshold(), sys.getswitchinterval()
    tune_worker_process()
    sys.setswitchinterval(switch_interval)
    try:
        yield
    finally:
        gc.unfreeze()
        gc.set_threshold(*gc_thresholds)


def report_refresh(environment: BenchmarkEnvironment) -> float:
    """Print a worker's new-node latency and backlog throughput, and the recall afterwards.

    Returns:
        The median latency of a new node on an idle worker, in milliseconds.
    """
    node_ids = baselines.list_node_ids(environment.graph)
    worker = environment.workers.start()
    wait_until_cpu_idle(environment.graph, node_ids)
    median_ms, write_ms = _report_idle_latency(environment, node_ids)
    for change_count in dict.fromkeys((len(node_ids) // NODES_PER_CHANGE, FIXED_BACKLOG_SIZE)):
        _report_backlog_rate(environment, worker, node_ids, change_count)
    _report_loaded_latency(environment, node_ids, write_ms)
    worker.terminate()
    worker.wait()
    recall = measure_recall(environment, EMBEDDING_NAME)
    print(f"| Recall after those changes | {recall:.3f} | | | |", flush=True)
    return median_ms


def _report_idle_latency(
    environment: BenchmarkEnvironment, node_ids: Int64Array
) -> tuple[float, float]:
    """Return the median latency of a new node and the median time of an indexed write, in ms."""
    graph = environment.graph
    hub_id = graph.fetch_value(
        "MATCH (n:Node) RETURN id(n) ORDER BY COUNT { (n)--() } DESC LIMIT 1"
    )

    def measure_latency(*extra_neighbor_ids: int) -> float:
        return _measure_new_node_ms(environment, node_ids, extra_neighbor_ids, drain_queue=True)

    for _ in range(WARM_UP_SAMPLE_COUNT):
        measure_latency()
    latencies, write_seconds = [], []
    for _ in range(IDLE_SAMPLE_COUNT):
        latencies.append(measure_latency())
        write_seconds.append(_measure_indexed_write(graph, _generator.choice(node_ids, 1)))
    median_ms, write_ms = float(np.median(latencies)), 1000 * float(np.median(write_seconds))
    print_row("New node to its vector, median", median_ms, "One indexed write", write_ms, "ms")
    _print_tail_latency("idle", latencies, write_ms)
    hub_latencies = [measure_latency(hub_id) for _ in range(HUB_SAMPLE_COUNT)]
    _print_tail_latency("adjacent to the hub", hub_latencies, write_ms)
    return median_ms, write_ms


def _report_loaded_latency(
    environment: BenchmarkEnvironment, node_ids: Int64Array, write_ms: float
) -> None:
    """Print the latency of new nodes during a backlog, a backfill and an index build."""
    graph, client = environment.graph, environment.client

    def report_during(condition: str, run_workload: Callable[[], None], min_count: int) -> None:
        latencies: list[float] = []
        while len(latencies) < min_count:
            wait_until_cpu_idle(graph, node_ids)
            latencies += measure_during(
                run_workload,
                lambda: _measure_new_node_ms(environment, node_ids, drain_queue=False),
                _LOADED_SAMPLE_INTERVAL_SECONDS,
            )
            _drain_queue(environment)
        _print_tail_latency(condition, latencies, write_ms)

    def run_backlog() -> None:
        _update_random_nodes(graph, node_ids, len(node_ids) // NODES_PER_CHANGE)
        _drain_queue(environment)

    def run_backfill() -> None:
        if 2 in client.get_embedding(EMBEDDING_NAME).live:
            client.retire(EMBEDDING_NAME, 2)
        environment.run_hopvec(f"backfill {EMBEDDING_NAME}@2 --no-index")

    def build_index() -> None:
        embedding = client.get_embedding(EMBEDDING_NAME)
        indexes.build_indexes(client.db, embedding, 2, WIDTH, ignore_progress)

    report_during("during a backlog", run_backlog, MIN_LOADED_SAMPLE_COUNT)
    environment.run_hopvec(f"train {EMBEDDING_NAME} --dim {WIDTH} --samples 25,10 --seed 1")
    report_during("during a second version's backfill", run_backfill, MIN_LOADED_SAMPLE_COUNT)
    report_during("during that version's index build", build_index, 1)


def _print_tail_latency(condition: str, latencies: Sequence[float], write_ms: float) -> None:
    workload = (
        f"New node, 99th percentile of {len(latencies)} (maximum {max(latencies):.0f} ms), "
        f"{condition}"
    )
    print_row(workload, float(np.quantile(latencies, 0.99)), "One indexed write", write_ms, "ms")


def _report_backlog_rate(
    environment: BenchmarkEnvironment, worker: Popen[bytes], node_ids: Int64Array, change_count: int
) -> None:
    """Print the vectors per second at which `worker` drains backlogs of `change_count` changes."""

    def measure_mean_backlog() -> np.ndarray:
        results: list[tuple[int, float]] = []
        while sum(seconds for _, seconds in results) < MIN_BACKLOG_SECONDS:
            results.append(_measure_backlog(environment, worker, node_ids, change_count))
        return np.mean(results, axis=0)

    wait_until_cpu_idle(environment.graph, node_ids)
    cold_vector_count, cold_seconds = measure_mean_backlog()
    vector_count, seconds = measure_mean_backlog()
    baseline_ids = _generator.permutation(node_ids)[:_RAW_WRITE_NODE_COUNT]
    baseline_rate = len(baseline_ids) / sum(
        _measure_indexed_write(environment.graph, batch)
        for batch in split_into_batches(baseline_ids, _RAW_WRITE_BATCH_SIZE)
    )
    for workload, rate in [
        (f"First backlogs of {change_count:,} changes", cold_vector_count / cold_seconds),
        (f"Later ones, of {vector_count:,.0f} vectors", vector_count / seconds),
    ]:
        print_row(workload, rate, "Raw indexed writes", baseline_rate, "vectors/s")


def _measure_backlog(
    environment: BenchmarkEnvironment, worker: Popen[bytes], node_ids: Int64Array, change_count: int
) -> tuple[int, float]:
    """Queue changes while `worker` is suspended. Return the vectors written, and the seconds."""
    log_offset = len(environment.workers.read_log(worker))
    worker.send_signal(signal.SIGSTOP)
    _update_random_nodes(environment.graph, node_ids, change_count)
    worker.send_signal(signal.SIGCONT)
    seconds = measure_seconds(_drain_queue, environment)
    wait_until_cpu_idle(environment.graph, node_ids)  # so that the last `jobs_done` is logged
    vector_counts = re.findall(r"vectors=(\d+)", environment.workers.read_log(worker)[log_offset:])
    return sum(map(int, vector_counts)), seconds


def _drain_queue(environment: BenchmarkEnvironment) -> None:
    environment.client.wait_until_fresh(EMBEDDING_NAME, REFRESH_TIMEOUT_SECONDS)


def wait_until_cpu_idle(graph: GraphClient, node_ids: Int64Array) -> None:
    """Write one vector, and block until the host's CPU usage is below `MAX_IDLE_CPU_PERCENT`.

    The first write to a new index, like any burst of writes, starts a background segment merge that
    would distort the next measurement.
    """
    _measure_indexed_write(graph, node_ids[:1])
    while sum(psutil.cpu_percent(interval=1, percpu=True)) > MAX_IDLE_CPU_PERCENT:
        pass


def _measure_indexed_write(graph: GraphClient, node_ids: Int64Array) -> float:
    """Return the seconds to write slightly perturbed vectors to `node_ids`, as a refresh would."""
    statement = f"{baselines.MATCH_IDS}RETURN collect(n.{VECTOR_PROPERTY})"
    vectors = np.array(graph.fetch_value(statement, ids=node_ids))
    vectors += _generator.normal(0, _PERTURBATION_SCALE, vectors.shape)
    return measure_seconds(baselines.write_raw_vectors, graph, node_ids, VECTOR_PROPERTY, vectors)


def _measure_new_node_ms(
    environment: BenchmarkEnvironment,
    node_ids: Int64Array,
    extra_neighbor_ids: Sequence[int] = (),
    *,
    drain_queue: bool,
) -> float:
    """Create a node, and return the milliseconds from its commit until its vector can be read.

    Args:
        node_ids: The nodes from which its neighbors are drawn.
        extra_neighbor_ids: Further neighbors.
        drain_queue: Whether to wait afterwards until its neighbors are refreshed too.
    """
    neighbor_ids = [*extra_neighbor_ids, *_generator.choice(node_ids, _NEW_NODE_DEGREE)]
    is_vector_missing = f"MATCH (n) WHERE id(n) = $id RETURN n.{VECTOR_PROPERTY} IS NULL"
    with environment.graph.driver.session(database="neo4j") as session:
        (node_id,) = session.run(
            "CREATE (n:Node {id: $key, x: $x}) WITH n UNWIND $neighborIds AS id "
            "MATCH (m) WHERE id(m) = id CREATE (n)-[:LINK]->(m) RETURN DISTINCT id(n)",
            key=next(_new_keys),
            x=_generator.normal(size=WIDTH),
            neighborIds=np.array(neighbor_ids),
        ).single(strict=True)
        commit_time = time.perf_counter()
        while session.run(is_vector_missing, id=node_id).single(strict=True)[0]:
            time.sleep(_POLL_INTERVAL_SECONDS)
        latency_seconds = time.perf_counter() - commit_time
    if drain_queue:
        _drain_queue(environment)
    time.sleep(_generator.uniform(0, _MAX_JITTER_SECONDS))
    return 1000 * latency_seconds


def _update_random_nodes(graph: GraphClient, node_ids: Int64Array, count: int) -> None:
    """Negate the features of `count` of `node_ids`, each in its own transaction."""
    graph.run_auto_commit(
        "UNWIND $ids AS id CALL (id) { MATCH (n) WHERE id(n) = id SET n.x = [v IN n.x | -v] } "
        "IN TRANSACTIONS OF 1 ROW",
        ids=_generator.choice(node_ids, count, replace=False),
    )


if __name__ == "__main__":
    main()
