"""Property values as the driver returns them: arbitrary ones, and typical ones of each type."""

from random import Random

import pytz
from hypothesis import strategies as st
from neo4j.spatial import CartesianPoint, WGS84Point
from neo4j.time import Date, DateTime, Duration, Time
from neo4j.vector import Vector

_time_zones = st.sampled_from([None, pytz.utc, pytz.FixedOffset(-720), pytz.FixedOffset(840)])
_integers = st.integers(-(2**63), 2**63 - 1)
_edge_case_texts = ["1", "true", "NULL", "NA", "1e999", "[1, 2, 3]", "[1e999]", "0001-01-01", "a|b"]
_scalars = [
    st.booleans(),
    _integers,
    st.floats(),
    st.sampled_from([0, 1, 1.0, 5e-324, 1.7e308, -1.7e308]),
    st.text(max_size=12) | st.sampled_from(_edge_case_texts),
    st.dates().map(Date.from_native),
    st.builds(
        lambda value, zone: Time.from_native(value).replace(tzinfo=zone), st.times(), _time_zones
    ),
    st.builds(
        lambda value, zone: DateTime.from_native(value).replace(tzinfo=zone),
        st.datetimes(),
        _time_zones,
    ),
    st.builds(Duration, months=st.integers(-(10**9), 10**9), seconds=st.integers(0, 2**61)),
    st.lists(st.floats(), min_size=2, max_size=3).map(CartesianPoint),
    st.tuples(st.floats(), st.floats(-90, 90)).map(WGS84Point),
]

property_values = st.one_of(
    st.none(),
    st.binary(max_size=4),
    *_scalars,
    *(st.lists(scalar, max_size=4) for scalar in _scalars),
    st.lists(st.floats(), min_size=12, max_size=12),
    st.lists(st.floats(width=32), min_size=1, max_size=4).map(lambda row: Vector(row, "f32")),
)

_random = Random(0)
_words = ["red", "green", "blue", "small", "large", "round", "flat", "wooden", "steel", "soft"]
_generators = [
    ("price", "number", lambda: _random.lognormvariate(0, 2)),
    ("size", "numbers", lambda: [_random.random() * scale for scale in (1, 100, 1e6)]),
    ("embedding", "numbers", lambda: [_random.gauss(0, 1) for _ in range(12)]),
    ("sold", "boolean", lambda: _random.random() < 0.3),
    ("color", "category", lambda: _random.choice(_words)),
    ("region", "category", lambda: f"R{_random.randrange(250)}"),
    ("tags", "categories", lambda: _random.sample(_words, _random.randint(1, 4))),
    ("topics", "categories", lambda: [f"T{_random.randrange(400)}" for _ in range(3)]),
    ("founded", "date", lambda: Date.from_ordinal(_random.randrange(730_000, 740_000))),
    ("opens", "time", lambda: Time(_random.randrange(24))),
    ("lifetime", "duration", lambda: Duration(minutes=_random.randrange(500))),
    ("location", "point", lambda: WGS84Point((_random.uniform(-9, 9), _random.uniform(40, 60)))),
    ("summary", "text", lambda: " ".join(_random.sample(_words, 5))),
    ("title", "string", lambda: " ".join(_random.sample(_words, 3))),
]

EXAMPLES = [
    (name, feature_type, [generate_value() for _ in range(300)])
    for name, feature_type, generate_value in _generators
]
