"""The job queue under concurrent access."""

import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import numpy as np
import pytest

from hopvec.runtime.worker import Worker
from hopvec.store import job_queue
from hopvec.store.jobs import NODES_PER_JOB, ChangeJob, create_embed_jobs
from hopvec_cypher import cypher
from hopvec_cypher.enums import JobType, QueueName
from tests.support import stepper, synthetic_graph
from tests.support.assertions import assert_vectors_current
from tests.support.in_process_worker import drain_queue
from tests.support.polling import wait_until

_NEW_NODES = (
    "UNWIND $keys AS key CREATE (n:U {k: 'new' + key}) "
    "CREATE (:HopvecJob {embedding: 'w', nodes: [elementId(n)]}) RETURN collect(id(n))"
)


def test_queue_is_never_empty_between_job_and_successor(graph, client):
    synthetic_graph.create_embedding(graph, client)
    db, embedding = client.db, client.get_embedding("w")
    jobs = [ChangeJob(changed=[0])] * 200
    job_queue.add_jobs(db, embedding, jobs)

    def replace_jobs():
        for round_index in range(60):
            claim = job_queue.claim_jobs(db, embedding, QueueName.REFRESH, "test")
            job_queue.finish_claim(db, claim, jobs if round_index % 2 else jobs[:1])

    with ThreadPoolExecutor(1) as pool:
        replacing = pool.submit(replace_jobs)
        while not replacing.done():
            assert job_queue.get_outstanding_jobs(db, embedding).open
        replacing.result()


@pytest.mark.core
def test_long_backlog_gets_one_recompute(graph, client):
    synthetic_graph.create_embedding(graph, client)
    db, embedding = client.db, client.get_embedding("w")
    job_queue.add_jobs(db, embedding, [ChangeJob(changed=[0])] * 11)

    def request_recompute(threshold):
        job_queue.request_recompute(db, embedding, threshold)
        return sum(job["kind"] == "rescan" for job in graph.list_jobs())

    assert [request_recompute(threshold) for threshold in (11, 10, 10)] == [0, 1, 1]
    claim = stepper.claim_jobs(client, "w")
    assert claim.job_type == JobType.RECOMPUTE
    job_queue.delete_superseded_jobs(db, embedding, claim.lease_id)
    assert request_recompute(10) == 1


@pytest.mark.core
def test_each_new_node_goes_to_one_worker(graph, client):
    synthetic_graph.create_embedding(graph, client, trigger=False)
    embedding = client.get_embedding("w")
    with ThreadPoolExecutor(4) as pool:
        for start in range(0, 400, 40):
            created = graph.fetch_value(_NEW_NODES, keys=list(range(start, start + 40)))
            batches = pool.map(
                lambda _: job_queue.validate_new_jobs(client.db, embedding, 64).node_ids, range(4)
            )
            assert sorted(node for nodes in batches for node in nodes) == sorted(created)
    drain_queue(client, "w")
    assert_vectors_current(client, "w")


def test_concurrent_tasks_of_one_worker_take_one_backfill_job(graph, client):
    synthetic_graph.create_embedding(graph, client)
    nodes = np.array(graph.fetch_value("MATCH (n) RETURN collect(id(n))"))
    large_batch = np.union1d(nodes, np.arange(NODES_PER_JOB + 1))
    jobs = create_embed_jobs(1, large_batch, len(large_batch), queue=QueueName.BACKFILL)
    job_queue.add_jobs(client.db, client.get_embedding("w"), jobs * 2)
    worker = Worker(client.db, client.models)
    worker.maintenance.load_models()
    with ThreadPoolExecutor(2) as pool, client.db.hold_locks("MATCH (n:U) SET n.unwatched = 1"):
        with client.db.hold_locks(cypher("trigger/lock_embeddings")):
            tasks = [
                pool.submit(worker.executor.run_task, "w", QueueName.BACKFILL) for _ in range(2)
            ]
            time.sleep(0.3)
        assert wait(tasks, 20, FIRST_COMPLETED).done
        wait_until(lambda: any(job["state"] == "running" for job in graph.list_jobs()))
        assert sorted(job["state"] for job in graph.list_jobs()) == ["running", "waiting"]


def test_new_node_does_not_wait_for_claim(graph, client):
    synthetic_graph.create_embedding(graph, client, trigger=False)
    graph.run(_NEW_NODES, keys=[1])
    with client.db.hold_locks(cypher("trigger/lock_embeddings")):
        stepper.start_new_node_refresh(graph, client, "w").finish()
        assert "new1" in graph.read_vectors("w_v1", "k")


@pytest.mark.parametrize("is_new_node_write_last", [False, True])
def test_new_node_write_and_task_with_same_fencing_token_end_exact(
    graph, client, is_new_node_write_last
):
    synthetic_graph.create_embedding(graph, client)
    graph.run("MATCH (a:U {i: 7}) CREATE (a)-[:R]->(:U {k: 'new', x: 1.0})")
    tasks = [stepper.start_refresh(graph, client, "w")]
    tasks[0].run_until_write()
    graph.run("MATCH (n:U {k: 'new'}) SET n.x = -3.0, n.w_v1 = null, n:V")
    tasks.append(stepper.start_new_node_refresh(graph, client, "w"))
    tasks[1].run_until_write()
    graph.run("MATCH (a:U {i: 7}) SET a.x = 2.5")
    for task in tasks if is_new_node_write_last else reversed(tasks):
        task.finish()
    drain_queue(client, "w")
    assert_vectors_current(client, "w")
