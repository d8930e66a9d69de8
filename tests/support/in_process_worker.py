"""Run the real worker loop inside the test process, without a broker."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from prometheus_client import REGISTRY

from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.worker import Worker
from hopvec.store.job_queue import VECTOR_QUEUES
from tests.support.polling import wait_until

_DRAIN_TIMEOUT_SECONDS = 180
_DRAIN_CONFIG = WorkerConfig(
    queues=VECTOR_QUEUES, min_long_poll_seconds=0.01, max_long_poll_seconds=0.01
)


@contextmanager
def run_worker(worker):
    """Run `worker` for the duration of a `with` block."""
    worker.start()
    try:
        yield worker
    finally:
        worker.stop()


def drain_queue(client, name, policy=None, expected_error=()):
    """Run a worker until the embedding `name` has no open job, and return the vectors changed.

    The worker serves no other embedding. Its maintenance loop is off, because the consistency
    check would repair a vector that a refresh had left stale. It skips the query warm-up.

    Raises:
        Exception: The worker's first error that is not an instance of `expected_error`.
    """
    embedding, initial_count, errors = client.get_embedding(name), _count_written_vectors(name), []

    def record_error(_activity, error):
        if not isinstance(error, expected_error):
            errors.append(error)

    with patch("hopvec.runtime.worker.warm_up_queries", _load_model):
        worker = Worker(client.db, client.models, _DRAIN_CONFIG, policy)
    store = worker.store
    get_backlog, list_embeddings = store.get_backlog, store.list_embeddings
    with ExitStack() as stack:
        for target, attribute, replacement in [
            (store, "get_backlog", lambda: [row for row in get_backlog() if row.name == name]),
            (store, "list_embeddings", lambda _name=None: list_embeddings(name)),
            (worker.maintenance, "run_maintenance", lambda: _DRAIN_TIMEOUT_SECONDS),
            (worker.error_logger, "log_error", record_error),
        ]:
            stack.enter_context(patch.object(target, attribute, replacement))
        stack.enter_context(run_worker(worker))
        wait_until(lambda: errors or not store.has_open_jobs(embedding), _DRAIN_TIMEOUT_SECONDS)
    if errors:
        raise errors[0]
    return _count_written_vectors(name) - initial_count


def _load_model(_db, models, _refresher, _writer, embedding, version):
    models.get_embedder(embedding, version)


def _count_written_vectors(name):
    return int(REGISTRY.get_sample_value("hopvec_vectors_written_total", {"embedding": name}) or 0)
