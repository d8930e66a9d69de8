"""Type inference: the type of each property, whether it is kept, and the reason."""

import base64
import csv
import re
from datetime import datetime, timedelta
from itertools import combinations
from random import Random
from uuid import UUID

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from neo4j.vector import Vector

from hopvec.features.pipeline import FeatureEncoder
from hopvec.features.type_inference import infer_feature
from tests.unit.features.strategies import EXAMPLES, property_values
from tests.unit.features.support import make_definition, make_nodes

WORDS = ["Alpine", "Copper", "Linen", "Studio", "Tent", "Wok", "Quilt", "Radio", "Rake", "Drill"]
WORDS += ["Saddle", "Easel", "Collar", "Bench", "Puzzle", "Kettle"]
NAMES = list(map(" ".join, combinations(WORDS, 2)))


def generate_values(generate_value):
    random = Random(0)
    return [generate_value(random) for _ in range(200)]


def generate_timestamps(date_format):
    start = datetime(2020, 1, 1)
    return generate_values(
        lambda random: (start + timedelta(minutes=random.randrange(10**6))).strftime(date_format)
    )


def generate_from_pattern(pattern):
    return generate_values(
        lambda random: "".join(
            str(random.randrange(10)) if character == "#" else character for character in pattern
        )
    )


@pytest.mark.parametrize(
    ("name", "feature_type", "values"), EXAMPLES, ids=[row[0] for row in EXAMPLES]
)
def test_every_feature_type_is_inferred(name, feature_type, values):
    feature = infer_feature(name, values)
    assert (feature.type, feature.on) == (feature_type, True)


KEPT_CASES = [
    ("score", [1.5, 2.5, float("nan"), "NULL"], "number", "a number; missing on 50%"),
    ("price", generate_from_pattern("$1,###.##"), "number", "a number stored as text"),
    ("population", generate_values(lambda random: random.randrange(10**10)), "number", "a number"),
    ("paid", generate_values(lambda random: random.randrange(50)), "number", "a number"),
    ("active", ["Yes", "no", "no"], "boolean", "yes or no stored as text"),
    ("flag", [0, 1, 1], "boolean", "yes or no"),
    ("continent", ["NA", "NA", "EU", "EU"], "category", "a category with 2 values"),
    ("country", ["NO"] * 50 + ["SE"] * 2, "category", "a category with 2 values"),
    ("size", ["1", "2", "S", "M", "L"] * 9, "category", "a category with 5 values"),
    ("mobile", ["iOS", "Android"] * 9, "category", "a category with 2 values"),
    ("categoryID", [3, 14, 15] * 9, "category", "a category with 3 values"),
    ("area", ["00501", "10001", "02134"] * 9, "category", "a category with 3 values"),
    ("city", ["Austin, TX", "Waco, TX"] * 9, "category", "a category with 2 values"),
    ("opens", generate_timestamps("%H:%M"), "time", "a time of day stored as text"),
    ("counts", [[1, 2], [1.5, 2.5]] * 9 + [[1]], "numbers", "a list of 2 numbers"),
    ("vector", [Vector([1.0, n], "f32") for n in (1.0, 2.0)], "numbers", "a list of 2 numbers"),
    ("json", ["[1, 2.5]", "[3, 4]"], "numbers", "a list of 2 numbers"),
    ("groups", [[1], [1, 2], [2, 3, 4]], "categories", "a list of categories with 4 values"),
    ("genres", ["Drama|War", "War", "Drama"], "categories", "a list of categories with 2 values"),
    (
        "tags",
        generate_values(lambda random: ", ".join(random.sample(WORDS, 3))),
        "categories",
        "a list of categories with 16 values",
    ),
    ("name", NAMES, "string", "a short text, compared by its characters"),
    ("note", ["东京的天气很好", "北京的天气很冷"], "text", "text, compared by its words"),
]


@pytest.mark.parametrize(
    ("name", "values", "feature_type", "expected_reason"),
    KEPT_CASES,
    ids=[row[0] for row in KEPT_CASES],
)
def test_useful_property_is_kept(name, values, feature_type, expected_reason):
    feature = infer_feature(name, values)
    assert (feature.on, feature.type) == (True, feature_type)
    assert re.sub(",( stored as text)? in the format .*", "", feature.why) == expected_reason


