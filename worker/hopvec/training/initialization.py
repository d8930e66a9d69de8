"""Fit the parts of the encoders that have a closed form: scalers, projections and edge types.

The default encoder's projection is a PCA of the scaled features, followed by a rotation that
amplifies the directions in which neighbors covary.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional

from hopvec.graph.arrays import Int64Array
from hopvec.graph.hashing import IDENTITY_NORM
from hopvec.nn.aggregation import WeightedBlock
from hopvec.nn.edge_type_encoder import EdgeTypeEncoder, decode_edge_type_masks
from hopvec.nn.feature_scaler import FeatureScaler
from hopvec.nn.functional import append_degree_encoding, soft_normalize
from hopvec.nn.gnn_encoder import GNNEncoder
from hopvec.nn.propagation_encoder import PropagationEncoder
from hopvec.training.data import TrainingGraph
from hopvec.training.minibatch import iterate_inputs
from hopvec.training.neighbor_sampler import NeighborSampler
from hopvec.training.shortcuts import find_shortcut_columns

# The feature scaler
_IDF_EXPONENT = 0.3  # of a column's inverse variance: a mild inverse document frequency
_VARIANCE_FLOOR_FRACTION = 0.1  # of the mean column variance
_SHORTCUT_SCALE = 0.02

# The linear projection
_MAX_PCA_ELEMENTS = 30_000_000
_SVD_OVERSAMPLING = 32
_SVD_POWER_ITERATIONS = 2
_PCA_SCALE_EXPONENT = 0.5  # of a component's standard deviation
_WHITENING_EXPONENT = 0.7
_WHITENING_FLOOR = 0.02  # of the largest standard deviation
_COVARIANCE_FANOUT = 25
_COVARIANCE_EXPONENT = 0.25
_COVARIANCE_FLOOR = 0.01  # of the largest eigenvalue

# The edge type encoder
_EDGE_SAMPLE_SIZE = 10_000
_PRIOR_COUNT = 20  # pseudo-observations that an edge type is like the others
_EMBEDDING_BOUND = 1.5
_EMBEDDING_CENTERING = 0.9  # below 1, so that the most common type differs from an unknown one
_SIMILARITY_FLOOR = 0.05  # added to a mean similarity before dividing by it
_EDGE_WEIGHT_BOUNDS = -0.9, 1
_MIN_OUTPUT_WEIGHT = 0.2
_MIN_RELATIVE_SIMILARITY_GAIN = 0.5  # above it, the output weight rises


def fit_input_normalization(encoder: GNNEncoder, graph: TrainingGraph) -> None:
    """Set the `center` and `scale` of `encoder` from the features of `graph`."""
    encoder.center[: len(graph.center)] = torch.from_numpy(graph.center)
    identity_fraction = np.isin(graph.labels, encoder.config.identity_labels).mean()
    rms_norm = _compute_rms_norm(torch.from_numpy(graph.x))
    rms_norm = (rms_norm**2 + identity_fraction * IDENTITY_NORM**2) ** 0.5
    encoder.scale.fill_(encoder.config.in_channels**0.5 / rms_norm)


def fit_feature_scaler(scaler: FeatureScaler, sampler: NeighborSampler, rows: Int64Array) -> None:
    """Set the buffers of `scaler` from the features of `rows`."""
    graph = sampler.graph
    x = torch.from_numpy(graph.x[rows])
    center = torch.zeros(scaler.out_channels)
    center[: x.shape[1]] = torch.from_numpy(graph.center)
    blocks = torch.zeros(scaler.out_channels, dtype=torch.int64)
    if graph.column_blocks is not None and not scaler.uses_degrees:
        blocks = torch.from_numpy(graph.column_blocks)
    if scaler.uses_degrees:
        x = append_degree_encoding(x, torch.from_numpy(sampler.degrees[rows]))
    means = x.mean(dim=0)
    variances = (torch.einsum("ij,ij->j", x, x) / len(x) - means.square()).clamp(min=0)
    scale = _compute_idf_scale(variances, blocks)
    scale[np.flatnonzero(find_shortcut_columns(graph, sampler.rng)).tolist()] *= _SHORTCUT_SCALE
    rms_norm = (scale.square() @ (variances + (means + center).square())).sqrt()
    scale /= rms_norm if rms_norm > 0 else 1
    variances *= scale.square()
    completeness = _compute_completeness(
        x.sign_().abs_() @ variances, variances, graph.labels[rows]
    )
    scaler.scale[:], scaler.shift[:] = scale, center * scale
    scaler.column_statistics[:] = torch.stack(
        [variances, completeness, torch.zeros_like(scale)], dim=1
    )
    scaler.total_variance.fill_(variances.sum())


def _compute_idf_scale(variances: Tensor, blocks: Tensor) -> Tensor:
    """Return factors that favor a block's rare columns, and preserve its total variance."""

    def sum_by_block(values: Tensor) -> Tensor:
        return torch.bincount(blocks, values.double())[blocks]

    totals = sum_by_block(variances).clamp(min=1e-20)
    floors = _VARIANCE_FLOOR_FRACTION * totals / sum_by_block(torch.ones_like(variances))
    scale = (variances + floors) ** -_IDF_EXPONENT
    scaled_totals = sum_by_block(scale.square() * variances)
    return torch.where(scaled_totals > 0, scale * (totals / scaled_totals).sqrt(), 1).float()


