"""Parse one property value as a number, a date, a category and so on.

Each parser accepts any value that Neo4j can store, and depends on nothing else. If the value
cannot be parsed, it returns a missing value: NaN, None or an empty list.

The driver's types are imported lazily, and each parser tests for the built-in types first. Encoding
plain Python values therefore does not import the driver.
"""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from math import cos, isfinite, nan, radians, sin
from typing import Any

import msgspec
import numpy as np
lazy from neo4j.spatial import CartesianPoint, WGS84Point
lazy from neo4j.time import Date, DateTime, Duration, Time
lazy from neo4j.vector import Vector

SECONDS_PER_DAY = 86_400
_SECONDS_PER_MONTH = 365.2425 / 12 * SECONDS_PER_DAY
_UNIX_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()

_BUILTIN_TYPES = frozenset({type(None), bool, int, float, str, bytes, list})
# Case-sensitive. "NA" (Namibia) and "none" are valid categories.
_MISSING_MARKERS = frozenset({"", "NULL", "null", "\\N", "N/A", "n/a", "NaN", "nan"})
_BOOLEAN_WORDS = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0, "1": 1.0}
_BOOLEAN_WORDS |= {"false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0, "0": 0.0}
_NUMBER_PATTERN = re.compile(
    r"\s*[$€£¥]?\s*([-+]?(?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d*)?(?:[eE][-+]?\d+)?)\s*[%€]?\s*",
    re.ASCII,
)
_SEPARATOR_PATTERN = re.compile(r"[|;,]")
_MISSING_POINT = (nan, nan, nan)


def is_missing(value: Any) -> bool:
    """Return whether `value` is a missing value for every property type."""
    if isinstance(value, str):
        return value.strip() in _MISSING_MARKERS
    if isinstance(value, float):
        return not isfinite(value)
    return value is None or (isinstance(value, list) and not value)


def parse_number(value: Any) -> float:
    """Return the number, or NaN. Infinities are returned, for callers to replace in bulk."""
    if isinstance(value, (float, int)):
        return value
    if isinstance(value, str) and (match := _NUMBER_PATTERN.fullmatch(value)):
        return float(match[1].replace(",", ""))
    return nan


def parse_boolean(value: Any) -> float:
    """Return 1 for true, 0 for false, or NaN."""
    if isinstance(value, str):
        return _BOOLEAN_WORDS.get(value.strip().lower(), nan)
    return float(value) if isinstance(value, (float, int)) and value in (0, 1) else nan


def parse_date(value: Any, date_format: str | None = None) -> float:
    """Return the seconds since 1970, or NaN. A value with no time zone is in UTC.

    Args:
        date_format: The `strptime` format of a string. None means ISO 8601.
    """
    if isinstance(value, str):
        return _parse_date_text(value.strip(), date_format)
    if type(value) in _BUILTIN_TYPES:
        return nan
    if isinstance(value, Date):
        return float((value.to_ordinal() - _UNIX_EPOCH_ORDINAL) * SECONDS_PER_DAY)
    if isinstance(value, DateTime):
        offset = value.utc_offset()
        local_seconds = parse_date(value.date()) + parse_time(value)
        return local_seconds - offset.total_seconds() if offset else local_seconds
    return nan


def _parse_date_text(text: str, date_format: str | None) -> float:
    try:
        parsed = (
            datetime.strptime(text, date_format) if date_format else datetime.fromisoformat(text)
        )
    except ValueError, re.error:
        return nan
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


def parse_time(value: Any) -> float:
    """Return the seconds since midnight in the value's own time zone, or NaN."""
    if isinstance(value, str):
        try:
            value = time.fromisoformat(value.strip())
        except ValueError:
            return nan
    if isinstance(value, time) or (
        type(value) not in _BUILTIN_TYPES and isinstance(value, (Time, DateTime))
    ):
        return float(value.hour * 3600 + value.minute * 60 + value.second)
    return nan


def parse_duration(value: Any) -> float:
    """Return the length in seconds, with months of average length, or NaN."""
    if type(value) in _BUILTIN_TYPES or not isinstance(value, Duration):
        return nan
    return float(
        value.months * _SECONDS_PER_MONTH
        + value.days * SECONDS_PER_DAY
        + value.seconds
        + value.nanoseconds / 1e9
    )


def parse_point(value: Any) -> tuple[float, float, float]:
    """Return x, y and z, or three NaNs.

    A WGS-84 point is mapped to the unit sphere, so the result is continuous at the date line.
    """
    if type(value) in _BUILTIN_TYPES:
        return _MISSING_POINT
    if isinstance(value, CartesianPoint):
        return value[0], value[1], value[2] if len(value) > 2 else 0.0
    if isinstance(value, WGS84Point) and isfinite(value[0]) and isfinite(value[1]):
        longitude, latitude = radians(value[0]), radians(value[1])
        return cos(latitude) * cos(longitude), cos(latitude) * sin(longitude), sin(latitude)
    return _MISSING_POINT


def parse_numbers(value: Any) -> Sequence[float] | None:
    """Return the numbers of a list, an array, a VECTOR or a JSON list, or None if it has none."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    elif type(value) not in _BUILTIN_TYPES and isinstance(value, Vector):
        value = value.to_numpy().tolist()
    if isinstance(value, str):
        try:
            return msgspec.json.decode(value, type=list[float]) or None
        except msgspec.DecodeError:
            return None
    if not isinstance(value, list) or not value:
        return None
    # Stored lists are homogeneous, so the first item determines the type of all.
    return value if isinstance(value[0], (float, int)) else [parse_number(item) for item in value]


def parse_category(value: Any) -> str | None:
    """Return a canonical text, or None. It is equal for 7, 7.0 and "7", and for true and "true"."""
    if isinstance(value, str):
        value = value.strip()
        return None if value in _MISSING_MARKERS else value
    if is_missing(value):
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        return "|".join(parse_category(item) or "" for item in value)
    if isinstance(value, (bytes, bytearray)):
        return value.hex()
    if isinstance(value, tuple):  # a point or a duration
        return str(tuple(value))
    if type(value) not in _BUILTIN_TYPES and isinstance(value, Vector):
        return str(value.to_native())
    return str(value)


def fold_case(category: str) -> str:
    """Return the same text for all letter cases, spacings and Unicode forms of `category`."""
    return " ".join(unicodedata.normalize("NFKC", category).casefold().split())


def parse_categories(value: Any) -> list[str]:
    """Return the sorted distinct items of a list, or of delimited text such as "Drama|Comedy"."""
    if isinstance(value, str):
        value = _SEPARATOR_PATTERN.split(value)
    items = value if isinstance(value, list) else [value]
    return sorted(set(filter(None, map(parse_category, items))))


def parse_text(value: Any) -> str | None:
    """Return the value as text, with the items of a list joined as sentences, or None."""
    if isinstance(value, list):
        return ". ".join(filter(None, map(parse_category, value))) or None
    return parse_category(value)
