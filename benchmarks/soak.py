"""Measure a worker's memory, threads and file descriptors over a long run of changes.

python -m benchmarks.soak --minutes 60
"""

import time

import click
import psutil

from benchmarks.environment import open_environment
from tests.support import synthetic_graph

NODE_COUNT = 5000
SAMPLE_COUNT = 12
_EMBEDDING_NAME = "soak"
_REFRESH_TIMEOUT_SECONDS = 600


@click.command()
@click.option("--minutes", "duration_minutes", default=60.0, show_default=True)
@click.option(
    "--rate", "changes_per_second", default=2.0, show_default=True, help="Changes per second."
)
def main(duration_minutes: float, changes_per_second: float) -> None:
    """Apply random changes of every type at a fixed rate, and verify all vectors at the end."""
    with open_environment() as environment:
        graph, client = environment.graph, environment.client
        synthetic_graph.create_embedding(
            graph, client, NODE_COUNT, name=_EMBEDDING_NAME, method="auto", fanouts=None, index=True
        )
        graph.run("CREATE INDEX FOR (n:Any) ON n.i")
        worker = psutil.Process(environment.workers.start().pid)
        mutation_generator = synthetic_graph.MutationGenerator(NODE_COUNT, seed=0)
        change_count, start_time = 0, time.monotonic()
        print("| Minute | Changes | MiB | Threads | Open files |\n|---|---|---|---|---|")
        for sample_number in range(1, SAMPLE_COUNT + 1):
            minute = duration_minutes * sample_number / SAMPLE_COUNT
            while time.monotonic() < start_time + 60 * minute:
                mutation_generator.apply_mutation(graph)
                change_count += 1
                next_change_time = start_time + change_count / changes_per_second
                time.sleep(max(next_change_time - time.monotonic(), 0))
            print(
                f"| {minute:g} | {change_count:,} | {worker.memory_info().rss >> 20} "
                f"| {worker.num_threads()} | {worker.num_fds()} |",
                flush=True,
            )
        client.wait_until_fresh(_EMBEDDING_NAME, _REFRESH_TIMEOUT_SECONDS)
        (result,) = client.verify(_EMBEDDING_NAME)
        print(f"{result.wrong} of {result.checked:,} vectors are wrong")


if __name__ == "__main__":
    main()
