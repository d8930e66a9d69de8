"""Static analysis of the statement of an application's trigger."""

import pytest

from hopvec.store.application_triggers import GUARD, Trigger, WriteScope

UNWIND_NODES = "UNWIND $assignedNodeProperties.net AS c WITH c.node AS n "


def create_trigger(query):
    return Trigger("application", query, "before", {}, paused=False)


@pytest.mark.parametrize(
    ("clauses", "expected_scope"),
    [
        ("RETURN n.price", WriteScope.NONE),
        ("CALL { RETURN 1 AS one } RETURN one", WriteScope.NONE),
        ("SET n.updatedAt = timestamp(), n.priceList = 1", WriteScope.NONE),
        ("set n.price = n.net * 1.2", WriteScope.TOUCHED_NODES),
        ("SET n.`price` = 1", WriteScope.TOUCHED_NODES),
        ("REMOVE n.price", WriteScope.TOUCHED_NODES),
        ("MATCH (n)--(m) SET m.price = 1", WriteScope.NEIGHBORS),
        ("SET n.id = randomUUID()", WriteScope.NEIGHBORS),
        ("SET n += {price: 1}", WriteScope.NEIGHBORS),
        ("SET n[$name] = 1", WriteScope.NEIGHBORS),
        ("SET n.seen = 1, n:Item", WriteScope.NEIGHBORS),
        ("MERGE (n)-[:IN]->(:Shelf)", WriteScope.NEIGHBORS),
        ("DETACH DELETE n", WriteScope.NEIGHBORS),
        ("CALL custom.derive(n)", WriteScope.NEIGHBORS),
    ],
)
def test_write_scope_is_inferred_from_statement(clauses, expected_scope):
    assert (
        create_trigger(UNWIND_NODES + clauses).get_write_scope(["price"], ["id"]) == expected_scope
    )


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (f"{UNWIND_NODES} SET n.a = 1", True),
        (f"CYPHER 5 runtime=slotted\n{GUARD}\n{UNWIND_NODES} SET n.a = 1", False),
        (f"{GUARD} OR true {UNWIND_NODES} SET n.a = 1", True),
        (f"{GUARD} RETURN 1 AS x UNION {UNWIND_NODES} SET n.a = 1 RETURN 1 AS x", True),
        (f"{UNWIND_NODES} RETURN n", False),
    ],
)
def test_unguarded_writer_is_detected(query, expected):
    assert create_trigger(query).is_unguarded_writer == expected
