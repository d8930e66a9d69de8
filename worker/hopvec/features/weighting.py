"""Weigh the properties of a label by how much each holds, and count redundant ones once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hopvec.features.feature_block import FeatureBlock, is_content_block
from hopvec.graph.arrays import Float32Array, Float64Array

_MAX_SAMPLE_SIZE = 400
_MIN_SAMPLE_SIZE = 20  # with fewer nodes, unrelated properties align by chance
_MAX_KERNEL_ELEMENTS = 20_000_000
# Of a block's effective rank. A single value with many categories holds less than a text does.
_CONTENT_EXPONENT, _VALUE_EXPONENT = 0.6, 0.3
# The kernel alignment of two properties up to which both count in full, and from which they share.
_DISTINCT_ALIGNMENT, _REDUNDANT_ALIGNMENT = 0.7, 0.9


def weigh_blocks(
    blocks: Sequence[FeatureBlock], columns: Sequence[Sequence[Any]]
) -> list[FeatureBlock]:
    """Return the property blocks of one label, rescaled.

    Args:
        columns: For each of `blocks`, its values on the same nodes.
    """
    if not blocks:
        return []
    max_size = min(_MAX_SAMPLE_SIZE, int((2 * _MAX_KERNEL_ELEMENTS / len(blocks)) ** 0.5))
    rows = np.random.default_rng(0).permutation(len(columns[0]))[:max_size].tolist()
    if len(rows) < _MIN_SAMPLE_SIZE:
        return list(blocks)
    kernels, factors = [], []
    for block, values in zip(blocks, columns, strict=True):
        x = block.encode([values[row] for row in rows]).x
        kernels.append((x @ x.T)[np.triu_indices(len(rows), 1)])
        exponent = _CONTENT_EXPONENT if is_content_block(block) else _VALUE_EXPONENT
        factors.append(_estimate_effective_rank(x) ** exponent)
    copy_counts = _count_copies(np.array(kernels))
    return [
        block.scale_variance(float(factor / copy_count))
        for block, factor, copy_count in zip(blocks, factors, copy_counts, strict=True)
    ]


def _estimate_effective_rank(x: Float32Array) -> float:
    """Return the participation ratio of the covariance of the nonzero rows of `x`.

    It is the inverse of the mean squared cosine between two rows.
    """
    norms = np.linalg.norm(x, axis=1, keepdims=True)
    directions = (x / norms.clip(min=1e-12))[norms[:, 0] > 0]
    if len(directions) < 2:
        return 1
    cosines = (directions @ directions.T)[np.triu_indices(len(directions), 1)]
    return 1 / max(float(np.mean(cosines**2)), 1 / x.shape[1])


def _count_copies(kernels: Float32Array) -> Float64Array:
    """Return, for each row of pairwise inner products, how many rows repeat it, itself included."""
    kernels = kernels / np.linalg.norm(kernels, axis=1, keepdims=True).clip(min=1e-12)
    alignments = kernels @ kernels.T
    redundancy = np.interp(alignments, [_DISTINCT_ALIGNMENT, _REDUNDANT_ALIGNMENT], [0, 1])
    return np.asarray(redundancy.sum(axis=1).clip(min=1))
