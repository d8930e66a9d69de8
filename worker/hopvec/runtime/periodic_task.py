"""A thread that calls a function repeatedly, and survives its errors."""

import threading
from collections.abc import Callable

from hopvec.runtime.error_logging import RateLimitedErrorLogger


class PeriodicTask(threading.Thread):
    """Calls `run_once` until `stop_event` is set. Its result is the seconds until the next call."""

    def __init__(
        self,
        activity: str,
        run_once: Callable[[], float],
        stop_event: threading.Event,
        error_logger: RateLimitedErrorLogger,
        error_delay_seconds: float,
    ) -> None:
        super().__init__(name=activity, daemon=True)
        self._run_once, self._stop_event = run_once, stop_event
        self._error_logger, self._error_delay_seconds = error_logger, error_delay_seconds

    def run(self) -> None:
        while not self._stop_event.is_set():
            delay_seconds = self._error_delay_seconds
            with self._error_logger.suppress_errors(self.name):
                delay_seconds = self._run_once()
            self._stop_event.wait(delay_seconds)
