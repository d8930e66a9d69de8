"""The intervals and limits of a worker."""

from dataclasses import dataclass

from hopvec.store.job_queue import DEFAULT_LEASE_SECONDS
from hopvec_cypher.enums import QueueName


@dataclass(frozen=True, kw_only=True)
class WorkerConfig:
    """Times are in seconds. `RefreshPolicy` has the limits of planning and retrying."""

    queues: tuple[QueueName, ...] = tuple(QueueName)
    concurrency: int = 3  # the number of tasks that may run at one time

    # Dispatcher
    poll_interval_seconds: float = 0.015
    # With no job, it waits on the server for as long as it has been idle, within these limits.
    min_long_poll_seconds: float = 0.25
    max_long_poll_seconds: float = 2
    poll_backoff_threshold: int = 10_000  # open jobs, above which it pauses as long as a poll takes
    wake_up_timeout_seconds: float = 0.5  # after which a task is started without the broker
    new_node_wait_seconds: float = 0.1  # for which a new node's own vector may delay other tasks
    activity_sample_seconds: float = 0.25
    error_delay_seconds: float = 0.5  # after an error in any loop

    # New nodes
    new_node_batch_size: int = 64
    # Beside an active application each may need a transaction of its own.
    contended_new_node_batch_size: int = 8

    # Executor
    task_seconds: float = 1  # after which a task claims no more, to free its slot
    # Beside a busy application, each poll and each claim of changes is followed by a pause of this
    # many times its duration. The next claim then plans more changes together.
    busy_pause_factor: float = 8
    max_busy_pause_seconds: float = 4

    # Heartbeat
    lease_seconds: float = DEFAULT_LEASE_SECONDS
    heartbeats_per_lease: int = 4
    stall_timeout_seconds: float = 900  # without progress, after which a lease is not renewed

    # Maintenance
    maintenance_interval_seconds: float = 1
    idle_maintenance_interval_seconds: float = 5
    min_load_retry_seconds: float = 1  # after a model fails to load. It doubles up to the next
    max_load_retry_seconds: float = 300
    check_batch_size: int = 500  # the nodes in one step of the consistency check
    # Between passes of that check. By default it depends on whether the trigger sees every write.
    check_interval_seconds: float | None = None
    watched_check_interval_seconds: float = 24 * 3600
    unwatched_check_interval_seconds: float = 300
    # A drift check is followed by a pause of this many times its duration, or of the minimum.
    drift_pause_factor: float = 100
    min_drift_pause_seconds: float = 30

    def get_drift_pause_seconds(self, check_seconds: float) -> float:
        return max(self.drift_pause_factor * check_seconds, self.min_drift_pause_seconds)

    def get_busy_pause_seconds(self, work_seconds: float) -> float:
        return min(self.busy_pause_factor * work_seconds, self.max_busy_pause_seconds)

    def get_check_interval_seconds(self, sees_every_write: bool) -> float:
        if self.check_interval_seconds is not None:
            return self.check_interval_seconds
        if sees_every_write:
            return self.watched_check_interval_seconds
        return self.unwatched_check_interval_seconds
