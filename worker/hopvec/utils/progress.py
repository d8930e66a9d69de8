"""The progress callback of long-running operations."""

from collections.abc import Callable

# Called with the name of the phase, its completed units of work, and its total units.
Progress = Callable[[str, int, int], None]


def ignore_progress(phase: str, completed: int, total: int) -> None:
    """Discard a progress report."""
