"""Validate names and format versions."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from hopvec.errors import InputError

_MAX_LISTED_NAMES = 12


def check_format(description: str, stored_format: int, max_format: int) -> None:
    """Check that stored data is in a format that this release can read.

    Args:
        description: Names the data, as the subject of the error message.
        stored_format: The format version of the data.
        max_format: The newest supported format version.

    Raises:
        InputError: If `stored_format` is greater than `max_format`.
    """
    if stored_format > max_format:
        raise InputError(
            f"{description} is stored in format {stored_format}, and this hopvec reads up to "
            f"format {max_format}. Upgrade hopvec."
        )


def require_names(
    requested_names: Iterable[str], known_names: Collection[str], error_message: str
) -> None:
    """Check that each of `requested_names` is in `known_names`.

    Raises:
        InputError: With `error_message`, the first unknown name and a suggestion.
    """
    for name in requested_names:
        if name not in known_names:
            raise InputError(f"{error_message}: {name!r}. {suggest_name(name, known_names)}")


def suggest_name(unknown_name: str, known_names: Collection[str]) -> str:
    """Return a sentence with the closest known name, ignoring case, or else a list of names."""
    names_by_casefold = {name.casefold(): name for name in known_names}
    if matches := get_close_matches(unknown_name.strip().casefold(), names_by_casefold, 1):
        return f"Did you mean {names_by_casefold[matches[0]]!r}?"
    return f"There are: {', '.join(sorted(known_names)[:_MAX_LISTED_NAMES]) or 'none'}."
