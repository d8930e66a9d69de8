"""Detect whether the application's APOC triggers react to hopvec's writes or change its inputs.

A trigger's writes fire no other trigger, so hopvec's trigger does not record them.
"""

import re
from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import Any

import msgspec

from hopvec.errors import NotReadyError, ServerError, UnavailableError
from hopvec.graph.arrays import Int64Array
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import OWN_METADATA, Database, TriggersDisabledError
from hopvec.store.graphs import live_graph
from hopvec.store.property_names import PropertyNames
from hopvec.store.server_features import get_server_features
from hopvec_cypher import cypher

GUARD = "WITH 1 AS one WHERE $metaData.hopvec IS NULL"
_SAMPLE_SIZE = 100

# The parameters that APOC gives a trigger, for a transaction that changed nothing.
EMPTY_TRANSACTION: dict[str, Any] = {
    **{
        operation + entity: []
        for operation in ("created", "deleted")
        for entity in ("Nodes", "Relationships")
    },
    **{
        operation + entity: {}
        for operation in ("assigned", "removed")
        for entity in ("Labels", "NodeProperties", "RelationshipProperties")
    },
    "metaData": {},
    "transactionId": -1,
    "commitTime": -1,
}

_LANGUAGE_PREFIX = re.compile(r"\s*CYPHER(\s+\d+)?(\s+\w+\s*=\s*\w+)*\s*", re.IGNORECASE)
_GUARDED = re.compile(rf"{re.escape(GUARD)}\s+(?!X?OR\b)\w", re.IGNORECASE)
_WRITE = re.compile(r"\b(SET|REMOVE|CREATE|INSERT|MERGE|DELETE|CALL\s+\w+)\b", re.IGNORECASE)
# A write that may change relationships or labels, or a pattern that may reach other nodes.
_STRUCTURAL_WRITE = re.compile(
    r"\b(CREATE|INSERT|MERGE|DELETE|CALL\s+\w+)\b|(\b(SET|REMOVE)\s+|,\s*)\w+\s*:", re.IGNORECASE
)
_TRAVERSAL = re.compile(r"\b(MATCH|startNode|endNode)\b|\)\s*<?-", re.IGNORECASE)
# A write to properties whose names are not in the text.
_DYNAMIC_WRITE = re.compile(r"\+=|\]\s*=|\bREMOVE\s+\w+\s*\[|(\bSET\s+|,\s*)\w+\s*=", re.IGNORECASE)


class WriteScope(IntEnum):
    """Where a trigger may change an embedding's inputs, relative to the transaction's nodes."""

    NONE = 0
    TOUCHED_NODES = 1
    NEIGHBORS = 2  # and possibly more distant nodes, which the consistency check repairs


class TriggerConflictError(NotReadyError):
    """A trigger of the application would change data, or fail, in response to hopvec's write."""

    def __init__(self, trigger_name: str) -> None:
        super().__init__(
            f"The trigger {trigger_name!r} reacts to the properties that hopvec writes, and could "
            "overwrite your data, so hopvec writes none. Install that trigger again with this as "
            f"the first line of its statement: {GUARD}"
        )
        self.trigger_name = trigger_name


