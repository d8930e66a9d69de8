"""Wait for workers to finish jobs. Every wait has a timeout."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from hopvec.errors import NotReadyError
from hopvec.operations.status import describe_failed_jobs
from hopvec.store import catalog, job_queue, trigger, worker_registry
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.worker_registry import WorkerInfo
from hopvec.utils.polling import wait_while
from hopvec_cypher.enums import QueueName

_FRESHNESS_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class WaitPolicy:
    """The limits of a wait for distributed work.

    Attributes:
        worker_timeout_seconds: For which no capable worker may exist, as during a restart.
        stall_timeout_seconds: For which the work may show no progress.
    """

    worker_timeout_seconds: float = 60
    stall_timeout_seconds: float = 3600
    poll_interval_seconds: float = 0.2


def require_workers(db: Database, embedding: EmbeddingRecord, queue: QueueName) -> list[WorkerInfo]:
    """Return the workers that can run the jobs of `embedding` in `queue`.

    Raises:
        NotReadyError: If there is none.
    """
    workers = [worker for worker in worker_registry.list_workers(db) if queue in worker.queues]
    if not workers:
        raise NotReadyError(
            f"No worker is running on the {queue} queue. Start `hopvec worker`, or omit "
            "`distributed=True`."
        )
    if queue == QueueName.TRAIN:  # training needs none of the stored models
        return workers
    if capable_workers := [worker for worker in workers if not worker.list_errors(embedding.name)]:
        return capable_workers
    reason = workers[0].list_errors(embedding.name)[0]
    raise NotReadyError(f"No worker can serve {embedding.name}. {reason}")


def wait_for_workers(
    db: Database,
    embedding: EmbeddingRecord,
    queue: QueueName,
    get_pending: Callable[[], object],
    policy: WaitPolicy,
) -> None:
    """Poll `get_pending` until its result is falsy. A change in the result counts as progress.

    Raises:
        NotReadyError: If there is no capable worker, or no change, for as long as `policy` allows.
    """
    last_pending: object = None
    progress_time = worker_time = time.monotonic()

    def check_pending() -> object:
        nonlocal last_pending, progress_time, worker_time
        pending, now = get_pending(), time.monotonic()
        if pending != last_pending:
            last_pending, progress_time = pending, now
        try:
            require_workers(db, embedding, queue)
            worker_time = now
        except NotReadyError:
            if pending and now - worker_time > policy.worker_timeout_seconds:
                raise
        if pending and now - progress_time > policy.stall_timeout_seconds:
            raise NotReadyError(
                f"Timed out after {policy.stall_timeout_seconds:g} s without progress on the "
                f"{queue} queue. See why with `hopvec status {embedding.name}`."
            )
        return pending

    wait_while(check_pending, math.inf, policy.poll_interval_seconds)


def wait_until_fresh(db: Database, embedding: EmbeddingRecord, timeout: float) -> None:
    """Return once the vectors reflect every change that was committed before this call.

    Raises:
        NotReadyError: After `timeout` seconds, or if a job for such a change has failed.
    """
    deadline = time.monotonic() + timeout
    if trigger.may_have_missed_writes(db, embedding) and wait_while(
        lambda: trigger.may_have_missed_writes(db, catalog.get_embedding(db, embedding.name)),
        timeout,
    ):
        raise NotReadyError(
            f"The trigger of {embedding.name} may have missed writes, and no worker has queued "
            f"their repair after {timeout:g} s. Check that `hopvec worker` is running."
        )
    watermark = job_queue.get_watermark(db, embedding)

    def count_open_jobs() -> int:
        summary = job_queue.get_outstanding_jobs(db, embedding, before=watermark)
        if summary.failed and not summary.open:
            raise NotReadyError(
                describe_failed_jobs(embedding.name, summary.failed, summary.reasons)
            )
        return summary.open

    if open_count := wait_while(
        count_open_jobs, deadline - time.monotonic(), _FRESHNESS_POLL_SECONDS
    ):
        raise NotReadyError(
            f"{embedding.name} still has {open_count:,} earlier jobs after {timeout:g} s. "
            "Check that `hopvec worker` is running, or wait longer."
        )
