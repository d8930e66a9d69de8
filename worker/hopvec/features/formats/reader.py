"""Apply the format of a feature to its stored values."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

from hopvec.definition import Feature
from hopvec.features import parsing
from hopvec.features.formats.dates import parse_formatted_date
from hopvec.features.formats.lists import parse_list
from hopvec.features.formats.numbers import parse_formatted_number


def apply_format(feature: Feature, values: Sequence[Any]) -> Sequence[Any]:
    """Return `values` with numbers and lists converted from text. A date's encoder parses it."""
    if feature.secondary_labels:  # having no secondary label is a category, not a missing value
        return [
            sorted(set(feature.secondary_labels).intersection(parsing.parse_categories(value)))
            or [":"]
            for value in values
        ]
    if feature.format is None or feature.type == "date":
        return values
    if feature.type == "number":
        units = dict(feature.units)
        return [parse_formatted_number(value, feature.format, units) for value in values]
    return [parse_list(value, feature.format) for value in values]


def parse_scalars(feature: Feature, values: Sequence[Any]) -> list[float] | None:
    """Return one number for each of `values`, which is NaN where the encoder sees a missing value.

    That is the value itself, the first coordinate of a point, or the length of a list. The result
    is None for categories and texts, which accept every value.
    """
    values = apply_format(feature, values)
    match feature.type:
        case "number":
            return list(map(parsing.parse_number, values))
        case "date":
            return [parse_formatted_date(value, feature.format) for value in values]
        case "boolean":
            return list(map(parsing.parse_boolean, values))
        case "time":
            return list(map(parsing.parse_time, values))
        case "duration":
            return list(map(parsing.parse_duration, values))
        case "point":
            return [parsing.parse_point(value)[0] for value in values]
        case "numbers":
            return [len(parsing.parse_numbers(value) or ()) or float("nan") for value in values]
        case _:
            return None


def find_unreadable_values(feature: Feature, values: Sequence[Any]) -> list[Any]:
    """Return the `values` that are present, but that the encoder of `feature` treats as missing."""
    scalars = parse_scalars(feature, values) or ()
    return [
        value
        for value, scalar in zip(values, scalars, strict=False)
        if not isfinite(scalar) and not parsing.is_missing(value)
    ]
