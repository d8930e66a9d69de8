"""A graph without some of its edges, on which those edges can be predicted."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from hopvec.graph.arrays import Int64Array
from hopvec.graph.csr import counts_to_indptr
from hopvec.graph.protocol import Graph
from hopvec.graph.types import Adjacency, NodeBatch


class HiddenEdgeGraph:
    """The `Graph` that remains of `graph` without `edges` [2, edges], which holds node ids."""

    def __init__(self, graph: Graph, edges: Int64Array) -> None:
        self._graph, self._endpoints = graph, np.unique(edges)
        self._pairs = {*zip(*edges.tolist(), strict=True), *zip(*edges[::-1].tolist(), strict=True)}

    def get_adjacency(self, nodes: Int64Array) -> Adjacency:
        adjacency = self._graph.get_adjacency(nodes)
        rows = np.repeat(np.arange(len(nodes)), np.diff(adjacency.indptr))
        ends = np.stack([nodes[rows], adjacency.neighbor_ids])
        is_hidden = np.isin(ends, self._endpoints).all(axis=0)
        is_hidden[is_hidden] = [tuple(pair) in self._pairs for pair in ends.T[is_hidden].tolist()]
        entries = np.flatnonzero(~is_hidden)
        return replace(
            adjacency,
            indptr=counts_to_indptr(np.bincount(rows[entries], minlength=len(nodes))),
            neighbor_ids=adjacency.neighbor_ids[entries],
            neighbor_hashes=adjacency.neighbor_hashes[entries],
            edge_attributes=adjacency.edge_attributes[entries],
        )

    def get_degrees(self, nodes: Int64Array, cap: int) -> Int64Array:
        degrees, is_endpoint = self._graph.get_degrees(nodes, cap), np.isin(nodes, self._endpoints)
        degrees[is_endpoint] = np.diff(self.get_adjacency(nodes[is_endpoint]).indptr).clip(max=cap)
        return degrees

    def read_nodes(self, batches: Iterable[Int64Array]) -> Iterator[NodeBatch]:
        return self._graph.read_nodes(batches)
