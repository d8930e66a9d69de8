"""Wait for a condition, with a timeout."""

from collections.abc import Callable

from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed


def wait_while[Pending](
    get_pending: Callable[[], Pending], timeout_seconds: float, interval_seconds: float = 0.05
) -> Pending:
    """Call `get_pending` until its result is falsy or `timeout_seconds` have passed.

    Returns:
        The last result, which is truthy after a timeout.
    """
    return Retrying(
        retry=retry_if_result(bool),
        wait=wait_fixed(interval_seconds),
        stop=stop_after_delay(timeout_seconds),
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )(get_pending)
