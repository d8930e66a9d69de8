"""Random neighbor sampling for training. Inference uses `hopvec.sampling` instead."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hopvec.graph.arrays import Int64Array
from hopvec.graph.csr import concatenate_ranges, counts_to_indptr
from hopvec.sampling.blocks import Block
from hopvec.training.data import TrainingGraph

_MAX_RANDOM_OFFSET = 2**62  # far above any degree, so the remainder is uniform


@dataclass(frozen=True)
class MiniBatch:
    """All that an encoder reads to embed some seed nodes."""

    input_rows: Int64Array  # the nodes whose features are needed
    blocks: list[Block]  # from the first layer to the last, each indexing the previous layer


class NeighborSampler:
    """Draws new uniform samples at each call, at a cost that is independent of the degree."""

    def __init__(self, graph: TrainingGraph, rng: np.random.Generator) -> None:
        # Each row is shuffled once. A cyclic window at a random offset is then a uniform sample.
        row_index = graph.row_index
        self.graph = graph.select_entries(np.argsort(row_index + rng.random(len(row_index)) / 2))
        self.degrees = graph.degrees
        self.rng = rng

    def sample_block(self, rows: Int64Array, fanout: int, replacement: bool = False) -> Block:
        """Return up to `fanout` neighbors of each of `rows`. The block indexes the whole graph."""
        degrees = self.degrees[rows]
        if replacement:
            counts = fanout * (degrees > 0)
            offsets = self.rng.integers(_MAX_RANDOM_OFFSET, size=counts.sum())
        else:
            counts = np.minimum(degrees, fanout)
            starts = self.rng.integers(_MAX_RANDOM_OFFSET, size=len(rows))
            offsets = concatenate_ranges(starts, counts)
        graph = self.graph
        entries = np.repeat(graph.indptr[rows], counts) + offsets % np.repeat(degrees, counts)
        return Block(
            rows,
            counts_to_indptr(counts),
            graph.neighbor_index[entries],
            graph.edge_attributes[entries],
        )

    def sample_batch(
        self, rows: Int64Array, fanouts: Sequence[int], replacement: bool = False
    ) -> MiniBatch:
        """Return the multi-hop sample of the seed nodes `rows`, with a block for each fan-out."""
        blocks: list[Block] = []
        for fanout in reversed(fanouts):
            rows, block = self.sample_block(rows, fanout, replacement).compact_inputs()
            blocks.insert(0, block)
        return MiniBatch(rows, blocks)

    def sample_rows(self, rows: Int64Array, max_count: int) -> Int64Array:
        """Return up to `max_count` of `rows`, without replacement."""
        return self.rng.choice(rows, min(max_count, len(rows)), replace=False)

    def sample_walk_step(self, rows: Int64Array) -> Int64Array:
        """Return a random neighbor of each of `rows`, or the row itself if it is isolated."""
        next_rows = rows.copy()
        next_rows[self.degrees[rows] > 0] = self.sample_block(rows, 1).neighbor_index
        return next_rows
