"""The test database, as an application sees it."""

import uuid
from contextlib import contextmanager

import neo4j
import numpy as np

from hopvec.store.database import OWN_METADATA
from tests.support.polling import wait_until

_RETRY_TIMEOUT_SECONDS = 120
# The server enforces this, on lock waits too. It allows for the benchmarks' large loads.
_TRANSACTION_TIMEOUT_SECONDS = 3600


class GraphClient:
    """A driver of its own on the database `neo4j`, independent of hopvec's."""

    def __init__(self, settings):
        self.settings = settings
        self.driver = neo4j.GraphDatabase.driver(
            settings.uri,
            auth=(settings.username, settings.password),
            notifications_min_severity="OFF",
            initial_retry_delay=0.05,
            max_transaction_retry_time=_RETRY_TIMEOUT_SECONDS,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.close()

    def run(self, statement, /, **parameters):
        """Run `statement` in a managed transaction, and return each row as a tuple."""
        query = neo4j.Query(statement, timeout=_TRANSACTION_TIMEOUT_SECONDS)
        rows = self.driver.execute_query(query, parameters, database_="neo4j").records
        return [tuple(row) for row in rows]

    def fetch_value(self, statement, /, **parameters):
        """Return the only value of the only row of `statement`."""
        ((value,),) = self.run(statement, **parameters)
        return value

    def run_without_trigger(self, statement, /, **parameters):
        """Run a write that hopvec's trigger ignores, to simulate an offline import."""
        self.run_auto_commit(statement, OWN_METADATA, **parameters)

    def run_auto_commit(self, statement, /, metadata=None, **parameters):
        """Run `statement` in an auto-commit transaction, which is not retried."""
        with self.driver.session(database="neo4j") as session:
            query = neo4j.Query(statement, metadata, _TRANSACTION_TIMEOUT_SECONDS)
            session.run(query, parameters).consume()

    @contextmanager
    def hold_transaction(self, statement, /, **parameters):
        """Keep `statement` uncommitted for a `with` block, and yield the transaction's id."""
        tag = uuid.uuid4().hex
        with (
            self.driver.session(database="neo4j") as session,
            session.begin_transaction({"tag": tag}, _TRANSACTION_TIMEOUT_SECONDS) as transaction,
        ):
            transaction.run(statement, parameters).consume()
            yield self.fetch_value(
                "SHOW TRANSACTIONS YIELD transactionId, metaData WHERE metaData.tag = $tag "
                "RETURN transactionId",
                tag=tag,
            )

    def run_system_query(self, statement, /, **parameters):
        with self.driver.session(database="system") as session:
            query = neo4j.Query(statement, timeout=_TRANSACTION_TIMEOUT_SECONDS)
            session.run(query, parameters).consume()

    def install_trigger(self, name, statement, phase="before", parameters=None):
        """Install a trigger, and wait until the server runs it."""
        self.run_system_query(
            "CALL apoc.trigger.install('neo4j', $name, $statement, {phase: $phase}, $config)",
            name=name,
            statement=statement,
            phase=phase,
            config={"params": parameters or {}},
        )
        list_statements = (
            "CALL apoc.trigger.list() YIELD name, query WHERE name = $name RETURN query"
        )
        wait_until(lambda: self.run(list_statements, name=name) == [(statement,)])

    def list_triggers(self):
        """Return whether each trigger is paused, by its name."""
        return dict(self.run("CALL apoc.trigger.list() YIELD name, paused RETURN name, paused"))

    def list_jobs(self):
        """Return the properties of each `HopvecJob` node."""
        return self.fetch_value("MATCH (j:HopvecJob) RETURN collect(properties(j))")

    def read_vectors(self, vector_property, key_property):
        """Return each stored `vector_property` as an array, by the node's `key_property`."""
        rows = self.run(
            "MATCH (n) WHERE n[$p] IS NOT NULL RETURN n[$key], n[$p]",
            p=vector_property,
            key=key_property,
        )
        return {key: np.array(vector) for key, vector in rows}

    def dump_contents(self):
        """Return the nodes, relationships, indexes and triggers, for comparison with `==`."""
        return {
            "nodes": self.run("MATCH (n) RETURN elementId(n) AS id, labels(n), n {.*} ORDER BY id"),
            "relationships": self.run(
                "MATCH ()-[r]->() RETURN elementId(r) AS id, r {.*} ORDER BY id"
            ),
            "indexes": self.run("SHOW INDEXES YIELD name RETURN name ORDER BY name"),
            "triggers": self.list_triggers(),
        }

    def reset_database(self):
        """Delete all triggers, nodes and schema, except hopvec's own constraint."""
        if self.list_triggers():
            self.run_system_query("CALL apoc.trigger.dropAll('neo4j')")
            wait_until(lambda: not self.list_triggers())
        # A schema change clears Neo4j's plan cache, and compiling is most of a small test's time.
        # So the constraint that every test would create again stays.
        for (name,) in self.run(
            "SHOW CONSTRAINTS YIELD name WHERE name <> 'hopvec_embedding_name'"
        ):
            self.run(f"DROP CONSTRAINT `{name.replace('`', '``')}`")
        for (name,) in self.run(
            "SHOW INDEXES YIELD name, type, owningConstraint "
            "WHERE type <> 'LOOKUP' AND owningConstraint IS NULL RETURN name"
        ):
            self.run(f"DROP INDEX `{name.replace('`', '``')}`")
        self.run_without_trigger(
            "MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF 10000 ROWS"
        )
