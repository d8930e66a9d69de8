"""The limits that decide how a refresh is planned and retried."""

from dataclasses import dataclass

from hopvec.store.vectors import MAX_INDEXED_BATCH_SIZE


@dataclass(frozen=True, kw_only=True)
class RefreshPolicy:
    """Fractions are of the graph's nodes. Past each limit, one scan is quicker than many samples.

    Attributes:
        snapshot_fraction: Of affected vectors, above which a snapshot refresh is used.
        min_snapshot_node_count: The least value of that limit.
        traversal_fraction: Of nodes that the planner may read before it gives way to a snapshot.
        recompute_fraction: Of changed nodes and pairs, above which everything is recomputed.
        min_traversal_node_count: The least value of the last two limits.
        backlog_fraction: Of unclaimed jobs, above which one full recompute replaces them.
        min_backlog_job_count: The least value of that limit.
        debounce_ms_per_node: How long a snapshot job waits for the rest of a burst of changes.
            The default is about a tenth of the time that the job takes.
        max_attempts: After which a job is dead-lettered.
        max_scan_attempts: After which a job that reads the whole graph is split instead.
        split_count: The least number of parts into which a failed job is split.
        retry_base_seconds: The delay after a failure, which doubles with each attempt.
        min_blocked_delay_seconds: A job that waits for a lock is retried after a tenth of its age,
            but no sooner than this,
        max_blocked_delay_seconds: and no later than this.
        outage_timeout_seconds: For which a worker tries to requeue its jobs during an outage.
        max_indexed_batch_size: The most nodes in one write to a vector index.
    """

    snapshot_fraction: float = 0.005
    min_snapshot_node_count: int = 300
    traversal_fraction: float = 0.03
    recompute_fraction: float = 0.1
    min_traversal_node_count: int = 2000
    backlog_fraction: float = 0.01
    min_backlog_job_count: int = 1000
    debounce_ms_per_node: float = 0.003
    max_attempts: int = 6
    max_scan_attempts: int = 2
    split_count: int = 8
    retry_base_seconds: float = 0.05
    min_blocked_delay_seconds: float = 0.1
    max_blocked_delay_seconds: float = 2
    outage_timeout_seconds: float = 120
    max_indexed_batch_size: int = MAX_INDEXED_BATCH_SIZE

    def get_snapshot_threshold(self, node_count: int) -> float:
        return max(node_count * self.snapshot_fraction, self.min_snapshot_node_count)

    def get_traversal_limit(self, node_count: int) -> float:
        return max(node_count * self.traversal_fraction, self.min_traversal_node_count)

    def get_recompute_threshold(self, node_count: int) -> float:
        return max(node_count * self.recompute_fraction, self.min_traversal_node_count)

    def get_backlog_threshold(self, node_count: int) -> int:
        return max(int(node_count * self.backlog_fraction), self.min_backlog_job_count)

    def get_debounce_ms(self, node_count: int, age_ms: float) -> int:
        """Return the delay of a snapshot job whose newest change is `age_ms` old."""
        return max(int(node_count * self.debounce_ms_per_node - age_ms), 0)

    def get_blocked_delay_seconds(self, age_ms: int) -> float:
        delay_seconds = max(age_ms / 1000 / 10, self.min_blocked_delay_seconds)
        return min(delay_seconds, self.max_blocked_delay_seconds)
