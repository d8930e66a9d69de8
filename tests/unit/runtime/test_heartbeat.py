"""Lease renewal, without a server."""

from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.heartbeat import Heartbeat
from hopvec.runtime.worker_store import WorkerStore
from hopvec.store.worker_registry import LeaseRenewal, WorkerInfo
from tests.unit.runtime.support import FakeClock, create_claim, create_embedding, create_mock


def test_lease_is_renewed_only_while_its_task_makes_progress():
    store, clock = create_mock(WorkerStore), FakeClock()
    config = WorkerConfig(stall_timeout_seconds=100)
    heartbeat = Heartbeat(
        store, WorkerInfo("id", "host", "cpu"), config, lambda: ["other: no model"], clock
    )

    def send_heartbeat(delay_seconds):
        clock.seconds += delay_seconds
        assert heartbeat.send_heartbeat() < config.lease_seconds / 2
        worker, renewals = store.send_heartbeat.call_args.args
        assert worker.list_errors("other") == ["no model"]
        return renewals, worker.list_errors("items")

    with heartbeat.keep_lease(create_claim(create_embedding(), (7, 8))) as progress:
        assert send_heartbeat(99) == ([LeaseRenewal("items", "lease-7", [7, 8], None)], [])
        progress("Training", 1, 4)
        renewal = LeaseRenewal("items", "lease-7", [7, 8], '["Training",1,4]')
        assert send_heartbeat(99) == ([renewal], [])
        assert heartbeat.has_renewable_leases()
        renewals, (error,) = send_heartbeat(2)
        assert renewals == []
        assert "no progress for 100 s" in error
        assert not heartbeat.has_renewable_leases()
    assert send_heartbeat(0) == ([], [])
