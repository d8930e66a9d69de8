"""The encoder of each property type."""

import time
from itertools import pairwise

import numpy as np
import pytest
import pytz
from neo4j.spatial import CartesianPoint, WGS84Point
from neo4j.time import Date, DateTime, Duration, Time
from neo4j.vector import Vector
from numpy.testing import assert_allclose, assert_array_equal

from hopvec.errors import InputError
from hopvec.features.encoders.numerical import MAX_LIST_LENGTH
from hopvec.features.text import TEXT_PREFIX_LENGTH
from tests.unit.features.support import ColumnEncoder, compute_cosine, compute_total_variance


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_number_similarity_decreases_with_distance():
    x = ColumnEncoder.fit("number", range(101))(*range(0, 101, 10))
    similarities = [compute_cosine(x[0], row) for row in x[:8]]
    assert all(nearer > farther for nearer, farther in pairwise(similarities))


def test_number_encoding_ignores_storage_type():
    x = ColumnEncoder.fit("number", range(0, 3000, 7))(1200, 1200.0, "1200", " 1.2e3 ", "$1,200.00")
    assert x[0].any()
    assert (x == x[0]).all()


@pytest.mark.parametrize(
    "missing_value",
    [None, float("nan"), float("inf"), -float("inf"), "NULL", "none", "", "1,2", [1], b"1"],
)
def test_missing_number_is_zero_and_excluded_from_statistics(missing_value):
    column = ColumnEncoder.fit("number", [*range(50), *[missing_value] * 50])
    encoded = column.encode([missing_value, 7])
    assert not encoded.x[0].any()
    assert not encoded.encoding_errors
    assert_allclose(encoded.x[1], ColumnEncoder.fit("number", range(50))(7)[0], atol=1e-6)


def test_outlier_does_not_compress_other_numbers():
    clean_rows = ColumnEncoder.fit("number", range(200))(10, 100, 190)
    outlier_rows = ColumnEncoder.fit("number", [*range(200), 1.7e308, -1.7e308])(10, 100, 190)
    assert_allclose(outlier_rows, clean_rows, atol=0.05)


def test_skewed_numbers_stay_distinct_at_low_end(random):
    column = ColumnEncoder.fit("number", random.lognormal(0, 5, 2000).tolist())
    small, larger = column(0.01, 1.0)
    assert np.linalg.norm(small - larger) > 0.5


def test_large_numbers_keep_small_differences():
    start = 1_700_000_000_000
    early, late = ColumnEncoder.fit("number", range(start, start + 100))(start + 5, start + 95)
    assert compute_cosine(early, late) < 0


def test_sparse_numbers_keep_order():
    zero, few, many = ColumnEncoder.fit("number", [0] * 5000 + list(range(1, 40)))(0, 2, 38)
    assert np.linalg.norm(zero) < 0.1
    assert compute_cosine(few, many) < 0.99


def test_boolean_accepts_all_spellings():
    x = ColumnEncoder.fit("boolean", [True, False])(
        True, 1, "TRUE", "yes", False, 0.0, "no", None, 2
    )
    assert x[:, 0].tolist() == [1, 1, 1, 1, -1, -1, -1, 0, 0]


def test_rare_boolean_is_clipped():
    assert ColumnEncoder.fit("boolean", [True] + [False] * 9999)(True)[0, 0] == pytest.approx(5)


def test_na_is_category_and_null_is_missing():
    x = ColumnEncoder.fit("category", ["NA", "US", "NULL", ""])("NA", "US", "NULL", "", None)
    assert_allclose(x, np.array([[1, -1], [-1, 1], [0, 0], [0, 0], [0, 0]]) / 2**0.5, atol=1e-6)


def test_category_ignores_storage_type_except_boolean():
    large_integer = 2**53
    x = ColumnEncoder.fit("category", [1, True, large_integer, large_integer + 1])(
        1, 1.0, "1", True, "true", large_integer, large_integer + 1
    )
    assert x.argmax(axis=1).tolist() == [0, 0, 0, 3, 3, 1, 2]


