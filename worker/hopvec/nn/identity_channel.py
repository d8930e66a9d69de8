"""The columns of the default encoder that say which nodes are in a neighborhood."""

import torch
from torch import Tensor, nn

from hopvec.nn.aggregation import WeightedBlock

_MIN_NEIGHBOR_WEIGHT = 1e-3


class IdentityChannel(nn.Module):
    """Projects the hash embeddings of keys. `hopvec.training.identity` fits the buffer."""

    basis: Tensor  # [in_channels, dim]

    def __init__(self, in_channels: int, dim: int) -> None:
        super().__init__()
        self.register_buffer("basis", torch.zeros(in_channels, dim))

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.basis


def propagate_identities(
    roots: Tensor, neighbor_terms: Tensor, edges: WeightedBlock, is_last_layer: bool
) -> Tensor:
    """Return one layer of plain means, from `select_roots` and `aggregate_neighbors` of `edges`.

    The last layer omits the node itself. Its own identity is orthogonal to every other, so it
    would only dilute those of its neighbors.
    """
    means = neighbor_terms / (1 - edges.root_weight).clamp(min=_MIN_NEIGHBOR_WEIGHT)
    return means if is_last_layer else means + roots
