"""Find the values that a change invalidates, as one dirty set for each layer of the model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hopvec.graph.arrays import Int64Array, UInt64Array, split_into_batches
from hopvec.graph.protocol import Graph
from hopvec.sampling.bottom_k import RANKING_BATCH_SIZE, compute_priorities, rank_neighbors


@dataclass(frozen=True)
class Changes:
    """Changed nodes and changed edges.

    Attributes:
        node_ids: The nodes whose label, key or properties changed.
        endpoint_ids: The nodes that gained or lost a neighbor, or whose edge to one changed.
        neighbor_hashes: The current or former hash of that neighbor, for each of `endpoint_ids`.
            If the hash is uncertain, the endpoint is listed once for each candidate.
    """

    node_ids: Int64Array
    endpoint_ids: Int64Array
    neighbor_hashes: UInt64Array

    @staticmethod
    def concatenate(parts: Sequence[Changes]) -> Changes:
        """Return the changes of all `parts`. There must be at least one."""
        return Changes(
            np.concatenate([part.node_ids for part in parts]),
            np.concatenate([part.endpoint_ids for part in parts]),
            np.concatenate([part.neighbor_hashes for part in parts]),
        )

    @property
    def touched_node_ids(self) -> Int64Array:
        """The sorted union of `node_ids` and `endpoint_ids`."""
        return np.union1d(self.node_ids, self.endpoint_ids)


@dataclass(frozen=True)
class ReceptiveField:
    """The parameters of a model that determine which nodes a vector depends on.

    Attributes:
        fanouts: The sample size of each layer, starting with the one that reads the features.
        degree_cap: The degree is an input up to this value. 0 means that it is not an input.
        seed: The sampling seed.
    """

    fanouts: Sequence[int]
    degree_cap: int
    seed: int


class TraversalLimitError(Exception):
    """The traversal exceeded its limit, so reading a snapshot of the graph would be faster."""


def find_dirty_sets(
    graph: Graph, changes: Changes, receptive_field: ReceptiveField, limit: float = math.inf
) -> list[Int64Array]:
    """Return the nodes whose value `changes` can have altered, at the input and at each layer.

    Args:
        graph: The graph after the changes.
        limit: The maximum number of nodes whose adjacency one step may read.

    Returns:
        `len(receptive_field.fanouts) + 1` sorted arrays of node ids, each a subset of the next.
        Element 0 is for the input: the features and the capped degree. Element i is for the output
        of the i-th layer. A node outside a set has the same value there as before the changes.

    Raises:
        TraversalLimitError: If a step would exceed `limit`.
    """
    seed = receptive_field.seed
    dirty_ids = np.unique(changes.node_ids)
    if degree_cap := receptive_field.degree_cap:
        # If a changed neighbor ranks beyond the cap, the capped degree has not changed.
        root_ids = _select_sampling_roots(
            graph, changes.endpoint_ids, changes.neighbor_hashes, degree_cap, seed, limit
        )
        dirty_ids = np.union1d(dirty_ids, root_ids)
    dirty_sets = [dirty_ids]
    for fanout in receptive_field.fanouts:
        if len(dirty_ids) > limit:
            raise TraversalLimitError
        adjacency = graph.get_adjacency(dirty_ids)
        dirty_hashes = np.repeat(adjacency.root_hashes, np.diff(adjacency.indptr))
        candidate_ids = np.concatenate([changes.endpoint_ids, adjacency.neighbor_ids])
        neighbor_hashes = np.concatenate([changes.neighbor_hashes, dirty_hashes])
        is_clean = ~np.isin(candidate_ids, dirty_ids)
        root_ids = _select_sampling_roots(
            graph, candidate_ids[is_clean], neighbor_hashes[is_clean], fanout, seed, limit
        )
        dirty_ids = np.union1d(dirty_ids, root_ids)
        dirty_sets.append(dirty_ids)
    return dirty_sets


def find_affected_nodes(
    graph: Graph, changes: Changes, receptive_field: ReceptiveField, limit: float = math.inf
) -> Int64Array:
    """Return the sorted ids of the nodes whose vector `changes` can have altered.

    This is the last of `find_dirty_sets`, which has the same parameters and errors.
    """
    return find_dirty_sets(graph, changes, receptive_field, limit)[-1]


def _select_sampling_roots(
    graph: Graph,
    root_ids: Int64Array,
    neighbor_hashes: UInt64Array,
    fanout: int,
    seed: int,
    limit: float,
) -> Int64Array:
    """Return the `root_ids[i]` whose sample contains, or would contain, `neighbor_hashes[i]`."""
    distinct_ids, rows = np.unique(root_ids, return_inverse=True)
    if len(distinct_ids) > limit:
        raise TraversalLimitError
    root_hashes, cutoffs = np.empty((2, len(distinct_ids)), np.uint64)
    is_member = np.empty(len(distinct_ids), bool)
    for batch in split_into_batches(np.arange(len(distinct_ids)), RANKING_BATCH_SIZE):
        adjacency = graph.get_adjacency(distinct_ids[batch])
        root_hashes[batch], is_member[batch] = adjacency.root_hashes, adjacency.is_member
        cutoffs[batch] = rank_neighbors(adjacency, seed).get_cutoffs(fanout)
    priorities = compute_priorities(root_hashes[rows], neighbor_hashes, seed)
    return root_ids[is_member[rows] & (priorities <= cutoffs[rows])]
