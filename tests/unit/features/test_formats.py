"""Values as people store them encode like their native twins, or the reason names the problem."""

import json
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from random import Random
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from babel.numbers import format_currency, format_decimal
from hypothesis import given
from hypothesis import strategies as st
from neo4j.time import DateTime
from numpy.testing import assert_allclose

from hopvec.definition import ANY_DATE, DECIMAL_COMMA, DECIMAL_POINT, Feature
from hopvec.errors import InputError
from hopvec.features.formats.dates import parse_formatted_date
from hopvec.features.formats.lists import parse_list
from hopvec.features.formats.numbers import parse_formatted_number
from hopvec.features.formats.reader import find_unreadable_values, parse_scalars
from hopvec.features.pipeline import FeatureEncoder
from hopvec.features.type_inference import infer_feature
from tests.unit.features.strategies import property_values
from tests.unit.features.support import make_definition, make_nodes

_random = Random(0)
AMOUNTS = [round(_random.choice([1, -1, 1]) * 10 ** _random.uniform(0, 7), 2) for _ in range(150)]
COUNTS = [int(10 ** _random.uniform(1, 5.9)) for _ in range(150)]
INSTANTS = [
    datetime(2005, 1, 1, tzinfo=UTC) + timedelta(minutes=_random.randrange(10**7))
    for _ in range(150)
]
TAG_LISTS = [
    _random.sample(["jazz", "hip hop", "r&b", "música", "folk", "ska"], 3) for _ in range(90)
]


def encode_inferred(values):
    nodes = make_nodes([[value] for value in values])
    feature = infer_feature("value", values)
    assert feature.on, feature.why
    return FeatureEncoder.fit(make_definition(feature), nodes).encode(nodes).x


def parse_inferred(values, expected_type, name="value"):
    feature = infer_feature(name, values)
    assert (feature.on, feature.type) == (True, expected_type), feature.why
    return parse_scalars(feature, values)


@pytest.mark.parametrize("locale", ["en_US", "de_DE", "fr_FR", "de_CH", "en_IN", "pt_BR", "sv_SE"])
def test_numbers_of_each_locale_are_read(locale):
    for numbers in (AMOUNTS, COUNTS):
        texts = [format_decimal(number, locale=locale) for number in numbers]
        assert_allclose(parse_inferred(texts, "number"), numbers)
    for currency in ("EUR", "USD", "CHF"):
        texts = [format_currency(number, currency, locale=locale) for number in AMOUNTS]
        assert_allclose(parse_inferred(texts, "number"), AMOUNTS)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["51,487", "51,5", "48"], [51.487, 51.5, 48]),
        (["12.345", "987", "700.123"], [12345, 987, 700123]),
        (["12.345", "0.987", "7.000"], [12.345, 0.987, 7]),
        (["1,5", "2.25", "3,75"], [1.5, 2.25, 3.75]),
        (["($1,200.50)", "-$3", "US$ 4"], [-1200.5, -3, 4]),
        (["12,5 %", "3 %", "1e2%"], [12.5, 3, 100]),
        (["1.5 kg", "500 g", "2 kg", "1 lb"], [1.5, 0.5, 2, 0.45359237]),
        (["$1.2M", "$300K", "$950", "$2B"], [1.2e6, 3e5, 950, 2e9]),
        (["12 m", "3.5 m", "40"], [12, 3.5, 40]),
        (["85 m²", "120,5 m²", "40 m²"], [85, 120.5, 40]),
        (["1 bedroom", "3 bedrooms", "2 bedrooms"], [1, 3, 2]),
        (["-3.5 °C", "21 °C", "8°C"], [-3.5, 21, 8]),
    ],
    ids=str,
)
def test_marks_currencies_and_units_are_read(texts, expected):
    assert_allclose(parse_inferred(texts * 3, "number"), expected * 3)


@pytest.mark.parametrize(
    "texts",
    [
        ["12A", "12C", "14F", "3B"],
        ["1.2.3", "1.10.0", "2.0.1"],
        ["Room 1", "Lab 2", "Lab 3"],
        ["May", "Sat", "March"],
    ],
    ids=str,
)
def test_codes_are_neither_numbers_nor_dates(texts):
    assert infer_feature("value", texts * 9).type == "category"


TIMESTAMP_WRITERS = {
    "native": DateTime.from_native,
    "seconds": lambda instant: int(instant.timestamp()),
    "seconds as text": lambda instant: f"{instant.timestamp():.3f}",
    "milliseconds": lambda instant: int(instant.timestamp()) * 1000,
    "nanoseconds": lambda instant: int(instant.timestamp()) * 10**9,
    "ISO": datetime.isoformat,
    "zone name": lambda instant: (
        f"{instant.astimezone(ZoneInfo('Asia/Tokyo')).isoformat()}[Asia/Tokyo]"
    ),
    "email": format_datetime,
    "day first": lambda instant: f"{instant:%d/%m/%Y %H:%M}",
    "words": lambda instant: f"{instant:%A, %B %d, %Y at %I:%M %p}",
}


