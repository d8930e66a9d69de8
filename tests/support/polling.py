"""Wait for a condition in a test."""

import time

_POLL_INTERVAL_SECONDS = 0.02


def wait_until(predicate, timeout_seconds=60):
    """Poll `predicate` and return its first truthy result.

    Raises:
        AssertionError: If there is none within `timeout_seconds`.
    """
    deadline = time.monotonic() + timeout_seconds
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"`predicate` is still false after {timeout_seconds} s"
        time.sleep(_POLL_INTERVAL_SECONDS)
    return result
