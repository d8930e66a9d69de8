"""The durable queue of `HopvecJob` nodes, with its leases. Redis carries only wake-up messages.

The statements start with `replan=skip`. The number of jobs varies so widely that Neo4j would
otherwise keep compiling them again, at a tenth of a second each.
"""

import random
import time
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from hopvec.graph.arrays import Int64Array
from hopvec.store import catalog
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.jobs import NODES_PER_JOB, Job, decode_jobs, encode_jobs
from hopvec.store.server_features import get_server_features
from hopvec_cypher import cypher
from hopvec_cypher.enums import JobState, JobType, QueueName

DEFAULT_LEASE_SECONDS = 12
VECTOR_QUEUES = (QueueName.REFRESH, QueueName.BACKFILL)  # whose jobs write vectors

_MAX_JOBS_PER_CLAIM = 1024
_MAX_ENTRIES_PER_CLAIM = 20_000
_VALIDATION_BATCH_SIZE = 2000
_DELETION_BATCH_SIZE = 10_000
_NEW_JOB_GRACE_MS = 2000
_SERVER_POLL_INTERVAL_MS = 5
_CLIENT_POLLS_PER_TIMEOUT = 4


@dataclass(frozen=True)
class WriteContext:
    """The right to write outputs. A write never replaces one with a higher `fencing_token`."""

    embedding: EmbeddingRecord
    fencing_token: int
    live_versions: Sequence[int]
    # When its oldest job was queued; None for a command. Follow-up jobs inherit the time, so that
    # `wait_until_fresh` waits for them too.
    queued_at: int | None = None


@dataclass(frozen=True)
class Claim:
    """Leased jobs that have one type and the same number of attempts."""

    context: WriteContext
    lease_id: str
    properties: Sequence[Mapping[str, Any]]  # of each job, not yet validated against its type
    age_ms: int = 0  # for which the newest job had waited
    is_snapshot_pending: bool = False  # whether a snapshot job is about to start

    @property
    def job_type(self) -> JobType:
        return JobType(self.properties[0]["kind"])

    @property
    def job_ids(self) -> list[int]:
        return [job["id"] for job in self.properties]

    @property
    def attempt(self) -> int:
        """The number of this attempt, from 1."""
        return int(self.properties[0]["attempts"])

    @property
    def lease_expired(self) -> bool:
        """Whether the previous attempt ended without a result, as when its worker was killed."""
        return bool(self.properties[0]["died"])

    @property
    def failure_reason(self) -> str | None:
        return self.properties[0].get("reason")

    def decode_jobs(self) -> list[Job]:
        """See `jobs.decode_jobs`."""
        return decode_jobs(self.properties)


@dataclass(frozen=True)
class Backlog:
    """The open jobs of one embedding in one queue."""

    name: object  # as the jobs spell it
    queue: QueueName
    embedding: EmbeddingRecord | None  # None if no embedding has that name, or it is unsupported
    is_unsupported: bool = False  # whether the embedding is stored in a newer format
    new_count: int = 0  # not validated yet
    open_count: int = 0
    change_count: int = 0  # of change jobs that no worker holds
    is_due: bool = False  # whether a claim would get a job
    oldest_time: int | None = None  # of the due jobs


@dataclass(frozen=True)
class NewNodeBatch:
    context: WriteContext
    node_ids: Int64Array  # that lack a vector


class QueueSummary(msgspec.Struct):
    """See queue/get_summary.cypher."""

    open: int
    running: int
    lag: float
    failed: int
    reasons: list[str]
    blockers: list[str]


class JobProgress(msgspec.Struct):
    state: JobState
    reason: str | None = None
    progress: str | None = None  # JSON of the phase, the work done and the total


def get_backlog(db: Database, queues: Collection[QueueName] = tuple(QueueName)) -> list[Backlog]:
    """Return the backlog of each embedding in each of `queues`. This waits for no lock."""
    backlogs = []
    for row in db.run(cypher("queue/get_backlog"), lists={"queues": list(queues)}):
        stored = row["embedding"]
        is_unsupported = bool(stored) and not catalog.is_supported(stored)
        backlog = Backlog(
            row["name"],
            QueueName(row["queue"]),
            catalog.decode_embedding(stored) if stored and not is_unsupported else None,
            is_unsupported,
            row["newCount"],
            row["openCount"],
            row["changeCount"],
            row["isDue"],
            row["oldestTime"],
        )
        backlogs.append(backlog)
    return backlogs


