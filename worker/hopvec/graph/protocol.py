"""The protocol through which sampling and inference read a graph."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from hopvec.graph.arrays import Int64Array
from hopvec.graph.types import Adjacency, NodeBatch


class Graph(Protocol):
    """The subgraph that a definition selects. Nodes are identified by their Neo4j ids."""

    def get_adjacency(self, nodes: Int64Array) -> Adjacency:
        """Return one row of neighbors for each of `nodes`. The row of a non-member is empty."""

    def get_degrees(self, nodes: Int64Array, cap: int) -> Int64Array:
        """Return the number of distinct neighbors of each of `nodes`, up to `cap`."""

    def read_nodes(self, batches: Iterable[Int64Array]) -> Iterator[NodeBatch]:
        """Yield the labels, keys and property values of each of `batches`, in order."""
