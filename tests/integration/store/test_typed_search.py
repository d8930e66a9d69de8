"""Keys and filters match stored values of every type, given as text or as Python values."""

import enum
import json
import shlex
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from neo4j.exceptions import Neo4jError
from neo4j.spatial import CartesianPoint, WGS84Point
from neo4j.time import Date, Duration

from hopvec.api import Neighbour
from hopvec.definition import Label
from hopvec.errors import InputError, NotFoundError
from hopvec.store.literals import format_literal
from hopvec.store.matching import build_key_matcher, convert_to_storable, supports_uuid
from hopvec.store.server_info import get_server_info
from hopvec_cypher import cypher
from tests.support.module_fixtures import open_module_context

pytestmark = pytest.mark.core

LOWER_UUID = UUID("550e8400-e29b-41d4-a716-446655440000")
UPPER_UUID = UUID("6ba7b810-9dad-11d1-80b4-00c04fd430c8")
PARIS = ZoneInfo("Europe/Paris")


class Tier(enum.Enum):
    GOLD = "gold"
    SEVEN = 7


# Each stored value, in Cypher, with the inputs that must match it and no other stored value.
CASES = {
    "date('2024-01-05')": [
        "2024-01-05",
        " 2024-01-05 ",
        date(2024, 1, 5),
        datetime(2024, 1, 5),
        Date(2024, 1, 5),
        np.datetime64("2024-01-05"),
    ],
    "datetime('2024-02-01T10:00Z')": [
        "2024-02-01T10:00:00Z",
        "2024-02-01 10:00",
        "2024-02-01T11:00+01:00",
        datetime(2024, 2, 1, 11, tzinfo=PARIS),
    ],
    "datetime('2024-02-01T10:00:00.000000001Z')": [
        "2024-02-01T10:00:00.000000001Z",
        np.datetime64("2024-02-01T10:00:00.000000001"),
    ],
    "datetime('2024-10-27T02:30+01:00[Europe/Paris]')": [
        "2024-10-27T01:30Z",
        "2024-10-27T02:30:00+01:00[Europe/Paris]",
        datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=PARIS),
    ],
    "datetime('2024-10-27T02:30+02:00[Europe/Paris]')": ["2024-10-27T02:30[Europe/Paris]"],
    "datetime('2024-03-01')": ["2024-03-01", date(2024, 3, 1)],
    "datetime('9999-12-31T23:59:59Z')": ["9999-12-31T23:59:59Z"],
    "localdatetime('2024-04-01T10:00:00.5')": [
        "2024-04-01 10:00:00.500",
        datetime(2024, 4, 1, 10, 0, 0, 500_000),
    ],
    "localtime('09:30')": ["09:30", "9:30:00", time(9, 30)],
    "time('10:45')": ["10:45", "10:45Z", time(10, 45, tzinfo=UTC)],
    "time('11:15-05:00')": ["11:15-05:00", time(11, 15, tzinfo=timezone(timedelta(hours=-5)))],
    "duration('PT36H')": ["PT36H", "P1DT12H", timedelta(hours=36), np.timedelta64(36, "h")],
    "duration('P1Y2M')": ["P1Y2M", "p14m", Duration(months=14)],
    "duration('-PT1.5S')": ["-PT1.5S", timedelta(seconds=-1.5)],
    "point({x: 1, y: 200})": ["point({x: 1, y: 200})", "POINT(1 200)", CartesianPoint((1, 200))],
    "point({latitude: 41.9, longitude: 12.5})": [
        "point({latitude: 41.9, longitude: 12.5})",
        "point({srid:4326, x:12.5, y:41.9})",
        "12.5, 41.9",
        WGS84Point((12.5, 41.9)),
    ],
    "true": ["true", "True", " TRUE", "yes", True, np.True_],
    "7": ["7", "7.0", "+7", " 7 ", "07", 7, 7.0, np.int16(7), Decimal("7.00"), Tier.SEVEN],
    "9007199254740993": ["9007199254740993", "9007199254740993.0", Decimal(2**53 + 1)],
    "19.99": ["19.99", "1.999e1", Decimal("19.99"), np.float32(19.99), np.float64(19.99)],
    "3.0": ["3", "3.0", 3],
    "'0042'": ["0042", " 0042"],
    "'58'": ["58", 58, np.int64(58)],
    "'99999999999999999999'": ["99999999999999999999", 10**20 - 1],
    "'gold'": ["gold", Tier.GOLD, np.str_("gold")],
    "' padded '": [" padded "],
    "'2023-05-06'": ["2023-05-06", date(2023, 5, 6)],
    "'2023-05-07T08:09:10.000Z'": [datetime(2023, 5, 7, 10, 9, 10, tzinfo=PARIS)],
    "'2023-05-08 08:09:10'": [datetime(2023, 5, 8, 8, 9, 10)],
    f"'{LOWER_UUID}'": [LOWER_UUID, str(LOWER_UUID).upper(), LOWER_UUID.hex],
    f"'{str(UPPER_UUID).upper()}'": [UPPER_UUID, str(UPPER_UUID)],
}
NODE_COUNT = len(CASES)
INPUTS = [(index, value) for index, values in enumerate(CASES.values()) for value in values]


