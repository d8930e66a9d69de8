"""`hopvec local`."""

import functools
import shlex
from collections.abc import Callable
from pathlib import Path

import click

from hopvec_cli.local.server_config import DEFAULT_RELEASE, RELEASES
from hopvec_cli.local.servers import LocalServers, get_default_directory
from hopvec_cli.output import print_message


@click.group()
def local() -> None:
    """Run a private Neo4j and Redis, with no Docker and no root."""


def _register_command(command: Callable[[LocalServers], None]) -> click.Command:
    """Add `command` to the group, and pass it the servers that --dir and --neo4j select."""

    @local.command()
    @click.option(
        "--dir",
        "directory",
        type=click.Path(file_okay=False, path_type=Path),
        help="The directory of the data and logs.  [default: in your user data directory]",
    )
    @click.option(
        "--neo4j",
        "release",
        type=click.Choice(list(RELEASES)),
        help=f"The Neo4j release.  [default: the directory's last, else {DEFAULT_RELEASE}]",
    )
    @functools.wraps(command)
    def wrapper(directory: Path | None, release: str | None) -> None:
        directory = directory or get_default_directory()
        command(LocalServers(directory, release, on_message=print_message))

    return wrapper


@_register_command
def up(servers: LocalServers) -> None:
    """Start both servers on free loopback ports, and leave them running."""
    settings = servers.start()
    env_command = ["hopvec", "local", "env"]
    if servers.directory != get_default_directory():
        env_command += ["--dir", str(servers.directory)]
    print_message(f'Neo4j is at {settings.uri}. To use it: eval "$({shlex.join(env_command)})"')


@_register_command
def env(servers: LocalServers) -> None:
    """Print shell exports of the connection settings of the running servers."""
    for variable, value in servers.get_settings().to_environment().items():
        click.echo(f"export {variable}={shlex.quote(value)}")


@_register_command
def down(servers: LocalServers) -> None:
    """Stop both servers. Their data is kept."""
    print_message(
        "Stopped." if servers.stop() else f"No local servers were running in {servers.directory}."
    )
