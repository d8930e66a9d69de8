"""Dates stored as text or as epoch numbers, in one format or in several."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, partial
from math import isfinite, nan
from typing import Any
from zoneinfo import ZoneInfo

lazy import dateutil.parser

from hopvec.definition import ANY_DATE, ANY_DATE_DAY_FIRST
from hopvec.features.encoders.base import sample_evenly
from hopvec.features.formats.base import InferredFormat, format_examples
from hopvec.features.parsing import parse_date

_MAX_TEXT_LENGTH = 100
_PILOT_SAMPLE_SIZE = 20
_DAY_FORMATS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%d.%m.%Y"),
    *("%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]
_TIME_FORMATS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S UTC", " %I:%M %p", " %I:%M:%S %p"]
_SINGLE_FORMATS = [None, *(day + time for day in _DAY_FORMATS for time in _TIME_FORMATS)]

# Each unit of epoch numbers, with its count in a second.
_EPOCH_UNITS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_MIN_EPOCH_SECONDS, _MAX_EPOCH_SECONDS = 1e8, 5e9  # 1973 to 2128, so the units do not overlap
_YEARS = range(1000, 2200)

_NUMBER_PATTERN = re.compile(r"\d+(?:\.\d*)?(?:[eE]\+?\d\d?)?", re.ASCII)
_ZONE_NAME_PATTERN = re.compile(r"(.+)\[([\w/+-]+)\]")
_NUMERIC_DAY_PATTERN = re.compile(r"(\d\d?)([./-])(\d\d?)\2(?:\d{4}|\d\d)\b")
# dateutil also accepts a lone word or number, such as "May" or "1.5".
_DATE_SHAPE_PATTERN = re.compile(
    r"\b(?:1\d|2[01])\d\d(?:[/-]\d|\.\d\d?\.\d)|\b\d\d?([/-])\d\d?\1\d\d|\b\d\d?\.\d\d?\.\d{4}"
    r"|\b\d\d\.\d\d\.\d\d\b|(?i:\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d\d)"
)
_DEFAULT_FIELDS = datetime(2000, 1, 1)
_CENTURY_PIVOT = 69  # as in `strptime`
_ZONE_OFFSET_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6}
_ZONE_OFFSET_HOURS |= {"PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "BST": 1, "JST": 9}


def parse_formatted_date(value: Any, date_format: str | None) -> float:
    """Return the seconds since 1970, or NaN. `date_format` is as for `Feature.format`."""
    if date_format not in (ANY_DATE, ANY_DATE_DAY_FIRST):
        return parse_date(value, date_format)
    if (number := _parse_plain_number(value)) is not None:
        return _parse_date_number(number)
    if isfinite(seconds := parse_date(value)) or not isinstance(value, str):
        return seconds
    try:
        return _parse_date_text(value.strip(), date_format == ANY_DATE_DAY_FIRST)
    except ValueError, OverflowError, LookupError, OSError:
        return nan


def find_epoch_unit(value: Any) -> str | None:
    """Return the unit in which `value` is a plausible time since 1970, or None."""
    number = _parse_plain_number(value) or 0
    for unit, count in _EPOCH_UNITS.items():
        if _MIN_EPOCH_SECONDS <= number / count <= _MAX_EPOCH_SECONDS:
            return unit
    return None


def infer_date_format(values: Sequence[Any]) -> InferredFormat:
    """Return the format that reads the most of `values`. One 31/12 disambiguates 01/02."""
    values = sorted(values, key=str)
    texts = [value.strip() for value in values if isinstance(value, str)]
    days = [match for match in map(_NUMERIC_DAY_PATTERN.match, texts) if match]
    day_first_texts = [day.string for day in days if int(day[1]) > 12]
    month_first_texts = [day.string for day in days if int(day[3]) > 12]
    evidence = len(day_first_texts) - len(month_first_texts)
    is_day_first = evidence > 0 if evidence else any(day[2] != "/" for day in days)
    candidates = [*_SINGLE_FORMATS, ANY_DATE_DAY_FIRST if is_day_first else ANY_DATE]
    date_format = _select_format(candidates, values)
    description = _describe_format(date_format, values)
    order = "day" if is_day_first else "month"
    if day_first_texts and month_first_texts:
        examples = format_examples([day_first_texts[0], month_first_texts[0]])
        description += f"; mixed orders, such as {examples}: read {order} first where both fit"
    elif not evidence and (ambiguous := [day.string for day in days if day[1] != day[3]]):
        description += f"; ambiguous: {ambiguous[0]!r} is read {order} first"
    return InferredFormat(date_format, description)


def _select_format(candidates: list[str | None], values: list[Any]) -> str | None:
    """Return the first of `candidates` that parses the most `values`."""
    pilot_sample = sample_evenly(values, _PILOT_SAMPLE_SIZE)
    best_format, best_count = None, 0
    for candidate in candidates:
        parse_value = partial(parse_formatted_date, date_format=candidate)
        pilot_count = sum(map(isfinite, map(parse_value, pilot_sample)))
        if best_count == len(values) or 2 * pilot_count < len(pilot_sample):
            continue
        if (count := sum(map(isfinite, map(parse_value, values)))) > best_count:
            best_format, best_count = candidate, count
    return best_format


def _describe_format(date_format: str | None, values: list[Any]) -> str:
    if date_format not in (ANY_DATE, ANY_DATE_DAY_FIRST):
        has_text = any(isinstance(value, str) for value in values)
        return f" stored as text, in the format {date_format or 'ISO 8601'}" * has_text
    examples: dict[str, object] = {}
    for value in sample_evenly(values, 1000):
        if isfinite(parse_formatted_date(value, date_format)):
            example = value if isinstance(value, (str, int, float)) else str(value)
            examples.setdefault(_name_notation(value), example)
    notations = [f"{name} ({format_examples([value])})" for name, value in examples.items()]
    return f" stored as {' and '.join(notations)}" + "; mixed formats" * (len(notations) > 1)


def _name_notation(value: Any) -> str:
    if unit := find_epoch_unit(value):
        return f"epoch {unit}"
    if _parse_plain_number(value) is not None:
        return "digits"
    if not isinstance(value, str):
        return "a temporal value"
    return "ISO 8601 text" if isfinite(parse_date(value.partition("[")[0])) else "text"


def _parse_plain_number(value: Any) -> float | None:
    if isinstance(value, str):
        return float(value) if _NUMBER_PATTERN.fullmatch(value.strip()) else None
    return value if isinstance(value, (int, float)) and not isinstance(value, bool) else None


def _parse_date_number(number: float) -> float:
    """Read a time since 1970, a year, or a date such as 20240105."""
    if unit := find_epoch_unit(number):
        return number / _EPOCH_UNITS[unit]
    if not number.is_integer():
        return nan
    return parse_date(f"{number:.0f}-01-01" if int(number) in _YEARS else f"{number:.0f}")


def _parse_date_text(text: str, is_day_first: bool) -> float:
    if len(text) > _MAX_TEXT_LENGTH or not _DATE_SHAPE_PATTERN.search(text):
        return nan
    if zoned := _ZONE_NAME_PATTERN.fullmatch(text):  # Cypher's `toString` of a zoned datetime
        parsed = datetime.fromisoformat(zoned[1])
        return parsed.replace(tzinfo=parsed.tzinfo or ZoneInfo(zoned[2])).timestamp()
    parsed = _get_parser().parse(
        text,
        default=_DEFAULT_FIELDS,
        dayfirst=is_day_first and not text[:4].isdigit(),
        tzinfos=_get_zone_offset,
    )
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


def _get_zone_offset(name: str | None, offset_seconds: int | None) -> int:
    """Replace dateutil's default, which depends on the time zone of the host."""
    return offset_seconds or 3600 * _ZONE_OFFSET_HOURS.get(name or "", 0)


@cache
def _get_parser() -> dateutil.parser.parser:
    class FixedCenturyInfo(dateutil.parser.parserinfo):
        """By default, the century of a two-digit year depends on today's date."""

        def convertyear(self, year: int, century_specified: bool = False) -> int:
            if year >= 100 or century_specified:
                return year
            return year + (1900 if year >= _CENTURY_PIVOT else 2000)

    return dateutil.parser.parser(FixedCenturyInfo())