@pytest.fixture(scope="module")
def context(servers):
    """One `T` node for each case, and a `Source` node from which to search them all."""
    with open_module_context(servers) as context:
        context.graph.run("CREATE CONSTRAINT FOR (n:T) REQUIRE n.k IS UNIQUE")
        context.graph.run_without_trigger(
            f"WITH [{', '.join(CASES)}] AS keys UNWIND range(0, size(keys) - 1) AS i "
            "CREATE (:T {k: keys[i], x: sin(i), y: cos(2 * i), value: keys[i], list: [keys[i]], "
            "tenant: ['a', 'b', 'c', null][i % 4], "
            "opened: date('2020-01-01') + duration({days: i % 3})})"
        )
        context.graph.run_without_trigger(
            "CREATE (:Source {k: 'source', x: 0.5}), (:Source {k: 'other', x: 1})"
        )
        context.graph.run_without_trigger(
            "MATCH (a:T {k: 'gold'}), (b:Source) CREATE (a)-[:R]->(b)"
        )
        context.client.create("t", ["T", "Source"], keys="k", features=["x", "y"], trigger=False)
        context.client.train("t", method="untrained", dim=8)
        context.client.backfill("t")
        yield context


@pytest.fixture(scope="module")
def stored_keys(context):
    return [context.graph.fetch_value(f"RETURN {expression}") for expression in CASES]


def find_source_key(context, key):
    """Return the text of the key that `key` resolves to: the only key missing from the hits."""
    hits = context.client.similar("t", key, 100, label="T")
    all_keys = context.graph.fetch_value("MATCH (n:T) RETURN collect(n.k)")
    (source_key,) = set(map(format_literal, all_keys)) - {format_literal(hit.key) for hit in hits}
    return source_key


def search_with_filter(context, **where):
    hits = context.client.similar("t", "source", 100, among="T", where=where)
    return sorted(format_literal(hit.key) for hit in hits)


@pytest.mark.parametrize(("index", "value"), INPUTS, ids=repr)
def test_value_matches_as_key_filter_and_list_item(context, stored_keys, index, value):
    expected_key = format_literal(stored_keys[index])
    assert find_source_key(context, value) == expected_key
    assert search_with_filter(context, value=value) == [expected_key]
    assert search_with_filter(context, list=value) == [expected_key]


def test_embed_resolves_neighbor_key_of_every_type(context, stored_keys):
    def embed_node(neighbor_key):
        neighbor = Neighbour(neighbor_key, label="T")
        return context.client.embed("t", "new", {"x": 0.1}, [neighbor], label="T")

    expected_vectors = [embed_node(key) for key in stored_keys]
    assert len({vector.tobytes() for vector in expected_vectors}) == NODE_COUNT
    for index, value in INPUTS:
        assert np.array_equal(embed_node(value), expected_vectors[index]), value


def test_embed_converts_python_values(context):
    def embed_node(key, x):
        return context.client.embed("t", key, {"x": x}, label="T").tolist()

    zoned_datetime = datetime(2024, 7, 1, 12, tzinfo=PARIS)
    assert embed_node(zoned_datetime, 1) == embed_node(
        context.graph.fetch_value("RETURN datetime('2024-07-01T12:00[Europe/Paris]')"), 1
    )
    assert embed_node(UUID(int=5), Decimal("0.25")) == embed_node(str(UUID(int=5)), 0.25)
    assert (
        embed_node(Decimal(12), Tier.SEVEN)
        == embed_node(np.int32(12), 7)
        == embed_node(12, 7)
        != embed_node(12, 0)
    )


