"""The command table and the exit codes."""

from unittest.mock import Mock

import click
import pytest
from click.testing import CliRunner

from hopvec import errors
from hopvec.api import Client
from hopvec_cli.main import main


def test_command_table_resolves_every_command():
    context = click.Context(main)
    names = main.list_commands(context)
    assert [main.get_command(context, name).name for name in names] == names
    assert main.get_command(context, "export_model") is None


@pytest.mark.parametrize(
    ("error_type", "expected_exit_code"),
    [
        (errors.HopvecError, 1),
        (errors.InputError, 2),
        (errors.NotFoundError, 3),
        (errors.NotReadyError, 4),
        (errors.ServerError, 5),
        (errors.UnavailableError, 5),
        (errors.TrainingError, 6),
    ],
)
def test_error_type_selects_exit_code(monkeypatch, error_type, expected_exit_code):
    monkeypatch.setattr(Client, "versions", Mock(side_effect=error_type("Cause.")))
    result = CliRunner().invoke(main, ["versions", "w"])
    assert (result.exit_code, result.stderr) == (expected_exit_code, "Error: Cause.\n")
