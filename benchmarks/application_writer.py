"""The application process of `benchmarks.writers`."""

import time

import neo4j
import numpy as np

from hopvec.settings import Settings

_UPDATE_AND_CONNECT = (
    "MATCH (a:Node {id: $a}), (b:Node {id: $b}) "
    "SET a.x = [v IN a.x | -v], b.seen = timestamp() CREATE (a)-[:LINK]->(b)"
)


def run_writer(settings: Settings, node_count: int, end_time: float, seed: int) -> tuple[int, int]:
    """Update and connect random pairs of nodes in managed transactions, until `end_time`.

    Returns:
        The number of commits, and the number of retries.
    """
    generator, commit_count, attempt_count = np.random.default_rng(seed), 0, 0

    def run_attempt(transaction: neo4j.ManagedTransaction, source: int, target: int) -> None:
        nonlocal attempt_count
        attempt_count += 1
        transaction.run(_UPDATE_AND_CONNECT, a=source, b=target).consume()

    auth = settings.username, settings.password
    with (
        neo4j.GraphDatabase.driver(settings.uri, auth=auth) as driver,
        driver.session(database="neo4j") as session,
    ):
        while time.time() < end_time:
            session.execute_write(run_attempt, *generator.integers(node_count, size=2).tolist())
            commit_count += 1
    return commit_count, attempt_count - commit_count