ID_REASON = "different on every node, like an ID"
DROPPED_CASES = [
    ("empty", [None, "", "NULL", []], "no values"),
    ("constant", [7, 7.0, "7", None], "always the same"),
    ("zeros", [[0.0] * 9] * 9, "always the same"),
    ("rare", [1.5, 2.5, *[None] * 998], "missing on almost every node"),
    ("row", list(range(1000, 1200)), "a row number"),
    ("tmdbId", generate_values(lambda random: random.randrange(10**9)), ID_REASON),
    ("ref", generate_values(lambda random: str(UUID(int=random.getrandbits(128)))), ID_REASON),
    ("account", generate_from_pattern("0#########"), ID_REASON),
    ("name", [f"Customer {number}" for number in range(200)], ID_REASON),
    ("title", ["Top Gun", "Cast Away", "The Matrix"], "names with few words in common"),
    (
        "last_name",
        generate_values(lambda random: random.choice(WORDS) + random.choice(WORDS)),
        "people's names",
    ),
    (
        "phoneNumber",
        generate_values(lambda random: random.randrange(10**9, 10**10)),
        "phone numbers",
    ),
    ("contact", generate_from_pattern("(###) ###-####"), "phone numbers"),
    ("contact", generate_from_pattern("+44 20 #### ####"), "phone numbers"),
    ("contact", generate_from_pattern("user####@example.com"), "email addresses"),
    ("poster", generate_from_pattern("https://example.com/####.jpg"), "web addresses"),
    ("host", generate_from_pattern("10.1##.1##.1##"), "IP addresses"),
    ("passwordHash", generate_from_pattern("x####"), "secrets"),
    ("photo", generate_values(lambda random: random.randbytes(9)), "binary data"),
    (
        "photo",
        generate_values(lambda random: base64.b64encode(random.randbytes(99)).decode()),
        "encoded data",
    ),
    ("aliases", [[f"a{n}", f"b{n % 43}"] for n in range(50)], "lists with few items in common"),
    (
        "phones",
        [[number] for number in generate_from_pattern("####-##") * 2 + generate_from_pattern("#")],
        "phone numbers",
    ),
    ("stripe_api_key", generate_from_pattern("sk##"), "secrets"),
    ("passportNo", generate_values(lambda random: random.randrange(10**8)), "personal numbers"),
    ("history", [[0.5] * n for n in range(1, 9)], "lists of numbers of many different lengths"),
    ("huge", [[0.5] * 20_000, [1.5] * 20_000], "lists longer than the limit of 16,384 numbers"),
]


@pytest.mark.parametrize(
    ("name", "values", "expected_reason"), DROPPED_CASES, ids=[row[0] for row in DROPPED_CASES]
)
def test_useless_or_private_property_is_dropped(name, values, expected_reason):
    feature = infer_feature(name, values)
    assert (feature.on, feature.why) == (False, expected_reason)


@pytest.mark.parametrize(
    "date_format", ["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y %H:%M", "%b %d, %Y", "%Y-%m-%d %H:%M:%S UTC"]
)
def test_date_format_is_inferred(date_format):
    feature = infer_feature("when", generate_timestamps(date_format))
    assert (feature.on, feature.type, feature.format) == (True, "date", date_format)


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.000"])
def test_iso_dates_need_no_format(date_format):
    feature = infer_feature("when", generate_timestamps(date_format))
    assert (feature.on, feature.type, feature.format) == (True, "date", None)


def test_name_is_kept_for_product_and_dropped_for_person():
    assert infer_feature("name", NAMES, label="Product").on
    assert infer_feature("name", NAMES, label="Person").why == "people's names"


def test_requested_property_is_kept_if_parsable():
    row = infer_feature("row", list(range(50)), is_requested=True)
    assert (row.on, row.type, row.why) == (True, "number", "a row number; kept as you asked")
    assert not infer_feature("photo", [b"a", b"b"], is_requested=True).on


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(property_values, max_size=8), st.randoms(use_true_random=False), st.booleans())
def test_inference_has_reason_and_ignores_order(values, random, is_requested):
    feature = infer_feature("value", values, is_requested=is_requested)
    assert feature.why
    assert feature.type or not feature.on
    assert (
        infer_feature("value", random.sample(values, len(values)), is_requested=is_requested)
        == feature
    )


def test_air_routes_features_identify_region(request):
    path = request.config.rootpath.parent / "shared/data/air_routes/air-routes-latest-nodes.csv"
    if not path.exists():
        pytest.skip("the air-routes data is not in ../shared/data")
    with path.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["~label"] == "airport"]
    columns = {header.split(":")[0]: [row[header] for row in rows] for header in rows[0]}
    features = [infer_feature(name, values) for name, values in columns.items()]
    kept_names = [feature.property for feature in features if feature.on]
    assert kept_names == ["region", "runways", "longest", "elev", "country", "lat", "lon"]

    airports = make_nodes(list(zip(*map(columns.get, kept_names), strict=True)))
    encoder = FeatureEncoder.fit(make_definition(*features), airports)
    x = encoder.encode(airports).x
    texas_row = encoder.encode(make_nodes([["US-TX", None, None, None, "US", None, None]])).x[0]
    nearest = np.argsort(-(x @ texas_row) / np.linalg.norm(x, axis=1))[:10]
    assert {columns["region"][row] for row in nearest} == {"US-TX"}
