"""Expansion of keys and filter values into the stored values that they match."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from unittest.mock import Mock
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from neo4j.time import Date, Duration

from hopvec.errors import InputError
from hopvec.store.database import Database
from hopvec.store.matching import build_filter_matcher, build_key_matcher, convert_to_storable

PARIS = ZoneInfo("Europe/Paris")
EXAMPLE_UUID = UUID("550e8400-e29b-41d4-a716-446655440000")


@pytest.fixture
def database():
    return Mock(Database)


@pytest.mark.parametrize(
    ("key", "expected_value"),
    [
        (" 7 ", 7),
        (np.int64(58), "58"),
        (3.0, "3"),
        (np.float32(19.99), 19.99),
        (10**20, "100000000000000000000"),
        ("2024-01-05", Date(2024, 1, 5)),
        (date(2023, 5, 6), "2023-05-06"),
        (datetime(2023, 5, 7, 10, 9, 10, tzinfo=PARIS), "2023-05-07T08:09:10.000Z"),
        ("P1DT12H", Duration(hours=36)),
        (EXAMPLE_UUID.hex, str(EXAMPLE_UUID).upper()),
    ],
    ids=repr,
)
def test_key_matches_equivalent_value_of_another_type(database, key, expected_value):
    assert repr(expected_value) in map(repr, build_key_matcher(database, key).values)


def test_key_prefers_exact_value(database):
    matcher = build_key_matcher(database, "007")
    assert (matcher.values, matcher.preferred) == (["007", 7], ["007"])


def test_zoned_datetime_matches_its_instant_at_every_offset(database):
    ((lower, upper),) = build_key_matcher(database, "2024-02-01T11:00+01:00").ranges
    assert lower.to_native() == upper.to_native() == datetime(2024, 2, 1, 10, tzinfo=UTC)
    assert upper.to_native().utcoffset() == -lower.to_native().utcoffset() == timedelta(hours=18)


@pytest.mark.parametrize(
    ("value", "expected_values", "matches_null"),
    [(np.array(["a", "b"]), ["a", "b"], False), (["c", None], ["c"], True), ([], [], False)],
)
def test_filter_collection_matches_any_item(database, value, expected_values, matches_null):
    matcher = build_filter_matcher(database, "tenant", value)
    assert (matcher.values, matcher.matches_null) == (expected_values, matches_null)


@pytest.mark.parametrize(
    "value",
    [
        {"gt": 1},
        [["a"]],
        float("nan"),
        np.datetime64("NaT", "s"),
        object(),
        1j,
        time(9, tzinfo=PARIS),
        "\udc80",
    ],
    ids=lambda value: type(value).__name__,
)
def test_unsupported_value_is_rejected(database, value):
    with pytest.raises(InputError, match="filter on 'tenant' has the value"):
        build_filter_matcher(database, "tenant", value)
    with pytest.raises(InputError, match="key"):
        build_key_matcher(database, value)


def test_uuid_is_sent_as_string_if_driver_cannot_encode_it(database):
    database.run.side_effect = ValueError
    assert EXAMPLE_UUID not in build_key_matcher(database, EXAMPLE_UUID).values
    assert convert_to_storable(database, [EXAMPLE_UUID]) == [str(EXAMPLE_UUID)]
    database.run.assert_called_once()


def test_decimal_is_stored_as_integer_or_float(database):
    assert repr(convert_to_storable(database, (Decimal(12), Decimal("0.25")))) == "[12, 0.25]"
