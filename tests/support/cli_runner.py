"""Run CLI commands."""

import json
import shlex
import sys
from unittest.mock import patch

import click.testing

from hopvec_cli.main import main

HOPVEC_COMMAND = [sys.executable, "-m", "hopvec_cli"]


class CliRunner:
    """Runs commands in the test process, so that torch is imported only once."""

    def __init__(self, settings):
        self.environment = settings.to_environment()

    def __call__(self, command, *, code=0, **environment):
        """Run `command`, assert that it exits with `code`, and return Click's result."""
        environment = self.environment | environment
        with patch("os.nice"):  # a lower priority would apply to every later test
            result = click.testing.CliRunner().invoke(
                main, shlex.split(command), env=environment, catch_exceptions=False
            )
        assert result.exit_code == code, result.output
        return result

    def run_json(self, command, **options):
        """Run `command` with `--json`, and return its decoded output."""
        return json.loads(self(f"{command} --json", **options).stdout)

    def run_failing(self, command, code, **environment):
        """Assert that `command` exits with `code` and one error line, and return that line."""
        result = self(command, code=code, **environment)
        (line,) = [line for line in result.stderr.splitlines() if not line.endswith("...")]
        assert line.startswith("Error: ")
        assert not result.stdout
        return line
