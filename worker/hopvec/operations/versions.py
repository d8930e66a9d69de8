"""Activate and retire versions, and drop embeddings."""

import time
from dataclasses import dataclass

from hopvec.errors import NotReadyError
from hopvec.operations.status import describe_failed_jobs
from hopvec.store import catalog, indexes, job_queue, leftovers, trigger, vectors, worker_registry
from hopvec.store.application_triggers import check_triggers_on_sample
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.property_names import PropertyNames
from hopvec.store.transactions import OpenTransaction, wait_for_transactions
from hopvec.utils.progress import Progress, ignore_progress
from hopvec.utils.stall_timeout import wait_while_decreasing
lazy from hopvec.operations.trigger_scope import narrow_scope

# A search of several statements, or on another server of a cluster, may have read the old version's
# name just before a switch. It must still find that version's index.
_GRACE_SECONDS = 5
_STALLED_JOBS_TIMEOUT_SECONDS = 120  # for which `activate` waits while no earlier job finishes


@dataclass(frozen=True)
class Footprint:
    """Everything that an embedding has added to the database.

    Attributes:
        trigger: The name of its trigger, if one is installed.
        jobs: The number of its HopvecJob nodes.
        models: The number of its HopvecModel nodes.
        indexes: The names of its vector indexes.
        properties: The number of nodes that have outputs, by vector property.
    """

    trigger: str | None
    jobs: int
    models: int
    indexes: list[str]
    properties: dict[str, int]


def activate_version(db: Database, embedding: EmbeddingRecord, version_number: int | None) -> int:
    """Make searches use version `version_number`, or the newest if it is None.

    Returns:
        The number of the version that is now active.

    Raises:
        NotFoundError: If there is no such version.
        NotReadyError: If its backfill or its index is incomplete, or if jobs from before the end
            of its backfill have failed or are making no progress.
    """
    version = catalog.get_version(db, embedding, version_number)
    name = f"{embedding.name}@{version.number}"
    incomplete_error = NotReadyError(
        f"{name} is incomplete, so searches would miss nodes. Run `hopvec backfill {name}` first."
    )
    if version.backfilled_at is None or version.number not in embedding.live:
        raise incomplete_error
    if (state := indexes.get_index_state(db, embedding, version.number)) != "online":
        raise NotReadyError(f"The index of {name} is {state}. Run `hopvec backfill {name}` first.")
    _wait_for_backfill_jobs(db, embedding, version.backfilled_at, name)
    if not catalog.activate_version(db, embedding, version.number, only_first=False):
        raise incomplete_error
    return version.number


def _wait_for_backfill_jobs(
    db: Database, embedding: EmbeddingRecord, backfilled_at: int, name: str
) -> None:
    """Wait for the jobs from before `backfilled_at`, whose changes the backfill may have missed."""

    def count_jobs_to_wait_for() -> int:
        open_count = job_queue.get_outstanding_jobs(db, embedding, before=backfilled_at).open
        return open_count if open_count and worker_registry.list_workers(db) else 0

    wait_while_decreasing(count_jobs_to_wait_for, _STALLED_JOBS_TIMEOUT_SECONDS)
    jobs = job_queue.get_outstanding_jobs(db, embedding, before=backfilled_at)
    if jobs.open:
        raise NotReadyError(
            f"{name} is incomplete: {jobs.open:,} jobs from before its backfill ended are open. "
            "Run `hopvec worker --once`, and activate it again."
        )
    if jobs.failed:
        failures = describe_failed_jobs(embedding.name, jobs.failed, jobs.reasons)
        raise NotReadyError(f"{name} is incomplete. {failures}")


def retire_version(
    db: Database,
    embedding: EmbeddingRecord,
    version_number: int,
    progress: Progress = ignore_progress,
) -> None:
    """Remove a version's vectors and indexes. Its model remains, and can be backfilled again.

    Raises:
        NotFoundError: If there is no such version.
        NotReadyError: If the version is active, if a trigger of the application reacts to the
            removal, or if a wait for one of the application's transactions times out.
    """
    version = catalog.get_version(db, embedding, version_number)
    names = PropertyNames(embedding.name, version_number, version.output_names)
    if version.has_written_properties:
        check_triggers_on_sample(db, embedding, version_number, removes=True)
    switch_time = time.monotonic() - catalog.retire_version(db, embedding, version_number)
    _wait_for_searches(db, names, switch_time, progress)
    if version.has_written_properties:
        _erase_version(db, names, progress)
        catalog.mark_erased(db, embedding, version_number)
    narrow_scope(db, embedding.name, progress)


