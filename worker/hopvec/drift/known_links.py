"""Tell the edges made since training from the others, at a sample of anchor nodes.

Neo4j reuses the ids of deleted relationships, so a version stores hashes of the anchors' edges.
"""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from hopvec.graph.arrays import Float32Array, Int64Array
from hopvec.graph.hashing import mix_bits
from hopvec.graph.protocol import Graph
from hopvec.graph.types import Adjacency
from hopvec.store.graph_sample import MAX_DEGREE, LabelSample

_MAX_EDGE_COUNT = 400


def capture_known_links(graph: Graph, samples: Sequence[LabelSample]) -> bytes:
    """Return the hashes of the nodes of `samples` and of their edges. Hubs are left out."""
    ids = [node.node_id for sample in samples for node in sample.nodes if node.degree <= MAX_DEGREE]
    adjacency = graph.get_adjacency(np.array(ids, np.int64))
    edge_hashes = np.unique(_hash_edges(adjacency))
    return safetensors.numpy.save({"anchors": adjacency.root_hashes, "edges": edge_hashes})


def find_new_edges(
    graph: Graph, samples: Sequence[LabelSample], known_links: bytes
) -> tuple[Int64Array, Float32Array | None]:
    """Return the node ids [2, edges] and the weights of some edges made since training.

    A sampled node gives at most one, and never its only one, so hiding them isolates none.
    """
    new_ids = set[int]().union(*(sample.new_ids for sample in samples))
    is_new_by_id = {
        node.node_id: node.node_id in new_ids
        for sample in samples
        for node in (*sample.nodes, *sample.new_nodes)
        if 1 < node.degree <= 2 * MAX_DEGREE
    }
    ids, known = np.fromiter(is_new_by_id, np.int64), safetensors.numpy.load(known_links)
    adjacency = graph.get_adjacency(ids)
    is_covered = np.fromiter(is_new_by_id.values(), bool) | np.isin(
        adjacency.root_hashes, known["anchors"]
    )
    rows, hashes = np.repeat(np.arange(len(ids)), np.diff(adjacency.indptr)), _hash_edges(adjacency)
    entries = np.flatnonzero(is_covered[rows] & ~np.isin(hashes, known["edges"]))
    entries = entries[np.unique(hashes[entries], return_index=True)[1]]  # in a pseudo-random order
    entries = entries[np.sort(np.unique(rows[entries], return_index=True)[1])][:_MAX_EDGE_COUNT]
    edges = np.stack([ids[rows[entries]], adjacency.neighbor_ids[entries]])
    return edges, adjacency.edge_attributes[entries].weights


def _hash_edges(adjacency: Adjacency) -> NDArray[np.uint32]:
    """Return a hash of each entry, which is the same from both ends of an edge."""
    root_hashes = np.repeat(adjacency.root_hashes, np.diff(adjacency.indptr))
    return mix_bits(root_hashes ^ adjacency.neighbor_hashes).astype(np.uint32)
