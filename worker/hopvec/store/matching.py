"""Expand a key or a filter value into the stored values that it matches.

Cypher's `=` is false between different types, and the caller's type is often not the stored one:
the CLI has only text, and a `datetime.date` may be stored as an ISO string. So a value is sent in
every type that it could have, as a list, which an index can still seek.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

import numpy as np
from neo4j.spatial import Point
from neo4j.time import Date, DateTime, Duration, Time

from hopvec.definition import Label
from hopvec.errors import InputError
from hopvec.store.database import Database
from hopvec.store.literals import (
    convert_datetime,
    convert_time,
    format_key,
    format_literal,
    format_offset,
    is_valid_point,
    parse_literal,
    split_key,
)
from hopvec_cypher import cypher

_MAX_UTC_OFFSET = timedelta(hours=18)
_SECONDS_PER_DAY = 86_400
_TIME_TEXT_LENGTHS = (5, 8, 12, 15, 18)  # minutes, seconds, then 3, 6 and 9 decimal places
_SCALAR_TYPES = (str, int, float, bytes, UUID, Date, DateTime, Time, Duration)
_uuid_support: WeakKeyDictionary[Database, bool] = WeakKeyDictionary()


@dataclass
class Matcher:
    """The stored values that one key, or one property's filter, matches.

    Attributes:
        values: Stored values that match by equality.
        ranges: Inclusive bounds, each around one instant in every time zone. Cypher's `=` compares
            the zone too, and its order is by instant first.
        preferred: If several nodes match a key, one takes precedence whose key, or the text of
            whose key, is among these.
        matches_null: Whether a node that lacks the property matches.
        parts: For a composite key, a matcher for each property.
    """

    values: list[Any] = field(default_factory=list)
    ranges: list[list[DateTime]] = field(default_factory=list)
    preferred: list[Any] = field(default_factory=list)
    matches_null: bool = False
    parts: list[Matcher] = field(default_factory=list)

    @property
    def has_ranges(self) -> bool:
        return bool(self.ranges) or any(part.ranges for part in self.parts)

    def to_parameter(self) -> dict[str, Any]:
        """Return the map that macros/matching.cypher takes."""
        return {
            "values": self.values,
            "ranges": self.ranges,
            "preferred": self.preferred,
            "matchesNull": self.matches_null,
            "parts": [part.to_parameter() for part in self.parts],
        }


def list_key_parts(label: Label, key: object) -> list[Any]:
    """Return the parts of the compound `key`: a sequence, a mapping by property, or text.

    Raises:
        InputError: If a part is None, or `key` lacks a part of the composite key of `label`.
    """
    names = label.key_properties
    if isinstance(key, Mapping):
        parts = [key.get(name) for name in names] if len(key) == len(names) else []
    elif isinstance(key, str):
        parts = split_key(key)
    else:
        parts = list(key) if isinstance(key, Iterable) and _is_collection(key) else [key]
    if any(part is None for part in parts) or not (label.key_is_list or len(parts) == len(names)):
        raise InputError(
            f"{key!r} does not fit the key {label.key_name} of {label.name}. Give a value for "
            "each part, in a list or separated by commas."
        )
    return parts


def build_key_matcher(db: Database, key: object, label: Label | None = None) -> Matcher:
    """Return the matcher for one key of `label`. The default is a label with a simple key.

    Raises:
        InputError: If `key` is None, has the wrong number of parts, or is of a type that Neo4j
            cannot store.
    """
    if label and label.has_compound_key:
        parts = [_build_matcher(db, [part], "The key") for part in list_key_parts(label, key)]
        exact_key = [part.preferred[0] for part in parts if part.preferred]
        preferred = [exact_key, format_key(exact_key)]
        if label.key_is_list:
            return Matcher(_list_homogeneous_values(parts), preferred=preferred)
        return Matcher(preferred=preferred, parts=parts)
    if key is None or _is_collection(key):
        raise InputError(f"{key!r} cannot be a key. Pass one value, such as text or a number.")
    return _build_matcher(db, [key], "The key")


def build_filter_matcher(db: Database, property_name: str, value: object) -> Matcher:
    """Return the matcher for `where={property_name: value}`.

    A collection matches any of its items, and None matches a node without the property.

    Raises:
        InputError: If a value is a mapping, a nested collection, NaN or of an unsupported type.
    """
    items = list(value) if isinstance(value, Iterable) and _is_collection(value) else [value]
    present_items = [item for item in items if item is not None]
    matcher = _build_matcher(db, present_items, f"The filter on {property_name!r}")
    return Matcher(matcher.values, matcher.ranges, [], len(present_items) < len(items))


def convert_to_storable(db: Database, value: object) -> object:
    """Return `value` in a type that the server accepts. An unknown type is returned unchanged."""
    if isinstance(value, Enum):
        return convert_to_storable(db, value.value)
    if isinstance(value, Decimal):
        return float(value) if value.as_tuple().exponent else int(value)
    if isinstance(value, datetime | DateTime | time | Time):
        return _normalize_value(value)
    if isinstance(value, UUID) and not supports_uuid(db):
        return str(value)
    if isinstance(value, list | tuple) and _is_collection(value):
        return [convert_to_storable(db, item) for item in value]
    return value


def supports_uuid(db: Database) -> bool:
    """Return whether the connection carries the native UUID type. The answer is cached."""
    if db not in _uuid_support:
        try:
            db.run(
                cypher("graph/coerce_values", label=Label("")),
                key=None,
                values=[UUID(int=0)],
                weights=[],
            )
            _uuid_support[db] = True
        except ValueError:  # the driver cannot encode a UUID before Bolt 6.1
            _uuid_support[db] = False
    return _uuid_support[db]


def _list_homogeneous_values(parts: list[Matcher]) -> list[Any]:
    """Return the stored values that the items `parts` can stand for. A list has one item type."""
    values_by_type = [{type(value): value for value in reversed(part.values)} for part in parts]
    shared_types = [
        value_type
        for value_type in (values_by_type[0] if parts else ())
        if all(value_type in values for values in values_by_type)
    ]
    lists = [[values[value_type] for values in values_by_type] for value_type in shared_types]
    trimmed_texts = [str(part.values[0]).strip() for part in parts if part.values]
    return [*lists, trimmed_texts, *(parts[0].values if len(parts) == 1 else ())]


def _is_collection(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    scalar_types = (str, bytes, bytearray, Enum, Mapping, Point, Duration)
    return isinstance(value, Iterable) and not isinstance(value, scalar_types)


def _build_matcher(db: Database, items: list[object], subject: str) -> Matcher:
    matcher = Matcher()
    for item in items:
        try:
            value = _normalize_value(item)
            # The shortest text of a 32-bit float denotes another 64-bit float than its value does.
            source = str(item) if isinstance(item, np.float32 | np.float16) else value
            equivalents = [value, *_expand_value(source)]
        except (ValueError, TypeError, ArithmeticError) as error:
            raise InputError(
                f"{subject} has the value {item!r}, which no Neo4j property can equal. Pass text, "
                "a number, a boolean, a UUID, a date, a time, a duration or a point."
            ) from error
        matcher.preferred.append(value)
        if isinstance(value, str):
            matcher.preferred += [
                parsed for parsed in equivalents if isinstance(parsed, DateTime) and parsed.tzinfo
            ]
        for equivalent in equivalents:
            if isinstance(equivalent, DateTime) and equivalent.tzinfo:
                matcher.ranges += _compute_instant_ranges(equivalent)
            else:
                matcher.values.append(equivalent)
    matcher.values = _select_valid_parameters(db, matcher.values)
    matcher.preferred = _select_valid_parameters(db, matcher.preferred)
    matcher.ranges = list({repr(bounds): bounds for bounds in matcher.ranges}.values())
    return matcher


def _select_valid_parameters(db: Database, values: list[Any]) -> list[Any]:
    """Drop duplicates, and values that the server would reject. `repr` separates 1 and True."""
    return [
        value
        for value in {repr(value): value for value in values}.values()
        if (not isinstance(value, UUID) or supports_uuid(db))
        and (not isinstance(value, DateTime) or _compute_instant_ranges(value) or not value.tzinfo)
        and (not isinstance(value, Time) or _is_valid_offset(value.to_native().utcoffset()))
    ]


def _is_valid_offset(offset: timedelta | None) -> bool:
    return offset is None or (abs(offset) <= _MAX_UTC_OFFSET and not offset.microseconds)


def _normalize_value(value: Any) -> object:
    """Convert a Python value to a built-in or driver type, or raise ValueError or TypeError."""
    if isinstance(value, Enum):
        return _normalize_value(value.value)
    if _is_collection(value) or value != value:  # NaN and NaT equal nothing
        raise ValueError(value)
    match value:
        case np.datetime64():
            unit = np.promote_types(value.dtype, "datetime64[D]")
            (parsed,) = parse_literal(str(value.astype(unit)))
            return parsed
        case np.timedelta64():
            return Duration(nanoseconds=int(value // np.timedelta64(1, "ns")))
        case np.generic() | np.ndarray() if not isinstance(value, np.longdouble):
            return _normalize_value(value.item())
        case str():
            return value.encode().decode()  # rejects surrogates, and drops a subclass
        case Decimal():
            return str(value)
        case int() if not -(2**63) <= value < 2**63:
            return str(value)
        case datetime():
            extra_nanoseconds = getattr(value, "nanosecond", 0)  # of a pandas Timestamp
            return convert_datetime(value, 1000 * value.microsecond + extra_nanoseconds)
        case DateTime():
            return convert_datetime(value.to_native(), value.nanosecond)
        case Time():
            return convert_time(value.to_native(), value.nanosecond)
        case date():
            return Date.from_native(value)
        case time():
            return convert_time(value, 1000 * value.microsecond)
        case timedelta():
            return Duration(days=value.days, seconds=value.seconds, microseconds=value.microseconds)
        case bytearray():
            return bytes(value)
    if isinstance(value, _SCALAR_TYPES) or (isinstance(value, Point) and is_valid_point(value)):
        return value
    raise TypeError(value)


def _expand_value(value: object) -> Iterator[object]:
    """Yield the values of other types, and the strings, that stand for a normalized `value`."""
    if isinstance(value, str):
        yield value.strip()
        for parsed in parse_literal(value.strip()):
            yield parsed
            yield from _expand_types(parsed)
    else:
        yield from _expand_types(value)
        yield from _expand_strings(value)


def _expand_types(value: object) -> Iterator[object]:
    match value:
        case UUID():
            for text in (str(value), value.hex):
                yield from (text, text.upper())
        case Date():
            midnight = DateTime(value.year, value.month, value.day)
            yield from (midnight, midnight.replace(tzinfo=UTC))
        case DateTime() if value.tzinfo is None:
            yield value.replace(tzinfo=UTC)  # what Cypher's `datetime()` makes of it by default
            if value.time() == Time(0, 0, 0):
                yield value.date()
        case Time() if value.tzinfo is None:
            yield convert_time(value.to_native().replace(tzinfo=UTC), value.nanosecond)
        case Duration() if not value.months:
            # Cypher distinguishes P1D from PT24H, and a `timedelta` does not.
            seconds = value.days * _SECONDS_PER_DAY + value.seconds
            with suppress(ValueError, OverflowError):
                yield Duration(seconds=seconds, nanoseconds=value.nanoseconds)
                days, seconds = divmod(seconds, _SECONDS_PER_DAY)
                yield Duration(days=days, seconds=seconds, nanoseconds=value.nanoseconds)


def _expand_strings(value: object) -> Iterator[str]:
    match value:
        case bool():
            yield from (str(value), str(value).lower(), str(value).upper())
        case float() if value.is_integer():
            yield from (str(value), str(int(value)))
        case Time():
            yield from _format_time_variants(value)
        case DateTime():
            yield format_literal(value)
            datetimes = [value]
            with suppress(OverflowError):
                datetimes += [_shift_offset(value, timedelta(0))] if value.tzinfo else []
            for datetime_value in datetimes:
                for time_text in _format_time_variants(datetime_value):
                    yield from (
                        f"{datetime_value.date()}T{time_text}",
                        f"{datetime_value.date()} {time_text}",
                    )
        case _ if not isinstance(value, bytes):
            yield format_literal(value)


def _format_time_variants(value: Time | DateTime) -> Iterator[str]:
    """Yield each lossless ISO 8601 form of the time of day, from minutes to nanoseconds."""
    full_text = f"{value.hour:02}:{value.minute:02}:{value.second:02}.{value.nanosecond:09}"
    offset = format_offset(value.to_native().utcoffset())
    for length in _TIME_TEXT_LENGTHS:
        if not full_text[length:].strip(":.0"):
            yield full_text[:length] + offset
            yield full_text[:length] + offset.replace("+00:00", "Z")


def _shift_offset(value: DateTime, offset: timedelta) -> DateTime:
    return convert_datetime(value.to_native().astimezone(timezone(offset)), value.nanosecond)


def _compute_instant_ranges(value: DateTime) -> list[list[DateTime]]:
    """Return the bounds of `value` over all offsets, or no bounds if Neo4j cannot receive it."""
    offset = value.to_native().utcoffset()
    if offset is None or not _is_valid_offset(offset):
        return []
    shifted_values = []
    # Near the years 1 and 9999, the driver cannot represent the instant at an extreme offset.
    for bound_offset in (-_MAX_UTC_OFFSET, *sorted([timedelta(0), offset]), _MAX_UTC_OFFSET):
        with suppress(OverflowError):
            value.to_native().astimezone(UTC)
            shifted_values.append(_shift_offset(value, bound_offset))
    return [[shifted_values[0], shifted_values[-1]]] if shifted_values else []
