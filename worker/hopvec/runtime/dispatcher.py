"""Watch the queue in Neo4j, and start a task for each backlog.

The dispatcher only reads from Neo4j. Whatever may wait for a lock, a model or the broker runs on
another thread.
"""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.executor import JobExecutor
from hopvec.runtime.maintenance import MaintenanceLoop
from hopvec.runtime.model_loader import ModelLoader
from hopvec.runtime.new_nodes import NewNodeProcessor
from hopvec.runtime.wake_up import WakeUpPublisher
from hopvec.runtime.worker_store import WorkerStore
from hopvec.store.job_queue import Backlog
from hopvec.store.node_writer import NodeWriter
from hopvec_cypher.enums import QueueName


@dataclass(frozen=True)
class _WakeUp:
    sent_time: float
    oldest_job_time: int | None


@dataclass(kw_only=True)
class Dispatcher:
    """Call `dispatch_backlog` from one thread."""

    store: WorkerStore
    executor: JobExecutor
    publisher: WakeUpPublisher
    new_nodes: NewNodeProcessor
    maintenance: MaintenanceLoop
    model_loader: ModelLoader
    node_writer: NodeWriter
    config: WorkerConfig
    shutdown_event: threading.Event
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        self.is_idle = False  # whether the last poll found no job to serve
        self._last_job_time = self.clock()
        self._wake_ups: dict[tuple[str, QueueName], _WakeUp] = {}

    def dispatch_backlog(self) -> float:
        """Poll the queue once, or wait on the server if it is empty.

        Returns:
            The seconds until the next call.
        """
        start_time = self.clock()
        all_backlogs = self.store.get_backlog()
        poll_seconds = self.clock() - start_time
        backlogs = list(filter(self._can_serve, all_backlogs))
        due_keys = {
            (backlog.name, backlog.queue)
            for backlog in backlogs
            if backlog.embedding and backlog.is_due
        }
        self._wake_ups = {key: self._wake_ups[key] for key in self._wake_ups.keys() & due_keys}
        self.is_idle = not backlogs
        if self.is_idle:
            self._wait_for_jobs(ignored_names=[backlog.name for backlog in all_backlogs])
            return 0
        self._last_job_time = self.clock()
        self.maintenance.record_activity()
        for backlog in sorted(backlogs, key=lambda backlog: backlog.oldest_time or math.inf):
            self._dispatch(backlog)
        return self._get_poll_delay(
            poll_seconds, sum(backlog.open_count for backlog in all_backlogs)
        )

    def _can_serve(self, backlog: Backlog) -> bool:
        if backlog.is_unsupported:
            self.maintenance.report_unsupported(str(backlog.name))
            return False
        if backlog.embedding is None or backlog.queue == QueueName.TRAIN:
            return True
        return not self.model_loader.has_error(backlog.embedding)

    def _dispatch(self, backlog: Backlog) -> None:
        if (embedding := backlog.embedding) is None:
            self.maintenance.report_orphaned_jobs()
            return
        if backlog.queue == QueueName.REFRESH:
            self.executor.record_backlog(embedding.name, backlog.change_count)
        if backlog.new_count:
            self.new_nodes.submit_embedding(embedding).wait(self.config.new_node_wait_seconds)
        if (backlog.is_due or backlog.new_count) and self.executor.can_start_task(backlog.queue):
            self._wake_worker(embedding.name, backlog.queue, backlog.oldest_time)

    def _wake_worker(self, name: str, queue: QueueName, oldest_job_time: int | None) -> None:
        """Request a Celery task, and run one here if the broker fails or no worker responds."""
        now, previous = self.clock(), self._wake_ups.get((name, queue))
        is_pending = (
            previous is not None
            and previous.oldest_job_time == oldest_job_time
            and self.executor.get_start_time(name, queue) < previous.sent_time
        )
        if not is_pending:
            previous = self._wake_ups[name, queue] = _WakeUp(now, oldest_job_time)
            self.publisher.submit_wake_up(name, queue)
        is_overdue = previous and now - previous.sent_time > self.config.wake_up_timeout_seconds
        if is_overdue or not self.publisher.is_available:
            self.executor.start_task(name, queue)

    def _wait_for_jobs(self, ignored_names: Sequence[object]) -> None:
        """Return once a job appears, or an ignored embedding may have become servable."""
        config = self.config
        while not self.shutdown_event.is_set():
            idle_seconds = max(self.clock() - self._last_job_time, config.min_long_poll_seconds)
            timeout_seconds = min(idle_seconds, config.max_long_poll_seconds)
            if self.store.wait_for_jobs(ignored_names, timeout_seconds) or ignored_names:
                return

    def _get_poll_delay(self, poll_seconds: float, open_count: int) -> float:
        """Polling must not keep Neo4j busy, least of all beside a busy application."""
        config, monitor = self.config, self.node_writer.monitor
        if monitor.sample_age_seconds > config.activity_sample_seconds:
            self.node_writer.sample_activity()
        backoff_seconds = poll_seconds if open_count > config.poll_backoff_threshold else 0
        if monitor.get_contention().is_busy:
            backoff_seconds = max(backoff_seconds, config.get_busy_pause_seconds(poll_seconds))
        return config.poll_interval_seconds + backoff_seconds
