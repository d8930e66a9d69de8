"""A command that waits for workers gives up when they are gone, or make no progress."""

import pytest

from hopvec.errors import NotReadyError
from hopvec.operations.backfill import backfill_version
from hopvec.operations.distributed_training import train_on_worker
from hopvec.operations.wait import WaitPolicy
from hopvec.store import worker_registry
from hopvec.store.worker_registry import WorkerInfo
from hopvec.train_options import TrainOptions
from hopvec.utils.progress import ignore_progress
from tests.support.application import embed_items

WORKER = WorkerInfo("id", "host", "cpu")


def test_distributed_commands_time_out(graph, client):
    embed_items(graph, client, 20)
    db, embedding = client.db, client.get_embedding("items")

    def run_training(policy, progress=ignore_progress):
        train_on_worker(db, embedding, TrainOptions(), progress, policy)

    def run_backfill(policy, progress=ignore_progress):
        options = {"distributed": True, "progress": progress, "wait_policy": policy}
        backfill_version(client.refresher, embedding, **options)

    def unregister_worker(phase, *_):
        if phase.startswith("Waiting for") and "worker" in phase:
            worker_registry.unregister_worker(db, WORKER.id)

    for run_command in (run_training, run_backfill):
        assert graph.list_jobs() == []  # a training job is withdrawn
        worker_registry.send_heartbeat(db, WORKER, [], 600)
        with pytest.raises(NotReadyError, match=r"after 0\.3 s without progress"):
            run_command(WaitPolicy(stall_timeout_seconds=0.3))
        with pytest.raises(NotReadyError, match="No worker is running"):
            run_command(WaitPolicy(worker_timeout_seconds=0.3), unregister_worker)

    failing_worker = WorkerInfo("id", "host", "cpu", errors=("items: The download failed.",))
    worker_registry.send_heartbeat(db, failing_worker, [], 600)
    with pytest.raises(NotReadyError, match=r"No worker can serve items\. The download failed"):
        run_backfill(WaitPolicy())
