"""A distributed backfill on hosts that share no disk, while workers join and are killed."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import stepper, synthetic_graph
from tests.support.assertions import assert_same_vectors
from tests.support.hosts import open_simulated_host
from tests.support.polling import wait_until


@pytest.mark.slow
def test_distributed_backfill_equals_local_backfill(graph, client, tmp_path):
    def list_embed_jobs(state):
        return [
            job for job in graph.list_jobs() if (job.get("kind"), job["state"]) == ("embed", state)
        ]

    with (
        open_simulated_host(graph.settings, tmp_path) as first_host,
        open_simulated_host(graph.settings, tmp_path) as second_host,
    ):
        synthetic_graph.load_graph(graph, 6000)
        client.create("w", **synthetic_graph.CREATE_OPTIONS)
        client.train("w", method="untrained", dim=16, fanouts=(3, 2))
        first_worker = first_host.start()
        with ThreadPoolExecutor(1) as pool:
            with graph.hold_transaction("MATCH (n:U|V) SET n.unwatched = 1"):  # blocks every job
                backfill = pool.submit(client.backfill, "w", distributed=True, index=False)
                wait_until(lambda: list_embed_jobs("running"))
                graph.run("CREATE (:U {i: -1, k: 'concurrent', x: 1})")
                wait_until(lambda: "kind=change" in first_host.read_log(first_worker))
                assert list_embed_jobs("waiting")
                second_worker = second_host.start()
                wait_until(lambda: len({job["worker"] for job in list_embed_jobs("running")}) == 2)
                first_worker.kill()
                first_worker.wait()
            wait_until(lambda: not list_embed_jobs("waiting"))
            stepper.expire_leases(graph)
            result = backfill.result(120)
        assert "kind=embed" in second_host.read_log(second_worker)
    distributed_vectors = graph.read_vectors("w_v1", "i")
    assert result.nodes == len(distributed_vectors) > 4000
    graph.run_without_trigger("MATCH (n) REMOVE n.w_v1, n.w_v1_stamp")
    assert client.backfill("w", index=False).written == result.nodes
    assert_same_vectors(distributed_vectors, graph.read_vectors("w_v1", "i"))
