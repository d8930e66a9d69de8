"""The Celery application and its tasks: `celery -A hopvec.tasks worker`, or `hopvec worker`.

A task's message only says that an embedding has due jobs. Neo4j holds the jobs, their leases and
their retries, so a lost or repeated message does no harm.
"""

import os
import signal
import socket
import threading
import time
import warnings
from dataclasses import asdict

from celery import signals
from celery.exceptions import SecurityWarning

from hopvec.errors import HopvecError
from hopvec.runtime.celery_app import HopvecApp, get_task_name
from hopvec.runtime.config import WorkerConfig
from hopvec.settings import Settings
from hopvec_cypher.enums import QueueName
lazy from hopvec.runtime.worker import Worker

_DRAIN_POLL_SECONDS = 0.05

app = HopvecApp()


@app.task(name=get_task_name(QueueName.REFRESH), throws=(HopvecError,), shared=False)
def refresh(embedding_name: str) -> dict[str, int]:
    """Refresh the vectors that an embedding's queued changes affect."""
    return _run_jobs(embedding_name, QueueName.REFRESH)


@app.task(name=get_task_name(QueueName.BACKFILL), throws=(HopvecError,), shared=False)
def backfill(embedding_name: str) -> dict[str, int]:
    """Run jobs of an embedding's distributed backfill."""
    return _run_jobs(embedding_name, QueueName.BACKFILL)


@app.task(name=get_task_name(QueueName.TRAIN), throws=(HopvecError,), shared=False)
def train(embedding_name: str) -> dict[str, int]:
    """Run an embedding's queued training."""
    return _run_jobs(embedding_name, QueueName.TRAIN)


def _run_jobs(embedding_name: str, queue: QueueName) -> dict[str, int]:
    if app.hopvec_worker is None:
        raise RuntimeError("hopvec's tasks run only in a worker. Send them with `delay`.")
    return asdict(app.hopvec_worker.executor.run_task(embedding_name, queue))


def run_worker(settings: Settings, device: str, config: WorkerConfig, *, once: bool = False) -> int:
    """Serve until SIGTERM or Ctrl-C or, with `once`, until no job is left. Call this only once.

    This is an entry point: it installs signal handlers, and leaves logging to the caller.

    Returns:
        The exit code, which is not 0 if the worker crashed.

    Raises:
        HopvecError: If `device` is unusable or, with `once`, if an embedding could not be served.
    """
    app.hopvec_settings = settings
    signals.setup_logging.connect(lambda **_: None, weak=False)
    warnings.simplefilter("ignore", SecurityWarning)  # its warning to root concerns pickle
    with app.db:
        worker = app.create_worker(device, config)
        celery_worker = app.Worker(
            hostname=f"hopvec-{worker.info.id}@{socket.gethostname()}",
            queues=[queue.value for queue in config.queues],
            concurrency=config.concurrency,
            quiet=True,
            without_gossip=True,
            without_mingle=True,
        )
        if once:
            threading.Thread(target=_stop_when_drained, args=(worker,), daemon=True).start()
        celery_worker.start()
    if once and (error := worker.find_error()):
        raise error
    return int(celery_worker.exitcode or 0)


def _stop_when_drained(worker: Worker) -> None:
    while True:
        time.sleep(_DRAIN_POLL_SECONDS)
        with worker.error_logger.suppress_errors("dispatcher"):
            if worker.is_drained():
                return os.kill(os.getpid(), signal.SIGTERM)
