"""Export the graph of an embedding as a PyG `Data` object."""

import numpy as np
import torch

from hopvec.definition import Definition
from hopvec.features.pipeline import FeatureEncoder
from hopvec.graph.arrays import Int64Array, split_into_batches
from hopvec.graph.types import Adjacency
from hopvec.nn.pyg_compat import Data
from hopvec.operations.training_data import TrainingSample
from hopvec.store.database import Database
from hopvec.store.graphs.snapshot import Snapshot
from hopvec.utils.progress import Progress

_READ_BATCH_ELEMENTS = 1 << 19


def to_pyg(
    db: Database, definition: Definition, features: FeatureEncoder | None, progress: Progress
) -> Data:
    """Return all nodes and edges of `definition`, with encoded features.

    Args:
        features: A version's feature encoder. If None, one is fitted as for training.

    Raises:
        InputError: If `features` is None, and no node would get a vector.
    """
    features = features or TrainingSample(db, definition, 0, progress).features.with_identities(
        definition
    )
    graph = Snapshot(db, definition, progress)
    nodes, labels = graph.member_ids, graph.get_labels(graph.member_ids)
    x = np.empty((len(nodes), features.width), np.float32)
    keys: list[str] = []
    for batch in graph.read_nodes(
        split_into_batches(nodes, _READ_BATCH_ELEMENTS // features.width)
    ):
        x[len(keys) : len(keys) + len(batch.ids)] = features.encode(batch).x
        keys += batch.keys
        progress("Reading properties", len(keys), len(nodes))
    return Data(
        x=torch.from_numpy(x),
        key=keys,
        node_type=torch.from_numpy(labels),
        node_type_names=[label.name for label in definition.labels],
        **_build_edge_fields(definition, nodes, graph.get_adjacency(nodes)),
    )


def _build_edge_fields(
    definition: Definition, nodes: Int64Array, adjacency: Adjacency
) -> dict[str, object]:
    """Messages flow from `edge_index[0]` to `edge_index[1]`. "in" and "out" refer to the latter."""
    targets = np.repeat(np.arange(len(nodes)), np.diff(adjacency.indptr))
    edges: dict[str, object] = {
        "edge_index": torch.from_numpy(
            np.stack([np.searchsorted(nodes, adjacency.neighbor_ids), targets])
        )
    }
    if adjacency.edge_attributes.weights is not None:
        edges["edge_weight"] = torch.from_numpy(adjacency.edge_attributes.weights)
    if adjacency.edge_attributes.edge_types is not None:
        bits = np.uint64(1) << np.arange(len(definition.edge_types), dtype=np.uint64)
        edges["edge_attr"] = torch.from_numpy(
            adjacency.edge_attributes.edge_types[:, None] & bits > 0
        ).float()
        edges["edge_attr_names"] = [
            relationship.type + (" in" if is_incoming else " out") * relationship.directed
            for relationship, is_incoming in definition.edge_types
        ]
    return edges
