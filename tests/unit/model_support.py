"""Small in-memory graphs, and helpers that train and embed on them."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from hopvec.definition import Definition
from hopvec.features.pipeline import FeatureEncoder
from hopvec.graph.arrays import Int64Array
from hopvec.graph.csr import counts_to_indptr
from hopvec.graph.hashing import hash_keys
from hopvec.graph.types import EdgeAttributes, NodeBatch
from hopvec.inference.container import unpack_artifact
from hopvec.nn.base import Encoder
from hopvec.sampling.blocks import Block
from hopvec.train_options import METHODS, TrainOptions
from hopvec.training.data import TrainingGraph
from hopvec.training.metrics import find_nearest_neighbors
from hopvec.training.minibatch import embed_rows
from hopvec.training.neighbor_sampler import NeighborSampler
from hopvec.training.trainer import TrainingResult, train_encoder
from hopvec.utils.progress import ignore_progress

CPU = torch.device("cpu")
PRESETS = [method for method in METHODS if method not in ("auto", "untrained")]
SMALL_MODEL = {"dim": 16, "fanouts": (4, 3)}


def build_graph(x, edges, edge_types=None, weights=None, **fields: Any) -> TrainingGraph:
    """Return an undirected graph. Both directions of `edges` [2, edges] share their attributes."""
    x, edges = np.asarray(x, np.float32), np.asarray(edges, np.int64).reshape(2, -1)
    sources, targets = np.concatenate([edges, edges[::-1]], axis=1)
    _, entries = np.unique(sources * len(x) + targets, return_index=True)
    entries = entries[sources[entries] != targets[entries]]
    attributes = EdgeAttributes(
        None if edge_types is None else np.tile(np.asarray(edge_types, np.uint64), 2),
        None if weights is None else np.tile(np.asarray(weights, np.float32), 2),
    )
    defaults = {
        "center": np.zeros(x.shape[1], np.float32),
        "indptr": counts_to_indptr(np.bincount(sources[entries], minlength=len(x))),
        "neighbor_index": targets[entries],
        "edge_attributes": attributes[entries],
        "edge_type_count": 0 if edge_types is None else int(max(edge_types)).bit_length(),
        "hashes": hash_keys("Thing", map(str, range(len(x)))),
        "is_embedded": np.ones(len(x), bool),
        "labels": np.zeros(len(x), np.int64),
    }
    return TrainingGraph(x=x, **defaults | fields)


def build_encoded_graph(
    definition: Definition, labels: Sequence[int], values: Sequence[Any], edges, **fields: Any
) -> tuple[TrainingGraph, FeatureEncoder]:
    """Return a graph whose `values` are encoded as if read from a database, and their encoder."""
    rows = np.arange(len(labels))
    nodes = NodeBatch(rows, np.asarray(labels, np.int64), list(map(str, rows)), values)
    features = FeatureEncoder.fit(definition, nodes)
    fields |= {
        "center": features.center,
        "column_blocks": features.column_blocks,
        "content_columns": features.content_columns,
        "identity_labels": definition.identity_labels,
    }
    return build_graph(features.encode(nodes).x, edges, labels=nodes.labels, **fields), features


def sample_group_members(
    rng: np.random.Generator, groups: Int64Array, node_count: int, group_count: int
) -> Int64Array:
    """Return a random node of each of `groups`, where node i is in group `i % group_count`."""
    return rng.integers(node_count // group_count, size=len(groups)) * group_count + groups


def build_communities(
    node_count: int = 300, width: int = 16, signal: float = 0.4, **fields: Any
) -> tuple[TrainingGraph, Int64Array]:
    """Return four disconnected groups with noisy features, and the group of each node."""
    rng = np.random.default_rng(0)
    groups = np.arange(node_count) % 4
    x = signal * rng.normal(size=(4, width))[groups] + rng.normal(size=(node_count, width))
    sources = np.repeat(np.arange(node_count), 3)
    edges = sources, sample_group_members(rng, groups[sources], node_count, 4)
    return build_graph((x - x.mean(axis=0)) / width**0.5, edges, **fields), groups


def build_typed_graph() -> TrainingGraph:
    """Return four disconnected groups, with two edge types and random edge weights."""
    graph, _ = build_communities(node_count=120, width=6, signal=1)
    rng, count = np.random.default_rng(0), len(graph.neighbor_index)
    edges = graph.row_index, graph.neighbor_index
    return build_graph(graph.x, edges, rng.integers(1, 3, count), rng.uniform(0.5, 2, count))


def build_block(samples: Sequence[Sequence[int]], weights=None, edge_types=None) -> Block:
    """Return a block whose target i is row i of the previous layer, and samples `samples[i]`."""
    attributes = EdgeAttributes(
        None if edge_types is None else np.array(edge_types, np.uint64),
        None if weights is None else np.array(weights, np.float32),
    )
    indptr = counts_to_indptr(np.array([len(sample) for sample in samples]))
    neighbor_index = np.array([row for sample in samples for row in sample], np.int64)
    return Block(np.arange(len(samples)), indptr, neighbor_index, attributes)


def train_on_cpu(
    graph: TrainingGraph, initial_encoder: Encoder | None = None, **options: Any
) -> TrainingResult:
    return train_encoder(graph, TrainOptions(**options), CPU, ignore_progress, initial_encoder)


def embed_all_nodes(encoder: Encoder, graph: TrainingGraph) -> Tensor:
    sampler = NeighborSampler(graph, np.random.default_rng(0))
    return embed_rows(encoder, sampler, np.arange(len(graph)))


@torch.no_grad()
def embed_block(encoder: Encoder, x: Tensor, block: Block) -> Tensor:
    """Return the vectors of all rows of `x`, with `block` as the sample of every layer."""
    degrees = torch.from_numpy(np.diff(block.indptr)).clamp(max=encoder.degree_cap)
    h = encoder(encoder.project(x, degrees), [block] * len(encoder.fanouts))
    return encoder.normalize_output(h)


def compute_purity(vectors: Tensor, groups: Int64Array, k: int = 5) -> float:
    """Return the fraction of `k` nearest neighbors in the same group, in the first rows."""
    rows = np.arange(len(groups))
    return float((groups[find_nearest_neighbors(vectors, rows, rows, k)] == groups[:, None]).mean())


def save_without_checksum(data: bytes, format_number: int) -> bytes:
    """Serialize the artifact `data` as format 1 did, with `format_number` in its header."""
    header, arrays = unpack_artifact(data, "The file m")
    del header["inherited_split_seed"], header["heads"], header["options"]
    header_json = json.dumps(header | {"format": format_number}).encode()
    return safetensors.numpy.save(arrays | {"header": np.frombuffer(header_json, np.uint8)})