@pytest.mark.parametrize("key", ["2024-01-05", date(2023, 5, 6), "7", 58, UPPER_UUID, Tier.GOLD])
def test_embed_rejects_stored_key_in_another_type(context, key):
    with pytest.raises(InputError, match="is stored already"):
        context.client.embed("t", key, label="T")


def test_embed_accepts_key_with_different_text(context):
    vector = context.client.embed("t", "007", {"x": 0.1}, label="T")
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_printed_keys_are_accepted_as_keys(context):
    hits = context.cli.run_json("similar t source --among T -k 100")
    printed_keys = [hit["key"] for hit in hits]
    assert {"2024-01-05", "P1Y2M", "point({x: 1.0, y: 200.0})", 7, 19.99, True} <= {*printed_keys}
    assert "2024-10-27T02:30:00+01:00[Europe/Paris]" in printed_keys
    table = context.cli("similar t source --among T -k 100").stdout
    for key in printed_keys:
        text = format_literal(key)
        assert f"T  {text}" in table
        output = context.cli(f"similar t -k 100 --label T --json -- {shlex.quote(text)}").stdout
        assert [key] == [
            printed_key for printed_key in printed_keys if printed_key not in read_keys(output)
        ]


def read_keys(output):
    return [hit["key"] for hit in json.loads(output)]


def test_cli_filters_by_date(context):
    hits = context.cli.run_json("similar t source --among T -k 100 --where opened=2020-01-02")
    assert len(hits) == len(range(1, NODE_COUNT, 3))
    error = context.cli.run_failing("similar t source --among T --where opened=02/01/2020", 2)
    assert "'02/01/2020'" in error and "Write it like 2020-01-01" in error
    assert context.cli.run_json("similar t source --among T --where opened=2020-01-09") == []


def test_exact_key_takes_precedence(context):
    context.graph.run_without_trigger(
        "UNWIND ['007', datetime('2024-02-01T11:00+01:00')] AS key MATCH (n:T {k: 'gold'}) "
        "CREATE (copy:T:Copy {k: key, t_v1: n.t_v1})"
    )
    try:
        for key in ("007", "7", "2024-02-01T11:00:00+01:00", "2024-02-01T10:00:00Z"):
            assert find_source_key(context, key) == key
        with pytest.raises(InputError, match="Several nodes"):
            context.client.similar("t", "2024-02-01T12:00+02:00")
    finally:
        context.graph.run_without_trigger("MATCH (n:Copy) DELETE n")


def test_collection_matches_any_item(context, stored_keys):
    def get_keys(*remainders):
        return sorted(
            format_literal(key) for index, key in enumerate(stored_keys) if index % 4 in remainders
        )

    for tenants in (["a", "b"], ("a", "b"), {"a", "b"}, np.array(["a", "b"]), ["a", "b", "z"]):
        assert search_with_filter(context, tenant=tenants) == get_keys(0, 1)
    assert search_with_filter(context, tenant=None) == get_keys(3)
    assert search_with_filter(context, tenant=["c", None]) == get_keys(2, 3)
    assert search_with_filter(context, tenant=[]) == []
    assert search_with_filter(context, tenant=["a", "b"], value=["2024-01-05", "09:31"]) == [
        "2024-01-05"
    ]


def test_unsupported_value_is_rejected(context):
    with pytest.raises(InputError, match="filter on 'tenant' has the value"):
        search_with_filter(context, tenant={"gt": 1})
    with pytest.raises(InputError, match="key"):
        context.client.similar("t", {"gt": 1})


@pytest.mark.parametrize(
    "key",
    [
        "",
        "2024-02-30",
        "0001-01-01T00:00+01:00",
        "2024-01-01T10:00+23:00",
        "2024-01-01T10:00[No/Where]",
        "10:00+23:00",
        "P99999999999999999999Y",
        "P9223372036854775807D",
        "1e999999999999999999999",
        "point({latitude: 91, longitude: 0})",
        "point({x: 1})",
        "42",
        "nan",
    ],
)
def test_malformed_literal_is_treated_as_string(context, key):
    with pytest.raises(NotFoundError, match="no such node"):
        context.client.similar("t", key)


