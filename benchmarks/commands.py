"""Measure the time and memory of every command, or of every method, as whole processes.

python -m benchmarks.commands 10000 100000 1000000
python -m benchmarks.commands 5000000 --only backfill
python -m benchmarks.commands 10000 100000 --only methods
"""

import os
import sys

import click

from benchmarks import graphs, offline_import
from benchmarks.environment import BenchmarkEnvironment, open_environment
from hopvec.train_options import METHODS
from tests.support.cli_runner import HOPVEC_COMMAND
from tests.support.generated_graph import WIDTH

_CREATE_COMMAND = "create bench --label Node"
_TRAIN_COMMAND = f"train bench --dim {WIDTH}"
# This method needs many connected components, so it runs last, after `_PARTITION_GRAPH`.
_MULTI_GRAPH_METHOD = "dgi-many"
_PARTITION_GRAPH = (
    "MATCH (a:Node)-[r]->(b) WHERE a.id % 50 <> b.id % 50 CALL (r) { DELETE r } IN TRANSACTIONS"
)
_SUITES = {
    "commands": [
        *(_CREATE_COMMAND, _TRAIN_COMMAND, "evaluate bench", "backfill bench"),
        *("similar bench 7", "similar bench 7 --where id=8", "status", "doctor", "show bench"),
        *("versions bench", "activate bench@1", "retry bench", "worker --once"),
        *("verify bench --sample 1000", "verify bench", "map bench --out map.html"),
        *("export bench --out vectors.parquet", "export-model bench --out model.safetensors"),
        *("import-model bench model.safetensors", "drop bench --dry-run", "drop bench --yes"),
    ],
    "backfill": [
        *(_CREATE_COMMAND, _TRAIN_COMMAND),
        *("backfill bench --no-index", "verify bench --sample 1000"),
    ],
    "methods": [
        _CREATE_COMMAND,
        *(
            command
            for version, method in enumerate(sorted(METHODS, key=_MULTI_GRAPH_METHOD.__eq__), 1)
            for command in (
                f"{_TRAIN_COMMAND} --method {method}",
                f"backfill bench@{version} --no-index",
                f"retire bench@{version}",
            )
        ),
    ],
}


@click.command()
@click.argument("names", nargs=-1, required=True)
@click.option(
    "--only", "suite", type=click.Choice(list(_SUITES)), default="commands", show_default=True
)
def main(names: tuple[str, ...], suite: str) -> None:
    """Each of NAMES is a public dataset, or the node count of a generated graph."""
    for name in names:
        with open_environment() as environment:
            offline_import.replace_graph(environment, *graphs.read_named_graph(name))
            print(f"\n{name}\n\n| Command | Seconds | CPU seconds | Peak GiB |\n|---|---|---|---|")
            import_command = sys.executable, "-c", "import hopvec.refresh.refresher"
            report_process(environment, "Importing torch", *import_command)
            for command in _SUITES[suite]:
                if command.endswith(_MULTI_GRAPH_METHOD):
                    environment.graph.run_without_trigger(_PARTITION_GRAPH)
                report_process(environment, f"`{command}`", *HOPVEC_COMMAND, *command.split())


def report_process(environment: BenchmarkEnvironment, title: str, *command: str) -> None:
    """Run `command`, and print a table row with its wall time, CPU time and peak memory."""
    initial_cpu_seconds = _get_child_cpu_seconds()
    # `doctor` exits with 1, because no worker is running.
    seconds, peak_gib = environment.run_process(*command, check="doctor" not in command)
    cpu_seconds = _get_child_cpu_seconds() - initial_cpu_seconds
    print(f"| {title} | {seconds:.1f} | {cpu_seconds:.1f} | {peak_gib:.2f} |", flush=True)


def _get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    main()
