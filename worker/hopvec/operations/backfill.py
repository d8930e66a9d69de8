"""Give every node its outputs from one version, and make that version searchable."""

import time
from dataclasses import dataclass

from hopvec.errors import InputError, NotReadyError
from hopvec.operations.status import describe_failed_jobs
from hopvec.operations.trigger_scope import widen_scope
from hopvec.operations.wait import WaitPolicy, require_workers, wait_for_workers
from hopvec.refresh.partition import partition_jobs
from hopvec.refresh.refresher import Refresher
from hopvec.store import catalog, indexes, introspection, job_queue, trigger, vectors
from hopvec.store.application_triggers import check_triggers_on_sample
from hopvec.store.catalog import EmbeddingRecord, VersionRecord
from hopvec.store.database import Database
from hopvec.store.job_queue import WriteContext
from hopvec.store.property_names import PropertyNames
from hopvec.utils.progress import Progress, ignore_progress
from hopvec_cypher.enums import QueueName

_JOBS_PER_WORKER = 4  # so that a worker that joins late still finds some


@dataclass(frozen=True)
class BackfillResult:
    version: int
    nodes: int  # the number that should have a vector
    written: int | None  # of vectors that were missing or different; None if workers wrote them
    set_aside: int  # of nodes that cannot be encoded
    active: bool
    seconds: float


def backfill_version(
    refresher: Refresher,
    embedding: EmbeddingRecord,
    number: int | None = None,
    *,
    index: bool = True,
    distributed: bool = False,
    progress: Progress = ignore_progress,
    wait_policy: WaitPolicy | None = None,
) -> BackfillResult:
    """Write the outputs of version `number`, by default the newest, where they differ.

    An interrupted backfill resumes. With `index`, the indexes are built, and a first version is
    activated.

    Raises:
        InputError: If the user's nodes already have a property of the version's name.
        NotReadyError: If a trigger of the application would react to the writes or, with
            `distributed`, if no worker finishes the jobs.
    """
    db, start_time = refresher.db, time.perf_counter()
    version = catalog.get_version(db, embedding, number)
    number = version.number
    refresher.load_model(embedding, number)
    worker_count = len(require_workers(db, embedding, QueueName.BACKFILL)) if distributed else 0
    embedding = widen_scope(db, embedding, refresher.get_definition(embedding, number))
    context, resumed_token = _begin_backfill(db, embedding, version, progress)
    if distributed:
        is_resumed, policy = resumed_token is not None, wait_policy or WaitPolicy()
        _backfill_on_workers(db, embedding, number, worker_count, is_resumed, progress, policy)
        (coverage,) = vectors.get_coverage(db, embedding, [number])
        node_count, written_count, error_count = coverage.node_count, None, coverage.error_count
    else:
        is_first = not version.has_written_properties
        result = refresher.recompute_version(
            context, number, progress, resumed_token=resumed_token, is_first=is_first
        )
        node_count, written_count = result.node_count, result.changed_count
        error_count = result.error_count
    catalog.end_backfill(db, embedding, number)
    if index:
        indexes.build_indexes(db, embedding, number, version.dim, progress)
        catalog.activate_version(db, embedding, number, only_first=True)
    is_active = catalog.get_embedding(db, embedding.name).active == number
    seconds = time.perf_counter() - start_time
    return BackfillResult(number, node_count, written_count, error_count, is_active, seconds)


def _begin_backfill(
    db: Database, embedding: EmbeddingRecord, version: VersionRecord, progress: Progress
) -> tuple[WriteContext, int | None]:
    """Return the context for the writes, and the fencing token of an unfinished backfill.

    The order matters: the trigger runs, then the version is live, and only then is the graph read.
    """
    if not version.has_written_properties:
        _check_property_names(db, embedding, version)
    check_triggers_on_sample(db, embedding, version.number)
    trigger.ensure_trigger(db, embedding, progress)
    job_queue.delete_superseded_jobs(db, embedding, None)
    fencing_token, resumed_token = catalog.begin_backfill(db, embedding, version.number)
    return WriteContext(embedding, fencing_token, [version.number]), resumed_token


def _check_property_names(db: Database, embedding: EmbeddingRecord, version: VersionRecord) -> None:
    names = PropertyNames(embedding.name, version.number, version.output_names)
    conflict = introspection.find_conflicting_property(db, "|".join(names.all))
    # Another backfill may have begun to write while the nodes were searched.
    if conflict and not catalog.get_version(db, embedding, version.number).has_written_properties:
        raise InputError(
            f"Some nodes already have a property {conflict!r}, and hopvec would overwrite it. "
            "Remove it, or train again to get the next version's name."
        )


def _backfill_on_workers(
    db: Database,
    embedding: EmbeddingRecord,
    version: int,
    worker_count: int,
    is_resumed: bool,
    progress: Progress,
    wait_policy: WaitPolicy,
) -> None:
    if not (is_resumed and job_queue.get_outstanding_jobs(db, embedding, version=version).open):
        job_count = _JOBS_PER_WORKER * worker_count
        jobs = partition_jobs(db, embedding, version, QueueName.BACKFILL, job_count)
        job_queue.add_jobs(db, embedding, jobs)
    watermark, total_count = job_queue.get_watermark(db, embedding), 1

    def count_open_jobs() -> int:
        nonlocal total_count
        summary = job_queue.get_outstanding_jobs(db, embedding, before=watermark, version=version)
        total_count = max(total_count, summary.open)
        progress("Waiting for the workers", total_count - summary.open, total_count)
        if summary.failed and not summary.open:
            failures = describe_failed_jobs(embedding.name, summary.failed, summary.reasons)
            raise NotReadyError(f"{failures} After that, backfill again.")
        return summary.open

    wait_for_workers(db, embedding, QueueName.BACKFILL, count_open_jobs, wait_policy)
