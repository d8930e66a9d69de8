"""Split the edges and the target values into train, validation and test sets.

The validation set selects a candidate and stops training. The test set is only reported.

The split is a function of the keys and the seed, so a later evaluation or continued training of the
same graph reproduces it. The validation and test sets together must stay exactly the single set
that format 1 held out: any other edge or value was a training example of those models.
"""

from dataclasses import dataclass

import numpy as np

from hopvec.errors import InputError
from hopvec.graph.arrays import Float32Array, Int64Array
from hopvec.sampling.bottom_k import compute_priorities
from hopvec.training.data import TrainingGraph
from hopvec.training.metrics import estimate_auc_standard_error
from hopvec.training.targets import MIN_LABELED_COUNT, Targets

_EDGES_PER_HELD_OUT_EDGE = 10
_MIN_HELD_OUT_EDGES = 10  # with fewer, none is held out
_MAX_HELD_OUT_EDGES = 2000
_LABELS_PER_HELD_OUT_LABEL = 5
_MAX_HELD_OUT_LABELS = 1000


@dataclass(frozen=True)
class HeldOutSet:
    """A validation or a test set."""

    edges: Int64Array  # [2, edges], each once; empty on a small graph
    labeled_rows: Int64Array  # empty without a target
    edge_weights: Float32Array | None = None  # [edges]


@dataclass(frozen=True)
class DataSplit:
    """The three disjoint parts of a graph."""

    train_graph: TrainingGraph  # all nodes, without the validation and test edges
    targets: Targets | None  # of all nodes
    train_index: Int64Array  # the labeled rows whose values training may read
    validation: HeldOutSet
    test: HeldOutSet

    def is_clearly_better(self, score: float, other_score: float) -> bool:
        """Return whether the validation `score` exceeds `other_score` by two standard errors."""
        count = len(self.validation.labeled_rows) or self.validation.edges.shape[1]
        return bool(count) and score > other_score + 2 * estimate_auc_standard_error(count)


def split_graph(graph: TrainingGraph, seed: int, target: str | None) -> DataSplit:
    """Hold out up to a tenth of the edges and a fifth of the values of `target`.

    Half of each is for validation, and half for the test. The test set has the lowest hash
    priorities, so on a graph that has changed it is the last to include former training data.

    Raises:
        InputError: If `target` is not a usable set of classes.
    """
    train_graph, held_out_entries = _hold_out_edges(graph, seed)
    test_entries, validation_entries = np.array_split(held_out_entries, 2)
    targets, labeled_rows = None, np.zeros(0, np.int64)
    if target is not None:
        targets, labeled_rows = _shuffle_labeled_rows(graph, seed, target)
    held_out_count = min(len(labeled_rows) // _LABELS_PER_HELD_OUT_LABEL, _MAX_HELD_OUT_LABELS)
    test_rows, validation_rows = np.array_split(labeled_rows[:held_out_count], 2)
    return DataSplit(
        train_graph,
        targets,
        labeled_rows[held_out_count:],
        validation=_build_held_out_set(graph, validation_entries, validation_rows),
        test=_build_held_out_set(graph, test_entries, test_rows),
    )


def shuffle_embedded_rows(graph: TrainingGraph, seed: int) -> Int64Array:
    """Return the rows that get vectors, in an order that depends only on their keys and `seed`."""
    order = np.argsort(compute_priorities(graph.hashes, graph.hashes, seed), kind="stable")
    return order[graph.is_embedded[order]]


def _build_held_out_set(graph: TrainingGraph, entries: Int64Array, rows: Int64Array) -> HeldOutSet:
    edges = np.stack([graph.row_index[entries], graph.neighbor_index[entries]])
    return HeldOutSet(edges, rows, graph.edge_attributes[entries].weights)


def _hold_out_edges(graph: TrainingGraph, seed: int) -> tuple[TrainingGraph, Int64Array]:
    """Return the graph without the held-out edges, and one entry of each, by priority."""
    count = min(graph.edge_count // _EDGES_PER_HELD_OUT_EDGE, _MAX_HELD_OUT_EDGES)
    if count < _MIN_HELD_OUT_EDGES:
        return graph, np.zeros(0, np.int64)
    row_index = graph.row_index
    end_hashes = graph.hashes[row_index], graph.hashes[graph.neighbor_index]
    # Both entries of an edge get the same priority.
    priorities = compute_priorities(np.minimum(*end_hashes), np.maximum(*end_hashes), seed + 1)
    is_held_out = priorities < np.partition(priorities, 2 * count)[2 * count]
    entries = np.flatnonzero(is_held_out & (row_index < graph.neighbor_index))
    entries = entries[np.argsort(priorities[entries], kind="stable")]
    return graph.select_entries(np.flatnonzero(~is_held_out)), entries


def _shuffle_labeled_rows(
    graph: TrainingGraph, seed: int, target: str
) -> tuple[Targets, Int64Array]:
    if graph.target is None:
        raise InputError(f"No values of the target {target!r} were read. Check its name.")
    targets = Targets.from_values(target, graph.target)
    order = shuffle_embedded_rows(graph, seed)
    labeled_rows = order[targets.is_labeled[order]]
    if len(labeled_rows) < MIN_LABELED_COUNT:
        raise InputError(
            f"The target {target!r} has values on {len(labeled_rows)} nodes that get vectors. "
            f"Name a property that at least {MIN_LABELED_COUNT} of them have."
        )
    return targets, labeled_rows
