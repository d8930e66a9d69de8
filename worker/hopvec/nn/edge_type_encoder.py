"""A weight and an embedding for each edge type, in the default encoder."""

import numpy as np
import torch
from torch import Tensor, nn

from hopvec.graph.arrays import Float32Array, Int64Array, UInt64Array
from hopvec.sampling.blocks import Block


class EdgeTypeEncoder(nn.Module):
    """Maps the bit mask of an edge's types to a weight factor and to an embedding."""

    weights: Tensor  # [edge types]: added to the default edge weight of 1
    embeddings: Tensor  # [edge types, dim]
    output_weight: Tensor  # []: the maximum norm of the edge type columns in the output

    def __init__(self, edge_type_count: int, dim: int) -> None:
        super().__init__()
        self.edge_type_count = edge_type_count
        self.register_buffer("weights", torch.zeros(edge_type_count))
        self.register_buffer("embeddings", torch.zeros(edge_type_count, dim))
        self.register_buffer("output_weight", torch.zeros(()))

    def compute_edge_factors(self, block: Block) -> Float32Array | None:
        """Return the factor [edges] for each edge weight of `block`, or None without edge types."""
        masks = block.edge_attributes.edge_types
        if not self.edge_type_count or masks is None:
            return None
        fractions, inverse = decode_edge_type_masks(masks, self.edge_type_count)
        factors: Float32Array = 1 + (fractions @ self.weights.cpu().numpy())[inverse]
        return factors

    def forward(self, masks: UInt64Array) -> Tensor:
        """Return the mean embedding [edges, dim] of the types in each of `masks`."""
        arrays = decode_edge_type_masks(masks, self.edge_type_count)
        fractions, inverse = (torch.as_tensor(a, device=self.embeddings.device) for a in arrays)
        return (fractions @ self.embeddings).index_select(0, inverse)


def decode_edge_type_masks(
    masks: UInt64Array, edge_type_count: int
) -> tuple[Float32Array, Int64Array]:
    """Return the distinct `masks` as rows of fractions, and the row [edges] of each mask.

    A row [edge_type_count] sums to 1. A type that first appears after training has no bit, so its
    row is all zeros.
    """
    distinct_masks, inverse = np.unique(masks, return_inverse=True)
    shifts = np.arange(edge_type_count, dtype=np.uint64)
    bits = (distinct_masks[:, None] >> shifts & np.uint64(1)).astype(np.float32)
    return bits / bits.sum(axis=1, keepdims=True).clip(min=1), inverse
