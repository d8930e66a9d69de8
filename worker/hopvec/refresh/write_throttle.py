"""Give the writes of new nodes priority over a worker's other writes.

Neo4j applies index updates one commit after another, so a vector waits for all sent before it.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from enum import Enum, auto


class WritePriority(Enum):
    LOW = auto()
    HIGH = auto()


class WriteThrottle:
    """Thread-safe for any number of low-priority writers, and one high-priority one.

    Args:
        max_wait_seconds: For which a low-priority write waits for the high-priority work, so that
            a stream of new nodes cannot starve it.
        throttle_seconds: After high-priority work, for which low-priority writes run one at a time.
        stall_seconds: After which a write no longer holds up the next one.
    """

    def __init__(
        self,
        max_wait_seconds: float = 0.1,
        throttle_seconds: float = 10,
        stall_seconds: float = 0.5,
    ) -> None:
        self._max_wait_seconds = max_wait_seconds
        self._throttle_seconds = throttle_seconds
        self._stall_seconds = stall_seconds
        self._throttled_until = self._stall_time = 0.0
        self._serial_lock = threading.Lock()
        self._high_priority_idle = threading.Event()
        self._high_priority_idle.set()

    @contextmanager
    def run_high_priority(self) -> Iterator[None]:
        """Hold back low-priority writes during a `with` block."""
        self._throttled_until = time.monotonic() + self._throttle_seconds
        self._high_priority_idle.clear()
        try:
            yield
        finally:
            self._high_priority_idle.set()

    @contextmanager
    def run_low_priority(self) -> Iterator[None]:
        """Enter the `with` block of one write when it is that write's turn."""
        is_throttled = time.monotonic() < self._throttled_until
        with self._serialize_writes() if is_throttled else nullcontext():
            self._high_priority_idle.wait(self._max_wait_seconds)
            yield

    @contextmanager
    def _serialize_writes(self) -> Iterator[None]:
        timeout = max(self._stall_time - time.monotonic(), 0)
        if has_lock := self._serial_lock.acquire(timeout=timeout):
            self._stall_time = time.monotonic() + self._stall_seconds
        try:
            yield
        finally:
            if has_lock:
                self._serial_lock.release()
