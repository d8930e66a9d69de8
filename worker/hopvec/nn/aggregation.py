"""A block as tensors with normalized edge weights, and weighted means over it. Needs no PyG."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from hopvec.graph.arrays import Float32Array
from hopvec.nn.device import to_device
from hopvec.sampling.blocks import Block

_MIN_TOTAL_WEIGHT = 1e-300  # avoids a division by zero


def aggregate_weighted_sum(x: Tensor, index: Tensor, indptr: Tensor, weight: Tensor) -> Tensor:
    """Return the product of the CSR matrix (`indptr`, `index`, `weight`) and `x`.

    `embedding_bag` needs no row for each edge, is faster than `torch.sparse.mm`, and accepts the
    unsorted and repeated columns that a sample has.
    """
    return functional.embedding_bag(
        index, x, indptr, mode="sum", per_sample_weights=weight, include_last_offset=True
    )


@dataclass(frozen=True)
class WeightedBlock:
    """A bipartite graph from the rows of the previous layer to the targets of a block.

    The `edge_weight` and `root_weight` of each target sum to 1, or to 0 if all are 0.
    """

    root_index: Tensor  # [targets]: the row of each target in the previous layer
    indptr: Tensor  # [targets + 1]
    neighbor_index: Tensor  # [edges]: the row of each source in the previous layer
    target_index: Tensor  # [edges], ascending
    edge_weight: Tensor  # [edges]
    root_weight: Tensor  # [targets, 1]

    @classmethod
    def from_block(
        cls,
        block: Block,
        device: torch.device,
        self_loop_weight: float = 0,
        edge_factors: Float32Array | None = None,
    ) -> Self:
        """Move `block` to `device`, and normalize the weights of each target.

        Args:
            self_loop_weight: The weight of a target in its own mean. An unweighted edge has 1.
            edge_factors: [edges], multiplied into the edge weights before normalization.
        """
        arrays = block.root_index, block.indptr, block.neighbor_index
        root_index, indptr, neighbor_index = (to_device(array, device) for array in arrays)
        # Without `output_size`, the host would synchronize with a GPU.
        target_index = torch.repeat_interleave(indptr.diff(), output_size=len(neighbor_index))
        # In float64, because a sum of finite float32 weights can overflow.
        weights = torch.ones_like(neighbor_index, dtype=torch.float64)
        for factors in (block.edge_attributes.weights, edge_factors):
            if factors is not None:
                weights *= to_device(factors, device)
        totals = weights.new_full((len(root_index),), self_loop_weight)
        totals.scatter_add_(0, target_index, weights).clamp_(min=_MIN_TOTAL_WEIGHT)
        edge_weight = weights.div_(totals.index_select(0, target_index)).float()
        root_weight = (self_loop_weight / totals[:, None]).float()
        return cls(root_index, indptr, neighbor_index, target_index, edge_weight, root_weight)

    def select_roots(self, h: Tensor) -> Tensor:
        """Return the rows [targets, channels] that the targets have in the previous layer `h`."""
        return h.index_select(0, self.root_index)

    def aggregate_neighbors(self, h: Tensor) -> Tensor:
        """Return the neighbors' term [targets, channels] of the mean of the previous layer `h`."""
        return aggregate_weighted_sum(h, self.neighbor_index, self.indptr, self.edge_weight)

    def aggregate_messages(self, messages: Tensor) -> Tensor:
        """Return the neighbors' term [targets, channels] of the mean of a row for each edge."""
        edge_rows = torch.arange(len(messages), device=messages.device)
        return aggregate_weighted_sum(messages, edge_rows, self.indptr, self.edge_weight)

    def aggregate_with_self_loops(self, h: Tensor) -> Tensor:
        """Return the mean [targets, channels] of `h` over each target and its neighbors."""
        return torch.addcmul(self.aggregate_neighbors(h), self.root_weight, self.select_roots(h))
