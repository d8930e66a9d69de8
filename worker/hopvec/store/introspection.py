"""Inspect the application's graph: its labels, relationship types, keys and properties."""

from typing import Any

import numpy as np

from hopvec.definition import Label
from hopvec.graph.arrays import Int64Array, split_into_batches
from hopvec.store.database import Database
from hopvec.store.graphs.live_graph import list_node_ids
from hopvec_cypher import cypher

_MIN_SAMPLE_SIZE = 100
_MAX_SAMPLE_SIZE = 10_000
_MAX_SAMPLED_VALUE_COUNT = 4_000_000  # each item of a list counts as one value
_READ_BATCH_SIZE = 1000
_MAX_EXAMINED_RELATIONSHIPS = 1_000_000


def list_labels_and_types(db: Database) -> tuple[list[str], list[str]]:
    """Return the labels and the relationship types that are in use, both sorted."""
    row = db.fetch_row(cypher("server/list_names"))
    return sorted(row["labels"]), sorted(row["types"])


def sample_node_ids(node_ids: Int64Array, max_count: int) -> Int64Array:
    """Return a sorted, reproducible random sample of up to `max_count` of `node_ids`.

    A fixed stride would be biased if the graph was loaded in a periodic order.
    """
    sample_size = min(max_count, len(node_ids))
    return np.sort(np.random.default_rng(0).choice(node_ids, sample_size, replace=False))


def sample_properties(db: Database, node_ids: Int64Array) -> list[dict[str, Any]]:
    """Return all properties of a sample of `node_ids`, which is smaller if they hold long lists."""
    pilot_sample = _read_properties(db, sample_node_ids(node_ids, _MIN_SAMPLE_SIZE))
    value_count = sum(
        len(value) if isinstance(value, list) else 1
        for properties in pilot_sample
        for value in properties.values()
    )
    size_limit = _MAX_SAMPLED_VALUE_COUNT * len(pilot_sample) // max(value_count, 1)
    sample_size = min(_MAX_SAMPLE_SIZE, max(size_limit, _MIN_SAMPLE_SIZE))
    return _read_properties(db, sample_node_ids(node_ids, sample_size))


def count_labels(db: Database, node_ids: Int64Array) -> dict[str, int]:
    """Return how many nodes in a sample of `node_ids` have each label, the most frequent first."""
    rows = db.run(cypher("graph/count_labels"), ids=sample_node_ids(node_ids, _MAX_SAMPLE_SIZE))
    return {row["label"]: row["count"] for row in rows}


def list_relationship_types(db: Database, labels: tuple[Label, ...]) -> list[str]:
    """Return the types that join two nodes of `labels`, the most frequent first."""
    node_ids = list_node_ids(db, labels)
    statement = cypher("graph/list_relationship_types", labels=labels)
    rows = db.run(statement, ids=sample_node_ids(node_ids, _MAX_SAMPLE_SIZE))
    type_names = [row["type"] for row in rows]
    if len(node_ids) > _MAX_SAMPLE_SIZE:  # the sample may have missed a rare type
        for type_name in sorted({*list_labels_and_types(db)[1]} - {*type_names}):
            statement = cypher("graph/has_relationship_type", type=type_name, labels=labels)
            if db.fetch_row(statement, limit=_MAX_EXAMINED_RELATIONSHIPS)["isPresent"]:
                type_names.append(type_name)
    return type_names


def get_median_weight(
    db: Database, relationship_type: str, weight_property: str
) -> tuple[float | None, int]:
    """Return the median of a sample of the positive, finite weights, or None, and its size."""
    statement = cypher("graph/get_median_weight", type=relationship_type, weight=weight_property)
    row = db.fetch_row(statement)
    return row["weight"], row["count"]


def count_nodes_with_key(db: Database, label: Label) -> int:
    """Return the number of nodes of `label` whose key converts to a string."""
    return int(db.fetch_row(cypher("graph/count_nodes_with_key", label=label))["count"])


def find_duplicate_key(db: Database, label: Label) -> tuple[str, int] | None:
    """Return a key that several nodes of `label` share and their count, or None."""
    rows = db.run(cypher("graph/find_duplicate_key", label=label))
    return (rows[0]["key"], rows[0]["count"]) if rows else None


def format_constraint_statement(label: Label) -> str:
    """Return the Cypher with which a user makes the key of `label` unique and indexed."""
    return cypher("public/constraint", label=label)


def find_conflicting_property(db: Database, pattern: str) -> str | None:
    """Return a property that some node has and that the regular expression `pattern` matches."""
    rows = db.run(cypher("graph/find_conflicting_property"), pattern=pattern)
    return rows[0]["property"] if rows else None


def _read_properties(db: Database, node_ids: Int64Array) -> list[dict[str, Any]]:
    statement = cypher("graph/read_properties")
    return [
        properties
        for batch in split_into_batches(node_ids, _READ_BATCH_SIZE)
        for properties in db.fetch_row(statement, ids=batch)["properties"]
    ]
