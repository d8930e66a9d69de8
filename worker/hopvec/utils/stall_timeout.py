"""Wait for work of unknown duration, with a timeout on the lack of progress."""

import math
import time
from collections.abc import Callable

from tenacity import RetryCallState, Retrying, retry_if_result, wait_fixed


def wait_while_decreasing(
    get_remaining: Callable[[], float], stall_timeout_seconds: float, interval_seconds: float = 0.1
) -> float:
    """Call `get_remaining` until it returns 0, or no new minimum for `stall_timeout_seconds`.

    Returns:
        The last result, which is not 0 after a timeout.
    """
    minimum = deadline = math.inf

    def get_result(state: RetryCallState) -> float:
        assert state.outcome
        return float(state.outcome.result())

    def is_stalled(state: RetryCallState) -> bool:
        nonlocal minimum, deadline
        if get_result(state) < minimum:
            minimum, deadline = get_result(state), time.monotonic() + stall_timeout_seconds
        return time.monotonic() > deadline

    return Retrying(
        retry=retry_if_result(bool),
        wait=wait_fixed(interval_seconds),
        stop=is_stalled,
        retry_error_callback=get_result,
    )(get_remaining)
