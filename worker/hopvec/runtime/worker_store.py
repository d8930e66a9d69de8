"""All that the worker's loops read from Neo4j or write to it, so that tests can replace it."""

from collections.abc import Sequence

from hopvec.runtime.config import WorkerConfig
from hopvec.store import catalog, indexes, job_queue, trigger, worker_registry
from hopvec.store.application_triggers import WriteScope, list_application_triggers
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.job_queue import Backlog, Claim, NewNodeBatch, QueueSummary
from hopvec.store.worker_registry import LeaseRenewal, WorkerInfo
from hopvec_cypher.enums import QueueName


class WorkerStore:
    """Binds the store's functions, which state the contracts, to one database and one worker."""

    def __init__(self, db: Database, worker_id: str, config: WorkerConfig) -> None:
        self._db, self._worker_id, self._config = db, worker_id, config

    def list_embeddings(self, name: str | None = None) -> list[EmbeddingRecord]:
        return catalog.list_embeddings(self._db, name)

    def get_embedding(self, name: str) -> EmbeddingRecord:
        return catalog.get_embedding(self._db, name)

    def get_schema_fingerprint(self) -> object:
        return indexes.get_schema_fingerprint(self._db)

    def ensure_trigger(self, embedding: EmbeddingRecord) -> bool:
        return trigger.ensure_trigger(self._db, embedding)

    def sees_every_write(self, embedding: EmbeddingRecord) -> bool:
        """Return whether the trigger of `embedding` records all changes to its inputs."""
        if not embedding.definition.trigger:
            return False
        scope = trigger.get_write_scope(embedding, list_application_triggers(self._db))
        return scope < WriteScope.NEIGHBORS

    def get_backlog(self) -> list[Backlog]:
        return job_queue.get_backlog(self._db, self._config.queues)

    def wait_for_jobs(self, ignored_names: Sequence[object], timeout_seconds: float) -> bool:
        return job_queue.wait_for_jobs(
            self._db, self._config.queues, ignored_names, timeout_seconds
        )

    def validate_new_jobs(
        self, embedding: EmbeddingRecord, max_node_count: int
    ) -> NewNodeBatch | None:
        return job_queue.validate_new_jobs(self._db, embedding, max_node_count)

    def claim_jobs(self, embedding: EmbeddingRecord, queue: QueueName) -> Claim | None:
        lease_seconds = self._config.lease_seconds
        return job_queue.claim_jobs(self._db, embedding, queue, self._worker_id, lease_seconds)

    def get_summary(self, embedding: EmbeddingRecord) -> QueueSummary:
        return job_queue.get_summary(self._db, embedding)

    def has_open_jobs(self, embedding: EmbeddingRecord) -> bool:
        queues = self._config.queues
        return bool(job_queue.get_outstanding_jobs(self._db, embedding, queues=queues).open)

    def dead_letter_orphaned_jobs(self) -> None:
        job_queue.dead_letter_orphaned_jobs(self._db)

    def list_workers(self) -> list[WorkerInfo]:
        return worker_registry.list_workers(self._db)

    def send_heartbeat(self, worker: WorkerInfo, leases: Sequence[LeaseRenewal]) -> None:
        worker_registry.send_heartbeat(self._db, worker, leases, self._config.lease_seconds)

    def unregister_worker(self) -> None:
        worker_registry.unregister_worker(self._db, self._worker_id)
