"""Choose the label whose identities the default encoder reads, and fit their projection."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hopvec.graph.arrays import Int64Array
from hopvec.graph.hashing import IDENTITY_DIM, IDENTITY_NORM
from hopvec.nn.aggregation import WeightedBlock
from hopvec.nn.base import Encoder
from hopvec.nn.identity_channel import IdentityChannel, propagate_identities
from hopvec.training.context import TrainingContext
from hopvec.training.data import TrainingGraph
from hopvec.training.neighbor_sampler import NeighborSampler

_MIN_NODE_COUNT = 20  # a label with fewer nodes is a category
_MAX_SCREENED_LABELS = 4
_MAX_FITTING_ROWS = 4000
_MIN_EIGENVALUE = 1e-4  # of the hash embeddings' Gram matrix; less is its null space
_WHITENING_FLOOR = 0.1  # of the mean eigenvalue


def find_best_identity(
    context: TrainingContext, encoder: Encoder, fanouts: Sequence[int]
) -> tuple[int, float] | None:
    """Return the label whose identities validate best, alone or with `encoder`, and the score."""
    if not (labels := _list_candidate_labels(context.sampler.graph)):
        return None
    evaluator, scores = context.evaluator, {}
    property_vectors = evaluator.compute_vectors(encoder)
    for label in labels:
        vectors = _embed_identities(context.sampler, evaluator.rows, [label], fanouts)
        combined = functional.normalize(torch.cat([vectors, property_vectors], dim=1))
        scores[label] = max(map(evaluator.compute_validation_score, (vectors, combined)))
    return max(scores.items(), key=lambda entry: entry[1])


def fit_identity_channel(
    channel: IdentityChannel,
    sampler: NeighborSampler,
    labels: Sequence[int],
    fanouts: Sequence[int],
) -> None:
    """Set the basis that best preserves the cosines between the embedded nodes' neighborhoods.

    The identities of a label with few nodes become exactly orthogonal.
    """
    graph = sampler.graph
    blocks = [_fit_whitening(sampler, label) for label in labels]
    whitening = torch.block_diag(*blocks)  # type: ignore[no-untyped-call]
    rows = np.sort(sampler.sample_rows(np.flatnonzero(graph.is_embedded), _MAX_FITTING_ROWS))
    vectors = functional.normalize(_embed_identities(sampler, rows, labels, fanouts) @ whitening)
    axes = torch.linalg.eigh((vectors.T @ vectors).double()).eigenvectors.flip(1).float()
    dim = min(channel.basis.shape[1], len(axes))
    channel.basis[:, :dim] = whitening @ axes[:, :dim] / IDENTITY_NORM


def _list_candidate_labels(graph: TrainingGraph) -> list[int]:
    """Return the labels whose nodes are shared by several others, the most connected first.

    The first label is the one whose nodes are compared. What they share is other nodes, so it is a
    candidate only if most edges are within it.
    """
    node_counts = np.bincount(graph.labels[graph.degrees > 1], minlength=1)
    entry_counts = np.bincount(graph.labels[graph.row_index], minlength=len(node_counts))
    is_within_first = (graph.labels[graph.row_index] + graph.labels[graph.neighbor_index]) == 0
    is_candidate = node_counts >= _MIN_NODE_COUNT
    is_candidate[0] &= 2 * is_within_first.sum() > len(is_within_first)
    labels = sorted(np.flatnonzero(is_candidate).tolist(), key=lambda label: -entry_counts[label])
    return labels[:_MAX_SCREENED_LABELS]


def _fit_whitening(sampler: NeighborSampler, label: int) -> Tensor:
    """Return the matrix [IDENTITY_DIM, IDENTITY_DIM] that decorrelates the label's identities."""
    rows = np.flatnonzero(sampler.graph.labels == label)
    if not 0 < len(rows) <= _MAX_FITTING_ROWS:
        return torch.eye(IDENTITY_DIM)
    identities = torch.from_numpy(sampler.graph.encode_identities(rows, [label])).double()
    eigenvalues, eigenvectors = torch.linalg.eigh(identities.T @ identities / IDENTITY_NORM**2)
    is_spanned = eigenvalues > _MIN_EIGENVALUE
    relative_eigenvalues = eigenvalues / eigenvalues[is_spanned].mean()
    gains = torch.where(is_spanned, relative_eigenvalues.clamp(min=_WHITENING_FLOOR).rsqrt(), 1)
    whitening: Tensor = eigenvectors * gains
    return whitening.float()


def _embed_identities(
    sampler: NeighborSampler,
    rows: Int64Array,
    labels: Sequence[int],
    fanouts: Sequence[int],
) -> Tensor:
    """Return the unit vectors that an identity channel without a projection gives `rows`."""
    batch = sampler.sample_batch(rows, fanouts)
    h = torch.from_numpy(sampler.graph.encode_identities(batch.input_rows, labels))
    for block in batch.blocks:
        edges = WeightedBlock.from_block(block, h.device)
        is_last_layer = block is batch.blocks[-1]
        h = propagate_identities(
            edges.select_roots(h), edges.aggregate_neighbors(h), edges, is_last_layer
        )
    return functional.normalize(h)