def test_unseen_category_is_equidistant_from_known_ones():
    column = ColumnEncoder.fit("category", list("abcd"))
    encoded = column.encode(["new", *"abcd"])
    distances = np.linalg.norm(encoded.x[1:] - encoded.x[0], axis=1)
    assert_allclose(distances, (4 / 3) ** 0.5, rtol=1e-5)
    assert not encoded.encoding_errors


def test_high_cardinality_category_has_bounded_width():
    names = [f"region {number}" for number in range(3000)]
    column = ColumnEncoder.fit("category", names)
    x = column(*names[:500], "first seen later")
    assert column.encoder.width == 128
    assert_allclose(np.diag(x @ x.T), 1, atol=0.05)
    assert np.triu(x @ x.T, 1).max() < 0.5


@pytest.mark.parametrize("extra_category_count", [0, 500])
def test_category_list_similarity_follows_overlap(extra_category_count):
    column = ColumnEncoder.fit(
        "categories", [[name] for name in [*"abcdefgh", *map(str, range(extra_category_count))]]
    )
    x = column(["a", "b"], ["b", "a", "a"], "a|b", "b, a", ["a", "c"], ["d", "e"], [])
    assert (x[:4] == x[0]).all()
    assert compute_cosine(x[0], x[4]) > compute_cosine(x[0], x[5]) + 0.25
    assert not x[6].any()


def test_date_encoding_ignores_storage_type_and_time_zone(monkeypatch):
    column = ColumnEncoder.fit("date", [Date(2024, 3, day) for day in range(1, 20)])
    representations = [
        Date(2024, 3, 5),
        DateTime(2024, 3, 5),
        pytz.timezone("Asia/Tokyo").localize(DateTime(2024, 3, 5, 9)),
        "2024-03-05",
        "2024-03-04T19:00:00-05:00",
        "2024-03-05 00:00:00.000",
    ]
    expected = column(representations[0])[0]
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/Denver")
        time.tzset()
        x = column(*representations)
    time.tzset()
    assert expected.any()
    assert (x == expected).all()


def test_date_uses_configured_format():
    column = ColumnEncoder.fit(
        "date", [f"{day}/03/2024" for day in range(1, 20)], format="%d/%m/%Y"
    )
    text, native, unparsable = column("05/03/2024", Date(2024, 3, 5), "soon")
    assert text.any()
    assert_array_equal(text, native)
    assert not unparsable.any()


def test_time_is_continuous_at_midnight():
    column = ColumnEncoder.fit("time", [Time(hour) for hour in range(24)])
    late, early, noon = column(Time(23, 59), "00:01", Time(12, tzinfo=pytz.FixedOffset(60)))
    assert compute_cosine(late, early) > 0.99
    assert compute_cosine(late, noon) < -0.99


def test_duration_is_encoded_by_length():
    column = ColumnEncoder.fit("duration", [Duration(days=days) for days in range(60)])
    x = column(Duration(days=2), Duration(hours=48), Duration(months=1), Duration(days=30))
    assert_array_equal(x[0], x[1])
    assert compute_cosine(x[2], x[3]) > 0.99 > compute_cosine(x[0], x[3])


def test_geographic_point_is_continuous_at_date_line(random):
    points = [WGS84Point(location) for location in random.uniform((-180, -80), (180, 80), (500, 2))]
    east, west, opposite = ColumnEncoder.fit("point", points)(
        WGS84Point((179.9, 10)), WGS84Point((-179.9, 10, 300)), WGS84Point((0, -10))
    )
    assert compute_cosine(east, west) > 0.99
    assert compute_cosine(east, opposite) < 0


def test_cartesian_point_similarity_follows_distance(random):
    column = ColumnEncoder.fit("point", list(map(CartesianPoint, random.uniform(0, 100, (300, 2)))))
    here, near, far = column(*map(CartesianPoint, [(10, 10), (12, 9), (90, 90)]))
    assert compute_cosine(here, near) > 0.99
    assert compute_cosine(here, far) < 0


