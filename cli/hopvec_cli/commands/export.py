"""`hopvec export`."""

import click

from hopvec_cli import options
from hopvec_cli.options import VersionReference
from hopvec_cli.output import escape_control_characters, print_json, print_message, show_progress
lazy from hopvec.api import Client


@click.command()
@options.ref
@click.option("--out", required=True, type=click.Path(), help="A .parquet, .npz or .npy file.")
@options.as_json
@options.with_client
def export(client: Client, ref: VersionReference, out: str, as_json: bool) -> None:
    """Write each node's label, key and vector to a file. By default, the active version's.

    \b
    hopvec export airports --out airports.parquet
    """
    with show_progress(client):
        result = client.export(ref.name, out, ref.version)
    if as_json:
        return print_json(result)
    click.echo(
        escape_control_characters(
            f"Wrote {result.nodes:,} vectors of {ref.name}@{result.version} to {out}."
        )
    )
    if result.missing:
        print_message(
            f"Nodes left out because they have no vector: {result.missing:,}. See `hopvec status`."
        )