def _compute_completeness(row_variances: Tensor, variances: Tensor, labels: Int64Array) -> Tensor:
    """Return each column's variance relative to the median row of the sparsest label."""
    median_variance = min(
        float(row_variances[torch.from_numpy(labels == label)].median())
        for label in np.unique(labels)
    )
    return variances / median_variance if median_variance > 0 else torch.ones_like(variances)


@dataclass(frozen=True)
class LinearProjection:
    """The principal components of a graph's scaled features, which all candidates share."""

    mean: Tensor  # [channels]
    basis: Tensor  # [channels, rank], by descending variance
    coordinates: Tensor  # [nodes, rank]: every node in `basis`
    neighbor_transform: Tensor  # [rank, rank]: rotates and scales by the neighbor covariance

    @classmethod
    def fit(
        cls,
        encoder: PropagationEncoder,
        sampler: NeighborSampler,
        fitting_rows: Int64Array,
        generator: Generator,
    ) -> Self:
        """Fit the projection on `fitting_rows`, as scaled by the fitted `encoder.scaler`."""

        def iterate_scaled(rows: Int64Array) -> Iterator[Tensor]:
            return (
                encoder.scale_properties(*inputs)[0]
                for inputs in iterate_inputs(encoder, sampler, rows)
            )

        sample = torch.cat(list(iterate_scaled(fitting_rows)))
        mean = sample.mean(dim=0)
        sample -= mean
        rank = min(encoder.config.neighborhood_dim, *sample.shape)
        basis = _compute_principal_axes(sample, rank, generator)
        all_rows = np.arange(len(sampler.graph))
        coordinates = torch.cat([(batch - mean) @ basis for batch in iterate_scaled(all_rows)])
        return cls(mean, basis, coordinates, _fit_neighbor_transform(coordinates, sampler))

    def load_into(self, encoder: PropagationEncoder) -> None:
        """Set the `basis` and `offset` of `encoder`. Its PCA columns ignore the edges."""
        sizes = [encoder.config.neighborhood_dim, encoder.config.pca_dim]
        deviations = torch.linalg.vector_norm(self.coordinates, dim=0)
        transforms = self.neighbor_transform, torch.diag(deviations**_PCA_SCALE_EXPONENT)
        views = torch.split(encoder.basis, sizes, dim=1), torch.split(encoder.offset, sizes)
        for full_transform, basis, offset in zip(transforms, *views, strict=True):
            transform = full_transform[:, : len(offset)]
            rank = transform.shape[1]
            rms_norm = _compute_rms_norm(self.coordinates @ transform)
            basis[:, :rank] = self.basis @ transform / rms_norm
            offset[:] = -self.mean @ basis
            # At a low rank, a row's norm is informative too. A constant column makes it an angle.
            offset[rank : rank + 1] = 1 / max(rank, 1)


