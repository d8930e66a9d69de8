"""`hopvec create`, `show` and `drop`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hopvec.errors import InputError
from hopvec_cli import options
from hopvec_cli.output import (
    escape_control_characters,
    print_json,
    print_message,
    print_table,
    show_progress,
)
lazy from hopvec.api import Client
lazy from hopvec.definition import Definition
lazy from hopvec.definition_toml import format_toml

_OUTCOME_MESSAGES = {
    "created": "Created",
    "changed": "Changed",
    "unchanged": "Nothing to change in",
}


def _add_list_option(
    flag: str, name: str, metavar: str, help_text: str
) -> Callable[[options.Command], options.Command]:
    return click.option(flag, name, multiple=True, metavar=metavar, help=help_text)


@click.command()
@click.argument("name")
@_add_list_option(
    "--label", "labels", "LABEL", "Nodes that get vectors. Repeat it for more labels."
)
@_add_list_option(
    "--context", "context", "LABEL", "Nodes that are only inputs to their neighbours."
)
@_add_list_option(
    "--key",
    "keys",
    "[LABEL.]PROP",
    "A node's key. Repeat it for a composite key.  [default: by its constraint]",
)
@_add_list_option("--feature", "features", "[LABEL.]PROP", "Use these properties, and no others.")
@_add_list_option("--identity", "identity", "LABEL", "Use the identity of these nodes as an input.")
@_add_list_option("--relationship", "relationships", "TYPE", "Use these types, and no others.")
@_add_list_option(
    "--directed", "directed", "TYPE", "Distinguish outgoing from incoming for this type."
)
@_add_list_option(
    "--weight", "weights", "[TYPE.]PROP", "The property that holds a relationship's weight."
)
@click.option(
    "--no-trigger", is_flag=True, help="Rely on jobs made in Cypher, and consistency checks."
)
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    help="A file as `hopvec show` prints it. It can also change an embedding that exists.",
)
@options.as_json
@options.with_client
def create(
    client: Client, name: str, no_trigger: bool, as_json: bool, **create_options: Any
) -> None:
    """Profile the graph, store a definition, and install its trigger.

    \b
    hopvec create airports --label Airport
    """
    with show_progress(client):
        result = client.create(name, trigger=not no_trigger, **create_options)
    if as_json:
        return print_json(result)
    _print_definition(result.definition)
    for note in result.notes:
        print_message(f"Note: {note}")
    if result.definition.trigger:
        click.echo("The trigger is running, so every write queues its own refresh.")
    else:
        click.echo(
            "There is no trigger. Workers find changes by a slow consistency check. For an "
            "immediate refresh, add this to the transaction that makes the change:"
        )
        click.echo(f"\n{client.statements(name)[1]}\n")
    click.echo(f"{_OUTCOME_MESSAGES[result.outcome]} {name}. Next: hopvec train {name}")


def _print_definition(definition: Definition) -> None:
    """Print each label's key and features with their reasons, then the relationship types."""
    for label in definition.labels:
        roles = [f"key {label.key_name}"]
        roles += ["context only"] * label.context + ["with identity"] * label.identity
        click.echo(escape_control_characters(f"{label.name} ({', '.join(roles)})"))
        features = sorted(label.features, key=lambda feature: not feature.on)
        rows = [
            ("kept" if feature.on else "dropped", feature.property, feature.why)
            for feature in features
        ]
        print_table(rows or [("no properties",)], indent="  ")
    listed_types = [
        relationship.type
        + " (directed)" * relationship.directed
        + f" (by {relationship.weight})" * bool(relationship.weight)
        + (f" (times {relationship.relative_weight:g})" if relationship.relative_weight else "")
        for relationship in definition.relationships
    ]
    unlisted_types = ["any other type"] * definition.other_relationships
    click.echo(
        escape_control_characters(
            f"Relationships: {', '.join(listed_types + unlisted_types) or 'none'}"
        )
    )


@click.command()
@click.argument("name")
@options.as_json
@options.with_client
def show(client: Client, name: str, as_json: bool) -> None:
    """Print a definition as TOML, to edit and pass to `create --config`."""
    definition = client.definition(name)
    if as_json:
        return print_json(definition)
    click.echo(format_toml(definition).encode(), nl=False)  # TOML is UTF-8 whatever the terminal is


@click.command()
@click.argument("name")
@click.option("--dry-run", is_flag=True, help="List what would be removed, and remove nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")
@options.as_json
@options.with_client
def drop(client: Client, name: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Remove an embedding: its trigger, jobs, models, indexes and properties."""
    footprint = client.footprint(name)
    if as_json:
        print_json(footprint)
    else:
        rows = [("trigger", footprint.trigger)] * bool(footprint.trigger)
        rows += [("models", str(footprint.models)), ("jobs", f"{footprint.jobs:,}")]
        rows += [("index", index) for index in footprint.indexes]
        rows += [
            ("property", f"{property_name} on {count:,} nodes")
            for property_name, count in footprint.properties.items()
        ]
        print_table(rows)
    if dry_run:
        return print_message("Nothing was removed.")
    if not yes and not sys.stdin.isatty():
        raise InputError("There is no terminal to ask on, so nothing was removed. Add --yes.")
    if not yes:
        click.confirm(
            f"Remove all of this permanently? {name} would need training again",
            abort=True,
            err=True,
        )
    with show_progress(client):
        client.drop(name)
    print_message(f"Dropped {name}.")
