"""The maintenance loop, without a server."""

from unittest.mock import Mock

import pytest
from prometheus_client import REGISTRY

from hopvec.errors import ServerError, UnavailableError
from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.drift_monitor import DriftMonitor
from hopvec.runtime.error_logging import RateLimitedErrorLogger
from hopvec.runtime.maintenance import MaintenanceLoop
from hopvec.runtime.model_loader import ModelLoader
from hopvec.runtime.worker_store import WorkerStore
from hopvec.store.job_queue import QueueSummary
from hopvec.store.node_writer import NodeWriter
from hopvec_cypher.enums import QueueName
from tests.unit.runtime.support import FakeClock, create_embedding, create_mock


@pytest.fixture
def loop():
    loop = MaintenanceLoop(
        store=create_mock(WorkerStore),
        model_loader=create_mock(ModelLoader),
        node_writer=create_mock(NodeWriter),
        run_consistency_step=Mock(return_value=False),
        drift_monitor=create_mock(DriftMonitor),
        flush_workload=Mock(),
        config=WorkerConfig(),
        error_logger=RateLimitedErrorLogger(),
        clock=FakeClock(),
    )
    loop.store.list_embeddings.return_value = [create_embedding("first"), create_embedding("last")]
    loop.store.get_summary.return_value = QueueSummary(3, 1, 4.5, 0, [], [])
    loop.store.ensure_trigger.return_value = loop.model_loader.has_error.return_value = False
    return loop


def test_idle_worker_runs_maintenance_less_often(loop):
    run_times, start_time = [], loop.clock.seconds
    loop.store.get_schema_fingerprint.side_effect = lambda: run_times.append(
        loop.clock.seconds - start_time
    )
    for _ in range(15):
        loop.clock.seconds += loop.run_maintenance()
    assert run_times == [0, 1, 2, 3, 4, 9, 14]


@pytest.mark.parametrize(
    ("error", "is_transient"), [(UnavailableError("down"), True), (ServerError("refused"), False)]
)
def test_error_in_one_embedding_does_not_stop_the_others(loop, error, is_transient):
    loop.store.ensure_trigger.side_effect = [error, False]
    loop.run_maintenance()
    assert [call.args[0].name for call in loop.run_consistency_step.call_args_list] == ["last"]
    assert loop.is_settled != is_transient
    assert loop.list_errors() == ([] if is_transient else [("first", error)])


def test_gauges_of_a_dropped_embedding_are_removed(loop):
    loop.run_maintenance()
    assert REGISTRY.get_sample_value("hopvec_lag_seconds", {"embedding": "last"}) == 4.5
    loop.store.list_embeddings.return_value = []
    loop.run_maintenance()
    assert REGISTRY.get_sample_value("hopvec_lag_seconds", {"embedding": "last"}) is None


def test_embedding_without_trigger_is_checked_at_start(loop):
    loop.store.list_embeddings.return_value = [create_embedding(trigger=False)]
    loop.store.sees_every_write.return_value = False
    loop.run_consistency_step.side_effect = [True, False]
    for is_settled in (False, True):
        loop.run_maintenance()
        assert loop.is_settled == is_settled
    assert [call.args[2] for call in loop.run_consistency_step.call_args_list] == [0, 300]


def test_training_worker_loads_no_model_and_runs_no_check(loop):
    loop.config = WorkerConfig(queues=(QueueName.TRAIN,))
    loop.run_maintenance()
    loop.model_loader.load_versions.assert_not_called()
    loop.run_consistency_step.assert_not_called()
