"""Changes that the trigger or a wait could miss still reach the vectors."""

import pytest

from hopvec.errors import NotReadyError
from hopvec.store import job_queue, trigger
from hopvec.store.jobs import RecomputeJob
from tests.support import stepper, synthetic_graph
from tests.support.application import create_items_embedding, embed_items
from tests.support.assertions import assert_vectors_current
from tests.support.in_process_worker import drain_queue
from tests.support.polling import wait_until

CHANGE_PRICES = "MATCH (n:Item) WHERE n.id < 10 SET n.price = 100 - n.price"


@pytest.mark.core
def test_unobserved_trigger_pause_causes_recompute(graph, client, workers):
    embed_items(graph, client, 60)
    create_items_embedding(client, "other")
    client.drop("other")
    assert not trigger.ensure_trigger(client.db, client.get_embedding("items"))
    client.wait_until_fresh("items", 0)

    graph.run_system_query("CALL apoc.trigger.stop('neo4j', 'hopvec_items')")
    wait_until(lambda: graph.list_triggers()["hopvec_items"])
    graph.run(CHANGE_PRICES)
    graph.run_system_query("CALL apoc.trigger.start('neo4j', 'hopvec_items')")
    wait_until(lambda: not graph.list_triggers()["hopvec_items"])
    assert graph.list_jobs() == []
    with pytest.raises(NotReadyError, match="may have missed writes"):
        client.wait_until_fresh("items", 0.1)
    workers.run_once()
    assert_vectors_current(client, "items")


def test_application_metadata_may_use_the_key_hopvec(graph, client):
    embed_items(graph, client, 60)
    for value in (True, "shop", 1, {"team": "search"}):
        graph.run_auto_commit(CHANGE_PRICES, {"hopvec": value})
        assert drain_queue(client, "items") >= 10
    assert_vectors_current(client, "items")


def test_trigger_with_another_statement_is_replaced(graph, client):
    embed_items(graph, client, 60)
    parameters = graph.fetch_value("CALL apoc.trigger.list() YIELD params RETURN params")
    graph.install_trigger("hopvec_items", "RETURN 1", parameters=parameters)
    graph.run(CHANGE_PRICES)
    assert client.status("items").trigger == "outdated"
    assert trigger.ensure_trigger(client.db, client.get_embedding("items"))
    assert drain_queue(client, "items") >= 10
    assert client.status("items").trigger == "running"


def test_correction_from_snapshot_inherits_queue_time(graph, client):
    synthetic_graph.create_embedding(graph, client)
    embedding = client.get_embedding("w")
    job_queue.add_jobs(client.db, embedding, [RecomputeJob(queued_at=1234)])
    context = stepper.claim_jobs(client, "w").context
    task = stepper.SteppedTask(
        graph, lambda db: stepper.create_refresher(db).recompute_version(context, 1)
    )
    task.run_until("AS sources")
    graph.run_without_trigger("MATCH (n:U {i: 0}) SET n.k = 'moved'")
    task.finish()
    assert [job["at"] for job in graph.list_jobs() if job["kind"] == "change"] == [1234]


def test_activate_refuses_while_an_earlier_job_has_failed(graph, client):
    embed_items(graph, client, 30, index=True)
    job_queue.add_jobs(client.db, client.get_embedding("items"), [RecomputeJob()])
    job_queue.dead_letter_jobs(client.db, stepper.claim_jobs(client, "items"), "no memory")
    client.train("items", method="untrained", dim=4)
    client.backfill("items")
    with pytest.raises(NotReadyError, match=r"items@2 is incomplete.*no memory"):
        client.activate("items", 2)
    client.retry("items", discard=True)
    assert client.activate("items", 2) == 2
