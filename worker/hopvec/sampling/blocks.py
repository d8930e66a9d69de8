"""The sampled k-hop neighborhood of a batch of nodes, as one bipartite block for each layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hopvec.graph.arrays import Int64Array, split_into_batches, unique_with_inverse
from hopvec.graph.csr import counts_to_indptr
from hopvec.graph.protocol import Graph
from hopvec.graph.types import EdgeAttributes
from hopvec.sampling.bottom_k import RANKING_BATCH_SIZE, rank_neighbors


@dataclass(frozen=True)
class Block:
    """The edges along which one layer passes messages, from its input rows to its targets.

    Both indices are local: they select rows of the layer's input, and are not node ids. Target i
    aggregates the rows `neighbor_index[indptr[i]:indptr[i + 1]]`.
    """

    root_index: Int64Array  # [targets]: the input row of each target itself
    indptr: Int64Array  # [targets + 1]
    neighbor_index: Int64Array  # [edges], for each target in order of increasing priority
    edge_attributes: EdgeAttributes = EdgeAttributes()  # [edges]

    def slice_rows(self, start: int, stop: int) -> Block:
        """Return the block of the targets in `range(start, stop)`, over the same input rows."""
        indptr = self.indptr[start : stop + 1]
        edges = slice(indptr[0], indptr[-1])
        return Block(
            self.root_index[start:stop],
            indptr - indptr[0],
            self.neighbor_index[edges],
            self.edge_attributes[edges],
        )

    def compact_inputs(self) -> tuple[Int64Array, Block]:
        """Return the sorted input rows that the block reads, and the block reindexed to them."""
        input_rows, local_index = unique_with_inverse(
            np.concatenate([self.root_index, self.neighbor_index])
        )
        target_count = len(self.root_index)
        return input_rows, Block(
            local_index[:target_count],
            self.indptr,
            local_index[target_count:],
            self.edge_attributes,
        )


def sample_blocks(
    graph: Graph, nodes: Int64Array, fanouts: Sequence[int], seed: int
) -> tuple[Int64Array, list[Block]]:
    """Sample the neighborhood of `nodes`. A node's sample does not depend on the batch.

    Args:
        nodes: The ids of the last layer's targets. There must be at least one.
        fanouts: The sample size of each layer, starting with the one that reads the features. A
            fan-out belongs to a layer, not to a distance from `nodes`, which depends on the batch.
        seed: The model's sampling seed.

    Returns:
        The ids of the first layer's input rows, and the blocks from the first layer to the last.
    """
    blocks: list[Block] = []
    for fanout in reversed(fanouts):
        samples = [
            rank_neighbors(graph.get_adjacency(batch), seed).sample_neighbors(fanout)
            for batch in split_into_batches(nodes, RANKING_BATCH_SIZE)
        ]
        counts, neighbor_ids, edge_attributes = zip(*samples, strict=True)
        nodes, block = Block(
            nodes,
            counts_to_indptr(np.concatenate(counts)),
            np.concatenate(neighbor_ids),
            EdgeAttributes.concatenate(edge_attributes),
        ).compact_inputs()
        blocks.insert(0, block)
    return nodes, blocks
