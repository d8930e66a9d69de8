"""Promise 5: no stored value and no name makes the trigger fail the application's commit."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time

import pytest
from neo4j.spatial import CartesianPoint, WGS84Point
from neo4j.time import Duration

from hopvec.store import trigger
from tests.support import synthetic_graph, trigger_costs
from tests.support.assertions import assert_vectors_current
from tests.support.in_process_worker import drain_queue
from tests.support.polling import wait_until

VALUES = [
    *(0, -(2**63), 2**63 - 1, 1e308, -0.0, float("nan"), float("inf"), True),
    *("", " ", "a:b", "0:k0", "'\"`\\", "$x // \n", "\0", "é😀", "x" * 100_000),
    *([], [1], [1.5, 2.5], [float("nan"), 1e308], ["a", ""], [True], [date(2020, 1, 1)], b"\0\xff"),
    *(date(1, 1, 1), datetime(9999, 1, 1, tzinfo=UTC), time(1, 2), Duration(months=10**9)),
    *(WGS84Point((0, 90, 1)), CartesianPoint((1e300, 0)), [CartesianPoint((0, 0))]),
]


@pytest.mark.core
def test_trigger_accepts_any_value_in_watched_properties(graph, client):
    synthetic_graph.create_embedding(graph, client)
    watched_properties = ["k", "name", *synthetic_graph.CREATE_OPTIONS["features"]]
    for index, value in enumerate(VALUES):
        values = dict.fromkeys(watched_properties, value)
        graph.run(
            "MATCH (n:Any {i: $i})-[r]-() SET n += $values, r.w = $values.k", i=index, values=values
        )
        graph.run(
            "MATCH (hub:Any {i: 35}) CREATE (n:V)-[:R {w: $values.k}]->(hub) SET n = $values",
            values=values,
        )
        drain_queue(client, "w")
    assert_vectors_current(client, "w")
    graph.run("MATCH (n:Any) SET n.k = n.i, n.name = n.i")
    graph.run("MATCH (n:V) DETACH DELETE n")
    drain_queue(client, "w")
    assert_vectors_current(client, "w")


def test_trigger_records_batched_and_merging_writes(graph, client):
    synthetic_graph.create_embedding(graph, client)
    for statement in [
        "MATCH (n:U) CALL (n) { SET n.x = -n.x } IN TRANSACTIONS OF 7 ROWS",
        "CALL apoc.periodic.iterate('MATCH (n:V) RETURN n', 'SET n.x = n.i', {batchSize: 5})",
        "MATCH (a:U {i: 1}), (b:U {i: 2}) CALL apoc.refactor.mergeNodes([a, b]) "
        "YIELD node RETURN 1",
        "MERGE (n:U {k: 'merged'}) WITH n MATCH (hub:U {i: 0}) MERGE (n)-[:S]-(hub)",
    ]:
        with graph.driver.session() as session:
            session.run(statement).consume()
        assert drain_queue(client, "w") > 0
        assert_vectors_current(client, "w")


def test_embedding_can_be_recreated_after_all_nodes_are_deleted(graph, client, cli):
    synthetic_graph.create_embedding(graph, client, dim=8, index=True)
    graph.run("MATCH (n) DETACH DELETE n")
    graph.run("CREATE (:U {k: 'after', x: 1})")
    assert graph.list_jobs() == []
    synthetic_graph.create_embedding(graph, client, index=True)
    assert len(client.similar("w", "k0")) == 10
    graph.run("MATCH (n:U {i: 0}) SET n.x = 4")
    assert drain_queue(client, "w") > 0
    assert_vectors_current(client, "w")


def test_concurrent_reinstalls_store_one_trigger(graph, client):
    """Without the lock APOC stores duplicates, and then hangs, also at every later start."""
    synthetic_graph.create_embedding(graph, client)
    embedding = client.get_embedding("w")
    for _ in range(5):
        graph.run_system_query("CALL apoc.trigger.drop('neo4j', 'hopvec_w')")
        wait_until(lambda: not graph.list_triggers())
        with ThreadPoolExecutor(6) as executor:
            list(executor.map(lambda _: trigger.ensure_trigger(client.db, embedding), range(6)))
        assert len(client.db.run_system_query("CALL apoc.trigger.show('neo4j')")) == 1


@pytest.mark.parametrize("definition", ["every option", "beside a trigger"])
def test_trigger_memory_is_linear_in_transaction_size(graph, client, definition):
    """Memory that is quadratic in the transaction's size exceeds 1 GiB at 2,000 nodes."""
    trigger_costs.define_embedding(graph, client, definition)
    for change in trigger_costs.CHANGES:
        _, peak_mib = trigger_costs.measure_change(graph, change, 2000)
        assert peak_mib < 64, change
        assert (
            graph.fetch_value(
                "MATCH (j:HopvecJob) RETURN max(size(j.changed) + size(coalesce(j.sources, [])))"
            )
            >= 2000
        )


def quote_name(name):
    return "`" + name.replace("`", "``") + "`"


@pytest.mark.parametrize(
    ("label", "other_label", "relationship_type", "key", "feature"),
    [
        ("Caffè 'x'", 'a`b" }) DETACH DELETE n //', "HAS {{ it }}", "the key's", "% $a.b\\"),
        ("MATCH", "NULL", "WHERE", "null", "end"),
        ("NOT", "typed", "IS", "true", "case"),
    ],
)
def test_special_characters_and_keywords_in_names_are_escaped(
    graph, client, label, other_label, relationship_type, key, feature
):
    graph.run(
        f"UNWIND range(0, 39) AS i CREATE (a:{quote_name(label)}), (b:{quote_name(other_label)}) "
        f"SET a.{quote_name(key)} = $prefix + i, b.{quote_name(key)} = $prefix + i, "
        f"a.{quote_name(feature)} = i % 5 "
        f"CREATE (a)-[:{quote_name(relationship_type)} {{{quote_name(feature)}: i + 1}}]->(b)",
        prefix=(prefix := "'}) `é "),
    )
    result = client.create(
        "w",
        [label, other_label],
        keys=[key],
        relationships=[relationship_type],
        directed=[relationship_type],
        weights=[feature],
    )
    assert [input_feature.property for input_feature in result.definition.labels[0].inputs] == [
        feature
    ]
    graph.run(result.notes[0].partition("To add one: ")[2])
    client.train("w", method="untrained", dim=8)
    client.backfill("w")
    graph.run(f"MATCH (a:{quote_name(label)})-[r]->() SET a[$p] = 4 - a[$p], r[$p] = 2", p=feature)
    search, request = client.statements("w")
    graph.run(request, **{key: prefix + "0"})
    assert drain_queue(client, "w") > 0
    assert_vectors_current(client, "w")
    expected_keys = {f"{prefix}{i}" for i in range(5, 40, 5)}
    hits = client.similar("w", prefix + "0", 7, label=label, where={feature: "4"})
    assert {hit.key for hit in hits} == expected_keys
    assert expected_keys <= {hit_key for hit_key, _ in graph.run(search, **{key: prefix + "0"})}
