"""A `Graph` over arrays, for training and inference without Neo4j."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch

from hopvec.definition import Definition, Feature, Label
from hopvec.features.pipeline import FeatureEncoder
from hopvec.graph.arrays import Float32Array, Int64Array
from hopvec.graph.csr import counts_to_indptr
from hopvec.graph.hashing import hash_keys
from hopvec.graph.types import Adjacency, NodeBatch
from hopvec.inference.artifact import Model
from hopvec.inference.embedder import Embedder
from hopvec.train_options import TrainOptions
from hopvec.training.data import TrainingGraph
from hopvec.training.trainer import train_encoder
from hopvec.utils.progress import ignore_progress

_DEFINITION = Definition("bench", (Label("Node", "id", features=(Feature("x", "numbers"),)),))
_MAX_TRAINING_NODES = 50_000


class ArrayGraph:
    """An undirected graph from `x` [nodes, width] and `edges` [2, edges]. Keys are row numbers."""

    def __init__(self, x: Float32Array, edges: Int64Array) -> None:
        self.node_count, self._x = len(x), x
        sources, targets = np.concatenate([edges, edges[::-1]], axis=1)
        self.row_index, neighbors = np.divmod(np.unique(sources * len(x) + targets), len(x))
        hashes = hash_keys("Node", map(str, range(len(x))))
        indptr = counts_to_indptr(np.bincount(self.row_index, minlength=len(x)))
        is_member = np.ones(len(x), bool)
        self.adjacency = Adjacency(is_member, hashes, indptr, neighbors, hashes[neighbors])

    def get_adjacency(self, nodes: Int64Array) -> Adjacency:
        return self.adjacency[nodes]

    def get_degrees(self, nodes: Int64Array, cap: int) -> Int64Array:
        return np.diff(self.adjacency.indptr)[nodes].clip(max=cap)

    def read_nodes(self, batches: Iterable[Int64Array]) -> Iterator[NodeBatch]:
        for ids in batches:
            keys = list(map(str, ids.tolist()))
            yield NodeBatch(ids, np.zeros(len(ids), np.int64), keys, self._x[ids, None].tolist())


def train_model(
    x: Float32Array, edges: Int64Array, device: torch.device, dim: int, method: str = "auto"
) -> Model:
    """Train on the subgraph of the first rows of `x`."""
    node_count = min(len(x), _MAX_TRAINING_NODES)
    subgraph = ArrayGraph(x[:node_count], edges[:, edges.max(axis=0) < node_count])
    (nodes,) = subgraph.read_nodes([np.arange(node_count)])
    features = FeatureEncoder.fit(_DEFINITION, nodes)
    graph = TrainingGraph(
        x=features.encode(nodes).x,
        center=features.center,
        indptr=subgraph.adjacency.indptr,
        neighbor_index=subgraph.adjacency.neighbor_ids,
        hashes=subgraph.adjacency.root_hashes,
        is_embedded=subgraph.adjacency.is_member,
        labels=nodes.labels,
    )
    options = TrainOptions(method=method, dim=dim)
    encoder = train_encoder(graph, options, device, ignore_progress).encoder
    return Model(_DEFINITION, features, encoder, 0)


def embed_nodes(
    model: Model, graph: ArrayGraph, device: torch.device, nodes: Int64Array
) -> Float32Array:
    """Return the vectors [nodes, dim] that an `Embedder` on `device` computes."""
    batches = Embedder(model, device).compute_outputs(graph, nodes)
    return np.concatenate([batch.vectors for batch in batches])
