"""Find the properties that predict edges without saying what a node is about.

The chunks of a document, or the events of a session, form chains. A position or a file name
identifies a node's neighbors there almost perfectly, so a link objective would learn nothing
else, and discard the text.
"""

import numpy as np
import torch
from torch.nn import functional

from hopvec.graph.arrays import BoolArray, Int64Array
from hopvec.training.data import TrainingGraph
from hopvec.training.metrics import compute_link_auc

_MAX_FOREST_DEGREE = 2.2  # the mean degree of a forest is below 2
_MIN_SHORTCUT_AUC = 0.8
# Of the nodes that have an edge of one type: at least this many have two, and few have more.
_MIN_INNER_FRACTION, _MAX_BRANCHING_FRACTION = 0.3, 0.02
_MIN_EDGE_COUNT, _MAX_EDGE_COUNT = 20, 1000


def is_content_forest(graph: TrainingGraph) -> bool:
    """Return whether `graph` has texts or vectors, and is as sparse as chains and trees are."""
    has_content = graph.content_columns is not None and bool(graph.content_columns.any())
    connected_count = np.count_nonzero(graph.degrees)
    return has_content and bool(2 * graph.edge_count <= _MAX_FOREST_DEGREE * connected_count)


def find_shortcut_columns(graph: TrainingGraph, rng: np.random.Generator) -> BoolArray:
    """Return [in_channels], true for the single values that give away the edges of chains.

    Only a label that also has a text or a vector has any, so some input always remains.
    """
    is_shortcut = np.zeros(graph.x.shape[1], bool)
    if graph.content_columns is None or graph.column_blocks is None:
        return is_shortcut
    if len(np.unique(graph.column_blocks)) < 2 or not graph.content_columns.any():
        return is_shortcut
    for label in np.unique(graph.labels).tolist():
        for edges in _sample_chain_edges(graph, label, rng):
            rows, local_edges = np.unique(edges, return_inverse=True)
            x = graph.x[rows]
            is_present = x.any(axis=0)
            if not (is_present & graph.content_columns).any():
                continue
            for block in np.unique(graph.column_blocks[is_present & ~graph.content_columns]):
                columns = graph.column_blocks == block
                vectors = functional.normalize(torch.from_numpy(x[:, columns]))
                auc = compute_link_auc(vectors, local_edges, graph.labels[rows])
                is_shortcut |= columns & (auc >= _MIN_SHORTCUT_AUC)
    return is_shortcut


def _sample_chain_edges(
    graph: TrainingGraph, label: int, rng: np.random.Generator
) -> list[Int64Array]:
    """Return a sample [2, edges] of each edge type within `label` that forms chains.

    A tree does not qualify: in a taxonomy, the category that a branch shares is meaningful.
    """
    sources, targets = graph.row_index, graph.neighbor_index
    entries = np.flatnonzero((graph.labels[sources] == label) & (graph.labels[targets] == label))
    masks = graph.edge_attributes[entries].edge_types
    groups = [entries]
    if masks is not None:
        groups = [entries[masks >> np.uint64(bit) & 1 > 0] for bit in range(graph.edge_type_count)]
    samples = []
    for group in groups:
        pairs = np.unique(np.sort([sources[group], targets[group]], axis=0), axis=1)
        if pairs.shape[1] < _MIN_EDGE_COUNT:
            continue
        degrees = np.unique_counts(pairs).counts
        if (
            np.mean(degrees == 2) >= _MIN_INNER_FRACTION
            and np.mean(degrees > 2) <= _MAX_BRANCHING_FRACTION
        ):
            samples.append(rng.permutation(pairs, axis=1)[:, :_MAX_EDGE_COUNT])
    return samples