def test_bag_of_words_is_scaled_uniformly(random):
    bags = (random.random((300, 400)) < np.geomspace(0.5, 0.002, 400)).astype(int)
    column = ColumnEncoder.fit("numbers", bags.tolist())
    uncentered = column(*bags.tolist()) + column.encoder.center
    assert_allclose(uncentered, bags / compute_total_variance(bags) ** 0.5, atol=1e-6)


@pytest.mark.parametrize("length", [2, 20])
def test_mixed_scale_list_has_equal_variances(random, length):
    rows = random.normal(1, 0.1, (500, length)) * np.geomspace(180, 1e9, length)
    x = ColumnEncoder.fit("numbers", rows.tolist())(*rows.tolist())
    variance_by_index = x.var(axis=0).reshape(2, length).sum(axis=0)
    assert_allclose(variance_by_index, 1 / length, rtol=0.2)


@pytest.mark.parametrize("length", [3, 300])
def test_list_encoding_ignores_storage_type(random, length):
    rows = random.integers(0, 9, (50, length)).tolist()
    first = rows[0]
    floats = list(map(float, first))
    representations = [first, floats, list(map(str, first)), str(first), Vector(floats, "f32")]
    x = ColumnEncoder.fit("numbers", rows)(*representations, Vector(first, "i8"))
    assert x[0].any()
    assert (x == x[0]).all()


@pytest.mark.parametrize("length", [3, 300])
def test_wrong_list_length_gives_encoding_error(random, length):
    rows = [*random.random((20, length)).tolist(), [1.0, 2.0], [], None]
    encoded = ColumnEncoder.fit("numbers", rows).encode(rows)
    assert encoded.encoding_errors == {
        20: f"'value' should be a list of {length} numbers, but has 2"
    }
    assert not encoded.x[20:].any()


def test_non_finite_embedding_entries_leave_other_rows_unchanged(random):
    rows = random.normal(size=(200, 64)).tolist()
    clean = ColumnEncoder.fit("numbers", rows)(*rows)
    rows[0][0], rows[1][0], rows[2][0] = float("nan"), float("inf"), 1e300
    x = ColumnEncoder.fit("numbers", rows)(*rows)
    assert x[0, 0] == x[1, 0] == 0
    assert np.linalg.norm(x[2]) <= 5
    assert min(map(compute_cosine, x[3:], clean[3:], strict=True)) > 0.99


def test_list_over_max_length_is_rejected():
    with pytest.raises(InputError, match="lists of 16,385 numbers, and the limit is 16,384"):
        ColumnEncoder.fit("numbers", [[0.0] * (MAX_LIST_LENGTH + 1)])


TEXTS = [
    f"the {animal} {verb} in the {location}"
    for animal in ("fox", "owl", "hare", "otter")
    for verb in ("sleeps", "hunts", "hides")
    for location in ("forest", "meadow", "river")
]


def test_text_similarity_follows_rare_words():
    fox, same, same_keywords, same_stop_word, empty = ColumnEncoder.fit("text", TEXTS)(
        "the fox hunts", "The FOX, hunts!", "a fox hunts", "the owl sleeps", " ... "
    )
    assert_array_equal(fox, same)
    assert compute_cosine(fox, same_keywords) > 0.6 > compute_cosine(fox, same_stop_word)
    assert not empty.any()


def test_unspaced_text_is_tokenized():
    texts = ["东京的天气很好", "北京的天气很冷", "我喜欢吃面条", "他喜欢吃米饭"]
    x = ColumnEncoder.fit("text", texts)(*texts)
    assert compute_cosine(x[0], x[1]) > compute_cosine(x[0], x[2]) + 0.3


def test_long_text_is_truncated():
    start = "fox " * (TEXT_PREFIX_LENGTH // 4)
    assert_array_equal(*ColumnEncoder.fit("text", TEXTS)(start + "owl", start + "hare"))


def test_text_over_max_length_gives_encoding_error():
    encoded = ColumnEncoder.fit("text", TEXTS).encode(["fox", "x" * 1_000_001])
    assert encoded.encoding_errors == {
        1: "'value' has 1,000,001 characters, and the limit is 1,000,000"
    }
    assert not encoded.x[1].any()
