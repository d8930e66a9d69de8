"""Read a bounded, repeatable sample of a label's nodes, for drift detection."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from hopvec.definition import Definition
from hopvec.store.database import Database
from hopvec.store.graphs.live_graph import count_nodes_by_label
from hopvec_cypher import cypher

MAX_DEGREE = 50  # the degree of a summary is exact at least up to this
MAX_LIST_LENGTH = 8

_MAX_TEXT_LENGTH = 20
_NEW_SAMPLE_SIZE = 200
_NO_LAST_ID = 2**62


class NodeSummary(NamedTuple):
    node_id: int
    labels: list[str]
    property_names: list[str]
    values: list[Any]  # of the label's inputs
    types: list[str]  # of its relationships to the definition's labels, counted or not
    degree: int  # of the relationships that count


class SampleExtent(msgspec.Struct, frozen=True):
    """What a later sample needs to tell which nodes are new. The field names are stored.

    Neo4j reuses ids, so a node is new if its id is above `max_id`, or if its hash would have put it
    in this sample and it is not among `node_ids`.
    """

    node_count: int  # of the label
    max_id: int
    fraction: float
    node_ids: list[int]


@dataclass(frozen=True)
class LabelSample:
    """A uniform sample of one label, and a sample of those of its nodes that are new."""

    extent: SampleExtent
    nodes: list[NodeSummary]  # by id
    new_nodes: list[NodeSummary]
    new_fraction: float  # of the label

    @property
    def new_ids(self) -> set[int]:
        return {node.node_id for node in self.new_nodes}


def sample_label(
    db: Database,
    definition: Definition,
    label_index: int,
    size: int,
    reference: SampleExtent | None = None,
) -> LabelSample:
    """Return about `size` nodes of a label, and some of those that are new since `reference`."""
    label, label_names = definition.labels[label_index], [label.name for label in definition.labels]
    (node_count,) = count_nodes_by_label(db, (label,))
    fraction = min(size / max(node_count, 1), reference.fraction if reference else 1)
    growth = node_count - reference.node_count if reference else 0
    row = db.fetch_row(
        cypher("graph/sample_node_ids", label=label.name),
        fraction=float(fraction),
        newFraction=_NEW_SAMPLE_SIZE / max(growth, 1),
        lastId=reference.max_id if reference else _NO_LAST_ID,
    )
    ids = set(row["ids"][: 2 * size])
    unknown_ids = ids.difference(reference.node_ids) if reference else set()
    new_ids = unknown_ids.union(row["newIds"][-_NEW_SAMPLE_SIZE:])
    type_names = [relationship.type for relationship in definition.relationships]
    summaries = db.fetch_row(
        cypher("graph/summarize_nodes"),
        lists={
            "ids": sorted(ids | new_ids),
            "inputs": [
                [feature.property, feature.type == "text", feature.type == "numbers"]
                for feature in label.inputs
            ],
            "labels": label_names,
            "types": None if definition.other_relationships else type_names,
        },
        maxDegree=MAX_DEGREE,
        maxTextLength=_MAX_TEXT_LENGTH,
        maxListLength=MAX_LIST_LENGTH,
    )["nodes"]
    members = [
        node
        for node in map(NodeSummary._make, summaries)
        if set(label.key_properties) <= set(node.property_names)
        and set(label_names[:label_index]).isdisjoint(node.labels)
    ]
    return LabelSample(
        SampleExtent(node_count, row["maxId"], fraction, sorted(ids)),
        [node for node in members if node.node_id in ids],
        [node for node in members if node.node_id in new_ids],
        max(row["newCount"] / max(node_count, 1), len(unknown_ids) / max(len(ids), 1)),
    )
