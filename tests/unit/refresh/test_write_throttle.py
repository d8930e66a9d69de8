"""The priority of new nodes over other writes."""

import time
from concurrent.futures import ThreadPoolExecutor

from hopvec.refresh.write_throttle import WriteThrottle


def measure_wait(throttle):
    start_time = time.monotonic()
    with throttle.run_low_priority():
        return time.monotonic() - start_time


def test_low_priority_write_waits_for_high_priority_work():
    throttle = WriteThrottle(max_wait_seconds=60)
    with ThreadPoolExecutor(1) as pool:
        with throttle.run_high_priority():
            write = pool.submit(measure_wait, throttle)
            time.sleep(0.05)
            assert not write.done()
        assert write.result(10) < 10


def test_low_priority_write_is_not_starved():
    throttle = WriteThrottle(max_wait_seconds=0.05)
    with throttle.run_high_priority():
        assert 0.04 < measure_wait(throttle) < 10


def test_stalled_write_does_not_block_the_next():
    throttle = WriteThrottle(stall_seconds=0.1)
    with throttle.run_high_priority():
        pass
    with ThreadPoolExecutor(1) as pool, throttle.run_low_priority():
        assert pool.submit(measure_wait, throttle).result(10) < 10
