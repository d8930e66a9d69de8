"""Parsing and formatting of Neo4j's property types."""

from datetime import UTC, timedelta
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st
from neo4j.spatial import CartesianPoint, WGS84Point
from neo4j.time import Date, DateTime, Duration, Time

from hopvec.store.literals import (
    format_key,
    format_literal,
    format_offset,
    parse_literal,
    split_key,
)


@pytest.mark.parametrize(
    ("text", "expected_values"),
    [
        ("Yes", [True]),
        ("1", [True, 1]),
        ("7.0", [7]),
        ("1.999e1", [19.99]),
        ("9007199254740993", [2**53 + 1]),
        ("2024-01-05", [Date(2024, 1, 5)]),
        ("2024-02-01 10:00", [DateTime(2024, 2, 1, 10)]),
        ("2024-02-01T10:00:00.000000001Z", [DateTime(2024, 2, 1, 10, 0, 0, 1, tzinfo=UTC)]),
        ("9:30", [Time(9, 30)]),
        ("p14m", [Duration(months=14)]),
        ("550E8400-E29B-41D4-A716-446655440000", [UUID("550e8400e29b41d4a716446655440000")]),
        ("point({srid:4326, x:12.5, y:41.9})", [WGS84Point((12.5, 41.9))]),
        ("12.5, 41.9", [CartesianPoint((12.5, 41.9)), WGS84Point((12.5, 41.9))]),
        ("POINT(1 200)", [CartesianPoint((1, 200))]),
    ],
)
def test_parse_literal_returns_every_interpretation(text, expected_values):
    values = parse_literal(text)
    assert values == expected_values
    assert list(map(type, values)) == list(map(type, expected_values))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "nan",
        "1e999",
        "99999999999999999999",
        "2024-02-30",
        "2024-01-01T10:00[No/Where]",
        "P99999999999999999999Y",
        "point({latitude: 91, longitude: 0})",
        "point({x: 1})",
    ],
)
def test_parse_literal_returns_nothing_for_invalid_text(text):
    assert parse_literal(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "true",
        "2024-01-05",
        "2024-02-01T10:00:00.000000001Z",
        "2024-10-27T02:30:00+01:00[Europe/Paris]",
        "2024-10-27T02:30:00+02:00[Europe/Paris]",
        "11:15:00.5-05:00",
        "P1Y2M",
        "point({x: 1.0, y: 200.0})",
        "point({longitude: 12.5, latitude: 41.9, height: 3.0})",
    ],
)
def test_format_literal_inverts_parse_literal(text):
    assert list(map(format_literal, parse_literal(text))) == [text]


@given(st.text("0123456789-+:.,TZPe[]() ", max_size=25))
def test_parse_literal_never_raises(text):
    assert not any(isinstance(value, str) for value in parse_literal(text.strip()))


@pytest.mark.parametrize(
    ("offset", "expected_text"),
    [(None, ""), (timedelta(0), "+00:00"), (timedelta(minutes=-210), "-03:30")],
)
def test_format_offset_returns_hours_and_minutes(offset, expected_text):
    assert format_offset(offset) == expected_text


@given(st.lists(st.text(), min_size=1, max_size=4).filter(lambda parts: "[" not in parts[0]))
def test_compound_key_round_trips(parts):
    assert split_key(format_key(parts)) == parts
