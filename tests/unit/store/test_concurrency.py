"""The prefetching map through which the store overlaps its statements."""

import itertools
import threading

import pytest

from hopvec.utils.concurrency import map_concurrently


@pytest.mark.parametrize("item_count", [0, 1, 2, 20])
def test_results_keep_item_order(item_count):
    assert list(map_concurrently(str, range(item_count))) == list(map(str, range(item_count)))


def test_single_item_runs_on_calling_thread():
    assert list(map_concurrently(lambda _: threading.get_ident(), [0])) == [threading.get_ident()]


def test_calls_overlap_up_to_thread_count():
    barrier = threading.Barrier(3, timeout=10)
    assert sorted(map_concurrently(lambda _: barrier.wait(), range(3), 3)) == [0, 1, 2]


def test_prefetch_is_bounded_by_thread_count():
    items = itertools.count()
    assert next(map_concurrently(str, items, 3)) == "0"
    assert next(items) == 4


def test_exception_is_raised_in_place_of_result():
    results = map_concurrently(int, ["1", "invalid", "3"])
    assert next(results) == 1
    with pytest.raises(ValueError, match="invalid"):
        next(results)
