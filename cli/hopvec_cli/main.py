"""The entry point. A command's module is imported only when that command is requested."""

from pkgutil import resolve_name

import click

from hopvec import errors
from hopvec.utils.process_tuning import tune_command_process
from hopvec_cli.output import print_error

# A failed check exits with 1. Click also exits with 2, for a usage error.
_EXIT_CODES = {
    errors.InputError: 2,
    errors.NotFoundError: 3,
    errors.NotReadyError: 4,
    errors.ServerError: 5,
    errors.TrainingError: 6,
}

# Each command as `module:attribute` in `hopvec_cli.commands`, in the order in which a new user
# needs them.
_COMMANDS = {
    "demo": "demo:demo",
    "local": "local:local",
    "create": "definitions:create",
    "train": "models:train",
    "evaluate": "models:evaluate",
    "backfill": "versions:backfill",
    "worker": "worker:worker",
    "similar": "search:similar",
    "map": "map:map",
    "export": "export:export",
    "status": "health:status",
    "doctor": "doctor:doctor",
    "verify": "health:verify",
    "retry": "health:retry",
    "show": "definitions:show",
    "versions": "versions:versions",
    "retrain": "models:retrain",
    "activate": "versions:activate",
    "retire": "versions:retire",
    "export-model": "models:export_model",
    "import-model": "models:import_model",
    "drop": "definitions:drop",
}


class _LazyGroup(click.Group):
    """Imports commands on demand, and turns a `HopvecError` into one line and an exit code."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = resolve_name(f"hopvec_cli.commands.{_COMMANDS[cmd_name]}")
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except errors.HopvecError as error:
            print_error(error)
            ctx.exit(_get_exit_code(error))


def _get_exit_code(error: errors.HopvecError) -> int:
    return next((code for base, code in _EXIT_CODES.items() if isinstance(error, base)), 1)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hopvec")
def main() -> None:
    """Keep graph-neural-network embeddings fresh inside Neo4j.

    Try `hopvec demo`. On your own graph: create, train, backfill, then leave a worker running.
    """
    tune_command_process()
