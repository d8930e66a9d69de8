"""Bottom-k sampling: a node's sample is its k distinct neighbors of lowest priority.

The priority of a (root, neighbor) pair is a hash of both labels, both keys and the model's seed.
The sample is uniform but deterministic, and a new neighbor enters a hub's sample only with
probability k / degree. Stored vectors depend on these hashes, so changing them needs a new format.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from hopvec.definition import Label
from hopvec.graph.arrays import Int64Array, UInt64Array
from hopvec.graph.csr import concatenate_ranges
from hopvec.graph.hashing import hash_keys, mix_bits
from hopvec.graph.types import Adjacency, EdgeAttributes

# A row index and a priority share one 64-bit sort key, so one sort ranks the neighbors of all rows.
_PRIORITY_BITS = 40
_UNBOUNDED_CUTOFF = np.uint64(1 << _PRIORITY_BITS)
MAX_ROW_COUNT = 1 << (64 - _PRIORITY_BITS)
RANKING_BATCH_SIZE = 20_000  # rows; bounds the memory that their neighbors take


def hash_members(
    labels: Sequence[Label], label_indices: Int64Array, keys: Sequence[str]
) -> UInt64Array:
    """Return the hash of each node's label and key.

    Args:
        label_indices: Each node's index into `labels`. It is ignored if there is only one label.
    """
    if len(labels) == 1:
        return hash_keys(labels[0].name, keys)
    hashes = np.zeros(len(keys), np.uint64)
    for label_index, label in enumerate(labels):
        has_label = label_indices == label_index
        hashes[has_label] = hash_keys(label.name, compress(keys, has_label.tolist()))
    return hashes


def compute_priorities(
    root_hashes: UInt64Array, neighbor_hashes: UInt64Array, seed: int
) -> UInt64Array:
    """Return the 40-bit priority of each (root, neighbor) pair. The arrays are broadcast."""
    pair_hashes = mix_bits(mix_bits(root_hashes + np.uint64(seed)) ^ neighbor_hashes)
    return pair_hashes >> np.uint64(64 - _PRIORITY_BITS)


@dataclass(frozen=True)
class NeighborRanking:
    """The edges of each row of `adjacency`, ranked by increasing priority."""

    adjacency: Adjacency
    order: Int64Array  # [edges]: the edge indices, sorted by row and then by priority
    priorities: UInt64Array  # [edges], in the order of `adjacency`

    def sample_neighbors(self, fanout: int) -> tuple[Int64Array, Int64Array, EdgeAttributes]:
        """Return each row's sample size, and the neighbor ids and attributes of all samples."""
        indptr = self.adjacency.indptr
        counts = np.minimum(np.diff(indptr), fanout)
        edges = self.order[concatenate_ranges(indptr[:-1], counts)]
        return counts, self.adjacency.neighbor_ids[edges], self.adjacency.edge_attributes[edges]

    def get_cutoffs(self, fanout: int) -> UInt64Array:
        """Return, for each row, the highest priority with which a neighbor is in its sample.

        The cutoff of a row with fewer than `fanout` neighbors exceeds every priority.
        """
        indptr = self.adjacency.indptr
        is_full = np.diff(indptr) >= fanout
        cutoffs = np.full(len(is_full), _UNBOUNDED_CUTOFF)
        cutoffs[is_full] = self.priorities[self.order[indptr[:-1][is_full] + fanout - 1]]
        return cutoffs


def rank_neighbors(adjacency: Adjacency, seed: int) -> NeighborRanking:
    """Return the ranking of each row's neighbors under `seed`.

    Raises:
        ValueError: If `adjacency` has more than MAX_ROW_COUNT rows.
    """
    row_count = len(adjacency.root_hashes)
    if row_count > MAX_ROW_COUNT:
        raise ValueError(
            f"`adjacency` has {row_count:,} rows, and the limit is {MAX_ROW_COUNT:,}. "
            "Rank it in batches."
        )
    rows = np.repeat(np.arange(row_count), np.diff(adjacency.indptr))
    priorities = compute_priorities(adjacency.root_hashes[rows], adjacency.neighbor_hashes, seed)
    sort_keys = rows.astype(np.uint64) << np.uint64(_PRIORITY_BITS) | priorities
    order = np.argsort(sort_keys)
    if (np.diff(sort_keys[order]) == 0).any():  # a duplicate key, or a rare hash collision
        order = np.lexsort((adjacency.neighbor_ids, adjacency.neighbor_hashes, sort_keys))
    return NeighborRanking(adjacency, order, priorities)