def wait_for_jobs(
    db: Database,
    queues: Collection[QueueName],
    ignored_names: Sequence[object],
    timeout_seconds: float,
) -> bool:
    """Return whether `queues` got an open job of another embedding than `ignored_names` in time.

    The server waits, where it can. Otherwise this sleeps for part of the timeout, and polls once.
    """
    can_sleep = get_server_features(db).has_apoc
    if not can_sleep:
        time.sleep(timeout_seconds / _CLIENT_POLLS_PER_TIMEOUT)
    rows = db.run(
        cypher("queue/wait_for_jobs", can_sleep=can_sleep),
        queues=list(queues),
        ignored=list(ignored_names),
        intervalMs=_SERVER_POLL_INTERVAL_MS,
        timeoutMs=round(1000 * timeout_seconds) if can_sleep else 0,
    )
    return bool(rows)


def next_fencing_token(db: Database, embedding: EmbeddingRecord) -> WriteContext:
    """Return a context for writes that no job requested.

    Raises:
        NotFoundError: If `embedding` was dropped.
    """
    for row in db.run(cypher("queue/next_fencing_token"), **embedding.query_parameters):
        return WriteContext(embedding, row["fencingToken"], row["live"])
    raise catalog.create_dropped_error(embedding)


def validate_new_jobs(
    db: Database, embedding: EmbeddingRecord, max_node_count: int
) -> NewNodeBatch | None:
    """Move jobs from state `new` to `waiting`, or to `failed` if they are malformed.

    Returns:
        The current fencing token and up to `max_node_count` ids of changed nodes that have no
        vector, or None if `embedding` was dropped.
    """
    statement = cypher("queue/validate_new_jobs", labels=embedding.definition.embedded_labels)
    limits = {"limit": _VALIDATION_BATCH_SIZE, "maxNodeCount": max_node_count}
    for row in db.run(statement, **embedding.query_parameters, **limits):
        context = WriteContext(embedding, row["fencingToken"], row["live"], row["now"])
        return NewNodeBatch(context, np.array(row["nodeIds"], np.int64))
    return None


def claim_jobs(
    db: Database,
    embedding: EmbeddingRecord,
    queue: QueueName,
    worker_id: str,
    lease_seconds: float = DEFAULT_LEASE_SECONDS,
) -> Claim | None:
    """Lease the next due jobs of `queue` under a new fencing token. Return None if none is due."""
    lease_id = uuid.uuid4().hex
    rows = db.run(
        cypher("queue/claim_jobs"),
        **embedding.query_parameters,
        queue=queue,
        # Chosen at random, so that neither type starves the other.
        preferredType=random.choice((JobType.CHANGE, JobType.EMBED)),
        limit=_MAX_JOBS_PER_CLAIM,
        maxEntryCount=_MAX_ENTRIES_PER_CLAIM,
        leaseMs=round(1000 * lease_seconds),
        leaseId=lease_id,
        workerId=worker_id,
    )
    if not rows or not rows[0]["jobs"]:
        return None
    (row,) = rows
    queued_times = [job["at"] for job in row["jobs"]]
    # The jobs refer to the labels of the scope, which may have grown since `embedding` was read.
    embedding = msgspec.structs.replace(embedding, watched_json=row["watched"])
    context = WriteContext(embedding, row["fencingToken"], row["live"], min(queued_times))
    age_ms = max(row["now"] - max(queued_times), 0)  # a hand-made job may have a future time
    return Claim(context, lease_id, row["jobs"], age_ms, row["isSnapshotPending"])


def finish_claim(db: Database, claim: Claim, successors: Sequence[Job] = ()) -> None:
    """Delete the jobs of `claim` and queue `successors`, in one transaction."""
    _end_lease(db, claim, None, successors=successors)


def schedule_retry(db: Database, claim: Claim, reason: str, delay_seconds: float) -> None:
    """Requeue the jobs of a failed attempt, to be due after `delay_seconds`."""
    _end_lease(db, claim, {"state": JobState.WAITING, "reason": reason}, delay_seconds)


def requeue_jobs(
    db: Database, claim: Claim, delay_seconds: float = 0, *, blocked_by: str | None = None
) -> None:
    """Requeue the jobs without counting the attempt, because they did not cause its failure.

    Args:
        blocked_by: The name of an application trigger that stops them, for `status` to show.
    """
    update = {"state": JobState.WAITING, "attempts": claim.attempt - 1}
    _end_lease(db, claim, update | ({"blockedBy": blocked_by} if blocked_by else {}), delay_seconds)


def dead_letter_jobs(db: Database, claim: Claim, reason: str) -> None:
    """Move the jobs to state `failed`, where they stay until `retry_failed_jobs`."""
    _end_lease(db, claim, {"state": JobState.FAILED, "reason": reason})


def _end_lease(
    db: Database,
    claim: Claim,
    update: Mapping[str, Any] | None,
    delay_seconds: float = 0,
    successors: Sequence[Job] = (),
) -> None:
    db.run(
        cypher("queue/finish_claim"),
        **claim.context.embedding.query_parameters,
        lists={"ids": claim.job_ids, "successors": encode_jobs(successors)},
        leaseId=claim.lease_id,
        update=update,
        delayMs=round(1000 * delay_seconds),
    )