@pytest.mark.parametrize("key", ["7", "2024-01-05", "2024-02-01T10:00Z", "1,2", LOWER_UUID])
def test_key_lookup_uses_index_seek(context, key):
    def list_operators(plan):
        children = [name for child in plan.get("children", []) for name in list_operators(child)]
        return [plan["operatorType"], *children]

    matcher = build_key_matcher(context.client.db, key)
    label, has_ranges = Label("T", "k"), bool(matcher.ranges)
    names = {"label": label, "has_ranges": has_ranges}
    for statement in (
        cypher(
            "search/find_similar",
            among=label,
            secondary_label=None,
            filtered_properties=(),
            exact=False,
            **names,
        ),
        cypher("graph/find_by_key", **names),
    ):
        parameters = {"key": matcher.to_parameter(), "keys": [matcher.to_parameter()], "k": 10}
        result = context.graph.driver.execute_query(f"CYPHER 5 EXPLAIN {statement}", parameters)
        operators = list_operators(result.summary.plan)
        assert not [name for name in operators if "Scan" in name]
        assert any("SeekByRange" in name for name in operators) == has_ranges


def test_native_uuid_is_matched(context):
    if not supports_uuid(context.client.db):
        pytest.skip("the UUID type needs HOPVEC_TEST_NEO4J=2026.10")
    native_uuid = UUID(int=2**100 + 0xABC)
    for value in (native_uuid, str(native_uuid), str(native_uuid).upper()):
        matcher = build_key_matcher(context.client.db, value)
        statement = "CYPHER 25 RETURN uuid($text) IN $values"
        assert context.graph.fetch_value(statement, text=str(native_uuid), values=matcher.values)
    try:
        context.graph.run_without_trigger(
            "MATCH (n:T {k: 'gold'}) CREATE (:T:Copy {k: $key, value: $key, t_v1: n.t_v1})",
            key=native_uuid,
        )
    except Neo4jError as error:
        pytest.skip(f"this server's store format cannot hold a UUID: {error.message}")
    try:
        for value in (native_uuid, str(native_uuid).upper()):
            assert find_source_key(context, value) == str(native_uuid)
            assert search_with_filter(context, value=value) == [str(native_uuid)]
    finally:
        context.graph.run_without_trigger("MATCH (n:Copy) DELETE n")


def test_filtering_index_returns_same_hits(context):
    if get_server_info(context.client.db).version.startswith("5."):
        pytest.skip("indexes filter from Neo4j 2026 on")
    filters = [{"value": value} for _, value in INPUTS]
    filters += [{"tenant": ["c", None]}, {"tenant": ["a", "b"]}, {"opened": "2020-01-02"}]
    expected_keys = [search_with_filter(context, **where) for where in filters]
    context.graph.run(
        "CYPHER 25 CREATE VECTOR INDEX mine FOR (n:T) ON n.t_v1 WITH [n.value, n.tenant, n.opened]"
    )
    context.graph.run("CALL db.awaitIndexes()")
    try:
        assert [search_with_filter(context, **where) for where in filters] == expected_keys
    finally:
        context.graph.run("DROP INDEX mine")


OFFSETS = st.none() | st.integers(-18 * 60, 18 * 60).map(
    lambda minutes: timezone(timedelta(minutes=minutes))
)
COORDINATES = st.lists(st.floats(-90, 90), min_size=2, max_size=3)
STORABLE_VALUES = st.one_of(
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.text(),
    st.text("0123456789-+:.,TZPe ", max_size=25),
    st.dates(),
    st.times(timezones=OFFSETS),
    st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=OFFSETS),
    st.datetimes(datetime(1980, 1, 1), datetime(2035, 1, 1)).map(
        lambda value: value.replace(tzinfo=UTC).astimezone(PARIS)
    ),
    st.builds(
        Duration, **dict.fromkeys(["months", "days", "nanoseconds"], st.integers(-(10**9), 10**9))
    ),
    COORDINATES.map(CartesianPoint),
    COORDINATES.map(WGS84Point),
)


@settings(max_examples=120)
@given(STORABLE_VALUES)
@example(4.334809444989351e16)
def test_every_value_matches_itself_and_its_text(context, value):
    parameter = convert_to_storable(context.client.db, value)
    stored_value, cypher_text = context.graph.run("RETURN $v, toString($v)", v=parameter)[0]
    for key in (value, stored_value, format_literal(stored_value), cypher_text):
        matcher = build_key_matcher(context.client.db, key)
        assert context.graph.fetch_value(
            "RETURN $v IN $m.values OR any(r IN $m.ranges WHERE r[0] <= $v <= r[1])",
            v=parameter,
            m=matcher.to_parameter(),
        ), key
