"""The division of a worker's concurrency among its queues."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.slots import SlotPool
from hopvec_cypher.enums import QueueName

REFRESH, BACKFILL, TRAIN = QueueName


@pytest.mark.parametrize(
    ("queues", "concurrency", "expected_counts"),
    [
        ((REFRESH, BACKFILL, TRAIN), 3, {TRAIN: 1, BACKFILL: 1, REFRESH: 1}),
        ((REFRESH, BACKFILL, TRAIN), 6, {TRAIN: 1, BACKFILL: 4, REFRESH: 1}),
        ((REFRESH,), 4, {REFRESH: 4}),
        ((BACKFILL, TRAIN), 3, {TRAIN: 1, BACKFILL: 2}),
        ((REFRESH, BACKFILL, TRAIN), 1, {TRAIN: 1}),
    ],
)
def test_long_tasks_leave_a_slot_for_refresh(queues, concurrency, expected_counts):
    slots = SlotPool(WorkerConfig(queues=queues, concurrency=concurrency))
    requests = [queue for queue in (TRAIN, BACKFILL, REFRESH) for _ in range(10)]
    assert Counter(filter(slots.try_acquire, requests)) == expected_counts


@given(
    queues=st.sets(st.sampled_from(QueueName), min_size=1),
    concurrency=st.integers(1, 5),
    steps=st.lists(st.tuples(st.sampled_from(QueueName), st.booleans())),
)
def test_limits_hold_for_any_sequence(queues, concurrency, steps):
    slots, counts = SlotPool(WorkerConfig(queues=tuple(queues), concurrency=concurrency)), Counter()
    for queue, is_release in steps:
        if is_release and counts[queue]:
            slots.release(queue)
            counts[queue] -= 1
        else:
            must_succeed = queue in queues and not counts.total()
            is_acquired = slots.try_acquire(queue)
            assert is_acquired or not must_succeed
            counts[queue] += is_acquired
        assert counts.total() <= concurrency and counts[TRAIN] <= 1
        assert set(+counts) <= queues
        assert slots.wait_until_idle(0) == (not counts.total())
