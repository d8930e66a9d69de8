"""Read the public benchmark graphs, and score vectors on them as the papers do."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from hopvec.graph.arrays import Float32Array, Int64Array
from hopvec.graph.csr import counts_to_indptr
from hopvec.graph.hashing import hash_keys
from hopvec.training import metrics
from hopvec.training.data import TrainingGraph
from hopvec.training.targets import Targets

_TRAIN, _TEST = 0, 2  # the values in a file's `split` array
_DEFAULT_TRAIN_FRACTION = 0.1
_MAX_QUERY_COUNT = 1000


@dataclass(frozen=True)
class Dataset:
    """A node classification data set."""

    name: str
    x: Float32Array  # [nodes, width], not normalized
    edges: Int64Array  # [2, edges], each once
    targets: Targets
    train_index: Int64Array
    test_index: Int64Array

    @classmethod
    def read_dataset(cls, name: str, directory: Path | None = None) -> Self:
        """Read `name`.npz from `directory`, or generate the graph "unlike" or "cyclic"."""
        if name in ("unlike", "cyclic"):
            return cls.from_arrays(name, *_generate_heterophilous_graph(is_cyclic=name == "cyclic"))
        with np.load(directory / f"{name}.npz") as file:
            csr_arrays = file["x_data"], file["x_indices"], file["x_indptr"]
            x = sparse.csr_array(csr_arrays, file["x_shape"], np.float32).toarray()
            return cls.from_arrays(name, x, file["edges"], file["y"], file.get("split"))

    @classmethod
    def from_arrays(
        cls,
        name: str,
        x: Float32Array,
        edges: Int64Array,
        y: Int64Array,
        split: Int64Array | None = None,
    ) -> Self:
        """Build a data set from arrays.

        Args:
            y: A class for each node, or -1 if missing. If multi-label, an indicator matrix.
            split: 0 for training nodes and 2 for test nodes. By default, a tenth are for training.
        """
        is_multilabel = y.ndim == 2
        indicators = y.astype(bool) if is_multilabel else y[:, None] == np.arange(y.max() + 1)
        is_labeled = np.ones(len(y), bool) if is_multilabel else y >= 0
        if split is None:
            is_train = np.random.default_rng(0).random(len(y)) < _DEFAULT_TRAIN_FRACTION
            split = np.where(is_train, _TRAIN, _TEST)
        indices = (np.flatnonzero(is_labeled & (split == value)) for value in (_TRAIN, _TEST))
        targets = Targets(indicators, is_labeled, is_multilabel)
        return cls(name, x, edges.astype(np.int64), targets, *indices)

    def compute_scores(
        self, vectors: Float32Array, test_index: Int64Array | None = None
    ) -> tuple[float, float]:
        """Return the linear probe score and P@10, in percent."""
        test_index = self.test_index if test_index is None else test_index
        z = functional.normalize(torch.as_tensor(vectors, dtype=torch.float32))
        queries, candidates = test_index[:_MAX_QUERY_COUNT], np.flatnonzero(self.targets.is_labeled)
        return (
            100 * metrics.compute_linear_probe_score(z, self.targets, self.train_index, test_index),
            100 * metrics.compute_precision(z, self.targets, queries, candidates),
        )

    def build_graph(
        self, rows: Int64Array | None = None, supervised: bool = False
    ) -> TrainingGraph:
        """Return the subgraph of `rows`, with features centered and scaled as for a list property.

        With `supervised`, the training nodes have their classes as the target.
        """
        rows = np.arange(len(self.x)) if rows is None else rows
        center = self.x.mean(axis=0)
        scale = np.float32(1 / np.sqrt(self.x.var(axis=0).sum()))
        adjacency = sparse.csr_array((np.ones(self.edges.shape[1]), self.edges), (len(self.x),) * 2)
        adjacency = (adjacency + adjacency.T)[rows][:, rows]
        return TrainingGraph(
            x=(self.x[rows] - center) * scale,
            center=center * scale,
            indptr=counts_to_indptr(np.diff(adjacency.indptr)),
            neighbor_index=adjacency.indices.astype(np.int64),
            hashes=hash_keys("Node", map(str, rows)),
            is_embedded=np.ones(len(rows), bool),
            labels=np.zeros(len(rows), np.int64),
            target=self._get_training_classes(rows) if supervised else None,
        )

    def _get_training_classes(self, rows: Int64Array) -> list[int | list[int] | None]:
        class_lists = [np.flatnonzero(indicators).tolist() for indicators in self.targets.y[rows]]
        return [
            (classes if self.targets.is_multilabel else classes[0]) if is_train else None
            for classes, is_train in zip(class_lists, np.isin(rows, self.train_index), strict=True)
        ]


def _generate_heterophilous_graph(
    is_cyclic: bool, node_count: int = 5000, class_count: int = 5
) -> tuple[Float32Array, Int64Array, Int64Array]:
    """Return `x`, `edges` and `y`. Edges lead to the next class if `is_cyclic`, else any other."""
    rng = np.random.default_rng(0)
    y = np.arange(node_count) % class_count
    x = rng.normal(size=(class_count, 100))[y] * 0.33 + rng.normal(size=(node_count, 100))
    sources = rng.integers(node_count, size=4 * node_count)
    class_offsets = 1 if is_cyclic else rng.integers(1, class_count, len(sources))
    targets = rng.integers(node_count // class_count, size=len(sources)) * class_count
    targets += (sources + class_offsets) % class_count
    return x.astype(np.float32), np.unique(np.sort([sources, targets], axis=0), axis=1), y
