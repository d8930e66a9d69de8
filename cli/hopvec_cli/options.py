"""Options and argument types that several commands share."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import click
lazy import pytimeparse2

from hopvec.settings import VARIABLES, Settings
from hopvec_cli.output import ProgressDisplay
lazy from hopvec.api import Client

Command = Callable[..., None]

_SETTING_HELP = {
    "uri": "The Bolt URI of Neo4j.",
    "username": "The Neo4j user.",
    "password": "That user's password. Other users can see a flag, so prefer the variable.",
    "database": "The Neo4j database. By default, the user's home database.",
    "redis_url": "The URL of Redis, for workers.",
}

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
device = click.option(
    "--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N."
)


class VersionReference(NamedTuple):
    """A parsed NAME[@VERSION] argument."""

    name: str
    version: int | None


class _RefType(click.ParamType[VersionReference]):
    name = "NAME[@VERSION]"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> VersionReference:
        if not (match := re.fullmatch(r"([^@]+)(?:@v?([0-9]{1,9}))?", value.strip())):
            self.fail(f"{value!r} is not a name, or a name and a version such as airports@2.")
        return VersionReference(match[1], int(match[2]) if match[2] else None)


class Duration(click.ParamType[float]):
    """A non-negative duration such as 90s, 5m or 2h, converted to seconds."""

    name = "DURATION"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        seconds = pytimeparse2.parse(value)
        if seconds is None or not seconds >= 0:
            self.fail(f"{value!r} is not a duration. Write it like 90s, 5m or 2h.")
        return float(seconds)


ref = click.argument("ref", type=_RefType(), metavar="NAME[@VERSION]")


def with_settings(command: Command) -> Command:
    """Add a flag for each setting to `command`, and pass it the `Settings` as first argument."""

    @functools.wraps(command)
    def wrapper(**options: Any) -> None:
        command(Settings.load(**{name: options.pop(name) for name in _SETTING_HELP}), **options)

    decorated: Command = wrapper
    for name, help_text in reversed(_SETTING_HELP.items()):
        aliases = {name, VARIABLES[name].lower().removeprefix("hopvec_")}
        flags = sorted((f"--{alias.replace('_', '-')}" for alias in aliases), key=len)
        option = click.option(*flags, name, help=f"{help_text}  [env: {VARIABLES[name]}]")
        decorated = option(decorated)
    return decorated


def with_client(command: Command) -> Command:
    """Add the flags of `with_settings` to `command`, and pass it a `Client` as first argument.

    The client uses the command's `--device`, if it has one, and supports `show_progress`.
    """

    @with_settings
    @functools.wraps(command)
    def wrapper(settings: Settings, device: str = "auto", **options: Any) -> None:
        with Client(settings=settings, device=device, progress=ProgressDisplay()) as client:
            command(client, **options)

    return wrapper
