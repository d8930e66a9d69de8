"""Report the health and freshness of an embedding."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from hopvec.drift.finding import DriftFinding
from hopvec.errors import InputError, NotFoundError
from hopvec.store import catalog, indexes, job_queue, leftovers, trigger, vectors, worker_registry
from hopvec.store.application_triggers import (
    TriggerConflictError,
    check_triggers_on_sample,
    list_application_triggers,
)
from hopvec.store.catalog import EmbeddingRecord, VersionRecord
from hopvec.store.database import Database
from hopvec.store.job_queue import QueueSummary
from hopvec.store.property_names import PropertyNames
from hopvec.store.transactions import OpenTransaction, list_open_transactions
from hopvec.store.worker_registry import WorkerInfo
from hopvec.store.workload import get_workload
from hopvec_cypher.enums import QueueName
lazy from hopvec.drift.detector import check_drift

# Neo4j keeps each float32 vector once on its node and once in the index, beside its graph links.
_BYTES_PER_DIMENSION = 8
_INDEX_BYTES_PER_NODE = 128
_MIN_BLOCKER_AGE_MS = 1000  # a shorter wait for a lock is no fault
_MIN_REPORTED_WORK = 100  # refreshed vectors


@dataclass(frozen=True)
class VersionStatus:
    version: int
    state: str  # trained, backfilling, live or active
    property: str
    dim: int
    index: str
    nodes: int  # the number that should have a vector
    embedded: int
    keyless: int
    set_aside: int  # the number of nodes that cannot be encoded
    problems: list[tuple[str | None, str]]  # a few of those: key and reason
    stored_bytes: int  # an estimate


@dataclass(frozen=True, kw_only=True)
class Status:
    name: str
    active: int | None = None
    trigger: str  # running, paused, outdated, missing or off
    queued: int = 0
    running: int = 0
    lag: float = 0  # the age of the oldest open job, in seconds
    failed: int = 0
    reasons: list[str] = field(default_factory=list)
    versions: list[VersionStatus] = field(default_factory=list)  # the live ones
    workers: list[WorkerInfo]
    # The ids of the application's transactions whose locks delay vectors.
    waiting_for: list[str] = field(default_factory=list)
    drift: list[DriftFinding] = field(default_factory=list)  # of the version that serves searches
    new_link_score: float | None = None  # on relationships made since training, from a worker
    # For each property: the fraction of recent refreshes in which a write to it took part.
    work_by_property: dict[str, float] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)  # worth knowing, but not faults
    faults: list[str]  # each with its remediation; empty if the embedding is healthy


def get_status(db: Database, name: str, max_lag: float | None = None) -> Status:
    """Return the status of the embedding `name`, or of its leftovers if its node was deleted.

    Args:
        max_lag: The age in seconds above which an open job is a fault.

    Raises:
        NotFoundError: If nothing has that name.
    """
    embedding, workers = leftovers.find_embedding(db, name), worker_registry.list_workers(db)
    if embedding is None:
        return _get_leftover_status(db, name, workers)
    jobs = job_queue.get_summary(db, embedding)
    versions = _list_version_statuses(db, embedding)
    blockers = _find_blocking_transactions(db, embedding, jobs.blockers)
    trigger_state = (
        trigger.get_trigger_state(db, embedding) if embedding.definition.trigger else "off"
    )
    faults = [f"It is half dropped. Run `hopvec drop {name}` again."]
    drift, new_link_score = _check_drift(db, embedding)
    work_by_property = _get_work_fractions(embedding)
    notices = [finding.message for finding in drift if not finding.harmful]
    notices += _iterate_workload_notices(embedding, work_by_property)
    if not embedding.dropping:
        faults = [
            *_iterate_version_faults(embedding, versions),
            *_iterate_trigger_faults(db, embedding, trigger_state, jobs.blockers),
            *_iterate_queue_faults(db, embedding, jobs, blockers),
            *_iterate_worker_faults(embedding, workers, jobs.lag, max_lag),
            *(
                f"{finding.message} Correct the data, or run `hopvec retrain {name}`."
                for finding in drift
                if finding.harmful
            ),
        ]
    return Status(
        name=name,
        active=embedding.active,
        trigger=trigger_state,
        queued=jobs.open,
        running=jobs.running,
        lag=jobs.lag,
        failed=jobs.failed,
        reasons=jobs.reasons,
        versions=versions,
        workers=workers,
        waiting_for=[blocker.id for blocker in blockers],
        drift=drift,
        new_link_score=new_link_score,
        work_by_property=work_by_property,
        notices=notices,
        faults=faults,
    )


def get_version_state(embedding: EmbeddingRecord, version: VersionRecord) -> str:
    """Return `trained`, `backfilling`, `live` or `active`."""
    if version.number not in embedding.live:
        return "trained"
    if version.number == embedding.active:
        return "active"
    return "backfilling" if version.backfilled_at is None else "live"


def describe_failed_jobs(name: str, count: int, reasons: list[str]) -> str:
    """Return a message on `count` dead-lettered jobs of the embedding `name`, with the remedy."""
    return (
        f"Failed jobs: {count:,} ({'; '.join(reasons)}). "
        f"Correct that, then run `hopvec retry {name}`."
    )


def _check_drift(
    db: Database, embedding: EmbeddingRecord
) -> tuple[list[DriftFinding], float | None]:
    if embedding.serving_version is None:
        return [], None
    try:
        check = check_drift(db, embedding, embedding.serving_version)
    except InputError, NotFoundError:  # other faults report a damaged or deleted model
        return [], None
    measured = check.new_link_score
    return check.list_findings(), measured.score if measured and measured.edge_count else None


def _get_work_fractions(embedding: EmbeddingRecord) -> dict[str, float]:
    workload, watched = get_workload(embedding), embedding.watched
    watched_names = set(watched.weights).union(*watched.inputs)
    return {
        name: min(count / workload.total, 1)
        for name, count in workload.by_property.items()
        if name in watched_names and workload.total >= _MIN_REPORTED_WORK
    }


def _iterate_workload_notices(
    embedding: EmbeddingRecord, work_by_property: dict[str, float]
) -> Iterator[str]:
    for property_name, fraction in work_by_property.items():
        if fraction > 0.5:
            yield (
                f"Writes to {property_name!r} cause {fraction:.0%} of the refreshes. If it does "
                "not describe the nodes, turn it off in the definition, run `hopvec retrain "
                f"{embedding.name}`, and retire the versions that read it."
            )


def _get_leftover_status(db: Database, name: str, workers: list[WorkerInfo]) -> Status:
    fault = (
        "Its definition was deleted from the database, so searches find nothing and no vector is "
        f"refreshed. Run `hopvec create {name}` to start again, or `hopvec drop {name}` to remove "
        "what is left."
    )
    trigger_state = "outdated" if leftovers.has_trigger(db, name) else "missing"
    return Status(name=name, trigger=trigger_state, workers=workers, faults=[fault])


def _list_version_statuses(db: Database, embedding: EmbeddingRecord) -> list[VersionStatus]:
    versions = [
        version
        for version in catalog.list_versions(db, embedding)
        if version.number in embedding.live
    ]
    coverages = vectors.get_coverage(db, embedding, [version.number for version in versions])
    return [
        VersionStatus(
            version=version.number,
            state=get_version_state(embedding, version),
            property=PropertyNames(embedding.name, version.number).vector,
            dim=version.dim,
            index=indexes.get_index_state(db, embedding, version.number),
            nodes=coverage.node_count,
            embedded=coverage.embedded_count,
            keyless=coverage.keyless_count,
            set_aside=coverage.error_count,
            problems=coverage.example_errors,
            stored_bytes=coverage.embedded_count
            * (version.dim * _BYTES_PER_DIMENSION + _INDEX_BYTES_PER_NODE),
        )
        for version, coverage in zip(versions, coverages, strict=True)
    ]


def _find_blocking_transactions(
    db: Database, embedding: EmbeddingRecord, job_blockers: list[str]
) -> list[OpenTransaction]:
    """Return the application's transactions that a job or a command of `embedding` waits for."""
    transactions, blocker_ids = list_open_transactions(db), set(job_blockers)
    for write in transactions.values():
        if write.embedding_name == embedding.name:
            blocker_ids.update(write.blocker_ids)
    return [
        other for other in transactions.values() if other.id in blocker_ids and not other.is_own
    ]


