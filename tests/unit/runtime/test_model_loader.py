"""Loading models with backoff, without a server."""

from unittest.mock import Mock

import pytest

from hopvec.errors import InputError
from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.error_logging import RateLimitedErrorLogger
from hopvec.runtime.model_loader import ModelLoader
from tests.unit.runtime.support import FakeClock, create_embedding, create_mock

EMBEDDING = create_embedding()


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def warm_up():
    return Mock()


@pytest.fixture
def loader(warm_up, clock):
    node_writer = Mock(**{"get_conflict.return_value": None})
    config = WorkerConfig(max_load_retry_seconds=8)
    return ModelLoader(warm_up, node_writer, config, create_mock(RateLimitedErrorLogger), clock)


def test_failed_load_is_retried_with_backoff_until_it_succeeds(loader, warm_up, clock):
    error, attempt_times = InputError("The download failed."), []

    def fail_five_times(*_):
        attempt_times.append(clock.seconds)
        if len(attempt_times) <= 5:
            raise error

    warm_up.side_effect, clock.seconds = fail_five_times, 0
    while not loader.load_versions(EMBEDDING):
        assert loader.list_errors() == [("items", error)]
        clock.seconds += 1
    assert attempt_times == [0, 1, 3, 7, 15, 23]
    assert loader.list_errors() == []
    assert loader.select_loaded(EMBEDDING, [1, 2]) == [1]


def test_version_is_warmed_up_again_only_after_a_schema_change(loader, warm_up):
    for fingerprint, expected_count in [("first", 1), ("first", 1), ("second", 2)]:
        loader.update_server_state(fingerprint, [EMBEDDING])
        assert loader.load_versions(EMBEDDING)
        assert warm_up.call_count == expected_count


def test_error_of_a_retired_version_is_cleared(loader, warm_up):
    warm_up.side_effect = InputError("The model is damaged.")
    assert not loader.load_versions(EMBEDDING)
    loader.update_server_state(None, [create_embedding(live=(2,))])
    assert loader.list_errors() == []
