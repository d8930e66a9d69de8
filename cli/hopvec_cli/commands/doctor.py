"""`hopvec doctor`."""

import sys

import click

from hopvec_cli import options
from hopvec_cli.flags import translate_parameters
from hopvec_cli.output import print_json, print_table
lazy from hopvec.api import Client

_STATE_LABELS = {"ok": "ok", "skipped": "skipped", "warning": "WARNING", "failed": "FAILED"}


@click.command()
@options.device
@options.as_json
@options.with_client
def doctor(client: Client, as_json: bool) -> None:
    """Check the servers, the workers and this machine. Exits with 1 if a check fails.

    Each warning and failure says how to fix it. Nothing is changed.
    """
    checks = client.doctor()
    if as_json:
        print_json(checks)
    else:
        print_table(
            (_STATE_LABELS[check.state], check.name, translate_parameters(check.message))
            for check in checks
        )
    sys.exit(any(check.state == "failed" for check in checks))
