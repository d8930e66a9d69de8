"""`wait_while`."""

from hopvec.utils.polling import wait_while


def test_wait_while_returns_first_falsy_result():
    assert wait_while([None, 0, 1, 2].pop, 60, interval_seconds=0) == 0


def test_wait_while_returns_pending_result_after_timeout():
    assert wait_while(lambda: ["job"], 0) == ["job"]