def _iterate_version_faults(
    embedding: EmbeddingRecord, versions: list[VersionStatus]
) -> Iterator[str]:
    name = embedding.name
    if deleted_versions := set(embedding.live) - {version.version for version in versions}:
        yield (
            f"The model of version {min(deleted_versions)} was deleted from the database, so its "
            f"vectors cannot be refreshed. Run `hopvec drop {name}`, and create it again."
        )
    for version in versions:
        if version.set_aside:
            examples = "; ".join(f"{key}: {reason}" for key, reason in version.problems)
            yield (
                f"Nodes that version {version.version} cannot encode: {version.set_aside:,} "
                f"({examples}). Correct those properties, and they get their vectors."
            )
        if version.state == "active" and version.index != "online":
            yield f"The index is {version.index}. Run `hopvec backfill {name}@{version.version}`."


def _iterate_trigger_faults(
    db: Database, embedding: EmbeddingRecord, trigger_state: str, job_blockers: list[str]
) -> Iterator[str]:
    if trigger_state not in ("running", "off"):
        yield f"The trigger is {trigger_state}. Start `hopvec worker`, which repairs that."
    for other in list_application_triggers(db) if job_blockers else ():
        if other.name in job_blockers and other.is_unguarded_writer:
            yield str(TriggerConflictError(other.name))
            return
    try:
        check_triggers_on_sample(db, embedding, max(embedding.live, default=1))
    except TriggerConflictError as error:
        yield str(error)


def _iterate_queue_faults(
    db: Database, embedding: EmbeddingRecord, jobs: QueueSummary, blockers: list[OpenTransaction]
) -> Iterator[str]:
    if jobs.failed:
        yield describe_failed_jobs(embedding.name, jobs.failed, jobs.reasons)
    if orphaned_count := job_queue.count_orphaned_jobs(db):
        yield (
            f"Jobs that name no embedding: {orphaned_count:,}. Correct the statement that makes "
            f"them, then run `hopvec retry {embedding.name} --discard`."
        )
    for blocker in blockers:
        if blocker.age_ms >= _MIN_BLOCKER_AGE_MS:
            yield (
                f"Some vectors wait for a lock of {blocker.get_description()}. Commit it, or run: "
                f"TERMINATE TRANSACTION '{blocker.id}'"
            )


def _iterate_worker_faults(
    embedding: EmbeddingRecord, workers: list[WorkerInfo], lag: float, max_lag: float | None
) -> Iterator[str]:
    for worker in workers:
        for error in worker.list_errors(embedding.name):
            yield f"The worker {worker.id} on {worker.host} cannot serve it. {error}"
    if not embedding.live:
        return
    if workers and not any(QueueName.REFRESH in worker.queues for worker in workers):
        yield "No worker serves the refresh queue. Start `hopvec worker --queues refresh`."
    if max_lag is not None and lag > max_lag:
        remediation = "Add workers." if workers else "Start `hopvec worker`."
        yield f"The oldest job has waited {lag:,.1f} s, over {max_lag:g} s. {remediation}"
