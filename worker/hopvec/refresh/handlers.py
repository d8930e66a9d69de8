"""Run the jobs of one claim, and record the outcome in the queue."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from hopvec.errors import UnavailableError
from hopvec.graph.arrays import Int64Array
from hopvec.refresh.model_cache import ModelCache
from hopvec.refresh.partition import partition_jobs
from hopvec.refresh.planner import find_dirty_nodes, merge_changes
from hopvec.refresh.policy import RefreshPolicy
from hopvec.refresh.refresher import Refresher
from hopvec.refresh.retry_policy import handle_job_failure, split_job
from hopvec.sampling.invalidation import Changes
from hopvec.store import job_queue
from hopvec.store.application_triggers import TriggerConflictError
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.graphs.live_graph import LiveGraph, count_nodes_by_label
from hopvec.store.job_queue import Claim
from hopvec.store.jobs import (
    NODES_PER_JOB,
    ChangeJob,
    EmbedJob,
    Job,
    RecomputeJob,
    SnapshotJob,
    TrainJob,
    create_embed_jobs,
)
from hopvec.store.transactions import list_open_transactions
from hopvec.store.workload import WorkloadRecorder
from hopvec.utils.progress import Progress
from hopvec_cypher.enums import QueueName

TrainHandler = Callable[[EmbeddingRecord, TrainJob, Progress], None]

_OUTAGE_RETRY_SECONDS = 0.5


@dataclass(frozen=True)
class _JobResult:
    changed_count: int = 0
    successors: Sequence[Job] = field(default_factory=list)
    is_blocked: bool = False  # whether the transaction that the job waits for is still open


@dataclass(frozen=True)
class JobHandlers:
    """A handler for each type of job. Thread-safe."""

    db: Database
    models: ModelCache
    refresher: Refresher
    train_handler: TrainHandler
    policy: RefreshPolicy = field(default_factory=RefreshPolicy)
    workload: WorkloadRecorder = field(default_factory=WorkloadRecorder)

    def run_claim(self, claim: Claim, progress: Progress) -> int:
        """Run the jobs of `claim`, end its lease, and return how many vectors changed.

        Raises:
            Exception: Whatever a handler raised, after the jobs were requeued or marked with it.
        """
        db = self.db
        if claim.attempt > self.policy.max_attempts:
            reason = claim.failure_reason or "each worker that took this job died"
            job_queue.dead_letter_jobs(db, claim, reason)
            return 0
        try:
            result = self._run_jobs(claim, progress)
        except TriggerConflictError as error:
            job_queue.requeue_jobs(db, claim, blocked_by=error.trigger_name)
            raise
        except UnavailableError:
            self._requeue_after_outage(claim)
            raise
        except Exception as error:
            handle_job_failure(db, claim, error, self.policy)
            raise
        if result.is_blocked:
            job_queue.requeue_jobs(db, claim, self.policy.get_blocked_delay_seconds(claim.age_ms))
        else:
            job_queue.finish_claim(db, claim, result.successors)
        return result.changed_count

    def limit_backlog(self, embedding: EmbeddingRecord, change_count: int) -> None:
        """Replace a backlog of `change_count` jobs with a full recompute, if that is quicker."""
        if change_count > self.policy.min_backlog_job_count:
            threshold = self.policy.get_backlog_threshold(self._count_nodes(embedding))
            if change_count > threshold:
                job_queue.request_recompute(self.db, embedding, threshold)

    def _run_jobs(self, claim: Claim, progress: Progress) -> _JobResult:
        jobs = claim.decode_jobs()
        change_sets = [job for job in jobs if isinstance(job, ChangeJob | SnapshotJob)]
        match jobs[0]:
            case ChangeJob():
                return self._handle_changes(claim, change_sets, progress)
            case SnapshotJob():
                return self._handle_snapshot(claim, change_sets, progress)
            case EmbedJob() as embed_job:
                return self._handle_embed(claim, embed_job, progress)
            case RecomputeJob() as recompute_job:
                if recompute_job.causes:
                    self._record_work(claim, jobs, self._count_nodes(claim.context.embedding))
                return self._handle_recompute(claim, progress)
            case TrainJob() as train_job:
                self.train_handler(claim.context.embedding, train_job, progress)
                return _JobResult()

    def _handle_changes(
        self, claim: Claim, jobs: Sequence[ChangeJob | SnapshotJob], progress: Progress
    ) -> _JobResult:
        """Refresh a few affected nodes on demand, or pass many on to a job that scans the graph."""
        context, policy, start_time = claim.context, self.policy, time.monotonic()
        embedding, node_count = context.embedding, self._count_nodes(context.embedding)
        entry_count = sum(job.entry_count for job in jobs)
        if context.live_versions and entry_count > policy.get_recompute_threshold(node_count):
            self._record_work(claim, jobs, node_count)
            return _JobResult(successors=[RecomputeJob()])
        changed_count, successors = 0, []
        for version in context.live_versions:
            graph = self.refresher.open_live_graph(embedding, version)
            changes = self._merge_changes(embedding, version, jobs, graph)
            dirty_ids = None
            if not claim.is_snapshot_pending:
                limit = policy.get_traversal_limit(node_count)
                dirty_ids = self._find_dirty_nodes(embedding, version, graph, changes, limit)
            if dirty_ids is None or len(dirty_ids) > policy.get_snapshot_threshold(node_count):
                age_ms = claim.age_ms + 1000 * (time.monotonic() - start_time)
                delay_ms = policy.get_debounce_ms(node_count, age_ms)
                changes = self._extend_to_all_versions(claim, jobs, version, changes)
                self._record_work(claim, jobs, policy.get_snapshot_threshold(node_count))
                return _JobResult(
                    changed_count, [SnapshotJob.from_changes(changes, delay_ms=delay_ms)]
                )
            # After a failure, every node goes to an `embed` job, which can be split.
            inline_count = NODES_PER_JOB if claim.attempt == 1 else 0
            changed_count += self.refresher.refresh_nodes(
                context,
                version,
                dirty_ids[:inline_count],
                graph=graph,
                progress=progress,
                hot_node_ids=changes.touched_node_ids,
            )
            successors += create_embed_jobs(version, dirty_ids[inline_count:])
            self._record_work(claim, jobs, len(dirty_ids))
        return _JobResult(changed_count, successors)

    def _handle_snapshot(
        self, claim: Claim, jobs: Sequence[ChangeJob | SnapshotJob], progress: Progress
    ) -> _JobResult:
        context, embedding = claim.context, claim.context.embedding
        graph = LiveGraph(self.db, embedding.definition)
        # The jobs are planned for all versions, so the result does not depend on the definition.
        changes = merge_changes(
            jobs, embedding.watched_topology.labels, embedding.definition, graph
        )
        if claim.attempt <= self.policy.max_scan_attempts:
            changed_count = sum(
                self.refresher.refresh_from_snapshot(context, version, changes, progress)
                for version in context.live_versions
            )
            return _JobResult(changed_count)
        # The graph may not fit this worker. `embed` jobs need less memory, and isolate a bad node.
        limit, successors = self.policy.get_recompute_threshold(self._count_nodes(embedding)), []
        for version in context.live_versions:
            graph = self.refresher.open_live_graph(embedding, version)
            dirty_ids = self._find_dirty_nodes(embedding, version, graph, changes, limit)
            if dirty_ids is None:
                return _JobResult(successors=[RecomputeJob()])
            successors += create_embed_jobs(version, dirty_ids)
        return _JobResult(successors=successors)

    def _handle_embed(self, claim: Claim, job: EmbedJob, progress: Progress) -> _JobResult:
        if job.version not in claim.context.live_versions:
            return _JobResult()
        if job.blocked_by and job.blocked_by in list_open_transactions(self.db):
            return _JobResult(is_blocked=True)
        if claim.lease_expired and (parts := split_job(claim, self.policy)):
            return _JobResult(successors=parts)  # its worker may have run out of memory
        node_ids = np.array(job.node_ids, np.int64)
        return _JobResult(
            self.refresher.refresh_nodes(claim.context, job.version, node_ids, progress=progress)
        )

    def _handle_recompute(self, claim: Claim, progress: Progress) -> _JobResult:
        embedding = claim.context.embedding
        context = job_queue.delete_superseded_jobs(self.db, embedding, claim.lease_id)
        if context is None:
            return _JobResult()
        if claim.attempt > self.policy.max_scan_attempts:
            successors = [
                job
                for version in context.live_versions
                for job in partition_jobs(self.db, embedding, version, QueueName.REFRESH)
            ]
            return _JobResult(successors=successors)
        changed_count = sum(
            self.refresher.recompute_version(context, version, progress).changed_count
            for version in context.live_versions
        )
        return _JobResult(changed_count)

    def _merge_changes(
        self,
        embedding: EmbeddingRecord,
        version: int,
        jobs: Sequence[ChangeJob | SnapshotJob],
        graph: LiveGraph,
    ) -> Changes:
        definition = self.models.get_header(embedding, version).definition
        return merge_changes(jobs, embedding.watched_topology.labels, definition, graph)

    def _extend_to_all_versions(
        self, claim: Claim, jobs: Sequence[ChangeJob | SnapshotJob], version: int, changes: Changes
    ) -> Changes:
        """Add to the `changes` of `version` those of live versions with other context labels."""
        embedding, parts = claim.context.embedding, [changes]

        def list_label_names(number: int) -> list[str]:
            labels = self.models.get_header(embedding, number).definition.labels
            return [label.name for label in labels]

        for other_version in claim.context.live_versions:
            if list_label_names(other_version) != list_label_names(version):
                graph = self.refresher.open_live_graph(embedding, other_version)
                parts.append(self._merge_changes(embedding, other_version, jobs, graph))
        return Changes.concatenate(parts)

    def _record_work(self, claim: Claim, jobs: Sequence[Job], node_count: float) -> None:
        self.workload.record_work(claim.context.embedding, jobs, node_count)

    def _find_dirty_nodes(
        self,
        embedding: EmbeddingRecord,
        version: int,
        graph: LiveGraph,
        changes: Changes,
        traversal_limit: float,
    ) -> Int64Array | None:
        header = self.models.get_header(embedding, version)
        return find_dirty_nodes(
            graph, changes, header.definition, header.receptive_field, traversal_limit
        )

    def _count_nodes(self, embedding: EmbeddingRecord) -> int:
        return sum(count_nodes_by_label(self.db, embedding.definition.labels))

    def _requeue_after_outage(self, claim: Claim) -> None:
        """Wait for the outage to end, because a lease that merely expires counts as an attempt."""
        retrying = Retrying(
            retry=retry_if_exception_type(UnavailableError),
            wait=wait_fixed(_OUTAGE_RETRY_SECONDS),
            stop=stop_after_delay(self.policy.outage_timeout_seconds),
            reraise=True,
        )
        retrying(job_queue.requeue_jobs, self.db, claim)
