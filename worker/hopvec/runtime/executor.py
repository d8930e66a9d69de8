"""Claim jobs and run them. This is the body of every Celery task."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import structlog

from hopvec.runtime import metrics
from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.error_logging import RateLimitedErrorLogger
from hopvec.runtime.heartbeat import Heartbeat
from hopvec.runtime.model_loader import ModelLoader
from hopvec.runtime.slots import SlotPool
from hopvec.runtime.worker_store import WorkerStore
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.contention import ContentionMonitor
from hopvec.store.job_queue import Claim
from hopvec_cypher.enums import JobType, QueueName
lazy from hopvec.refresh.handlers import JobHandlers

log = structlog.get_logger()


@dataclass
class TaskResult:
    job_count: int = 0
    vector_count: int = 0  # that changed


@dataclass(kw_only=True)
class JobExecutor:
    """Thread-safe. A task takes its slot when it starts, since any worker may have requested it."""

    store: WorkerStore
    handlers: JobHandlers
    model_loader: ModelLoader
    heartbeat: Heartbeat
    contention: ContentionMonitor
    config: WorkerConfig
    error_logger: RateLimitedErrorLogger
    shutdown_event: threading.Event
    has_gpu: bool
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        self._slots = SlotPool(self.config)
        self._start_times: dict[tuple[str, QueueName], float] = {}
        self._change_counts: dict[str, int] = {}

    def can_start_task(self, queue: QueueName) -> bool:
        """Return whether a slot is free for `queue`, and no better-suited worker should run it."""
        return self._slots.has_free_slot(queue) and self._is_preferred_worker(queue)

    def get_start_time(self, name: str, queue: QueueName) -> float:
        """Return when a task for the embedding `name` last started on `queue`."""
        return self._start_times.get((name, queue), -math.inf)

    def record_backlog(self, name: str, change_count: int) -> None:
        """Tell refresh tasks how many changes wait, so that they can request a recompute."""
        self._change_counts[name] = change_count

    def run_task(self, name: str, queue: QueueName) -> TaskResult:
        """Run the due jobs of the embedding `name` in `queue`, for `config.task_seconds` or more.

        It does nothing if no slot is free: the jobs stay in Neo4j for another task.

        Raises:
            Exception: Whatever a job raised, after it was recorded on that job and logged.
        """
        if not self._slots.try_acquire(queue):
            return TaskResult()
        return self._run_in_slot(name, queue)

    def start_task(self, name: str, queue: QueueName) -> None:
        """Run a task on a thread of its own, without the broker, if a slot is free."""

        def run_logged() -> None:
            with suppress(Exception):  # `_run_in_slot` has logged it
                self._run_in_slot(name, queue)

        if self._slots.try_acquire(queue):
            threading.Thread(target=run_logged, name=f"hopvec.{queue}", daemon=True).start()

    def wait_until_idle(self, timeout_seconds: float) -> bool:
        """Return whether every task ended in time."""
        return self._slots.wait_until_idle(timeout_seconds)

    def _run_in_slot(self, name: str, queue: QueueName) -> TaskResult:
        self._start_times[name, queue] = self.clock()
        try:
            for embedding in self.store.list_embeddings(name):
                if self._can_serve(embedding, queue):
                    return self._run_due_jobs(embedding, queue)
            return TaskResult()
        except Exception as error:
            self.error_logger.log_error("task", error)
            raise
        finally:
            self._slots.release(queue)

    def _run_due_jobs(self, embedding: EmbeddingRecord, queue: QueueName) -> TaskResult:
        result, deadline = TaskResult(), self.clock() + self.config.task_seconds
        if queue == QueueName.REFRESH:
            self.handlers.limit_backlog(embedding, self._change_counts.get(embedding.name, 0))
        while not self.shutdown_event.is_set() and (
            claim := self.store.claim_jobs(embedding, queue)
        ):
            result.vector_count += self._run_claim(claim)
            result.job_count += len(claim.job_ids)
            if self.clock() >= deadline:
                break
        return result

    def _run_claim(self, claim: Claim) -> int:
        name, job_count, start_time = claim.context.embedding.name, len(claim.job_ids), self.clock()
        with self.heartbeat.keep_lease(claim) as progress:
            vector_count = self.handlers.run_claim(claim, progress)
        seconds = self.clock() - start_time
        metrics.FINISHED_JOBS.labels(name, claim.job_type.value).inc(job_count)
        metrics.WRITTEN_VECTORS.labels(name).inc(vector_count)
        counts = {"jobs": job_count, "vectors": vector_count, "seconds": round(seconds, 3)}
        log.info("jobs_done", embedding=name, kind=claim.job_type.value, **counts)
        if claim.job_type == JobType.CHANGE and self.contention.get_contention().is_busy:
            self.shutdown_event.wait(self.config.get_busy_pause_seconds(seconds))
        return vector_count

    def _can_serve(self, embedding: EmbeddingRecord, queue: QueueName) -> bool:
        if queue == QueueName.TRAIN:
            return self._is_preferred_worker(queue)
        return self.model_loader.load_versions(embedding)

    def _is_preferred_worker(self, queue: QueueName) -> bool:
        """Training goes to a worker with a GPU, if one serves that queue."""
        if queue != QueueName.TRAIN or self.has_gpu:
            return True
        workers = self.store.list_workers()
        return all(worker.device == "cpu" for worker in workers if queue in worker.queues)
