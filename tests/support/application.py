"""An application whose writes cannot be retried, on a generated graph of items."""

import time
from collections import Counter
from random import Random

import numpy as np
from neo4j.exceptions import Neo4jError

_SET_PRICE = "MATCH (n:Item {id: id}) SET n.price = (n.price + 7) % 101"
_CREATE_RELATIONSHIP = (
    "MATCH (a:Item {id: id}), (b:Item {id: (id * 7 + $shift) % $size}) CREATE (a)-[:NEW]->(b)"
)
_DELETE_RELATIONSHIPS = "MATCH (:Item {id: id})-[r:NEW]->() DELETE r"
BULK_FORMS = ("in_transactions", "load_csv", "periodic_iterate")
BULK_UPDATES = (_SET_PRICE, _CREATE_RELATIONSHIP, _SET_PRICE, _DELETE_RELATIONSHIPS)


def load_items(graph, node_count, seed=0):
    """Create `node_count` items with a price and, on average, four neighbors."""
    if node_count >= 1000:  # a schema change makes Neo4j compile every statement again
        graph.run("CREATE CONSTRAINT IF NOT EXISTS FOR (n:Item) REQUIRE n.id IS UNIQUE")
    graph.run(
        "UNWIND range(0, $size - 1) AS id CREATE (:Item {id: id, price: id * 37 % 101})",
        size=node_count,
    )
    graph.run(
        "UNWIND $pairs AS pair MATCH (a:Item {id: pair[0]}), (b:Item {id: pair[1]}) "
        "CREATE (a)-[:LINK]->(b)",
        pairs=np.random.default_rng(seed).integers(node_count, size=(2 * node_count, 2)),
    )


def create_items_embedding(client, name="items", **options):
    """Define the embedding `name` on the items, with `price` as its only feature."""
    client.create(name, ["Item"], keys=["id"], features=["price"], **options)


def embed_items(graph, client, node_count, *, index=False, **create_options):
    """Load `node_count` items, and create, train and backfill the embedding `items`."""
    load_items(graph, node_count)
    create_items_embedding(client, **create_options)
    client.train("items", method="untrained", dim=16, fanouts=(5, 3))
    client.backfill("items", index=index)


class Application:
    """Counts its statements in `counts`, and keeps the message of each that failed in `errors`."""

    def __init__(self, graph, node_count, csv_directory, seed):
        self._graph, self._node_count, self._csv_directory = graph, node_count, csv_directory
        self._random = Random(seed)
        self.counts, self.errors = Counter(), []

    def run_bulk_statement(self, form, update, batch_size, row_count):
        """Run `update` for `row_count` random ids, in auto-commit batches of `batch_size`."""
        ids = self._random.sample(range(self._node_count), row_count)
        parameters = {
            "ids": ids,
            "size": self._node_count,
            "shift": self._random.randrange(self._node_count),
        }
        batched_update = f"CALL (id) {{ {update} }} IN TRANSACTIONS OF {batch_size} ROWS"
        csv_path = self._csv_directory / "ids.csv"
        csv_path.write_text("\n".join(map(str, ids)))
        statement = {
            "in_transactions": f"UNWIND $ids AS id {batched_update}",
            "load_csv": f"LOAD CSV FROM '{csv_path.as_uri()}' AS row "
            f"WITH toInteger(row[0]) AS id {batched_update}",
            "periodic_iterate": f"CALL apoc.periodic.iterate('UNWIND $ids AS id RETURN id', "
            f"'{update}', {{batchSize: {batch_size}, params: $all}}) YIELD errorMessages "
            "UNWIND keys(errorMessages) AS message RETURN message",
        }[form]
        self.counts[form] += 1
        try:
            with self._graph.driver.session(database="neo4j") as session:
                self.errors += session.run(statement, parameters, all=parameters).value()
        except Neo4jError as error:
            self.errors.append(error.message)

    def run_unmanaged_transaction(self):
        """Lock 2 to 8 nodes: scattered ones, an item and its neighbors, or some of 20 hot ones.

        Half of the transactions take a statement for each node. Half change no watched property.
        """
        random, lock_count = self._random, self._random.randint(2, 8)
        locality = random.choice(["scattered", "adjacent", "hot"])
        ids = random.sample(range(20 if locality == "hot" else self._node_count), lock_count)
        if locality == "adjacent":
            find_neighbors = "MATCH (:Item {id: $id})--(m) RETURN collect(DISTINCT m.id)"
            ids = [ids[0], *self._graph.fetch_value(find_neighbors, id=ids[0])][:lock_count]
        update = random.choice([_SET_PRICE, "MATCH (n:Item {id: id}) SET n.views = rand()"])
        statement_batches = random.choice([[ids], [[node_id] for node_id in ids]])
        self.counts["unmanaged"] += 1
        try:
            with (
                self._graph.driver.session(database="neo4j") as session,
                session.begin_transaction() as transaction,
            ):
                for batch in statement_batches:
                    transaction.run(f"UNWIND $ids AS id {update}", ids=batch).consume()
        except Neo4jError as error:
            self.errors.append(f"{locality}, {len(statement_batches)} statements: {error.message}")

    def sleep_randomly(self, max_seconds):
        """Sleep for a uniformly random time of up to `max_seconds`."""
        time.sleep(self._random.uniform(0, max_seconds))


def cycle_versions(client, is_stopped):
    """Backfill and retire a second version until `is_stopped()`. Returns the number of cycles."""
    version = client.train("items", method="untrained", dim=8, fanouts=(3, 2)).version
    cycle_count = 0
    while not (cycle_count and is_stopped()):
        client.backfill("items", version)
        client.retire("items", version)
        cycle_count += 1
    return cycle_count
