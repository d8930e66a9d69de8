"""Parse text into Neo4j's property types, and format such values as text that parses back."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec
from neo4j.spatial import CartesianPoint, Point, WGS84Point
from neo4j.time import Date, DateTime, Duration, Time

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
_FRACTION = re.compile(r":\d\d[.,](\d+)", re.ASCII)
_ZONE_NAME = re.compile(r"(.+)\[([\w/+-]+)\]", re.ASCII)
_CYPHER_POINT = re.compile(r"point\s*\(\s*\{(.*)\}\s*\)")
_COORDINATES = re.compile(r"point\s*\((.*)\)|(.*,.*)")
_POINT_TYPES: dict[str, type[Point]] = {
    "cartesian": CartesianPoint,
    "cartesian-3d": CartesianPoint,
    "7203": CartesianPoint,
    "9157": CartesianPoint,
    "wgs-84": WGS84Point,
    "wgs-84-3d": WGS84Point,
    "4326": WGS84Point,
    "4979": WGS84Point,
}


@dataclass(frozen=True)
class _ResolvedZone(tzinfo):
    """A time zone at one instant. The driver sends `key`, if it is set, as the zone's name.

    Driver 6.4 passes its own classes to `utcoffset`. That crashes the interpreter in `ZoneInfo`,
    and raises TypeError in `datetime.timezone`.
    """

    key: str | None
    offset: timedelta | None

    def utcoffset(self, _: datetime | None) -> timedelta | None:
        return self.offset

    def dst(self, _: datetime | None) -> timedelta:
        return timedelta(0)

    def tzname(self, _: datetime | None) -> str | None:
        return self.key


def parse_literal(text: str) -> list[object]:
    """Return every value other than a string that `text` denotes. `text` must be stripped."""
    values: list[object] = [_BOOLEANS[text.lower()]] if text.lower() in _BOOLEANS else []
    for parse in (_parse_date, _parse_time, _parse_duration, _parse_uuid):
        with suppress(ValueError, ArithmeticError):
            values.append(parse(text))
    for parse_all in (_parse_numbers, _parse_points):
        with suppress(ValueError, LookupError, ArithmeticError):
            values += parse_all(text)
    return values


def format_literal(value: object) -> str:
    """Return a property value as text from which `parse_literal` recovers it."""
    match value:
        case bool():
            return str(value).lower()
        case DateTime():
            zone_name = get_zone_name(value)
            text = f"{value.date().iso_format()}T{_format_time_of_day(value)}"
            return f"{text}[{zone_name}]" if zone_name else text
        case Time():
            return _format_time_of_day(value)
        case Date() | Duration():
            return value.iso_format()
        case Point():
            is_geographic = isinstance(value, WGS84Point)
            axes = ("longitude", "latitude", "height") if is_geographic else ("x", "y", "z")
            fields = (f"{axis}: {number}" for axis, number in zip(axes, value, strict=False))
            return f"point({{{', '.join(fields)}}})"
    return str(value)


def format_key(key: object) -> str:
    """Return a key as text. The parts of a list are joined so that `split_key` recovers them."""
    if not isinstance(key, list):
        return format_literal(key)
    return ",".join(re.sub(r"[\\,]", r"\\\g<0>", format_literal(part)) for part in key)


def split_key(text: str) -> list[Any]:
    """Return the parts of a compound key that is written as JSON, or as `format_key` does."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=list[str | int | float | bool])
    parts = re.findall(r"((?:[^\\,]|\\.?)*),", f"{text},", re.DOTALL)
    return [re.sub(r"\\([\\,])", r"\1", part) for part in parts]


def get_zone_name(value: DateTime) -> str | None:
    """Return the IANA name of the time zone of `value`, or None for an offset or for UTC."""
    zone_name = getattr(value.tzinfo, "zone", None) or getattr(value.tzinfo, "key", None)
    return None if zone_name == "UTC" else zone_name


