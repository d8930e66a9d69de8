"""The result of inferring a format."""

import reprlib
from collections.abc import Iterable
from dataclasses import dataclass

_EXAMPLE_FORMATTER = reprlib.Repr(maxstring=48, maxother=48)


@dataclass(frozen=True)
class InferredFormat:
    """The format of one property.

    Attributes:
        format: The value for `Feature.format`.
        description: Completes a phrase such as "a number", and names any ambiguous or mixed values.
        units: The value for `Feature.units`.
    """

    format: str | None
    description: str
    units: tuple[tuple[str, float], ...] = ()


def format_examples(values: Iterable[object]) -> str:
    """Return `values`, quoted and shortened, as in "'1,5' and '2.5'"."""
    return " and ".join(map(_EXAMPLE_FORMATTER.repr, values))
