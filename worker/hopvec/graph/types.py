"""The batch types for nodes, edges and model outputs.

A *member* is a node that has one of the definition's labels and that label's key. An *edge* is the
union of all counted relationships between two members.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopvec.graph.arrays import BoolArray, Float32Array, Int64Array, UInt64Array
from hopvec.graph.csr import concatenate_ranges, counts_to_indptr

NOT_A_MEMBER = -1


@dataclass(frozen=True)
class NodeBatch:
    """The labels, keys and property values of nodes, in the requested order."""

    ids: Int64Array
    labels: Int64Array  # an index into `Definition.labels`, or NOT_A_MEMBER
    keys: Sequence[str]  # as text; empty for a non-member
    values: Sequence[Sequence[Any]]  # for each node, its label's `inputs`; None is a missing value

    def get_columns(self, label_index: int) -> list[tuple[Any, ...]]:
        """Return the values of each input over the label's nodes, or [] if it has no nodes."""
        rows = np.flatnonzero(self.labels == label_index).tolist()
        return list(zip(*(self.values[row] for row in rows), strict=True))


@dataclass(frozen=True)
class EdgeAttributes:
    """The types and weights of edges. A field is None if it is equal for all edges by definition.

    Attributes:
        edge_types: [edges]. Bit i is set if the edge has the type `Definition.edge_types[i]`.
        weights: [edges]. Finite, non-negative, and typically near 1.
    """

    edge_types: UInt64Array | None = None
    weights: Float32Array | None = None

    def __getitem__(self, index: Int64Array | slice) -> EdgeAttributes:
        return EdgeAttributes(*(None if array is None else array[index] for array in self._arrays))

    @staticmethod
    def concatenate(batches: Sequence[EdgeAttributes]) -> EdgeAttributes:
        """Return the edges of all `batches` in order. They must have the same fields set."""
        columns = zip(*(batch._arrays for batch in batches), strict=True)
        return EdgeAttributes(
            *(None if column[0] is None else np.concatenate(column) for column in columns)
        )

    @property
    def _arrays(self) -> tuple[Any, Any]:
        return self.edge_types, self.weights


@dataclass(frozen=True)
class Adjacency:
    """The neighbors of root nodes, in CSR layout.

    Row i's neighbors are `neighbor_ids[indptr[i]:indptr[i + 1]]`, distinct and in any order.
    """

    is_member: BoolArray  # [rows]
    root_hashes: UInt64Array  # [rows], of each root's label and key
    indptr: Int64Array  # [rows + 1]
    neighbor_ids: Int64Array  # [edges]
    neighbor_hashes: UInt64Array  # [edges]
    edge_attributes: EdgeAttributes = EdgeAttributes()  # [edges]

    def __getitem__(self, rows: Int64Array) -> Adjacency:
        counts = self.indptr[rows + 1] - self.indptr[rows]
        edges = concatenate_ranges(self.indptr[rows], counts)
        return Adjacency(
            self.is_member[rows],
            self.root_hashes[rows],
            counts_to_indptr(counts),
            self.neighbor_ids[edges],
            self.neighbor_hashes[edges],
            self.edge_attributes[edges],
        )

    @staticmethod
    def concatenate(batches: Sequence[Adjacency]) -> Adjacency:
        """Return the rows of all `batches` in order. There must be at least one batch."""
        return Adjacency(
            np.concatenate([batch.is_member for batch in batches]),
            np.concatenate([batch.root_hashes for batch in batches]),
            counts_to_indptr(np.concatenate([np.diff(batch.indptr) for batch in batches])),
            np.concatenate([batch.neighbor_ids for batch in batches]),
            np.concatenate([batch.neighbor_hashes for batch in batches]),
            EdgeAttributes.concatenate([batch.edge_attributes for batch in batches]),
        )


@dataclass(frozen=True)
class NodeOutputs:
    """The outputs that a model version computes for a batch of nodes."""

    ids: Int64Array
    keys: Sequence[str | None]  # None for a node that must have no outputs
    vectors: Float32Array  # [nodes, dim]
    encoding_errors: Mapping[int, str]  # by row: why that node is invalid, and has no vector
    # The values of the model's heads, by output name such as "prediction". Each is [nodes, ...].
    head_outputs: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def has_vector(self) -> BoolArray:
        """[nodes]. True for the rows that have a key and no encoding error."""
        has_vector = np.array([key is not None for key in self.keys], bool)
        has_vector[list(self.encoding_errors)] = False
        return has_vector
