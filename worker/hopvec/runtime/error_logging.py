"""Count every error of a worker, and log a repeated one only once in an interval."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog

from hopvec.errors import HopvecError
from hopvec.runtime import metrics

log = structlog.get_logger()


class RateLimitedErrorLogger:
    """Logs an error as the event `<activity>_failed`, with a traceback unless it is expected."""

    def __init__(
        self, interval_seconds: float = 60, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._interval_seconds, self._clock = interval_seconds, clock
        self._last_logged: dict[str, tuple[str, float]] = {}  # by activity: message and time

    def log_error(self, activity: str, error: Exception) -> None:
        metrics.FAILURES.labels(activity).inc()
        last_message, last_time = self._last_logged.get(activity, ("", -math.inf))
        if str(error) != last_message or self._clock() - last_time > self._interval_seconds:
            self._last_logged[activity] = str(error), self._clock()
            exc_info = False if isinstance(error, HopvecError) else error
            log.error(f"{activity}_failed", error=str(error), exc_info=exc_info)

    @contextmanager
    def suppress_errors(self, activity: str) -> Iterator[None]:
        """Log any error of a `with` block instead of raising it."""
        try:
            yield
        except Exception as error:
            self.log_error(activity, error)
