"""Compute the outputs of nodes and write them back: on demand, or from a snapshot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hopvec.definition import Definition
from hopvec.graph.arrays import Int64Array
from hopvec.graph.protocol import Graph
from hopvec.graph.types import NodeOutputs
from hopvec.refresh.comparison import compare_outputs
from hopvec.refresh.model_cache import ModelCache
from hopvec.refresh.vector_writer import VectorWriter
from hopvec.refresh.write_throttle import WritePriority
from hopvec.sampling.invalidation import Changes, find_affected_nodes
from hopvec.store import job_queue, vectors
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.graphs.live_graph import LiveGraph
from hopvec.store.graphs.snapshot import Snapshot
from hopvec.store.job_queue import WriteContext
from hopvec.store.jobs import ChangeJob
from hopvec.store.property_names import PropertyNames
from hopvec.utils.progress import Progress, ignore_progress


@dataclass(frozen=True)
class RecomputeResult:
    node_count: int  # that should have a vector
    changed_count: int  # of vectors that were missing or different
    error_count: int  # of nodes that cannot be encoded


class Refresher:
    """Thread-safe. Every method raises what `VectorWriter.write_outputs` and model loading do."""

    def __init__(
        self, db: Database, models: ModelCache, writer: VectorWriter | None = None
    ) -> None:
        self.db = db
        self._models = models
        self._writer = writer or VectorWriter(db)

    def load_model(self, embedding: EmbeddingRecord, version: int) -> None:
        """Load `version` now, so that a damaged model fails before anything is changed."""
        self._models.get_embedder(embedding, version)

    def get_definition(self, embedding: EmbeddingRecord, version: int) -> Definition:
        """Return the definition with which `version` was trained."""
        return self._models.get_header(embedding, version).definition

    def open_live_graph(self, embedding: EmbeddingRecord, version: int) -> LiveGraph:
        """Return a graph that reads what `version` needs, on demand, for one task."""
        return LiveGraph(self.db, self.get_definition(embedding, version))

    def read_snapshot(
        self, embedding: EmbeddingRecord, version: int, progress: Progress
    ) -> Snapshot:
        """Read all keys and relationships as `version` sees them."""
        return Snapshot(self.db, self.get_definition(embedding, version), progress)

    def refresh_nodes(
        self,
        context: WriteContext,
        version: int,
        node_ids: Int64Array,
        *,
        graph: Graph | None = None,
        progress: Progress = ignore_progress,
        hot_node_ids: Sequence[int] | Int64Array = (),
        priority: WritePriority = WritePriority.LOW,
    ) -> int:
        """Write the current outputs of `node_ids`, and return how many vectors changed."""
        embedding = context.embedding
        graph = graph or self.open_live_graph(embedding, version)
        embedder = self._models.get_embedder(embedding, version)
        return self._writer.write_outputs(
            context,
            self.get_property_names(embedding, version),
            embedder.compute_outputs(graph, node_ids, progress),
            len(node_ids),
            progress=progress,
            hot_node_ids=hot_node_ids,
            priority=priority,
        )

    def refresh_from_snapshot(
        self, context: WriteContext, version: int, changes: Changes, progress: Progress
    ) -> int:
        """Refresh the nodes that `changes` affect, and return how many vectors changed."""
        snapshot = self.read_snapshot(context.embedding, version, progress)
        snapshot.recheck_keys()  # the plan depends on keys whose nodes may never be read again
        self._queue_rekeyed_nodes(context, snapshot)
        receptive_field = self._models.get_header(context.embedding, version).receptive_field
        dirty_ids = find_affected_nodes(snapshot, changes, receptive_field)
        is_written = np.isin(dirty_ids, snapshot.embedded_ids) | np.isin(
            dirty_ids, changes.node_ids
        )
        return self._write_from_snapshot(
            context, version, snapshot, dirty_ids[is_written], progress, changes.touched_node_ids
        ).changed_count

    def recompute_version(
        self,
        context: WriteContext,
        version: int,
        progress: Progress = ignore_progress,
        *,
        resumed_token: int | None = None,
        is_first: bool = False,
    ) -> RecomputeResult:
        """Refresh every node, those without a vector first, and remove orphaned vectors.

        Args:
            resumed_token: Skip the nodes that were written under this token or a later one.
            is_first: Whether no node held a property of `version` before `context` began.
        """
        embedding = context.embedding
        snapshot = self.read_snapshot(embedding, version, progress)
        node_ids = snapshot.embedded_ids
        if not is_first:
            unwritten_ids = vectors.find_unwritten_nodes(
                self.db, embedding, version, resumed_token or 0
            )
            is_unwritten = np.isin(node_ids, unwritten_ids)
            written_ids = node_ids[~is_unwritten] if resumed_token is None else node_ids[:0]
            node_ids = np.concatenate([node_ids[is_unwritten], written_ids])
        result = self._write_from_snapshot(context, version, snapshot, node_ids, progress)
        changed_count = result.changed_count
        if not is_first:
            orphaned_ids = self.find_orphaned_vectors(embedding, version)
            changed_count += self.refresh_nodes(context, version, orphaned_ids)
        return RecomputeResult(len(snapshot.embedded_ids), changed_count, result.error_count)

    def find_orphaned_vectors(self, embedding: EmbeddingRecord, version: int) -> Int64Array:
        """Return the nodes that hold outputs of `version`, but should have none."""
        names = PropertyNames(embedding.name, version)
        return vectors.find_nodes_with_outputs(self.db, names, embedding.definition.embedded_labels)

    def find_stale_nodes(
        self,
        embedding: EmbeddingRecord,
        version: int,
        graph: Graph,
        node_ids: Int64Array,
        progress: Progress = ignore_progress,
    ) -> Int64Array:
        """Return those of `node_ids` whose stored outputs differ from recomputed ones."""
        names, stale_ids, compared_count = self.get_property_names(embedding, version), [], 0
        embedder = self._models.get_embedder(embedding, version)
        for batch in embedder.compute_outputs(graph, node_ids, progress):
            stored = vectors.read_outputs(self.db, names, batch.ids)
            stale_ids.append(batch.ids[~compare_outputs(batch, stored, names.output_names)])
            compared_count += len(batch.ids)
            progress("Comparing", compared_count, len(node_ids))
        return np.concatenate([node_ids[:0], *stale_ids])

    def _write_from_snapshot(
        self,
        context: WriteContext,
        version: int,
        snapshot: Snapshot,
        node_ids: Int64Array,
        progress: Progress,
        hot_node_ids: Sequence[int] | Int64Array = (),
    ) -> RecomputeResult:
        embedder, error_count = self._models.get_embedder(context.embedding, version), 0

        def iterate_outputs() -> Iterator[NodeOutputs]:
            nonlocal error_count
            for batch in embedder.compute_outputs(snapshot, node_ids, progress):
                # Before the batch is written, so that a crash cannot lose its correction.
                self._queue_rekeyed_nodes(context, snapshot)
                error_count += len(batch.encoding_errors)
                yield batch

        changed_count = self._writer.write_outputs(
            context,
            self.get_property_names(context.embedding, version),
            iterate_outputs(),
            len(node_ids),
            progress=progress,
            hot_node_ids=hot_node_ids,
        )
        return RecomputeResult(len(node_ids), changed_count, error_count)

    def _queue_rekeyed_nodes(self, context: WriteContext, snapshot: Snapshot) -> None:
        if changes := snapshot.take_rekeyed_changes():
            job = ChangeJob.from_changes(changes, queued_at=context.queued_at)
            job_queue.add_jobs(self.db, context.embedding, [job])

    def get_property_names(self, embedding: EmbeddingRecord, version: int) -> PropertyNames:
        """Return the properties that `version` writes, those of its heads included."""
        output_names = self._models.get_header(embedding, version).output_names
        return PropertyNames(embedding.name, version, output_names)
