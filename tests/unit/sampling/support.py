"""A brute-force graph, and Hypothesis strategies for small graphs."""

import numpy as np
from hypothesis import strategies as st

from hopvec.graph.csr import counts_to_indptr
from hopvec.graph.hashing import hash_keys
from hopvec.graph.types import Adjacency
from hopvec.sampling.bottom_k import compute_priorities

NODE_COUNT = 12

node_ids = st.integers(0, NODE_COUNT - 1)
node_pairs = st.tuples(node_ids, node_ids).filter(lambda pair: pair[0] < pair[1])
edge_sets = st.sets(node_pairs, max_size=40)
fanout_lists = st.lists(st.integers(1, 3), min_size=1, max_size=3)


def to_int_array(values):
    return np.array(list(values), np.int64)


def hash_nodes(nodes):
    return hash_keys("N", map(str, nodes))


class ReferenceGraph:
    """An undirected edge list, with sampling implemented directly from its definition."""

    def __init__(self, edges):
        self.edges = list(edges)
        self._samples = {}

    def get_neighbors(self, node):
        return [source + target - node for source, target in self.edges if node in (source, target)]

    def get_adjacency(self, nodes):
        rows = [self.get_neighbors(node) for node in nodes.tolist()]
        neighbor_ids = to_int_array(node for row in rows for node in row)
        indptr = counts_to_indptr(to_int_array(map(len, rows)))
        is_member = np.ones(len(rows), bool)
        return Adjacency(
            is_member, hash_nodes(nodes), indptr, neighbor_ids, hash_nodes(neighbor_ids)
        )

    def sample_neighbors(self, node, fanout, seed=0):
        if (node, seed) not in self._samples:
            neighbors = self.get_neighbors(node)
            priorities = compute_priorities(
                hash_nodes([node]), hash_nodes(neighbors), seed
            ).tolist()
            ranking = sorted(zip(priorities, neighbors, strict=True))
            self._samples[node, seed] = [neighbor for _, neighbor in ranking]
        return self._samples[node, seed][:fanout]

    def build_computation_tree(self, node, fanouts, degree_cap=0, changed_nodes=()):
        """Return the inputs to the value of `node` after `len(fanouts)` layers, as a tree."""
        if not fanouts:
            return node, min(len(self.get_neighbors(node)), degree_cap), node in changed_nodes
        return tuple(
            self.build_computation_tree(child, fanouts[:-1], degree_cap, changed_nodes)
            for child in (node, *self.sample_neighbors(node, fanouts[-1]))
        )


def make_star(leaf_count):
    """Return a graph whose node 0 is adjacent to all others."""
    return ReferenceGraph((0, leaf) for leaf in range(1, leaf_count + 1))