def format_offset(offset: timedelta | None) -> str:
    """Return a UTC offset as `+01:00`, or an empty string for None."""
    if offset is None:
        return ""
    hours, minutes = divmod(abs(offset) // timedelta(minutes=1), 60)
    return f"{'-' if offset < timedelta(0) else '+'}{hours:02}:{minutes:02}"


def convert_datetime(value: datetime, nanosecond: int) -> DateTime:
    """Return `value` as the driver's type, with `nanosecond` as its fraction of a second."""
    zone = value.tzinfo
    if isinstance(zone, ZoneInfo):
        zone = _ResolvedZone(zone.key, value.utcoffset())
    return DateTime(*value.timetuple()[:6], nanosecond, tzinfo=zone)


def convert_time(value: time, nanosecond: int) -> Time:
    """Return `value` as the driver's type. Raises ValueError if its zone has no fixed offset."""
    offset = value.utcoffset()
    if value.tzinfo and offset is None:
        raise ValueError(f"the time {value} needs a UTC offset, not the zone {value.tzinfo}")
    zone = None if offset is None else _ResolvedZone(None, offset)
    return Time(value.hour, value.minute, value.second, nanosecond, zone)


def _format_time_of_day(value: Time | DateTime) -> str:
    fraction = f".{value.nanosecond:09}".rstrip("0").rstrip(".")
    offset = format_offset(value.to_native().utcoffset()).replace("+00:00", "Z")
    return f"{value.hour:02}:{value.minute:02}:{value.second:02}{fraction}{offset}"


def _parse_numbers(text: str) -> list[int | float]:
    """Return the integer and the float that `text` denotes. They can differ above 2**53."""
    if not _NUMBER.fullmatch(text):
        return []
    number, numbers = Decimal(text), list[int | float]()
    if -(2**63) <= number < 2**63 and number == int(number):
        numbers.append(int(number))
    # A long run of digits is an identifier, which must not match a float that is merely close.
    is_inexact_identifier = text.lstrip("+-").isdigit() and number != Decimal(float(number))
    has_overflowed = math.isinf(float(number)) and number.is_finite()
    if not is_inexact_identifier and not has_overflowed and float(number) not in numbers:
        numbers.append(float(number))
    return numbers


def _parse_nanosecond(text: str) -> int:
    """The standard library keeps six digits of a fraction of a second, and Neo4j nine."""
    fraction = _FRACTION.search(text)
    return int(fraction[1][:9].ljust(9, "0")) if fraction else 0


def _parse_date(text: str) -> Date | DateTime:
    with suppress(ValueError):
        return Date.from_native(date.fromisoformat(text))
    if not re.search(r"\d[T ]\d", text, re.IGNORECASE):  # `fromisoformat` takes any separator
        raise ValueError(text)
    zone_match = _ZONE_NAME.fullmatch(text)
    value = datetime.fromisoformat((zone_match[1] if zone_match else text).upper())
    if zone_match:
        try:
            zone = ZoneInfo(zone_match[2])
        except (LookupError, OSError) as error:
            raise ValueError(text) from error
        value = value.astimezone(zone) if value.tzinfo else value.replace(tzinfo=zone)
    return convert_datetime(value, _parse_nanosecond(text))


def _parse_time(text: str) -> Time:
    if ":" not in text:  # `fromisoformat` would read the number 12 as noon
        raise ValueError(text)
    value = time.fromisoformat(f"0{text}".upper() if text.index(":") == 1 else text.upper())
    return convert_time(value, _parse_nanosecond(text))


def _parse_duration(text: str) -> Duration:
    duration = Duration.from_iso_format(text.removeprefix("-").upper())
    return -duration if text.startswith("-") else duration


def _parse_uuid(text: str) -> UUID:
    return UUID(text.lower())


def _parse_points(text: str) -> list[Point]:
    """Parse Cypher's `point({...})`, or else `POINT(x y)` or `x,y`, which fit either system."""
    point_types: list[type[Point]] = [CartesianPoint, WGS84Point]
    if cypher_point := _CYPHER_POINT.fullmatch(text.lower()):
        pairs = (field.split(":") for field in cypher_point[1].split(","))
        fields = {name.strip(): value.strip(" '\"") for name, value in pairs}
        is_geographic = "longitude" in fields
        axes = ("longitude", "latitude", "height") if is_geographic else ("x", "y", "z")
        coordinates = [fields[axes[0]], fields[axes[1]]]
        coordinates += [fields[axis] for axis in {axes[2], "z"} if axis in fields]
        system = fields.get("crs", fields.get("srid", "wgs-84" if is_geographic else "cartesian"))
        point_types = [_POINT_TYPES[system]]
    elif plain_point := _COORDINATES.fullmatch(text.lower()):
        coordinates = (plain_point[1] or plain_point[2] or "").replace(",", " ").split()
    else:
        return []
    points = (point_type(map(float, coordinates)) for point_type in point_types)
    return [point for point in points if is_valid_point(point)]


def is_valid_point(point: Point) -> bool:
    """Return whether Neo4j accepts `point` as a parameter."""
    if len(point) not in (2, 3) or not all(map(math.isfinite, point)):
        return False
    return abs(point[1]) <= 90 if isinstance(point, WGS84Point) else type(point) is CartesianPoint
