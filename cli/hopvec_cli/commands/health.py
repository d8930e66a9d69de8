"""`hopvec status`, `verify` and `retry`."""

import sys

import click

from hopvec.errors import InputError
from hopvec_cli import options
from hopvec_cli.flags import translate_parameters
from hopvec_cli.options import Duration, VersionReference
from hopvec_cli.output import (
    escape_control_characters,
    print_json,
    print_message,
    print_table,
    show_progress,
)
lazy from hopvec.api import Client
lazy from hopvec.operations.status import Status, VersionStatus
lazy from hopvec.operations.verify import VerifyResult


@click.command()
@click.argument("name", required=False)
@click.option("--max-lag", type=Duration(), help="Fail if a job has waited longer, such as 60s.")
@options.as_json
@options.with_client
def status(client: Client, name: str | None, max_lag: float | None, as_json: bool) -> None:
    """Show the freshness and health of each embedding. Exits with 1 if one has a fault."""
    statuses, format_errors = [], []
    for embedding_name in [name] if name else client.names() + client.find_leftover_names():
        try:
            statuses.append(client.status(embedding_name, max_lag))
        except InputError as error:  # an embedding in a newer format must not hide the others
            format_errors.append(error)
    if as_json and (statuses or not format_errors):
        print_json(statuses)
    elif not statuses and not format_errors:
        print_message("There is no embedding yet. Create one with `hopvec create`.")
    else:
        for embedding_status in statuses:
            _print_status(embedding_status)
    if format_errors:
        raise format_errors[0]
    sys.exit(any(embedding_status.faults for embedding_status in statuses))


def _print_status(status: Status) -> None:
    queue = f"{status.queued:,} jobs, {status.running:,} running, {status.failed:,} failed"
    if status.queued:
        queue += f", oldest {status.lag:,.1f} s"
    workers = ", ".join(worker.get_description() for worker in status.workers)
    rows = [(f"version {version.version}", _format_version(version)) for version in status.versions]
    rows = rows or [("vectors", f"none yet: train and backfill {status.name}")]
    rows += [
        ("queue", queue),
        ("trigger", status.trigger),
        ("workers", workers or "none: vectors are not being refreshed"),
    ]
    if status.waiting_for:
        rows.append(("waiting for", ", ".join(status.waiting_for)))
    if (live_count := len(status.versions)) > 1:
        cost = f"each change is embedded and written {live_count} times"
        rows.append(("extra versions", f"{cost}, until you retire {live_count - 1} of them"))
    if status.new_link_score is not None:
        rows.append(
            ("link score", f"{status.new_link_score:.0%} on relationships made since training")
        )
    rows += [("notice", message) for message in status.notices]
    rows += [("FAULT", translate_parameters(message)) for message in status.faults]
    click.echo(status.name)
    print_table(rows, indent="  ")


def _format_version(version: VersionStatus) -> str:
    parts = [version.state, f"{version.embedded:,} of {version.nodes:,} nodes embedded"]
    if version.keyless:
        parts.append(f"{version.keyless:,} more have no key")
    parts += [f"index {version.index}", f"about {version.stored_bytes / 1e6:,.1f} MB"]
    return ", ".join(parts)


@click.command()
@options.ref
@click.option("--sample", type=click.IntRange(min=1), help="Check only this many random nodes.")
@click.option("--repair", is_flag=True, help="Rewrite the vectors that differ.")
@options.device
@options.as_json
@options.with_client
def verify(
    client: Client, ref: VersionReference, sample: int | None, repair: bool, as_json: bool
) -> None:
    """Recompute the vectors. Exits with 1 if a stored one differs and was not repaired."""
    with show_progress(client):
        results = client.verify(*ref, sample=sample, repair=repair)
    if as_json:
        print_json(results)
    else:
        for result in results:
            click.echo(escape_control_characters(_format_verify_result(ref.name, result)))
    if not repair and any(result.wrong for result in results):
        command = f"`hopvec verify {ref.name} --repair`"
        if job_count := results[-1].waiting:
            print_message(f"{job_count:,} jobs are still queued: wait for them, or run {command}.")
        else:
            print_message(f"Run {command}.")
        sys.exit(1)


def _format_verify_result(name: str, result: VerifyResult) -> str:
    outcome = "all correct"
    if result.wrong:
        outcome = f"{result.wrong:,} {'repaired' if result.repaired else 'wrong'}"
    examples = f" ({', '.join(result.examples)})" if result.examples else ""
    return f"{name}@{result.version}: {result.checked:,} checked, {outcome}{examples}."


@click.command()
@click.argument("name")
@click.option("--discard", is_flag=True, help="Delete them instead.")
@options.with_client
def retry(client: Client, name: str, discard: bool) -> None:
    """Requeue the failed (dead-lettered) jobs."""
    job_count = client.retry(name, discard=discard)
    click.echo(f"Jobs {'deleted' if discard else 'requeued'}: {job_count:,}.")
