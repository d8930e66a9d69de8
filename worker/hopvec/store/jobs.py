"""The types of job, with the fields that `HopvecJob` nodes store for each."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np

from hopvec.graph.arrays import Int64Array, split_into_batches
from hopvec.sampling.invalidation import Changes
from hopvec_cypher.enums import JobType, QueueName

# The most nodes in a job that a refresh queues. Those of a distributed backfill are larger.
NODES_PER_JOB = 1000


class _BaseJob(msgspec.Struct, tag_field="kind", rename="camel", omit_defaults=True, kw_only=True):
    queued_at: int | None = msgspec.field(default=None, name="at")  # None means now
    attempts: int | None = None
    delay_ms: int | None = None  # before a successor is due
    causes: list[str] = []  # the properties whose writes the trigger recorded in this job


class _ChangeSetJob(_BaseJob):
    """See trigger/statement.cypher. A planned job has `ends` and `others` instead of pairs."""

    changed: list[int] = []
    sources: list[int] = []
    targets: list[int] = []
    source_keys: list[str] = []
    target_keys: list[str] = []
    former_ids: list[int] = []
    former_keys: list[str] = []
    with_neighbors: bool = False  # whether the neighbors of `changed` may have changed too
    endpoint_ids: list[int] = msgspec.field(default=[], name="ends")
    # As in `Changes`, but signed, because Neo4j has no unsigned integers.
    neighbor_hashes: list[int] = msgspec.field(default=[], name="others")

    @property
    def entry_count(self) -> int:
        return len(self.changed) + len(self.sources)

    @classmethod
    def from_changes(
        cls, changes: Changes, *, queued_at: int | None = None, delay_ms: int | None = None
    ) -> Self:
        return cls(
            changed=changes.node_ids.tolist(),
            endpoint_ids=changes.endpoint_ids.tolist(),
            neighbor_hashes=changes.neighbor_hashes.view(np.int64).tolist(),
            queued_at=queued_at,
            delay_ms=delay_ms,
        )


class ChangeJob(_ChangeSetJob, tag=JobType.CHANGE.value):
    """Refresh the vectors that some changes affect, reading their samples on demand."""


class SnapshotJob(_ChangeSetJob, tag=JobType.SNAPSHOT.value):
    """Refresh the vectors that some changes affect, from one snapshot of the graph."""


class EmbedJob(_BaseJob, tag=JobType.EMBED.value):
    """Refresh the given nodes in one version."""

    version: int
    node_ids: list[int] = msgspec.field(name="embed")
    queue: QueueName = QueueName.REFRESH
    blocked_by: str | None = None  # the transaction that locks the nodes


class RecomputeJob(_BaseJob, tag=JobType.RECOMPUTE.value):
    """Refresh every node in every live version."""


class TrainJob(_BaseJob, tag=JobType.TRAIN.value):
    """Train the next version."""

    request_id: str = msgspec.field(name="ticket")
    options_json: str = msgspec.field(name="options")


Job = ChangeJob | SnapshotJob | EmbedJob | RecomputeJob | TrainJob


def create_embed_jobs(
    version: int,
    node_ids: Int64Array,
    batch_size: int = NODES_PER_JOB,
    *,
    queue: QueueName = QueueName.REFRESH,
    attempts: int | None = None,
) -> list[Job]:
    """Return a job for each batch of `node_ids`."""
    return [
        EmbedJob(version, batch.tolist(), queue, attempts=attempts)
        for batch in split_into_batches(node_ids, batch_size)
    ]


def encode_jobs(jobs: Sequence[Job]) -> list[dict[str, Any]]:
    """Return the stored properties of each job."""
    return list(map(msgspec.to_builtins, jobs))


def decode_jobs(properties: Sequence[Mapping[str, Any]]) -> list[Job]:
    """Return the jobs with these stored properties.

    Raises:
        msgspec.ValidationError: If a job lacks a field of its type, as a hand-made one may.
    """
    return msgspec.convert(properties, list[Job])
