"""`hopvec demo`."""

import os
import shlex
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
lazy from neo4j import GraphDatabase

from hopvec.errors import NotReadyError
from hopvec.settings import Settings
from hopvec_cli.output import print_message
lazy from hopvec.api import Client
lazy from hopvec.utils.polling import wait_while
lazy from hopvec_cli import demo_dataset
lazy from hopvec_cli.local.servers import LocalServers
lazy from hopvec_cli.local.supervisor import Supervisor

_TIMEOUT_SECONDS = 120
_WORKER_STOP_TIMEOUT_SECONDS = 10
_SEARCH_INTERVAL_SECONDS = 0.01
_HOPVEC_COMMAND = [sys.executable, "-m", "hopvec_cli"]


@click.command()
def demo() -> None:
    """Run the whole workflow on temporary servers and a generated shop graph.

    It needs no settings, and accesses no database of yours.
    """
    with tempfile.TemporaryDirectory(prefix="hopvec-demo-") as directory:
        servers = LocalServers(Path(directory), fast_startup=True, on_message=print_message)
        with servers.run_temporarily() as settings:
            _Demo(settings, Path(directory)).run()
    click.echo("\nThe servers were removed. For your own graph, see `hopvec create --help`.")


class _Demo:
    """Runs each step as the `hopvec` subprocess that a user would start."""

    def __init__(self, settings: Settings, directory: Path) -> None:
        self._settings = settings
        self._directory = directory
        self._environment = {**os.environ, **settings.to_environment()}

    def run(self) -> None:
        settings = self._settings
        auth = settings.username, settings.password
        with GraphDatabase.driver(settings.uri, auth=auth) as driver:
            click.echo("Loading a generated shop. Its products and customers are fictional.")
            demo_dataset.load_shop(driver, settings.database)
            self._run_command("create shop --label Product --context Customer --identity Product")
            self._run_command("train shop")
            self._run_command("backfill shop")
            with self._run_worker():
                self._run_command("similar shop 'Copper Skillet' -k 5")
                click.secho("\nAdding a product with plain Cypher, and no department:", bold=True)
                statement = f"CYPHER 5\n{demo_dataset.ADD_PRODUCT}"
                click.echo(textwrap.indent(statement, "  "))
                driver.execute_query(statement, database_=settings.database)
                self._wait_for_refresh(demo_dataset.NEW_PRODUCT)
                self._run_command(f"similar shop '{demo_dataset.NEW_PRODUCT}' -k 5")
                self._run_command("status")
                self._run_command("verify shop")

    def _wait_for_refresh(self, product: str) -> None:
        """Print the latency until `product` is searchable, then wait for its neighbours too."""
        start_time = time.perf_counter()
        with Client(settings=self._settings) as client:

            def get_search_error() -> NotReadyError | None:
                try:
                    client.similar("shop", product)
                except NotReadyError as error:
                    return error
                return None

            if error := wait_while(get_search_error, _TIMEOUT_SECONDS, _SEARCH_INTERVAL_SECONDS):
                raise error
            latency_seconds = time.perf_counter() - start_time
            click.echo(f"It was searchable {latency_seconds:.2f} s after its commit.")
            client.wait_until_fresh("shop", _TIMEOUT_SECONDS)

    def _run_command(self, command: str) -> None:
        click.secho(f"\n$ hopvec {command}", bold=True)
        arguments = [*_HOPVEC_COMMAND, *shlex.split(command)]
        if exit_code := subprocess.call(arguments, env=self._environment, cwd=self._directory):
            sys.exit(exit_code)

    @contextmanager
    def _run_worker(self) -> Iterator[None]:
        click.secho("\n$ hopvec worker &", bold=True)
        log_path = self._directory / "worker.log"

        def has_started() -> bool:
            return b"worker_started" in log_path.read_bytes()

        with Supervisor(_WORKER_STOP_TIMEOUT_SECONDS) as supervisor:
            worker = supervisor.spawn_process(
                [*_HOPVEC_COMMAND, "worker"], self._environment, log_path
            )
            wait_while(lambda: not has_started() and worker.poll() is None, _TIMEOUT_SECONDS)
            if not has_started():
                raise click.ClickException(f"The worker did not start: {log_path.read_text()}")
            yield
