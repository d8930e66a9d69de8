"""Print results to stdout, and messages, errors and progress to stderr."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import click
import msgspec
lazy from rich import progress
lazy from rich.console import Console

from hopvec.errors import HopvecError
from hopvec_cli.flags import translate_parameters
lazy from hopvec.api import Client

_PROGRESS_REFRESHES_PER_SECOND = 4


def print_message(message: str) -> None:
    """Print one line to stderr, with references to library parameters translated into flags."""
    click.echo(escape_control_characters(translate_parameters(message)), err=True)


def print_error(error: HopvecError) -> None:
    """Print `error` as `print_message` would, after the prefix that Click gives its own errors."""
    click.echo(f"Error: {escape_control_characters(translate_parameters(str(error)))}", err=True)


def print_json(value: object) -> None:
    """Print `value` as one line of JSON. A type that JSON lacks is converted with `str`."""
    click.echo(msgspec.json.encode(value, enc_hook=str))


def print_table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Print aligned columns. They are never wrapped or truncated, so that they can be piped."""
    cells = [[escape_control_characters(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo(indent + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def escape_control_characters(text: str) -> str:
    """Return `text`, or its `repr` if it could inject escape sequences into a terminal."""
    return text if text.isprintable() else repr(text)


class ProgressDisplay:
    """A progress callback that renders to stderr inside `show`, and ignores reports outside it.

    A terminal gets a progress bar for each phase, and a log file gets one line for each phase.
    """

    def __init__(self) -> None:
        self._bars: progress.Progress | None = None
        self._task_ids: dict[str, progress.TaskID] = {}

    def __call__(self, phase: str, completed: int, total: int) -> None:
        if (bars := self._bars) is None:
            return
        if phase not in self._task_ids:
            self._task_ids[phase] = bars.add_task(phase)
            if bars.disable:
                print_message(f"{phase}...")
        bars.update(self._task_ids[phase], completed=completed, total=total)

    @contextmanager
    def show(self) -> Iterator[None]:
        """Render the progress that is reported during a `with` block."""
        console = Console(stderr=True)
        bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console,
            disable=not console.is_terminal,
            redirect_stdout=False,
            refresh_per_second=_PROGRESS_REFRESHES_PER_SECOND,
        )
        self._task_ids, self._bars = {}, bars
        try:
            with nullcontext() if bars.disable else bars:  # disabled bars would print a blank line
                yield
        finally:
            self._bars = None


def show_progress(client: Client) -> AbstractContextManager[None]:
    """Return a context manager that renders the progress of `client`.

    Raises:
        TypeError: If `client` was not constructed with a `ProgressDisplay`, as by `with_client`.
    """
    if not isinstance(client.progress, ProgressDisplay):
        raise TypeError(f"client.progress is {client.progress!r}, not a ProgressDisplay.")
    return client.progress.show()
