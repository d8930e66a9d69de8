"""Limit how many tasks of each queue run at one time."""

import threading
from collections import Counter

from hopvec.runtime.config import WorkerConfig
from hopvec_cypher.enums import QueueName


class SlotPool:
    """Divides `config.concurrency` slots among the queues. Thread-safe.

    One training runs at a time, in a slot that is kept for it. A backfill leaves one of the others
    to refreshes, so that it does not hold up small changes. With too few slots, they are shared.
    """

    def __init__(self, config: WorkerConfig) -> None:
        self._total_limit = config.concurrency
        self._vector_limit = max(config.concurrency - (QueueName.TRAIN in config.queues), 1)
        limits = {
            QueueName.REFRESH: self._vector_limit,
            QueueName.BACKFILL: max(self._vector_limit - (QueueName.REFRESH in config.queues), 1),
            QueueName.TRAIN: 1,
        }
        self._limits = {queue: limits[queue] for queue in config.queues}
        self._counts: Counter[QueueName] = Counter()
        self._condition = threading.Condition()

    def has_free_slot(self, queue: QueueName) -> bool:
        with self._condition:
            counts = self._counts
            vector_count = counts.total() - counts[QueueName.TRAIN]
            return (
                counts.total() < self._total_limit
                and counts[queue] < self._limits.get(queue, 0)
                and (queue == QueueName.TRAIN or vector_count < self._vector_limit)
            )

    def try_acquire(self, queue: QueueName) -> bool:
        """Take a slot for `queue` if one is free, and return whether one was."""
        with self._condition:
            is_free = self.has_free_slot(queue)
            self._counts[queue] += is_free
            return is_free

    def release(self, queue: QueueName) -> None:
        with self._condition:
            self._counts[queue] -= 1
            self._condition.notify_all()

    def wait_until_idle(self, timeout_seconds: float) -> bool:
        """Return whether every slot became free in time."""
        with self._condition:
            return self._condition.wait_for(lambda: not self._counts.total(), timeout_seconds)