def _wait_for_searches(
    db: Database, names: PropertyNames, switch_time: float, progress: Progress
) -> None:
    """Wait for the searches that may use `names`, which was active until `switch_time`."""

    def may_use_version(transaction: OpenTransaction) -> bool:
        start_time = time.monotonic() - transaction.statement_age_ms / 1000
        return transaction.contains_term and start_time < switch_time + _GRACE_SECONDS

    time.sleep(max(0, switch_time + _GRACE_SECONDS - time.monotonic()))
    terms = ["HopvecEmbedding", names.vector]
    wait_for_transactions(db, may_use_version, progress, terms)


def get_footprint(db: Database, name: str) -> Footprint:
    """Return what `drop` would remove.

    Raises:
        NotFoundError: If neither an embedding nor any leftovers have the name `name`.
    """
    versions = _list_written_versions(db, name, leftovers.find_embedding(db, name))
    node_counts = {
        names.vector: len(vectors.find_nodes_with_outputs(db, names)) for names in versions
    }
    return Footprint(
        trigger.get_trigger_name(name) if leftovers.has_trigger(db, name) else None,
        *leftovers.count_records(db, name),
        [index for names in versions for index in leftovers.find_index_names(db, names)],
        {vector: count for vector, count in node_counts.items() if count},
    )


def drop_embedding(db: Database, name: str, progress: Progress = ignore_progress) -> None:
    """Remove an embedding, or its leftovers.

    The HopvecEmbedding node is deleted last, so an interrupted call can be repeated.

    Raises:
        NotFoundError: If neither an embedding nor any leftovers have the name `name`.
        NotReadyError: If a trigger of the application reacts to the removal, or if a wait for one
            of the application's transactions times out.
    """
    embedding = leftovers.find_embedding(db, name)
    if embedding is None:
        return remove_leftovers(db, name, progress)
    for version in catalog.list_versions(db, embedding):
        if version.has_written_properties:
            check_triggers_on_sample(db, embedding, version.number, removes=True)
    catalog.begin_drop(db, embedding)
    if embedding.definition.trigger:
        trigger.remove_trigger(db, name, progress)
    for names in _list_written_versions(db, name, embedding):
        _erase_version(db, names, progress)
        catalog.mark_erased(db, embedding, names.version)
    job_queue.delete_jobs(db, name)
    catalog.remove_embedding(db, embedding)


def remove_leftovers(
    db: Database, name: str, progress: Progress, *, keep_trigger: bool = False
) -> None:
    """Remove the leftovers of the embedding `name`, whose HopvecEmbedding node was deleted.

    With `keep_trigger`, its trigger and hopvec's constraint remain, for a new embedding to reuse.
    """
    for names in leftovers.find_orphaned_versions(db, name):
        _erase_version(db, names, progress)
    job_queue.delete_jobs(db, name)
    leftovers.delete_orphaned_models(db, name)
    if not keep_trigger:
        if leftovers.has_trigger(db, name):
            trigger.remove_trigger(db, name, progress)
        catalog.drop_unused_constraint(db)


def _list_written_versions(
    db: Database, name: str, embedding: EmbeddingRecord | None
) -> list[PropertyNames]:
    """Return the versions that nodes may hold, those whose models were deleted included."""
    stored_versions = catalog.list_versions(db, embedding) if embedding else []
    orphaned = leftovers.find_orphaned_versions(
        db, name, [version.number for version in stored_versions]
    )
    return [
        PropertyNames(name, version.number, version.output_names)
        for version in stored_versions
        if version.has_written_properties
    ] + orphaned


def _erase_version(db: Database, names: PropertyNames, progress: Progress) -> None:
    # A write that began while the version was live may still commit.
    wait_for_transactions(
        db, lambda transaction: transaction.embedding_name == names.embedding, progress
    )
    for index in leftovers.find_index_names(db, names):
        indexes.drop_index(db, index, progress)
    vectors.erase_outputs(db, names, vectors.find_nodes_with_outputs(db, names), progress)
