"""The dispatcher's decisions, without a server."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.dispatcher import Dispatcher
from hopvec.runtime.executor import JobExecutor
from hopvec.runtime.maintenance import MaintenanceLoop
from hopvec.runtime.model_loader import ModelLoader
from hopvec.runtime.new_nodes import NewNodeProcessor
from hopvec.runtime.wake_up import WakeUpPublisher
from hopvec.runtime.worker_store import WorkerStore
from hopvec.store.contention import ContentionMonitor
from hopvec.store.job_queue import Backlog
from hopvec_cypher.enums import QueueName
from tests.support.polling import wait_until
from tests.unit.runtime.support import FakeClock, create_embedding, create_mock

REFRESH = QueueName.REFRESH


def create_backlog(name="items", queue=REFRESH, oldest_time=1, **counts):
    embedding = create_embedding(name)
    return Backlog(
        name, queue, embedding, open_count=1, is_due=True, oldest_time=oldest_time, **counts
    )


@pytest.fixture
def dispatcher():
    dispatcher = Dispatcher(
        store=create_mock(WorkerStore),
        executor=create_mock(JobExecutor),
        publisher=create_mock(WakeUpPublisher),
        new_nodes=create_mock(NewNodeProcessor),
        maintenance=create_mock(MaintenanceLoop),
        model_loader=create_mock(ModelLoader),
        node_writer=Mock(monitor=ContentionMonitor()),
        config=WorkerConfig(),
        shutdown_event=threading.Event(),
        clock=FakeClock(),
    )
    dispatcher.store.get_backlog.return_value = [create_backlog()]
    dispatcher.model_loader.has_error.return_value = False
    dispatcher.executor.get_start_time.return_value = -math.inf
    return dispatcher


def list_wake_ups(dispatcher):
    return [call.args for call in dispatcher.publisher.submit_wake_up.call_args_list]


def test_oldest_backlog_is_dispatched_first_and_only_once(dispatcher):
    dispatcher.store.get_backlog.return_value = [
        create_backlog("newer", oldest_time=9),
        create_backlog("older", QueueName.TRAIN, oldest_time=2),
    ]
    assert dispatcher.dispatch_backlog() == dispatcher.config.poll_interval_seconds
    dispatcher.dispatch_backlog()
    assert list_wake_ups(dispatcher) == [("older", QueueName.TRAIN), ("newer", REFRESH)]
    dispatcher.executor.start_task.assert_not_called()


def test_backlog_is_dispatched_again_after_its_task_started(dispatcher):
    dispatcher.dispatch_backlog()
    dispatcher.executor.get_start_time.return_value = dispatcher.clock()
    dispatcher.dispatch_backlog()
    assert list_wake_ups(dispatcher) == [("items", REFRESH)] * 2


def test_no_message_is_sent_without_a_free_slot(dispatcher):
    dispatcher.executor.can_start_task.return_value = False
    dispatcher.dispatch_backlog()
    assert list_wake_ups(dispatcher) == []


def test_task_starts_locally_if_its_message_is_lost(dispatcher):
    dispatcher.dispatch_backlog()
    dispatcher.clock.seconds += 2 * dispatcher.config.wake_up_timeout_seconds
    dispatcher.dispatch_backlog()
    dispatcher.executor.start_task.assert_called_once_with("items", REFRESH)


def test_hanging_broker_does_not_block_dispatch(dispatcher):
    is_sending, is_released = threading.Event(), threading.Event()

    def send_task(_name, _queue):
        is_sending.set()
        is_released.wait(10)

    dispatcher.publisher = publisher = WakeUpPublisher(send_task, 0.5, dispatcher.clock)
    dispatcher.dispatch_backlog()
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(publisher.publish_next)
        assert is_sending.wait(10)
        dispatcher.clock.seconds += 1
        dispatcher.store.get_backlog.return_value = [create_backlog("other")]
        dispatcher.dispatch_backlog()
        assert not sending.done()
        is_released.set()
    dispatcher.executor.start_task.assert_called_once_with("other", REFRESH)
    wait_until(lambda: publisher.is_available)


def test_blocked_new_node_does_not_block_dispatch(dispatcher):
    dispatcher.new_nodes.submit_embedding.return_value = threading.Event()  # which is never set
    dispatcher.store.get_backlog.return_value = [create_backlog(new_count=1)]
    dispatcher.dispatch_backlog()
    assert list_wake_ups(dispatcher) == [("items", REFRESH)]


def test_embedding_with_load_error_is_dispatched_only_for_training(dispatcher):
    dispatcher.model_loader.has_error.return_value = True
    dispatcher.store.get_backlog.return_value = [create_backlog(queue=queue) for queue in QueueName]
    dispatcher.dispatch_backlog()
    assert list_wake_ups(dispatcher) == [("items", QueueName.TRAIN)]


def test_orphaned_and_unsupported_jobs_are_left_to_maintenance(dispatcher):
    dispatcher.store.get_backlog.return_value = [
        Backlog("missing", REFRESH, None),
        Backlog("future", REFRESH, None, is_unsupported=True),
    ]
    dispatcher.dispatch_backlog()
    dispatcher.maintenance.report_orphaned_jobs.assert_called_once_with()
    dispatcher.maintenance.report_unsupported.assert_called_once_with("future")
    assert list_wake_ups(dispatcher) == []


def test_long_poll_grows_with_idle_time_up_to_its_limit(dispatcher):
    timeouts = []

    def wait_for_jobs(_ignored_names, timeout_seconds):
        timeouts.append(timeout_seconds)
        dispatcher.clock.seconds += timeout_seconds
        return len(timeouts) == 6

    dispatcher.store.get_backlog.return_value = []
    dispatcher.store.wait_for_jobs.side_effect = wait_for_jobs
    assert dispatcher.dispatch_backlog() == 0
    assert timeouts == [0.25, 0.25, 0.5, 1, 2, 2]
    assert dispatcher.is_idle
