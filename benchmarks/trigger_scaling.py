"""Measure how the trigger's time and memory grow with the transaction, for each type of change.

python -m benchmarks.trigger_scaling [SIZES]...
"""

import click

from benchmarks.environment import open_environment
from tests.support.database import GraphClient
from tests.support.trigger_costs import CHANGES, DEFINITIONS, define_embedding, measure_change

DEFAULT_NODE_COUNTS = (1000, 10_000, 100_000)


@click.command()
@click.argument("node_counts", metavar="[SIZES]...", nargs=-1, type=int)
def main(node_counts: tuple[int, ...]) -> None:
    """Print the commit time and the peak memory of a transaction that changes SIZES nodes."""
    node_counts = node_counts or DEFAULT_NODE_COUNTS
    print("| Definition | Change |", *(f"{node_count:,} |" for node_count in node_counts))
    print("|---" * (len(node_counts) + 2) + "|")
    with open_environment() as environment:
        graph = environment.graph
        for definition in DEFINITIONS:
            define_embedding(graph, environment.client, definition)
            for change in CHANGES:
                cells = [_measure_cell(graph, change, node_count) for node_count in node_counts]
                print(f"| {definition} | {change} |", *cells, flush=True)


def _measure_cell(graph: GraphClient, change: str, node_count: int) -> str:
    """Return a table cell. Memory is polled, so a very short commit may show 0 MiB."""
    # Warm up at each size, because a larger transaction can make Neo4j compile the trigger again.
    measure_change(graph, change, node_count)
    seconds, peak_mib = measure_change(graph, change, node_count)
    return f"{1000 * seconds:,.0f} ms, {peak_mib:,.0f} MiB |"


if __name__ == "__main__":
    main()
