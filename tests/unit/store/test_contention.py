"""The batch sizes that follow from samples of the application's open transactions."""

import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopvec.store.contention import Activity, ContentionMonitor, ContentionPolicy

POLICY = ContentionPolicy()


class SampleRecorder:
    """A monitor on a clock that advances with each sample."""

    def __init__(self):
        self.now, self._ids = 0.0, itertools.count()
        self._monitor = ContentionMonitor(POLICY, lambda: self.now)

    def create_activity(self, lock_count, **flags):
        return Activity(f"tx-{next(self._ids)}", lock_count, **flags)

    def record_sample(self, *transactions, after_seconds=0.02):
        self.now += after_seconds
        self._monitor.record_sample(transactions)
        return self._monitor.get_contention()


def test_readers_and_closing_transactions_do_not_limit_batch_size():
    recorder = SampleRecorder()
    contention = recorder.record_sample(
        recorder.create_activity(4, is_reader=True),
        recorder.create_activity(9000, is_closing=True),
        recorder.create_activity(1),
    )
    assert contention.is_quiet
    assert contention.get_batch_size(5000, 1) == 5000


@pytest.mark.parametrize(("lock_count", "is_bulk"), [(1, True), (200, False)])
def test_bulk_statement_limits_batch_size_until_cooldown_ends(lock_count, is_bulk):
    recorder = SampleRecorder()
    for growth in (0, 1):
        contention = recorder.record_sample(Activity("bulk", lock_count + growth, is_bulk=is_bulk))
    assert contention.get_batch_size(50_000, 0.01) == 1
    sizes = [
        recorder.record_sample(after_seconds=seconds).max_batch_size for seconds in (1, 2, 50, 10)
    ]
    assert sizes == [1, 20, 20, math.inf]


def test_small_writes_keep_batch_size_large():
    recorder = SampleRecorder()
    for index in range(200):
        contention = recorder.record_sample(*[recorder.create_activity(3)] * (index % 10 == 0))
    assert contention.pressure == pytest.approx(0.9)
    assert contention.get_batch_size(20_000, 1) == 666
    assert contention.pause_factor == 0
    quiescent_attempt = contention.plan_attempt(0)
    assert (quiescent_attempt.get_batch_size(20_000, 1), quiescent_attempt.max_lock_count) == (
        2108,
        -1,
    )


def test_multi_statement_transactions_reduce_batch_size():
    def get_batch_size(lock_counts):
        recorder = SampleRecorder()
        for index in range(10):
            for lock_count in lock_counts:
                contention = recorder.record_sample(
                    Activity(f"tx-{index}", lock_count, is_idle=True)
                )
        return contention.get_batch_size(20_000, 1)

    assert (get_batch_size([4, 4]), get_batch_size([3, 4])) == (126, 23)


def test_lock_count_outlier_limits_only_next_batch():
    recorder = SampleRecorder()
    for lock_count in [10] * 20 + [600]:
        contention = recorder.record_sample(recorder.create_activity(lock_count))
    assert contention.get_batch_size(20_000, 1) == 2
    assert recorder.record_sample(recorder.create_activity(10)).get_batch_size(20_000, 1) == 63


def test_dormant_transaction_is_ignored_until_next_lock():
    recorder, holder = SampleRecorder(), Activity("holder", 5000, is_idle=True)
    assert recorder.record_sample(holder).get_batch_size(5000, 1) == 1
    contention = recorder.record_sample(holder, after_seconds=61)
    assert contention.dormant_lock_counts == {"holder": 5000}
    assert contention.get_batch_size(5000, 1) == 5000
    contention = recorder.record_sample(Activity("holder", 5001))
    assert (contention.dormant_lock_counts, contention.get_batch_size(5000, 1)) == ({}, 1)


@given(
    samples=st.lists(st.lists(st.integers(0, 199), max_size=8), min_size=1, max_size=20),
    window_size=st.integers(1, 50_000),
    write_fraction=st.floats(1e-6, 1),
)
def test_batch_is_within_risk_limit_and_finally_admitted(samples, window_size, write_fraction):
    recorder = SampleRecorder()
    for lock_counts in samples:
        contention = recorder.record_sample(*map(recorder.create_activity, lock_counts))
    batch_size = contention.get_batch_size(window_size, write_fraction)
    risk = contention.pressure * write_fraction * (batch_size / window_size) ** 2
    assert 1 <= batch_size <= window_size
    assert batch_size == 1 or risk <= POLICY.max_risk * (1 + 1e-9)
    assert contention.plan_attempt(POLICY.max_quiescent_attempts).max_lock_count >= max(
        samples[-1], default=0
    )
