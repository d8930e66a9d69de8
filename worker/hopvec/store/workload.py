"""Which properties' writes cause the refreshes of an embedding."""

import threading
import time
from collections import Counter
from collections.abc import Sequence

import msgspec

from hopvec.store import catalog
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.jobs import ChangeJob, Job
from hopvec_cypher import cypher

_HALF_LIFE_SECONDS = 24 * 3600
_MAX_PROPERTY_COUNT = 20


class Workload(msgspec.Struct, frozen=True):
    """Numbers of refreshed vectors, which decay over time. The field names are stored.

    Attributes:
        by_property: A transaction that writes several properties counts in full for each.
        updated_at: The Unix time at which the numbers held.
    """

    total: float = 0
    by_property: dict[str, float] = {}
    updated_at: float = 0

    def add_counts(self, other: Workload) -> Workload:
        """Return the sum of both, decayed to the present."""
        now, total, counts = time.time(), 0.0, dict[str, float]()
        for workload in (self, other):
            decay = 0.5 ** (max(now - workload.updated_at, 0) / _HALF_LIFE_SECONDS)
            total += decay * workload.total
            for name, count in workload.by_property.items():
                counts[name] = counts.get(name, 0) + decay * count
        return Workload(total, dict(Counter(counts).most_common(_MAX_PROPERTY_COUNT)), now)


def get_workload(embedding: EmbeddingRecord) -> Workload:
    """Return the stored workload of `embedding`, decayed to the present."""
    return msgspec.json.decode(embedding.workload_json or "{}", type=Workload).add_counts(
        Workload()
    )


class WorkloadRecorder:
    """Counts in memory, so that a refresh needs no further statement. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pending: dict[tuple[str, str], Workload] = {}  # by name and uid

    def record_work(
        self, embedding: EmbeddingRecord, jobs: Sequence[Job], vector_count: float
    ) -> None:
        """Divide `vector_count` among `jobs` by their sizes, and count it for their causes."""
        sizes = [max(job.entry_count, 1) if isinstance(job, ChangeJob) else 1 for job in jobs]
        counts, vectors_per_entry = dict[str, float](), vector_count / sum(sizes)
        for job, size in zip(jobs, sizes, strict=True):
            for name in set(job.causes):
                counts[name] = counts.get(name, 0) + size * vectors_per_entry
        self._add_pending(
            (embedding.name, embedding.uid), Workload(vector_count, counts, time.time())
        )

    def flush_counts(self, db: Database) -> None:
        """Add the counts to the stored ones. After a conflict, they wait for the next call."""
        with self._lock:
            pending, self._pending = self._pending, {}
        for (name, uid), workload in pending.items():
            for embedding in catalog.list_embeddings(db, name):
                if embedding.uid == uid and not db.run(
                    cypher("catalog/update_workload"),
                    **embedding.query_parameters,
                    previous=embedding.workload_json or "",
                    workload=catalog.encode_json(get_workload(embedding).add_counts(workload)),
                ):
                    self._add_pending((name, uid), workload)

    def _add_pending(self, key: tuple[str, str], workload: Workload) -> None:
        with self._lock:
            self._pending[key] = self._pending.get(key, Workload()).add_counts(workload)
