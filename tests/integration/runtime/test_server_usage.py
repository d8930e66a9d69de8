"""How hopvec uses the server: names, connections, outages and its load while idle."""

import re
import time
from dataclasses import replace

import pytest
from prometheus_client import REGISTRY

from hopvec.api import Client
from hopvec.errors import UnavailableError
from hopvec.refresh.model_cache import ModelCache
from hopvec.runtime.worker import Worker
from hopvec.store import job_queue
from hopvec.store.database import Database
from hopvec.store.jobs import TrainJob
from hopvec_cypher import cypher
from hopvec_cypher.enums import QueueName
from tests.support import stepper, synthetic_graph
from tests.support.application import create_items_embedding, embed_items, load_items
from tests.support.assertions import assert_vectors_current
from tests.support.in_process_worker import drain_queue, run_worker
from tests.support.polling import wait_until


class RecordingDatabase(Database):
    """Records each statement, and fails those for which `get_outage` says `before` or `after`."""

    def __init__(self, graph, get_outage=lambda statement: None):
        super().__init__(graph.settings, graph.driver)
        self.statements, self._get_outage = [], get_outage

    def run_with_options(self, statement, parameters, **options):
        self.statements.append(statement)
        outage = self._get_outage(statement)
        rows = (
            None
            if outage == "before"
            else super().run_with_options(statement, parameters, **options)
        )
        if outage:
            raise UnavailableError("The connection was reset.")
        return rows


def test_every_name_that_the_trigger_writes_exists_after_create(graph, client):
    """Enterprise's `editor` role cannot create names, and the trigger runs as the writer."""
    synthetic_graph.load_graph(graph, 20)
    definition = client.create("w", **synthetic_graph.CREATE_OPTIONS).definition
    options = {"weighted": True, "records_touched": True, "with_neighbors": True, "delay_ms": 0}
    statement = cypher(
        "trigger/statement", definition=definition, has_secondary_labels=True, **options
    )
    written_names = set(re.findall(r"[{,]\s*(\w+): ", statement)) | {"nodes"}
    assert {"formerKeys", "withNeighbors", "until"} <= written_names
    assert written_names <= set(re.findall(r"'(\w+)'", cypher("catalog/create_tokens")))
    assert written_names <= {name for (name,) in graph.run("CALL db.propertyKeys()")}
    for pattern in ("(:HopvecJob)", "()-[:HOPVEC_RETAINS]-()"):
        with graph.driver.session(notifications_min_severity="WARNING") as session:
            summary = session.run(f"EXPLAIN MATCH {pattern} RETURN 1").consume()
        assert not any(status.is_notification for status in summary.gql_status_objects)


@pytest.mark.core
@pytest.mark.parametrize("database", [None, "Neo4j"])
def test_database_may_be_the_home_database_or_differ_in_case(graph, database):
    load_items(graph, 20)
    with Client(settings=replace(graph.settings, database=database)) as client:
        create_items_embedding(client)
        graph.run("MATCH (n:Item {id: 0}) SET n.price = 9")
        assert len(graph.list_jobs()) == 1
        assert client.db.name == "neo4j"
        client.drop("items")
    assert graph.list_triggers() == {}


def test_model_is_stored_once_through_connection_resets(graph, client):
    load_items(graph, 30)
    create_items_embedding(client)
    outages = ["before", "after"]
    client.db = RecordingDatabase(
        graph, lambda statement: "$artifact" in statement and outages and outages.pop(0)
    )
    assert client.train("items", method="untrained", dim=4).version == 1
    assert (outages, len(client.versions("items"))) == ([], 1)


def test_connection_that_died_while_idle_is_replaced(graph, client):
    connection_id = client.db.fetch_row(
        "SHOW TRANSACTIONS YIELD connectionId, currentQuery "
        "WHERE currentQuery CONTAINS 'this very statement' RETURN connectionId"
    )[0]
    graph.run("CALL dbms.killConnection($id)", id=connection_id)
    time.sleep(1.1)
    assert client.names() == []


def test_training_job_that_is_run_twice_stores_one_version(graph, client):
    embed_items(graph, client, 30)
    embedding = client.get_embedding("items")
    job = TrainJob("request", '{"method": "untrained", "dim": 4}')
    for _ in range(2):
        job_queue.add_jobs(client.db, embedding, [job])
        stepper.run_claim(client.db, stepper.claim_jobs(client, "items", QueueName.TRAIN))
    assert [version.version for version in client.versions("items")] == [1, 2]


def test_outage_during_a_job_uses_up_no_attempt(graph, client):
    embed_items(graph, client, 30)
    graph.run("MATCH (n:Item {id: 0}) SET n.price = 9")
    claim = stepper.claim_jobs(client, "items")
    outages = ["before"] * 3
    db = RecordingDatabase(graph, lambda _: outages and outages.pop())
    with pytest.raises(UnavailableError):
        stepper.run_claim(db, claim)
    assert [(job["state"], job["attempts"]) for job in graph.list_jobs()] == [("waiting", 0)]


def test_idle_worker_sends_few_statements_and_drops_stale_gauges(graph, client):
    embed_items(graph, client, 30)
    db = RecordingDatabase(graph)

    def get_lag():
        return REGISTRY.get_sample_value("hopvec_lag_seconds", {"embedding": "items"})

    with run_worker(Worker(db, ModelCache(db, "cpu"))) as worker:
        wait_until(worker.is_drained)
        time.sleep(5)
        db.statements.clear()
        time.sleep(6)
        assert len(db.statements) <= 24
        graph.run("CREATE (:Item {id: -1, price: 1})")
        wait_until(lambda: -1 in graph.read_vectors("items_v1", "id"))
        assert get_lag() is not None
        client.drop("items")
        wait_until(lambda: get_lag() is None)


def test_embedding_in_a_newer_format_does_not_stop_the_others(graph, client, cli, workers):
    embed_items(graph, client, 30)
    create_items_embedding(client, "future")
    graph.run("MATCH (e:HopvecEmbedding {name: 'future'}) SET e.format = 99")
    graph.run("MATCH (n:Item) SET n.price = 100 - n.price")
    worker = workers.launch("--once")
    assert worker.wait(60) == 2
    assert "Upgrade hopvec" in workers.read_log(worker)
    assert_vectors_current(client, "items")
    assert [(job["embedding"], job["state"]) for job in graph.list_jobs()] == [
        ("future", "waiting")
    ]
    result = cli("status", code=2)
    assert ("30 of 30 nodes" in result.stdout, "format 99" in result.stderr) == (True, True)
    assert drain_queue(client, "items") == 0
