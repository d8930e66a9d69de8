"""Count the application's statements that fail during refreshes, backfills and retirements.

python -m benchmarks.deadlocks
"""

import itertools
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from random import Random

import click

from benchmarks.environment import open_environment
from hopvec.api import Client
from hopvec.settings import Settings
from tests.support.application import (
    BULK_FORMS,
    BULK_UPDATES,
    Application,
    cycle_versions,
    embed_items,
)
from tests.support.assertions import assert_vectors_current

BATCH_SIZES = (20, 100, 500, 2000, 10_000)
ROW_COUNTS = (300, 3000)
# Unmanaged transactions alternate between phases with random delays and phases with none.
_TRANSACTIONS_PER_PHASE = 200
_MAX_TRANSACTION_DELAY_SECONDS = 0.1
# One delay in four may be long enough for hopvec to return to larger batches.
_MAX_STATEMENT_DELAYS_SECONDS = (0.2, 0.2, 0.2, 5)
_REFRESH_TIMEOUT_SECONDS = 600


@click.command()
@click.option("--nodes", "node_count", default=12_000, show_default=True)
@click.option("--statements", "statement_count", default=200, show_default=True)
@click.option("--transactions", "transaction_count", default=2000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(node_count: int, statement_count: int, transaction_count: int, seed: int) -> None:
    """Run unmanaged transactions and then bulk statements, none of which is retried."""
    with open_environment() as environment, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        graph, client = environment.graph, environment.client
        embed_items(graph, client, node_count, index=True)
        environment.workers.start()
        stop_file = environment.servers.directory / "stop"
        version_cycles = pool.submit(run_version_cycles, graph.settings, stop_file)
        application = Application(graph, node_count, environment.servers.directory, seed)
        start_time = time.monotonic()
        try:
            _run_unmanaged_transactions(application, transaction_count)
            _run_bulk_statements(application, statement_count, node_count, Random(seed))
        finally:
            stop_file.touch()  # the pool does not shut down until the cycles stop
        seconds = time.monotonic() - start_time
        cycle_count = version_cycles.result()
        client.wait_until_fresh("items", _REFRESH_TIMEOUT_SECONDS)
        assert_vectors_current(client, "items")
    print(f"{dict(application.counts)} in {seconds:.0f} s, during {cycle_count} backfills.")
    print(f"Every vector is current. Failures: {len(application.errors)}")
    for error_message in application.errors:
        print(error_message)


def _run_unmanaged_transactions(application: Application, transaction_count: int) -> None:
    for index in range(transaction_count):
        application.run_unmanaged_transaction()
        has_delay = index // _TRANSACTIONS_PER_PHASE % 2 == 0
        application.sleep_randomly(_MAX_TRANSACTION_DELAY_SECONDS if has_delay else 0)


def _run_bulk_statements(
    application: Application, statement_count: int, node_count: int, random: Random
) -> None:
    cases = itertools.cycle(itertools.product(BATCH_SIZES, BULK_UPDATES, BULK_FORMS))
    for batch_size, update, form in itertools.islice(cases, statement_count):
        row_count = min(max(random.choice(ROW_COUNTS), 2 * batch_size), node_count)
        application.run_bulk_statement(form, update, batch_size, row_count)
        application.sleep_randomly(random.choice(_MAX_STATEMENT_DELAYS_SECONDS))


def run_version_cycles(settings: Settings, stop_file: Path) -> int:
    """Backfill and retire a second version until `stop_file` exists. Return the cycle count."""
    with Client(settings=settings, device="cpu") as client:
        return cycle_versions(client, stop_file.exists)


if __name__ == "__main__":
    main()
