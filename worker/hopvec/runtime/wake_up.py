"""Publish wake-up messages on a thread of their own, because the broker may hang."""

import math
import time
from collections.abc import Callable

from hopvec.runtime.mailbox import Mailbox
from hopvec_cypher.enums import QueueName

# Sends a Celery task for an embedding's name to a queue. It may block, or raise.
SendTask = Callable[[str, QueueName], None]


class WakeUpPublisher:
    """Without `send_task` there is no broker, and `is_available` is always false."""

    def __init__(
        self,
        send_task: SendTask | None,
        timeout_seconds: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._send_task, self._timeout_seconds, self._clock = send_task, timeout_seconds, clock
        self._mailbox: Mailbox[tuple[str, QueueName], tuple[str, QueueName]] = Mailbox()
        self._send_deadline = math.inf  # of the message that is being sent
        self._has_failed = False

    @property
    def is_available(self) -> bool:
        """Whether the last message was sent, and the present one is not overdue."""
        is_hanging = self._clock() > self._send_deadline
        return self._send_task is not None and not (self._has_failed or is_hanging)

    def submit_wake_up(self, name: str, queue: QueueName) -> None:
        """Request a message. This never blocks."""
        self._mailbox.put((name, queue), (name, queue))

    def publish_next(self) -> float:
        """Wait for a request, and send its message. Returns the delay for `PeriodicTask`."""
        if (request := self._mailbox.take()) and self._send_task:
            self._send_deadline = self._clock() + self._timeout_seconds
            try:
                self._send_task(*request)
                self._has_failed = False
            except Exception:
                self._has_failed = True
                raise
            finally:
                self._send_deadline = math.inf
        return 0

    def close(self) -> None:
        self._mailbox.close()
