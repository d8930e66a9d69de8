"""`hopvec worker`."""

import sys
from typing import Any

import click
lazy from prometheus_client import start_http_server

from hopvec.errors import InputError
from hopvec.settings import Settings
from hopvec_cli import options
from hopvec_cli.options import Duration
lazy from hopvec.runtime.config import WorkerConfig
lazy from hopvec.runtime.logging_config import configure_logging
lazy from hopvec.store.database import Database
lazy from hopvec.tasks import run_worker
lazy from hopvec.utils.broker import check_broker
lazy from hopvec_cypher.enums import QueueName

_MAX_CONCURRENCY = 64


def _parse_queues(_context: click.Context, _option: Any, text: str) -> tuple[QueueName, ...]:
    names = [name.strip().lower() for name in text.split(",") if name.strip()]
    if not names or not set(names) <= set(QueueName):
        raise click.BadParameter(f"{text!r} is not a list of queues. Use {','.join(QueueName)}.")
    return tuple(queue for queue in QueueName if queue in names)


@click.command()
@options.device
@click.option(
    "--queues",
    "-Q",
    default="refresh,backfill,train",
    show_default=True,
    callback=_parse_queues,
    metavar="NAMES",
    help="The queues to serve, separated by commas.",
)
@click.option(
    "--concurrency",
    "-c",
    default=3,
    show_default=True,
    type=click.IntRange(1, _MAX_CONCURRENCY),
    help="How many tasks may run at one time.",
)
@click.option("--once", is_flag=True, help="Exit when no job is left, leased ones included.")
@click.option(
    "--scan-every",
    type=Duration(),
    help="The interval between consistency checks.  [default: 24h with a trigger, 5m without]",
)
@click.option("--metrics-port", type=click.IntRange(1, 65535), help="Serve Prometheus metrics.")
@click.option("--metrics-host", default="127.0.0.1", show_default=True, help="Where to serve them.")
@click.option("--json", "as_json", is_flag=True, help="Log one JSON object on each line.")
@options.with_settings
def worker(
    settings: Settings,
    device: str,
    queues: tuple[QueueName, ...],
    concurrency: int,
    once: bool,
    scan_every: float | None,
    metrics_port: int | None,
    metrics_host: str,
    as_json: bool,
) -> None:
    """Keep every embedding of the database fresh. Run as many workers as you like.

    On SIGTERM or Ctrl-C it finishes its running tasks first.
    """
    with Database(settings) as db:  # both checks come before the slow import of torch
        db.get_database_id()
    check_broker(settings.redis_url)
    if metrics_port:
        _serve_metrics(metrics_host, metrics_port)
    configure_logging(as_json=as_json)
    config = WorkerConfig(queues=queues, concurrency=concurrency, check_interval_seconds=scan_every)
    sys.exit(run_worker(settings, device, config, once=once))


def _serve_metrics(host: str, port: int) -> None:
    try:
        start_http_server(port, host)
    except OSError as error:
        raise InputError(
            f"Cannot serve metrics on {host}:{port} ({error.strerror}). Choose another port."
        ) from error
