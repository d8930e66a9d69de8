"""Temporary servers for a benchmark, timing helpers, and the Markdown table of results."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from hopvec.api import Client
from hopvec_cli.local.server_config import APOC
from hopvec_cli.local.servers import LocalServers
from tests.support.cli_runner import HOPVEC_COMMAND
from tests.support.database import GraphClient
from tests.support.worker_processes import WorkerProcesses

# OpenGDS is GPL-3. It is downloaded only as a baseline, and is not part of hopvec.
GDS = tuple(
    f"org.neo4j.gds:{artifact}:2.13.9"
    for artifact in (
        "proc",
        "proc-sysinfo",
        "opengds-extension",
        "open-model-catalog",
        "open-write-services",
    )
)
BYTES_PER_GIB = 2**30
_MEMORY_POLL_INTERVAL_SECONDS = 0.05


class ProcessUsage(NamedTuple):
    """The wall time and peak resident memory of a process, imports and mapped files included."""

    seconds: float
    peak_gib: float


@dataclass(frozen=True)
class BenchmarkEnvironment:
    """Running servers, with an application's connection, a hopvec client and a worker launcher."""

    servers: LocalServers
    graph: GraphClient
    client: Client
    workers: WorkerProcesses

    def run_process(self, *command: str, check: bool = True) -> ProcessUsage:
        """Run `command` with the servers' settings in its environment, and discard its output.

        Raises:
            subprocess.CalledProcessError: If `check` is true and the exit code is not 0.
        """
        start_time = time.perf_counter()
        process = psutil.Popen(
            command,
            env=os.environ | self.graph.settings.to_environment(),
            cwd=self.servers.directory,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        with ThreadPoolExecutor(1) as pool:
            peak_gib = pool.submit(_poll_peak_gib, process)
            exit_code, seconds = process.wait(), time.perf_counter() - start_time
        if exit_code and check:
            raise subprocess.CalledProcessError(exit_code, command)
        return ProcessUsage(seconds, peak_gib.result())

    def run_hopvec(self, command: str) -> ProcessUsage:
        """Run `hopvec` with the space-separated arguments in `command`, as `run_process` does."""
        return self.run_process(*HOPVEC_COMMAND, *command.split())


def _poll_peak_gib(process: psutil.Process) -> float:
    """Poll until `process` exits, because `ru_maxrss` would start at the parent's value."""
    peak_bytes = 0
    with suppress(psutil.NoSuchProcess):
        while True:
            peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(_MEMORY_POLL_INTERVAL_SECONDS)
    return peak_bytes / BYTES_PER_GIB


@contextmanager
def open_environment(*, with_gds: bool = False) -> Iterator[BenchmarkEnvironment]:
    """Run Neo4j and Redis in a temporary directory, with OpenGDS installed if `with_gds`."""
    with tempfile.TemporaryDirectory(prefix="hopvec-bench-") as directory:
        servers = LocalServers(
            Path(directory),
            plugins=[APOC, GDS] if with_gds else [APOC],
            overrides={
                "dbms.security.procedures.unrestricted": "apoc.*,gds.*",
                # Otherwise the transaction logs of a long run fill the disk.
                "db.checkpoint.interval.time": "3m",
            },
        )
        with (
            servers.run_temporarily() as settings,
            GraphClient(settings) as graph,
            Client(settings=settings) as client,
            WorkerProcesses(settings, Path(directory)) as workers,
        ):
            yield BenchmarkEnvironment(servers, graph, client, workers)


def measure_seconds[**P](function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> float:
    """Call `function` with the remaining arguments, and return the wall time of the call."""
    start_time = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start_time


def measure_during(
    run_workload: Callable[[], object], measure: Callable[[], float], interval_seconds: float
) -> list[float]:
    """Return the results of calling `measure` repeatedly while `run_workload` runs on a thread."""
    with ThreadPoolExecutor(1) as pool:
        workload, measurements = pool.submit(run_workload), []
        while not workload.done():
            measurements.append(measure())
            time.sleep(interval_seconds)
        workload.result()
    return measurements


def print_row(
    workload: str, value: float, baseline: str, baseline_value: float, unit: str = "s"
) -> None:
    """Print a table row with hopvec's `value`, `baseline_value`, and the first over the second."""
    print(
        f"| {workload} | {value:,.4g} {unit} | {baseline} | {baseline_value:,.4g} {unit} "
        f"| {value / baseline_value:.3g} |",
        flush=True,
    )


def print_heading(title: str) -> None:
    """Print `title`, and the header of the table that `print_row` continues."""
    print(f"\n{title}\n")
    print("| Workload | hopvec | Baseline | Baseline's result | Ratio |\n|---|---|---|---|---|")
