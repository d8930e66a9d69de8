"""The live graph with one additional, unsaved node. Nothing is written."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
import numpy as np

from hopvec.definition import Definition, Label
from hopvec.errors import InputError, NotFoundError
from hopvec.graph.arrays import Int64Array
from hopvec.graph.csr import counts_to_indptr
from hopvec.graph.hashing import hash_keys
from hopvec.graph.types import Adjacency, EdgeAttributes, NodeBatch
from hopvec.sampling.coalesce import coalesce_edges
from hopvec.store.database import Database
from hopvec.store.graphs.live_graph import LiveGraph
from hopvec.store.matching import build_key_matcher, convert_to_storable, list_key_parts
from hopvec_cypher import cypher

UNSAVED_NODE_ID = 1 << 62  # above any id that Neo4j assigns
_NONEXISTENT_NODE_ID = -1


@dataclass(frozen=True)
class Neighbour:
    """One relationship between the new node and a stored one.

    Attributes:
        key: The key of the stored node.
        type: The relationship type. Optional if the embedding has only one.
        label: The label of the stored node. Optional if the embedding has only one.
        incoming: Whether the relationship points to the new node.
        properties: The properties of the relationship.
    """

    key: Any
    type: str | None = None
    label: str | None = None
    incoming: bool = False
    properties: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class UnsavedNode:
    """A node to embed without storing it. `label` is optional if the embedding has only one."""

    label: str | None
    key: Any
    properties: Mapping[str, Any]
    neighbours: Sequence[Neighbour]


class _KeyMatch(NamedTuple):
    node_id: int
    is_preferred: bool
    key_text: str


class OverlayGraph:
    """A `Graph` in which an unsaved node has the id `UNSAVED_NODE_ID`.

    The node also enters its neighbors' samples and degrees, as it will once it is stored.
    """

    def __init__(self, db: Database, definition: Definition, node: UnsavedNode) -> None:
        """Resolve the label and the neighbors of `node`.

        Raises:
            InputError: If `node` does not fit `definition`, or its key is invalid or in use.
            NotFoundError: If the key of a neighbor matches no node.
        """
        self._live_graph = LiveGraph(db, definition)
        label = _resolve_label(definition.embedded_labels, node.label, "label=")
        self._label_index = definition.labels.index(label)
        types = [_resolve_type_index(definition, neighbor.type) for neighbor in node.neighbours]
        self._key, self._values, weights = _coerce_values(db, definition, label, node, types)
        _check_key_is_unused(db, label, node.key, self._key)
        self._hash = hash_keys(label.name, [self._key])

        neighbor_ids = _find_neighbor_ids(db, definition, node.neighbours)
        incoming = np.array([neighbor.incoming for neighbor in node.neighbours], np.int64)
        codes = 2 * np.array(types, np.int64) + incoming
        # A node with two labels belongs to the first, and may lack that label's key.
        is_member = self._live_graph.get_adjacency(neighbor_ids).is_member
        neighbor_ids, codes, weights = neighbor_ids[is_member], codes[is_member], weights[is_member]
        self._neighbor_ids, forward = coalesce_edges(definition, neighbor_ids, codes, weights)
        _, reverse = coalesce_edges(definition, neighbor_ids, codes ^ 1, weights)
        unsaved_ids = np.full_like(self._neighbor_ids, UNSAVED_NODE_ID)
        neighbor_hashes = self._live_graph.get_adjacency(self._neighbor_ids).root_hashes
        # The added edges: first those from the unsaved node, then their reverses.
        self._added_source_ids = np.concatenate([unsaved_ids, self._neighbor_ids])
        self._added_target_ids = np.concatenate([self._neighbor_ids, unsaved_ids])
        self._added_hashes = np.concatenate([neighbor_hashes, self._hash.repeat(len(unsaved_ids))])
        self._added_attributes = EdgeAttributes.concatenate([forward, reverse])

    def get_adjacency(self, nodes: Int64Array) -> Adjacency:
        """Return the neighbors of each of `nodes`, with the added edges included."""
        stored = self._live_graph.get_adjacency(_mask_unsaved_id(nodes))
        is_unsaved, id_order = nodes == UNSAVED_NODE_ID, np.argsort(nodes)
        added = np.flatnonzero(np.isin(self._added_source_ids, nodes))
        added_ranks = np.searchsorted(nodes, self._added_source_ids[added], sorter=id_order)
        stored_rows = np.repeat(np.arange(len(nodes)), np.diff(stored.indptr))
        rows = np.concatenate([stored_rows, id_order[added_ranks]])
        order = np.argsort(rows)
        attribute_parts = [stored.edge_attributes, self._added_attributes[added]]
        return Adjacency(
            stored.is_member | is_unsaved,
            np.where(is_unsaved, self._hash, stored.root_hashes),
            counts_to_indptr(np.bincount(rows, minlength=len(nodes))),
            np.concatenate([stored.neighbor_ids, self._added_target_ids[added]])[order],
            np.concatenate([stored.neighbor_hashes, self._added_hashes[added]])[order],
            EdgeAttributes.concatenate(attribute_parts)[order],
        )

    def get_degrees(self, nodes: Int64Array, cap: int) -> Int64Array:
        """Return the number of distinct neighbors of each of `nodes`, up to `cap`."""
        added: Int64Array = np.where(
            nodes == UNSAVED_NODE_ID, len(self._neighbor_ids), np.isin(nodes, self._neighbor_ids)
        )
        return (self._live_graph.get_degrees(_mask_unsaved_id(nodes), cap) + added).clip(max=cap)

    def read_nodes(self, batches: Iterable[Int64Array]) -> Iterator[NodeBatch]:
        """Yield the labels, the keys and the input values of each batch."""
        for batch in self._live_graph.read_nodes(map(_mask_unsaved_id, batches)):
            is_unsaved = batch.ids == _NONEXISTENT_NODE_ID
            keys, values = list(batch.keys), list(batch.values)
            for row in np.flatnonzero(is_unsaved).tolist():
                keys[row], values[row] = self._key, self._values
            labels = np.where(is_unsaved, self._label_index, batch.labels)
            yield NodeBatch(np.where(is_unsaved, UNSAVED_NODE_ID, batch.ids), labels, keys, values)


def _mask_unsaved_id(nodes: Int64Array) -> Int64Array:
    return np.where(nodes == UNSAVED_NODE_ID, _NONEXISTENT_NODE_ID, nodes)


def _resolve_label(labels: Sequence[Label], name: str | None, parameter: str) -> Label:
    """Return the label `name`, or the only label if it is None. Errors refer to `parameter`."""
    matches = [label for label in labels if name in (None, label.name)]
    if len(matches) == 1:
        return matches[0]
    cause = (
        f"`{parameter}` is None. A label is needed here"
        if name is None
        else f"The label {name!r} does not fit `{parameter}`"
    )
    raise InputError(f"{cause}. Use {' or '.join(label.name for label in labels)}.")


def _resolve_type_index(definition: Definition, name: str | None) -> int:
    """Return the index of the type `name` in the definition. Unlisted types share the last one."""
    listed_types = [relationship.type for relationship in definition.relationships]
    if name is None and len(listed_types) <= 1 and (listed_types or definition.other_relationships):
        return 0
    if name in listed_types:
        return listed_types.index(name)
    if name is None or not definition.other_relationships:
        cause = (
            "A type is needed"
            if name is None and listed_types
            else f"The type {name!r} does not count"
        )
        remediation = (
            f"Set `Neighbour.type` to {' or '.join(listed_types)}"
            if listed_types
            else "Omit the neighbour"
        )
        raise InputError(f"{cause} in this embedding. {remediation}.")
    return len(listed_types)


def _coerce_values(
    db: Database,
    definition: Definition,
    label: Label,
    node: UnsavedNode,
    type_indices: Sequence[int],
) -> tuple[str, list[Any], Any]:
    """Return the key, the input values and the weights, as Neo4j would return them if stored."""
    weight_names = [*(relationship.weight for relationship in definition.relationships), None]
    key = list_key_parts(label, node.key) if label.has_compound_key else node.key
    key_values = key if isinstance(label.key, tuple) else [key]
    properties = {**node.properties, **dict(zip(label.key_properties, key_values, strict=False))}
    values = [properties.get(feature.property) for feature in label.inputs]
    weights = [
        neighbor.properties.get(weight_names[type_index] or "")
        for neighbor, type_index in zip(node.neighbours, type_indices, strict=True)
    ]
    try:
        row = db.fetch_row(
            cypher("graph/coerce_values", label=label),
            key=convert_to_storable(db, key),
            values=convert_to_storable(db, values),
            weights=convert_to_storable(db, weights),
        )
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"Neo4j cannot store one of these values ({error}). Convert it."
        ) from error
    if row["key"] is None:
        raise InputError(f"{node.key!r} cannot be a key. Pass text or a number.")
    return row["key"], row["values"], np.array(row["weights"], float)


def _check_key_is_unused(db: Database, label: Label, key: Any, key_text: str) -> None:
    """Raise InputError if a stored node has `key`. Keys compare as text: 7 is '7', not '007'."""
    if label.key is None:
        raise InputError(
            f"The key of {label.name} is the element id, which a node gets only when it is "
            "stored. Store the node first, or create the embedding with `keys=`."
        )
    (matches,) = _find_nodes(db, label, [key], is_expected=False)
    is_uuid = isinstance(key, UUID)  # the same UUID in any spelling
    if any(is_uuid or match.is_preferred or match.key_text == key_text for match in matches):
        raise InputError(
            f"{label.name} {key!r} is stored already. Read its vector, or pass another key."
        )


def _find_nodes(
    db: Database, label: Label, keys: list[Any], is_expected: bool = True
) -> list[list[_KeyMatch]]:
    """Return up to two nodes for each key: the preferred matches if there are any.

    Args:
        is_expected: Whether a key that the index lacks is worth a scan of the label.
    """
    matchers = [build_key_matcher(db, key, label) for key in keys]
    has_ranges = any(matcher.has_ranges for matcher in matchers)
    row = db.fetch_row(
        cypher("graph/find_by_key", label=label, has_ranges=has_ranges),
        keys=[matcher.to_parameter() for matcher in matchers],
    )
    matches = [[_KeyMatch(*node) for node in nodes] for nodes in row["matches"]]
    if (
        is_expected and label.key_label and not all(matches)
    ):  # a node may lack the label that has the index
        return _find_nodes(db, msgspec.structs.replace(label, key_label=None), keys)
    return [[match for match in nodes if match.is_preferred] or nodes for nodes in matches]


def _find_neighbor_ids(
    db: Database, definition: Definition, neighbors: Sequence[Neighbour]
) -> Int64Array:
    labels = [
        _resolve_label(definition.labels, neighbor.label, "Neighbour.label")
        for neighbor in neighbors
    ]
    neighbor_ids = np.empty(len(neighbors), np.int64)
    for label in dict.fromkeys(labels):
        rows = [row for row, row_label in enumerate(labels) if row_label is label]
        keys = [neighbors[row].key for row in rows]
        for row, key, matches in zip(rows, keys, _find_nodes(db, label, keys), strict=True):
            if not matches:
                raise NotFoundError(f"There is no neighbour {label.name} {key!r}. Check the key.")
            if len(matches) > 1:
                raise InputError(
                    f"Several {label.name} nodes have the key {key!r}. Make them unique."
                )
            neighbor_ids[row] = matches[0].node_id
    return neighbor_ids