@pytest.mark.parametrize("legacy_name", TIMESTAMP_WRITERS)
@pytest.mark.parametrize("name", ["native", "milliseconds", "zone name"])
def test_timestamps_of_two_writers_are_read(name, legacy_name):
    values = [
        TIMESTAMP_WRITERS[name if index % 3 else legacy_name](instant)
        for index, instant in enumerate(INSTANTS)
    ]
    property_name = "start_time" if name == legacy_name else "value"
    expected = [instant.timestamp() for instant in INSTANTS]
    assert parse_inferred(values, "date", property_name) == expected


def test_partial_dates_are_read():
    expected = [
        datetime(1994, month, day, tzinfo=UTC).timestamp()
        for month, day in [(1, 1), (5, 1), (5, 17)]
    ]
    assert parse_inferred(["1994", "1994-05", "1994-05-17"], "date") == expected


LIST_WRITERS = {
    "Python": str,
    "tuple": lambda items: str(tuple(items)),
    "JSON": json.dumps,
    "NumPy": lambda items: str(np.array(items)),
    "PostgreSQL": lambda items: (
        "{" + ",".join(f'"{item}"' if " " in item else item for item in items) + "}"
    ),
    "Java": lambda items: f"[{', '.join(items)}]",
    **{
        repr(separator): separator.join
        for separator in ["<SEP>", "|", "; ", ",", " / ", "\n", "::"]
    },
}


@pytest.mark.parametrize("writer_name", LIST_WRITERS)
def test_lists_as_text_encode_like_native_lists(writer_name):
    texts = list(map(LIST_WRITERS[writer_name], TAG_LISTS))
    assert infer_feature("tags", texts).why.startswith("a list of categories with 6 values, stored")
    assert_allclose(encode_inferred(texts), encode_inferred(TAG_LISTS))


@pytest.mark.parametrize("writer_name", ["Python", "NumPy", "PostgreSQL", "'; '", "'|'"])
def test_numeric_lists_as_text_encode_like_native_lists(writer_name):
    rows = np.random.default_rng(0).normal(size=(60, 12)).round(3).tolist()
    takes_numbers = writer_name in ("Python", "NumPy")
    texts = [
        LIST_WRITERS[writer_name](row if takes_numbers else list(map(str, row))) for row in rows
    ]
    assert_allclose(encode_inferred(texts), encode_inferred(rows))


def test_categories_ignore_letter_case_unless_told_otherwise():
    values = [
        spell(name)
        for name in ("Fruit", "Dry Goods", "Öl")
        for spell in (str, str.upper, str.lower)
    ] * 9
    assert infer_feature("kind", values).why == "a category with 3 values"
    assert len(np.unique(encode_inferred(values), axis=0)) == 3
    definition = make_definition(Feature("kind", "category", case_sensitive=True))
    assert FeatureEncoder.fit(definition, make_nodes([[value] for value in values])).width == 9


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.250", "3.500"], "ambiguous: '1.250' is read as 1.25"),
        (["1,5", "2.25", "3,75"], "mixed decimal marks, such as '2.25' and '1,5'"),
        (["$5", "€4"], "mixed currencies, such as '$5' and '€4'"),
        (["01/02/2020", "03/04/2021"], "ambiguous: '01/02/2020' is read month first"),
        (["25/02/2020", "03/24/2021"], "mixed orders, such as '25/02/2020' and '03/24/2021'"),
        (["2020-01-02", 1_600_000_000_000], "epoch milliseconds (1600000000000) and ISO 8601 text"),
        (
            [*range(0, 80, 2), *["none"] * 60],
            "60% cannot be read and count as missing, such as 'none'",
        ),
        ([*map(str, AMOUNTS), *(f"x{count}y" for count in COUNTS)], "is a number, but 'x"),
    ],
)
def test_reason_names_ambiguous_and_mixed_values(values, expected):
    assert expected in infer_feature("value", values).why


@given(st.lists(property_values | st.text("0123456789.,-/: $kgMay[]'", max_size=12), max_size=12))
def test_kept_property_reports_every_unreadable_value(values):
    feature = infer_feature("value", values, is_requested=True)
    if feature.on:
        assert bool(find_unreadable_values(feature, values)) == ("cannot be read" in feature.why)


@given(st.text() | st.text("0123456789.,-+e/: $'T[]{}\"\\", max_size=25))
def test_parsers_accept_any_text(text):
    for number_format in (DECIMAL_POINT, DECIMAL_COMMA):
        assert isinstance(parse_formatted_number(text, number_format, {}), float)
    assert isinstance(parse_formatted_date(text, ANY_DATE), float)
    assert isinstance(parse_list(text, "[a, b]"), list)


def test_two_digit_year_and_zone_name_do_not_depend_on_host():
    expected = datetime(1970, 3, 4, 15, tzinfo=UTC).timestamp()
    assert parse_formatted_date("3/4/70 10:00 EST", ANY_DATE) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"type": "number", "format": "%d"},
        {"type": "text", "format": "a|b"},
        {"type": "number", "units": (("g", 1),)},
    ],
)
def test_format_that_does_not_suit_type_is_refused(fields):
    with pytest.raises(InputError, match="'value'"):
        Feature("value", **fields)