class Trigger(msgspec.Struct):
    """An installed APOC trigger. See trigger/list_triggers.cypher."""

    name: str
    query: str
    phase: str
    params: dict[str, Any]
    paused: bool

    @property
    def is_own(self) -> bool:
        """Whether hopvec installed this trigger."""
        return "hopvecUid" in self.params

    @property
    def statement(self) -> str:
        """`query` without its language prefix."""
        prefix = _LANGUAGE_PREFIX.match(self.query)
        return self.query[prefix.end() :] if prefix else self.query.lstrip()

    @property
    def is_unguarded_writer(self) -> bool:
        """Whether the statement may write and does not begin with an effective `GUARD`."""
        is_guarded = _GUARDED.match(self.statement) and "UNION" not in self.statement.upper()
        return not is_guarded and bool(_WRITE.search(self.statement))

    def get_write_scope(self, inputs: Collection[str], keys: Collection[str]) -> WriteScope:
        """Infer the write scope from the statement's text, choosing the wider one if in doubt.

        Args:
            inputs: The node and relationship properties that the embedding reads.
            keys: Its key properties. A changed key also changes the samples of the neighbors.
        """
        text = self.statement

        def references_any(properties: Collection[str]) -> bool:
            return any(re.search(rf"\.\s*`?{re.escape(name)}(?!\w)", text) for name in properties)

        def writes_any(properties: Collection[str]) -> bool:
            return bool(_DYNAMIC_WRITE.search(text)) or references_any(properties)

        if not _WRITE.search(text):
            return WriteScope.NONE
        if _STRUCTURAL_WRITE.search(text) or writes_any(keys):
            return WriteScope.NEIGHBORS
        if not writes_any(inputs):
            return WriteScope.NONE
        return WriteScope.NEIGHBORS if _TRAVERSAL.search(text) else WriteScope.TOUCHED_NODES


def list_triggers(db: Database) -> list[Trigger]:
    """Return every trigger of the database, hopvec's included.

    Raises:
        TriggersDisabledError: If APOC's triggers are disabled.
        ServerError: If the server has no trigger procedures.
    """
    try:
        return [Trigger(**row) for row in db.run(cypher("trigger/list_triggers"))]
    except TriggersDisabledError as error:
        raise TriggersDisabledError(
            "APOC's triggers are disabled on this Neo4j. Set apoc.trigger.enabled=true in "
            "apoc.conf and restart it, or create the embedding with `trigger=False`."
        ) from error


def list_application_triggers(db: Database) -> list[Trigger]:
    """Return the running triggers that are not hopvec's. A server without triggers has none."""
    triggers = list_triggers(db) if get_server_features(db).has_triggers else []
    return [trigger for trigger in triggers if not (trigger.is_own or trigger.paused)]


def check_triggers(
    db: Database,
    triggers: Sequence[Trigger],
    node_ids: Int64Array,
    properties: Sequence[str],
    *,
    assigns: bool,
    removes: bool,
) -> None:
    """Dry-run `triggers` on the assignment or removal of `properties` on `node_ids`.

    Raises:
        TriggerConflictError: If one of them attempts a write, or fails.
    """
    for trigger in (trigger for trigger in triggers if trigger.is_unguarded_writer):
        context = {"metaData": OWN_METADATA, "trigger": trigger.name}
        try:
            db.run(
                cypher("trigger/dry_run"),
                statement=trigger.statement,
                parameters=EMPTY_TRANSACTION | context | trigger.params,
                ids=node_ids,
                properties=list(properties),
                assigns=assigns,
                removes=removes,
            )
        except UnavailableError:
            raise
        except ServerError as error:
            raise TriggerConflictError(trigger.name) from error


def check_triggers_on_sample(
    db: Database, embedding: EmbeddingRecord, version: int, *, removes: bool = False
) -> None:
    """Dry-run the application's triggers on a sample of each label, to fail before any write.

    `NodeWriter` checks every batch, and so also detects a trigger that reacts only to other nodes.

    Args:
        db: The connection.
        embedding: The embedding whose labels are sampled.
        version: The version whose properties would change.
        removes: Simulate the removal of those properties instead of their assignment.

    Raises:
        TriggerConflictError: If a trigger attempts a write, or fails.
    """
    triggers = [trigger for trigger in list_application_triggers(db) if trigger.is_unguarded_writer]
    properties = PropertyNames(embedding.name, version).all
    for label in embedding.definition.embedded_labels if triggers else ():
        node_ids = live_graph.find_first_nodes(db, (label,), _SAMPLE_SIZE)
        check_triggers(db, triggers, node_ids, properties, assigns=not removes, removes=removes)
