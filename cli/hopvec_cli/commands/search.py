"""`hopvec similar`."""

import math

import click
import msgspec

from hopvec.errors import InputError
from hopvec_cli import options
from hopvec_cli.output import print_json, print_message, print_table
lazy from hopvec.api import Client
lazy from hopvec.store.literals import format_key, format_literal


@click.command()
@click.argument("name")
@click.argument("key")
@click.option("-k", default=10, show_default=True, help="The number of nodes to return.")
@click.option("--label", help="The node's label, if nodes of several labels have KEY.")
@click.option(
    "--among",
    metavar="LABEL",
    help="The label to search, which may be a secondary one.  [default: the node's own]",
)
@click.option("--where", multiple=True, metavar="PROP=VALUE", help="Return only matching nodes.")
@options.as_json
@options.with_client
def similar(
    client: Client,
    name: str,
    key: str,
    k: int,
    label: str | None,
    among: str | None,
    where: tuple[str, ...],
    as_json: bool,
) -> None:
    """Find the nodes most similar to one node. Scores range from 0 to 1.

    \b
    hopvec similar airports AUS --where country=US
    hopvec similar accounts acme,A17    # a composite key
    """
    hits = client.similar(name, key, k, label=label, among=among, where=_parse_filters(where))
    if as_json:
        return print_json([msgspec.structs.replace(hit, key=_encode_key(hit.key)) for hit in hits])
    print_table((hit.label, format_key(hit.key), f"{hit.score:.4f}") for hit in hits)
    if not hits:
        print_message("No other node matches.")


def _encode_key(key: object) -> object:
    """Return `key` if JSON can represent it, else as text that KEY accepts."""
    if isinstance(key, list):
        return list(map(_encode_key, key))
    is_json_type = isinstance(key, str | int) or (isinstance(key, float) and math.isfinite(key))
    return key if is_json_type else format_literal(key)


def _parse_filters(where: tuple[str, ...]) -> dict[str, str]:
    filters = {}
    for condition in where:
        property_name, separator, value = map(str.strip, condition.partition("="))
        if not separator or not property_name:
            raise InputError(f"--where {condition!r} is not PROP=VALUE. Write it like country=US.")
        if property_name in filters:
            raise InputError(
                f"--where names {property_name!r} twice. Give each property one value."
            )
        filters[property_name] = value
    return filters
