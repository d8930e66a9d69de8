"""Measure what the trigger adds to one large transaction."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.polling import wait_until

_CREATE = (
    "UNWIND range(1, $size) AS id CREATE (n:Row {id: id, a: id % 7, b: id % 5}) "
    "WITH collect(n) AS rows UNWIND range(0, $size - 1) AS i UNWIND [1, 7, 31] AS step "
    "WITH rows[i] AS a, rows[(i + step) % $size] AS b, step CREATE (a)-[:LINK {w: step}]->(b)"
)
CHANGES = {
    "create": _CREATE,
    "set properties": "MATCH (n:Row) SET n.a = n.a + 1, n.b = n.b + 1",
    "set weights": "MATCH (:Row)-[r]->() SET r.w = r.w + 1",
    "change keys": "MATCH (n:Row) SET n.id = -n.id",
    "change labels": "MATCH (n:Row) REMOVE n:Row SET n:Other",
    "delete relationships": "MATCH (:Row)-[r]->() DELETE r",
    "delete nodes": "MATCH (n:Row) DETACH DELETE n",
}
_ALL_OPTIONS = {
    "context": ["Other"],
    "relationships": ["LINK"],
    "directed": ["LINK"],
    "weights": ["w"],
}
DEFINITIONS = {"default": {}, "every option": _ALL_OPTIONS, "beside a trigger": _ALL_OPTIONS}


def define_embedding(graph, client, definition):
    """Reset the database, and create the embedding `rows` with `DEFINITIONS[definition]`."""
    graph.reset_database()
    graph.run_without_trigger(_CREATE, size=50)
    graph.run_without_trigger("CREATE (:Other {id: 1})")
    if definition == "beside a trigger":
        graph.install_trigger("application", "UNWIND $assignedLabels.Unused AS n DETACH DELETE n")
    client.create("rows", ["Row"], keys=["id"], features=["a", "b"], **DEFINITIONS[definition])


def measure_change(graph, change, size):
    """Return the commit time in seconds and the peak heap in MiB of `change` on `size` nodes."""
    graph.run_without_trigger(
        "MATCH (n:Row|Other|HopvecJob) CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF 5000 ROWS"
    )
    if change != "create":
        graph.run_without_trigger(_CREATE, size=size)
    heap_sizes = [0]

    def sample_memory():
        heap_sizes.append(
            graph.fetch_value(
                "SHOW TRANSACTIONS YIELD metaData, estimatedUsedHeapMemory AS bytes "
                "WHERE metaData.measured RETURN coalesce(max(bytes), 0)"
            )
        )
        return commit.done()

    with graph.driver.session(database="neo4j") as session, ThreadPoolExecutor(1) as executor:
        transaction = session.begin_transaction({"measured": True})
        transaction.run(CHANGES[change], size=size).consume()
        start_time = time.perf_counter()
        commit = executor.submit(lambda: (transaction.commit(), time.perf_counter())[1])
        wait_until(sample_memory, 600)
        return commit.result() - start_time, max(heap_sizes) / 2**20
