"""`hopvec backfill`, `versions`, `activate` and `retire`."""

from datetime import UTC, datetime

import click

from hopvec.errors import InputError
from hopvec.utils.process_tuning import lower_process_priority
from hopvec_cli import options
from hopvec_cli.options import VersionReference
from hopvec_cli.output import print_json, print_message, print_table, show_progress
lazy from hopvec.api import Client


@click.command()
@options.ref
@click.option("--distributed", is_flag=True, help="Partition the work among the workers.")
@click.option("--no-index", is_flag=True, help="Write the vectors, but build no index yet.")
@options.device
@options.as_json
@options.with_client
def backfill(
    client: Client, ref: VersionReference, distributed: bool, no_index: bool, as_json: bool
) -> None:
    """Write every node's vector from a version, by default the newest.

    A repeated run writes only missing and stale vectors, and resumes an interrupted run. The
    first version is activated automatically; later ones need `hopvec activate`.
    """
    if client.get_embedding(ref.name).active is not None:
        lower_process_priority()
    with show_progress(client):
        result = client.backfill(*ref, index=not no_index, distributed=distributed)
    if as_json:
        return print_json(result)
    name = f"{ref.name}@{result.version}"
    written = "" if result.written is None else f", {result.written:,} vectors written"
    click.echo(f"Backfilled {name}: {result.nodes:,} nodes{written}, in {result.seconds:.1f} s.")
    if result.set_aside:
        print_message(
            f"Nodes with encoding errors: {result.set_aside:,}. See `hopvec status {ref.name}`."
        )
    if result.active:
        search, refresh = client.statements(ref.name)
        click.echo(f"\n// Find similar nodes. This always uses the active version.\n{search}")
        click.echo(f"\n// Request a refresh. With the trigger, every write does this.\n{refresh}")
        click.echo("\nNext, to keep the vectors fresh: hopvec worker")
    elif no_index:
        click.echo(f"Next, to build the index: hopvec backfill {name}")
    else:
        click.echo(f"Next, to make searches use it: hopvec activate {name}")


@click.command()
@click.argument("name")
@options.as_json
@options.with_client
def versions(client: Client, name: str, as_json: bool) -> None:
    """List an embedding's versions."""
    version_infos = client.versions(name)
    if as_json:
        return print_json(version_infos)
    if not version_infos:
        return print_message(f"{name} has no version yet. Run `hopvec train {name}`.")
    rows = [
        (
            info.version,
            info.state,
            info.report.get("method", ""),
            info.dim,
            f"predict {info.report['target']}" if info.report.get("target") else "similarity",
            f"{datetime.fromtimestamp(info.trained_at / 1000, UTC):%Y-%m-%d %H:%M} UTC",
        )
        for info in version_infos
    ]
    print_table([("version", "state", "method", "dim", "task", "trained"), *rows])


@click.command()
@options.ref
@options.with_client
def activate(client: Client, ref: VersionReference) -> None:
    """Switch every search to a version, in one transaction. This is also the rollback."""
    click.echo(f"Searches now use {ref.name}@{client.activate(*ref)}.")


@click.command()
@options.ref
@options.with_client
def retire(client: Client, ref: VersionReference) -> None:
    """Remove a version's vectors and indexes. Its model is kept, and can be backfilled again."""
    if ref.version is None:
        raise InputError(f"Specify the version to retire, as in {ref.name}@1.")
    with show_progress(client):
        client.retire(ref.name, ref.version)
    click.echo(f"Retired {ref.name}@{ref.version}.")
