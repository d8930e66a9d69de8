"""The body of a task, without a server."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.error_logging import RateLimitedErrorLogger
from hopvec.runtime.executor import JobExecutor, TaskResult
from hopvec.runtime.heartbeat import Heartbeat
from hopvec.runtime.model_loader import ModelLoader
from hopvec.runtime.worker_store import WorkerStore
from hopvec.store.contention import ContentionMonitor
from hopvec.store.worker_registry import WorkerInfo
from hopvec_cypher.enums import QueueName
from tests.support.polling import wait_until
from tests.unit.runtime.support import FakeClock, create_claim, create_embedding, create_mock

EMBEDDING = create_embedding()


@pytest.fixture
def executor():
    store, config = create_mock(WorkerStore), WorkerConfig()
    store.list_embeddings.return_value = [EMBEDDING]
    store.list_workers.return_value = []
    store.claim_jobs.side_effect = [
        create_claim(EMBEDDING, (1, 2)),
        create_claim(EMBEDDING, (3,)),
        None,
    ]
    return JobExecutor(
        store=store,
        handlers=Mock(**{"run_claim.return_value": 10}),
        model_loader=create_mock(ModelLoader),
        heartbeat=Heartbeat(store, WorkerInfo("id", "host", "cpu"), config, list),
        contention=ContentionMonitor(),
        config=config,
        error_logger=create_mock(RateLimitedErrorLogger),
        shutdown_event=threading.Event(),
        has_gpu=False,
        clock=FakeClock(),
    )


def test_task_runs_claims_until_none_is_due(executor):
    assert executor.run_task("items", QueueName.REFRESH) == TaskResult(3, 20)


@pytest.mark.parametrize("cause", ["time limit", "shutdown"])
def test_task_finishes_its_claim_and_claims_no_more(executor, cause):
    def run_claim(_claim, _progress):
        if cause == "shutdown":
            executor.shutdown_event.set()
        else:
            executor.clock.seconds += executor.config.task_seconds
        return 10

    executor.handlers.run_claim.side_effect = run_claim
    assert executor.run_task("items", QueueName.REFRESH) == TaskResult(2, 10)
    assert executor.store.claim_jobs.call_count == 1


def test_job_error_fails_the_task_and_frees_its_slot(executor):
    executor.handlers.run_claim.side_effect = error = MemoryError("out of memory")
    with pytest.raises(MemoryError):
        executor.run_task("items", QueueName.REFRESH)
    executor.error_logger.log_error.assert_called_once_with("task", error)
    assert executor.wait_until_idle(0)


def test_second_training_is_refused_on_receipt(executor):
    is_released = threading.Event()
    executor.handlers.run_claim.side_effect = lambda *_: int(is_released.wait(10))
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(executor.run_task, "items", QueueName.TRAIN)
        wait_until(lambda: executor.handlers.run_claim.called)
        assert executor.run_task("items", QueueName.TRAIN) == TaskResult()
        assert executor.can_start_task(QueueName.REFRESH)
        is_released.set()
    assert training.result().job_count == 3


@pytest.mark.parametrize(
    ("gpu_queues", "expected_job_count"), [(("train",), 0), (("refresh", "backfill"), 3)]
)
def test_training_is_left_to_a_gpu_worker_on_that_queue(executor, gpu_queues, expected_job_count):
    executor.store.list_workers.return_value = [WorkerInfo("other", "host", "cuda:0", gpu_queues)]
    assert executor.run_task("items", QueueName.TRAIN).job_count == expected_job_count


def test_jobs_are_not_claimed_if_the_model_fails_to_load(executor):
    executor.model_loader.load_versions.return_value = False
    assert executor.run_task("items", QueueName.REFRESH) == TaskResult()
    executor.store.claim_jobs.assert_not_called()