def add_jobs(db: Database, embedding: EmbeddingRecord, jobs: Sequence[Job]) -> None:
    db.run(cypher("queue/add_jobs"), **embedding.query_parameters, jobs=encode_jobs(jobs))


def defer_nodes(
    db: Database, context: WriteContext, version: int, node_ids: list[int], blocker_id: str
) -> None:
    """Queue `node_ids` for a refresh once the transaction `blocker_id` has ended."""
    db.run(
        cypher("queue/defer_nodes"),
        **context.embedding.query_parameters,
        version=version,
        lists={"ids": node_ids},
        blockerId=blocker_id,
        queuedAt=context.queued_at,
        maxNodeCount=NODES_PER_JOB,
    )


def get_job_by_request_id(
    db: Database, embedding: EmbeddingRecord, request_id: str, *, delete: bool = False
) -> JobProgress | None:
    """Return the state of the training job `request_id`, or None once it has finished."""
    statement = cypher("queue/get_job_by_request_id")
    rows = db.run(statement, name=embedding.name, requestId=request_id, delete=delete)
    return msgspec.convert(rows[0]["job"], JobProgress) if rows else None


def request_recompute(db: Database, embedding: EmbeddingRecord, threshold: int) -> None:
    """Queue one full recompute if over `threshold` jobs are unclaimed."""
    db.run(cypher("queue/request_recompute"), **embedding.query_parameters, threshold=threshold)


def delete_superseded_jobs(
    db: Database, embedding: EmbeddingRecord, lease_id: str | None
) -> WriteContext | None:
    """Delete the jobs that a full recompute supersedes: the leased one, or else a first backfill.

    Returns:
        The context for the recompute, which must read the graph after this call. None if the
        lease was lost or, without `lease_id`, if a version is live.
    """
    statement = cypher("queue/delete_superseded_jobs")
    parameters = {"leaseId": lease_id, "limit": _DELETION_BATCH_SIZE, "graceMs": _NEW_JOB_GRACE_MS}
    while rows := db.run(statement, **embedding.query_parameters, **parameters):
        (row,) = rows
        if row["count"] < _DELETION_BATCH_SIZE:
            return WriteContext(embedding, row["fencingToken"], row["live"], row["queuedAt"])
    return None


def get_watermark(db: Database, embedding: EmbeddingRecord) -> int:
    """Return a time, by the server's clock, that is not before that of any job now queued."""
    row = db.fetch_row(cypher("queue/get_watermark"), **embedding.query_parameters)
    return int(row["watermark"])


def get_summary(db: Database, embedding: EmbeddingRecord) -> QueueSummary:
    """Return the counts of the jobs that write vectors. This waits for no lock."""
    return _read_summary(db, embedding, VECTOR_QUEUES, None, None, locked=False)


def get_outstanding_jobs(
    db: Database,
    embedding: EmbeddingRecord,
    *,
    before: int | None = None,
    version: int | None = None,
    queues: Collection[QueueName] = VECTOR_QUEUES,
) -> QueueSummary:
    """Return a summary that shows no open job only if there is none.

    Args:
        before: Count only the jobs queued up to this watermark.
        version: Count only the jobs that write this version alone, and full recomputes.
    """
    summary = _read_summary(db, embedding, queues, before, version, locked=False)
    return (
        summary
        if summary.open
        else _read_summary(db, embedding, queues, before, version, locked=True)
    )


def _read_summary(
    db: Database,
    embedding: EmbeddingRecord,
    queues: Collection[QueueName],
    before: int | None,
    version: int | None,
    *,
    locked: bool,
) -> QueueSummary:
    filters = {"lists": {"queues": list(queues)}, "before": before, "version": version}
    statement = cypher("queue/get_summary", locked=locked)
    return QueueSummary(**db.fetch_row(statement, name=embedding.name, **filters))


def dead_letter_orphaned_jobs(db: Database) -> None:
    """Move a batch of the jobs that name no embedding to state `failed`."""
    db.run(cypher("queue/dead_letter_orphaned_jobs"), limit=_DELETION_BATCH_SIZE)


def count_orphaned_jobs(db: Database) -> int:
    return int(db.fetch_row(cypher("queue/count_orphaned_jobs"))["count"])


def retry_failed_jobs(db: Database, embedding: EmbeddingRecord, *, discard: bool) -> int:
    """Requeue or delete the failed jobs of `embedding` and the orphaned ones. Return how many."""
    row = db.fetch_row(cypher("queue/retry_failed_jobs"), name=embedding.name, discard=discard)
    return int(row["count"])


def delete_jobs(db: Database, name: str) -> None:
    """Delete every job of the embedding `name`."""
    while db.fetch_row(cypher("queue/delete_jobs"), name=name, limit=_DELETION_BATCH_SIZE)["count"]:
        pass
