"""Measure a running worker through a change to a hub, and a bulk load of a million changes.

python -m benchmarks.floods
"""

import time
from collections.abc import Callable

import numpy as np
import psutil

from benchmarks import graphs
from benchmarks.environment import (
    BYTES_PER_GIB,
    BenchmarkEnvironment,
    measure_during,
    open_environment,
)
from benchmarks.freshness import EMBEDDING_NAME, REFRESH_TIMEOUT_SECONDS, VECTOR_PROPERTY
from tests.support.generated_graph import generate_graph

NODE_COUNT = 100_000
FEATURE_COUNT = 8
LOADED_NODE_COUNT = 500_000
LOAD_BATCH_SIZE = 5000
_DIMENSION = 32
_NEW_NODE_INTERVAL_SECONDS = 0.5
_POLL_INTERVAL_SECONDS = 0.01
_LOAD_BATCH = (
    "UNWIND range($first, $last) AS id MATCH (old:Node {id: id % $nodeCount}) "
    "CREATE (:Node {id: id, x: [v IN old.x | -v]})-[:LINK]->(old)"
)


def main() -> None:
    with open_environment() as environment:
        graph, client = environment.graph, environment.client
        x, edge_index = generate_graph(NODE_COUNT)
        graphs.load_graph(graph.driver, x[:, :FEATURE_COUNT], edge_index)
        client.create(EMBEDDING_NAME, ["Node"])
        client.train(EMBEDDING_NAME, dim=_DIMENSION)
        client.backfill(EMBEDDING_NAME, index=False)
        worker = psutil.Process(environment.workers.start().pid)
        print(f"Idle worker: {worker.memory_info().rss / BYTES_PER_GIB:.2f} GiB")

        def update_hub() -> None:
            graph.run("MATCH (hub:Node {id: 0}) SET hub.x = [v IN hub.x | -v]")

        def load_nodes() -> None:
            for first in range(NODE_COUNT, NODE_COUNT + LOADED_NODE_COUNT, LOAD_BATCH_SIZE):
                last = first + LOAD_BATCH_SIZE - 1
                graph.run(_LOAD_BATCH, first=first, last=last, nodeCount=NODE_COUNT)

        report_workload(environment, worker, "An update of the hub", update_hub)
        title = f"A load of {LOADED_NODE_COUNT:,} nodes and as many relationships"
        report_workload(environment, worker, title, load_nodes)
        (result,) = client.verify(EMBEDDING_NAME)
        print(f"{result.wrong} of {result.checked:,} vectors are wrong")


def report_workload(
    environment: BenchmarkEnvironment,
    worker: psutil.Process,
    title: str,
    write_changes: Callable[[], None],
) -> None:
    """Print the refresh time of `write_changes`, and the memory and new-node latency meanwhile."""
    graph, rss_samples, start_time = environment.graph, [], time.perf_counter()
    is_vector_missing = f"MATCH (n:Node {{id: $id}}) RETURN n.{VECTOR_PROPERTY} IS NULL"

    def run_workload() -> None:
        write_changes()
        environment.client.wait_until_fresh(EMBEDDING_NAME, REFRESH_TIMEOUT_SECONDS)

    def measure_new_node_ms() -> float:
        key = -time.time_ns()
        graph.run("MATCH (m:Node {id: 7}) CREATE (:Node {id: $id, x: m.x})-[:LINK]->(m)", id=key)
        commit_time = time.perf_counter()
        while graph.fetch_value(is_vector_missing, id=key):
            time.sleep(_POLL_INTERVAL_SECONDS)
        rss_samples.append(worker.memory_info().rss)
        return 1000 * (time.perf_counter() - commit_time)

    latencies = measure_during(run_workload, measure_new_node_ms, _NEW_NODE_INTERVAL_SECONDS)
    print(
        f"{title}: fresh after {time.perf_counter() - start_time:.0f} s; worker's peak "
        f"{max(rss_samples) / BYTES_PER_GIB:.2f} GiB; latency of {len(latencies)} new nodes "
        f"{np.median(latencies):.0f} ms (median) and {max(latencies):.0f} ms (maximum)",
        flush=True,
    )


if __name__ == "__main__":
    main()