def sample_fitting_rows(sampler: NeighborSampler) -> Int64Array:
    """Return, in ascending order, as many random rows as the scaler and the PCA are fitted on."""
    node_count, in_channels = sampler.graph.x.shape
    return np.sort(sampler.rng.permutation(node_count)[: _MAX_PCA_ELEMENTS // in_channels])


def _compute_principal_axes(x: Tensor, rank: int, generator: Generator) -> Tensor:
    """Return the leading right singular vectors [columns, rank] of `x`.

    This is the algorithm of `torch.svd_lowrank`, which can only use the global generator.
    """
    is_wide = x.shape[0] < x.shape[1]
    tall = x.T if is_wide else x
    sketch_size = min(rank + _SVD_OVERSAMPLING, *x.shape)
    sketch = torch.randn(tall.shape[1], sketch_size, generator=generator).to(x.device)
    q = torch.linalg.qr(tall @ sketch).Q
    for _ in range(_SVD_POWER_ITERATIONS):
        q = torch.linalg.qr(tall @ torch.linalg.qr(tall.T @ q).Q).Q
    u, _, vh = torch.linalg.svd(q.T @ tall, full_matrices=False)
    axes: Tensor = q @ u if is_wide else vh.T
    return axes[:, :rank]


def _fit_neighbor_transform(coordinates: Tensor, sampler: NeighborSampler) -> Tensor:
    h = _center_by_label(soft_normalize(coordinates, 1e-6), sampler.graph.labels)
    # Partial whitening: a plain covariance would favor high variance, shared by neighbors or not.
    deviations = torch.linalg.vector_norm(h, dim=0)
    h *= (deviations / deviations.max().clamp(min=1e-12) + _WHITENING_FLOOR) ** -_WHITENING_EXPONENT
    block = sampler.sample_block(np.arange(len(h)), _COVARIANCE_FANOUT)
    is_odd = (np.arange(len(block.neighbor_index)) % 2).astype(np.float32)
    mean, odd_mean, even_mean = (
        WeightedBlock.from_block(block, h.device, edge_factors=mask).aggregate_neighbors(h)
        for mask in (None, is_odd, 1 - is_odd)
    )
    # The second term compares two neighbors of one node, the only signal in a bipartite graph.
    covariance = _project_to_psd(h.T @ mean) + _project_to_psd(odd_mean.T @ even_mean)
    eigenvalues, eigenvectors = torch.linalg.eigh(covariance)
    relative_eigenvalues = eigenvalues.clamp(min=0) / eigenvalues.max().clamp(min=1e-12)
    gains = (relative_eigenvalues + _COVARIANCE_FLOOR) ** _COVARIANCE_EXPONENT
    transform: Tensor = eigenvectors * gains
    return transform.flip(1).float()


def _project_to_psd(matrix: Tensor) -> Tensor:
    """Return `matrix + matrix.T` in float64, with its negative eigenvalues set to 0."""
    eigenvalues, eigenvectors = torch.linalg.eigh((matrix + matrix.T).double())
    projected: Tensor = (eigenvectors * eigenvalues.clamp(min=0)) @ eigenvectors.T
    return projected


def fit_edge_type_encoder(
    encoder: EdgeTypeEncoder, sampler: NeighborSampler, h: Tensor, generator: Generator
) -> None:
    """Set the buffers of `encoder` from the similarity of neighbors in `h` [nodes, channels]."""
    if not encoder.edge_type_count:
        return
    graph, masks = sampler.graph, sampler.graph.edge_attributes.edge_types
    order = torch.rand(encoder.embeddings.shape, generator=generator).argsort(dim=0)
    embeddings = torch.linspace(-_EMBEDDING_BOUND, _EMBEDDING_BOUND, encoder.edge_type_count)[order]
    if masks is None or not graph.edge_count:
        encoder.embeddings[:] = embeddings
        encoder.output_weight.fill_(_MIN_OUTPUT_WEIGHT)
        return
    h = _center_by_label(h.cpu(), graph.labels)
    entries = sampler.rng.integers(len(graph.neighbor_index), size=_EDGE_SAMPLE_SIZE)
    distinct_fractions, inverse = decode_edge_type_masks(masks[entries], encoder.edge_type_count)
    fractions = torch.from_numpy(distinct_fractions[inverse])
    roots, neighbors = graph.row_index[entries], graph.neighbor_index[entries]
    # The features of two labels are not comparable, so edges between them keep their weight.
    has_same_label = torch.from_numpy(graph.labels[roots] == graph.labels[neighbors])
    encoder.weights[:] = _estimate_edge_type_weights(
        torch.linalg.vecdot(h[roots], h[neighbors]), fractions * has_same_label[:, None]
    )
    encoder.embeddings[:] = embeddings - _EMBEDDING_CENTERING * fractions.mean(dim=0) @ embeddings
    encoder.output_weight.fill_(_estimate_output_weight(sampler, h, entries))


def _estimate_edge_type_weights(similarities: Tensor, fractions: Tensor) -> Tensor:
    """Return by how much each type's endpoints are more similar than the mean, relatively."""
    mean = (similarities @ fractions).sum() / fractions.sum().clamp(min=1)
    excess = (similarities - mean) @ fractions / (fractions.sum(dim=0) + _PRIOR_COUNT)
    return (excess / (mean.abs() + _SIMILARITY_FLOOR)).clamp(*_EDGE_WEIGHT_BOUNDS)


def _estimate_output_weight(sampler: NeighborSampler, h: Tensor, entries: Int64Array) -> float:
    """Return a high weight if two neighbors are more similar when their edge types are equal."""
    graph = sampler.graph
    first_neighbors = graph.neighbor_index[entries]
    block = sampler.sample_block(graph.row_index[entries], 1)
    second_neighbors = block.neighbor_index
    is_comparable = (first_neighbors != second_neighbors) & (
        graph.labels[first_neighbors] == graph.labels[second_neighbors]
    )
    similarities = torch.linalg.vecdot(h[second_neighbors], h[first_neighbors]).numpy()
    first_types = np.asarray(graph.edge_attributes[entries].edge_types)
    has_same_type = first_types == block.edge_attributes.edge_types
    within = similarities[is_comparable & has_same_type]
    across = similarities[is_comparable & ~has_same_type]
    if min(len(within), len(across)) < _PRIOR_COUNT:
        return _MIN_OUTPUT_WEIGHT
    gain = (within.mean() - across.mean()) / (abs(within.mean()) + _SIMILARITY_FLOOR)
    return float(_MIN_OUTPUT_WEIGHT + np.clip(gain - _MIN_RELATIVE_SIMILARITY_GAIN, 0, 1))


def _compute_rms_norm(x: Tensor) -> float:
    """Return the root mean square of the row norms, or 1 if `x` is empty or nearly zero."""
    rms_norm = float(torch.linalg.vector_norm(x)) / max(len(x), 1) ** 0.5
    return rms_norm if rms_norm > 1e-6 else 1.0


def _center_by_label(h: Tensor, labels: Int64Array) -> Tensor:
    one_hot = functional.one_hot(torch.as_tensor(labels, device=h.device)).float()
    return h - one_hot @ (one_hot.T @ h / one_hot.sum(dim=0).clamp(min=1)[:, None])
