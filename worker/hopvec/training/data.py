"""The in-memory graph on which a model is trained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hopvec.graph.arrays import BoolArray, Float32Array, Int64Array, UInt64Array, split_into_batches
from hopvec.graph.csr import counts_to_indptr
from hopvec.graph.hashing import IDENTITY_DIM, IDENTITY_NORM, expand_hashes
from hopvec.graph.types import EdgeAttributes

_COMPARISON_BATCH_SIZE = 256


@dataclass(frozen=True, kw_only=True)
class TrainingGraph:
    """Features and a CSR adjacency. Nodes are identified by row, and each edge has two entries."""

    x: Float32Array  # [nodes, in_channels], centered
    center: Float32Array  # [in_channels]: `x + center` is the uncentered input
    column_blocks: Int64Array | None = None  # [in_channels]: equal for the columns of one property
    content_columns: BoolArray | None = None  # [in_channels]: those of texts and long vectors
    identity_labels: tuple[int, ...] = ()  # those that the definition gives an identity
    indptr: Int64Array  # [nodes + 1]: row i has the entries from `indptr[i]` up to `indptr[i + 1]`
    neighbor_index: Int64Array  # [entries], distinct within a row
    edge_attributes: EdgeAttributes = EdgeAttributes()  # [entries], as seen from the entry's row
    edge_type_count: int = 0  # the number of bits in `edge_attributes.edge_types`; at most 64
    hashes: UInt64Array  # [nodes], of each label and key
    is_embedded: BoolArray  # [nodes]: False for context nodes
    labels: Int64Array  # [nodes]: the index in `Definition.labels`
    target: list[Any] | None = None  # [nodes]: a class, a list of classes, or None if missing

    def __len__(self) -> int:
        return len(self.x)

    @property
    def degrees(self) -> Int64Array:
        return np.diff(self.indptr)

    @property
    def row_index(self) -> Int64Array:
        """The row [entries] to which each entry belongs."""
        return np.repeat(np.arange(len(self)), self.degrees)

    @property
    def edge_count(self) -> int:
        return len(self.neighbor_index) // 2

    def select_entries(self, entries: Int64Array) -> Self:
        """Return the graph with only the adjacency `entries`, which must be grouped by row."""
        return replace(
            self,
            indptr=counts_to_indptr(np.bincount(self.row_index[entries], minlength=len(self))),
            neighbor_index=self.neighbor_index[entries],
            edge_attributes=self.edge_attributes[entries],
        )

    def encode_identities(self, rows: Int64Array, labels: Sequence[int]) -> Float32Array:
        """Return the columns that `FeatureEncoder.with_identities` adds for `labels`."""
        x = np.zeros((len(rows), len(labels), IDENTITY_DIM), np.float32)
        for index, label in enumerate(labels):
            has_label = self.labels[rows] == label
            x[has_label, index] = IDENTITY_NORM * expand_hashes(self.hashes[rows[has_label]])
        return x.reshape(len(rows), len(labels) * IDENTITY_DIM)

    def is_mostly_same_label(self) -> bool:
        """Return whether at least half of the edges join two nodes of one label."""
        is_cross_label = self.labels[self.row_index] != self.labels[self.neighbor_index]
        return 2 * int(is_cross_label.sum()) <= len(is_cross_label)

    def is_featureless(self) -> bool:
        """Return whether all nodes of each label have the same features."""
        _, first_rows, inverse = np.unique(self.labels, return_index=True, return_inverse=True)
        return all(
            np.array_equal(self.x[rows], self.x[first_rows[inverse[rows]]])
            for rows in split_into_batches(np.arange(len(self)), _COMPARISON_BATCH_SIZE)
        )
