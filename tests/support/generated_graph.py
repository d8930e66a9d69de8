"""A generated graph with hubs, of any size."""

import numpy as np

from hopvec.graph.arrays import Float32Array, Int64Array

WIDTH = 128
_GROUP_COUNT = 50
_EDGES_PER_NODE = 5
_MAX_HUB_DEGREE = 50_000
_WITHIN_GROUP_FRACTION = 0.8


def generate_graph(node_count: int) -> tuple[Float32Array, Int64Array]:
    """Return features [nodes, WIDTH] and edges [2, edges] with a long-tailed degree distribution.

    Most edges are within a group. Node 0 has 50,000 neighbors, or half the nodes if that is fewer.
    """
    rng = np.random.default_rng(0)
    groups = np.arange(node_count) % _GROUP_COUNT
    x = rng.standard_normal((node_count, WIDTH), np.float32)
    x += rng.standard_normal((_GROUP_COUNT, WIDTH), np.float32)[groups]
    hub_degree = min(_MAX_HUB_DEGREE, node_count // 2)
    sources = rng.integers(node_count, size=_EDGES_PER_NODE * node_count - hub_degree)
    targets = (node_count * rng.random(len(sources)) ** 2).astype(np.int64)
    is_within_group = rng.random(len(sources)) < _WITHIN_GROUP_FRACTION
    group_targets = np.minimum(targets - targets % _GROUP_COUNT + groups[sources], node_count - 1)
    targets[is_within_group] = group_targets[is_within_group]
    hub_edges = [rng.choice(node_count, hub_degree, replace=False), np.zeros(hub_degree, np.int64)]
    edges = np.concatenate([[sources, targets], hub_edges], axis=1)
    return x, edges[:, edges[0] != edges[1]]
