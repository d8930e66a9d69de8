"""The properties on the page: their values as text, and their ranks for coloring."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from neo4j.time import Duration
from neo4j.vector import Vector
from scipy.stats import rankdata

from hopvec.definition import Feature, Label
from hopvec.features import parsing
from hopvec.features.type_inference import infer_feature

_MAX_DISPLAYED_LENGTH = 200
_ORDERED_PARSERS: dict[str | None, Callable[[Any], float]] = {
    "number": parsing.parse_number,
    "time": parsing.parse_time,
    "duration": parsing.parse_duration,
}


@dataclass(frozen=True)
class Column:
    """One property of the nodes on the page. The page's script reads these fields."""

    name: str
    type: Literal["category", "ordered", "text"]
    texts: list[str | None]  # for each node
    ranks: list[float | None] | None = None  # from 0 to 1, where the values have an order


def build_columns(
    labels: Sequence[Label],
    properties: Sequence[Mapping[str, Any]],
    requested_names: Sequence[str] | None,
) -> list[Column]:
    """Return one column for each of `requested_names`, in order.

    Args:
        labels: Each node's label.
        properties: Each node's properties.
        requested_names: None requests every property that has a text form, except each node's
            own key, which the page shows as its title.
    """
    if requested_names is None:
        properties = [
            {
                name: value
                for name, value in node.items()
                if name not in label.key_properties and _has_text(value)
            }
            for label, node in zip(labels, properties, strict=True)
        ]
        requested_names = sorted(set().union(*properties))
    columns = []
    for name in dict.fromkeys(requested_names):
        values = [node.get(name) for node in properties]
        columns.append(_build_column(infer_feature(name, values), values))
    return columns


def _has_text(value: Any) -> bool:
    return value is not None and not isinstance(value, bytes | bytearray | Vector)


def _build_column(feature: Feature, values: list[Any]) -> Column:
    texts = [_format_value(value) for value in values]
    parsers = _ORDERED_PARSERS.copy()
    parsers["date"] = partial(parsing.parse_date, date_format=feature.format)
    if parser := parsers.get(feature.type):
        return Column(feature.property, "ordered", texts, _compute_ranks(list(map(parser, values))))
    counts = Counter(filter(None, texts))
    is_category = len(counts) <= counts.total() / 2 and feature.type != "text"
    return Column(feature.property, "category" if is_category else "text", texts)


def _format_value(value: Any) -> str | None:
    if isinstance(value, list):
        text = ", ".join(filter(None, map(_format_value, value)))
    elif isinstance(value, Duration):
        text = value.iso_format()
    elif isinstance(value, float) and not value.is_integer() and not parsing.is_missing(value):
        text = f"{value:.7g}"
    else:
        text = parsing.parse_category(value) or ""
    if len(text) > _MAX_DISPLAYED_LENGTH:
        return text[:_MAX_DISPLAYED_LENGTH] + "…"
    return text or None


def _compute_ranks(numbers: list[float]) -> list[float | None]:
    """Return ranks from 0 to 1. On a linear scale, outliers would give the rest one color."""
    ranks = rankdata(np.where(np.isfinite(numbers), numbers, np.nan), nan_policy="omit")
    min_rank, max_rank = np.nanmin(ranks), np.nanmax(ranks)
    scaled_ranks = ((ranks - min_rank) / (max_rank - min_rank or 1)).round(4).tolist()
    return [None if parsing.is_missing(rank) else rank for rank in scaled_ranks]
