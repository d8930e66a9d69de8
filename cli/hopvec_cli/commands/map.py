"""`hopvec map`."""

import shlex

import click

from hopvec_cli import options
from hopvec_cli.options import VersionReference
from hopvec_cli.output import escape_control_characters, print_json, print_message, show_progress
lazy from hopvec.api import Client
lazy from hopvec.operations.map import MapResult


@click.command()
@options.ref
@click.option(
    "--out", default="map.html", show_default=True, type=click.Path(), help="The HTML file."
)
@click.option("--sample", default=5000, show_default=True, help="The maximum number of nodes.")
@click.option(
    "--property",
    "properties",
    multiple=True,
    metavar="PROP",
    help="Include this property's values, or this key even if it looks personal.  [default: none]",
)
@click.option(
    "--all-properties",
    is_flag=True,
    help="Include every key and property, except lists of numbers and binary values.",
)
@options.as_json
@options.with_client
def map(
    client: Client,
    ref: VersionReference,
    out: str,
    sample: int,
    properties: tuple[str, ...],
    all_properties: bool,
    as_json: bool,
) -> None:
    """Draw the vectors as one HTML page that works offline. By default, the active version's.

    The page includes only the properties that you ask for, and keys that do not look personal.

    \b
    hopvec map airports --out map.html --property country
    """
    with show_progress(client):
        result = client.map(
            ref.name,
            out,
            ref.version,
            sample=sample,
            properties=properties,
            all_properties=all_properties,
        )
    if as_json:
        return print_json(result)
    nodes = f"{result.nodes:,}" + f" of {result.total:,}" * (result.nodes < result.total)
    click.echo(
        escape_control_characters(f"Drew {nodes} nodes of {ref.name}@{result.version}. Open {out}.")
    )
    _print_page_contents(result, all_properties)


def _print_page_contents(result: MapResult, all_properties: bool) -> None:
    """Print which keys and property values the page includes, and which it omits."""
    visible_keys = [
        f"{key.label}.{key.property}" if key.property else f"element ids of {key.label}"
        for key in result.keys
        if not key.hidden_as
    ]
    print_message("Anyone who has the page can read the labels, and which nodes are similar.")
    print_message(f"Keys on the page: {', '.join(visible_keys) or 'none'}.")
    print_message(f"Property values on the page: {', '.join(result.properties) or 'none'}.")
    for key in result.keys:
        if key.hidden_as:
            print_message(
                f"{key.label} nodes are numbered, as their key may hold {key.hidden_as}. "
                f"Show it with --property {shlex.quote(key.property or '')}."
            )
    if result.withheld:
        remediation = (
            "Lists of numbers and binary values need --property."
            if all_properties
            else "Add some with --property, or use --all-properties."
        )
        print_message(f"Left out: {', '.join(result.withheld)}. {remediation}")
