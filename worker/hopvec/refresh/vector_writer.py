"""Write computed outputs back to Neo4j, and defer the nodes that the application has locked."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import nullcontext

from hopvec.graph.arrays import Int64Array
from hopvec.graph.types import NodeOutputs
from hopvec.refresh.policy import RefreshPolicy
from hopvec.refresh.write_throttle import WritePriority, WriteThrottle
from hopvec.store import job_queue, vectors
from hopvec.store.database import Database
from hopvec.store.job_queue import WriteContext
from hopvec.store.node_writer import NodeWriter
from hopvec.store.property_names import PropertyNames
from hopvec.utils.progress import Progress, ignore_progress


class VectorWriter:
    """Thread-safe. One is shared by all writes of a process, so that they can be throttled."""

    def __init__(self, db: Database, policy: RefreshPolicy | None = None) -> None:
        self._db = db
        self._policy = policy or RefreshPolicy()
        self.node_writer = NodeWriter(db)
        self.throttle = WriteThrottle()

    def write_outputs(
        self,
        context: WriteContext,
        names: PropertyNames,
        batches: Iterable[NodeOutputs],
        node_count: int,
        *,
        progress: Progress = ignore_progress,
        hot_node_ids: Sequence[int] | Int64Array = (),
        priority: WritePriority = WritePriority.LOW,
    ) -> int:
        """Store the `node_count` nodes of `batches`, and return how many vectors changed.

        A node that the application keeps locked gets a job of its own if `context` belongs to a
        job. A command has no worker to rely on, and waits for the lock after all other writes.

        Args:
            hot_node_ids: The nodes that the application has just changed.

        Raises:
            TriggerConflictError: If a trigger of the application would react to the write.
        """
        written_count = changed_count = 0
        blocked_node_ids: dict[str, list[int]] = defaultdict(list)
        results = vectors.write_outputs(
            self.node_writer,
            context,
            names,
            batches,
            node_count,
            max_indexed_batch_size=self._policy.max_indexed_batch_size,
            hot_node_ids=hot_node_ids,
            throttle=nullcontext
            if priority is WritePriority.HIGH
            else self.throttle.run_low_priority,
            wait_progress=progress if context.queued_at is None else None,
        )
        for result in results:
            written_count += result.node_count
            changed_count += result.changed_count
            for node_id, blocker in result.blockers.items():
                blocked_node_ids[blocker.id].append(node_id)
            progress("Writing vectors", written_count, node_count)
        for blocker_id, node_ids in blocked_node_ids.items():
            job_queue.defer_nodes(self._db, context, names.version, node_ids, blocker_id)
        return changed_count
