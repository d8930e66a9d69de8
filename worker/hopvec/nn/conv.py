"""The layers of GraphSAGE and Deep Graph Infomax: PyG's `SAGEConv` and `GCNConv`, for blocks.

Each layer is PyG's `Linear` followed by PyG's `SimpleConv`, as two separate steps, `transform` and
`aggregate`. Layer-wise inference can thus store `dim` channels for each node, instead of all its
input features, and apply the weights once for each node. PyG's combined layers do not allow that:
`SAGEConv` and `GraphConv` aggregate the input features first, `SAGEConv` accepts no edge weights,
and `GCNConv` accepts no bipartite graph.

In every constructor, `generator` draws the initial weights. None selects torch's global generator.
"""

from abc import ABC, abstractmethod
from typing import Literal

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from hopvec.nn.aggregation import WeightedBlock, aggregate_weighted_sum
from hopvec.nn.pyg_compat import Aggregation, EdgeIndex, Linear, LSTMAggregation, SimpleConv
from hopvec.sampling.blocks import Block

Aggregator = Literal["mean", "gcn", "maxpool", "meanpool", "lstm"]

_INITIAL_PRELU_SLOPE = 0.25


class FusedSumConv(SimpleConv):  # type: ignore[misc]
    """`SimpleConv(aggr="sum")`, with a fused kernel that creates no message for each edge."""

    SUPPORTS_FUSED_EDGE_INDEX = True

    def message_and_aggregate(self, edge_index, x, edge_weight):  # type: ignore[no-untyped-def]
        source_index = edge_index.as_tensor()[0]
        return aggregate_weighted_sum(x[0], source_index, edge_index.get_indptr(), edge_weight)


class ScatterMaxAggregation(Aggregation):  # type: ignore[misc]
    """PyG's `MaxAggregation`, without the warning on a GPU that asks for `torch-scatter`."""

    def forward(
        self, x: Tensor, index: Tensor, ptr: Tensor | None, dim_size: int, dim: int
    ) -> Tensor:
        """Return the maximum [dim_size, channels] of each sample, or 0 for an empty one."""
        maxima = x.new_zeros(dim_size, x.shape[1])
        return maxima.scatter_reduce(0, index[:, None].expand_as(x), x, "amax", include_self=False)


class MaskedLSTMAggregation(LSTMAggregation):  # type: ignore[misc]
    """PyG's `LSTMAggregation`, but independent of the padding that other rows of a batch add."""

    def __init__(self, channels: int, generator: Generator | None) -> None:
        with torch.device("meta"):  # the base class would draw from the global generator
            super().__init__(channels, channels)
        bound = channels**-0.5
        for name, parameter in list(self.lstm.named_parameters()):
            values = torch.empty(parameter.shape).uniform_(-bound, bound, generator=generator)
            setattr(self.lstm, name, nn.Parameter(values))

    def forward(
        self, x: Tensor, index: Tensor, ptr: Tensor | None, dim_size: int, dim: int
    ) -> Tensor:
        """Return the state [dim_size, channels] after each sample's last neighbor, or 0."""
        if not len(x):
            return x.new_zeros(dim_size, x.shape[1])
        padded, mask = self.to_dense_batch(x, index, ptr, dim_size, dim)
        states, _ = self.lstm(padded)
        counts = mask.sum(dim=1)
        last_states = states[torch.arange(dim_size, device=x.device), counts - 1]
        return torch.where(counts[:, None] > 0, last_states, 0)


class BlockConv(nn.Module, ABC):
    """A graph convolution in two steps: one for each source node, and one for each target."""

    conv: SimpleConv

    @abstractmethod
    def transform(self, h: Tensor) -> Tensor:
        """Return all that `aggregate` needs of each node, from `h` [nodes, in_channels]."""

    @abstractmethod
    def aggregate(self, h: Tensor, block: Block) -> Tensor:
        """Return the output [targets, out_channels] for `block`, from the result of `transform`."""

    def _propagate(self, h: Tensor, edges: WeightedBlock, edge_weight: Tensor) -> Tensor:
        size = len(h), len(edges.root_index)
        edge_index = torch.stack([edges.neighbor_index, edges.target_index])
        if self.conv.fuse:
            edge_index = EdgeIndex(edge_index, sparse_size=size, sort_order="col")
        out: Tensor = self.conv((h, None), edge_index, edge_weight, size)
        return out

    def _compute_mean_with_self_loops(self, h: Tensor, edges: WeightedBlock) -> Tensor:
        neighbor_term = self._propagate(h, edges, edges.edge_weight)
        return torch.addcmul(neighbor_term, edges.root_weight, edges.select_roots(h))


class WeightedSAGEConv(BlockConv):
    """GraphSAGE (arXiv 1706.02216), like PyG's `SAGEConv(normalize=True)` with edge weights.

    The output concatenates a projection of the root and an aggregation of its neighbors. The `gcn`
    aggregator instead takes one mean over both.
    """

    def __init__(
        self,
        aggregator: Aggregator,
        in_channels: int,
        out_channels: int,
        is_last: bool,
        generator: Generator | None = None,
    ) -> None:
        super().__init__()
        self.aggregator, self.is_last = aggregator, is_last
        self.has_pooling = aggregator in ("maxpool", "meanpool")
        self.root_channels = 0 if aggregator == "gcn" else out_channels // 2
        neighbor_channels = out_channels - self.root_channels
        hidden_channels = out_channels if self.has_pooling else neighbor_channels
        self.lin = _create_linear(in_channels, self.root_channels + hidden_channels, generator)
        if self.has_pooling:
            self.pool_bias = nn.Parameter(torch.zeros(hidden_channels))
        match aggregator:
            case "lstm":
                self.conv = SimpleConv(MaskedLSTMAggregation(hidden_channels, generator))
            case "maxpool":
                self.conv = SimpleConv(ScatterMaxAggregation())
            case _:
                self.conv = FusedSumConv()
        self.lin_neighbor = (
            nn.Identity()
            if aggregator in ("mean", "gcn")
            else _create_linear(hidden_channels, neighbor_channels, generator)
        )

    def transform(self, h: Tensor) -> Tensor:
        out: Tensor = self.lin(h)
        if not self.has_pooling:
            return out
        root, neighbor = out[:, : self.root_channels], out[:, self.root_channels :]
        return torch.cat([root, (neighbor + self.pool_bias).relu()], dim=1)

    def aggregate(self, h: Tensor, block: Block) -> Tensor:
        edges = WeightedBlock.from_block(block, h.device, self_loop_weight=self.aggregator == "gcn")
        root = edges.select_roots(h[:, : self.root_channels])
        out = torch.cat([root, self.lin_neighbor(self._aggregate_neighbors(h, edges))], dim=1)
        # As in the authors' code, the last layer has no ReLU.
        return functional.normalize(out if self.is_last else out.relu(), eps=1e-6)

    def _aggregate_neighbors(self, h: Tensor, edges: WeightedBlock) -> Tensor:
        if self.aggregator == "gcn":
            return self._compute_mean_with_self_loops(h, edges)
        if self.conv.fuse:  # slicing `h` first would make the fused kernel copy the whole layer
            return self._propagate(h, edges, edges.edge_weight)[:, self.root_channels :]
        # Each message is scaled by its weight divided by the mean weight of its sample.
        relative_weight = edges.edge_weight * edges.indptr.diff()[edges.target_index]
        return self._propagate(h[:, self.root_channels :], edges, relative_weight)


class _PReLUMeanConv(BlockConv):
    """The base of Deep Graph Infomax's layers: a mean with self-loops, a bias and a PReLU."""

    def __init__(
        self, in_channels: int, out_channels: int, generator: Generator | None = None
    ) -> None:
        super().__init__()
        self.out_channels = out_channels
        self.lin = _create_linear(in_channels, out_channels, generator)
        self.conv = FusedSumConv()
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.slope = nn.Parameter(torch.tensor([_INITIAL_PRELU_SLOPE]))

    def transform(self, h: Tensor) -> Tensor:
        out: Tensor = self.lin(h)
        return out

    def _apply_activation(self, h: Tensor) -> Tensor:
        return functional.prelu(h + self.bias, self.slope)


class SampledGCNConv(_PReLUMeanConv):
    """PyG's `GCNConv`, with degrees counted in each node's sample instead of in the batch.

    The caller divides each input row by sqrt(its sample size + 1). Every layer but the last does
    that for the next one.
    """

    def __init__(
        self, in_channels: int, out_channels: int, is_last: bool, generator: Generator | None = None
    ) -> None:
        super().__init__(in_channels, out_channels, generator)
        self.is_last = is_last

    def aggregate(self, h: Tensor, block: Block) -> Tensor:
        edges = WeightedBlock.from_block(block, h.device, self_loop_weight=1)
        sqrt_degree = (edges.indptr.diff()[:, None] + 1).sqrt()
        out = self._apply_activation(self._compute_mean_with_self_loops(h, edges) * sqrt_degree)
        return out if self.is_last else out / sqrt_degree


class ConcatMeanConv(_PReLUMeanConv):
    """Concatenates a projection of the root and a mean. Each has half of the channels."""

    def aggregate(self, h: Tensor, block: Block) -> Tensor:
        edges = WeightedBlock.from_block(block, h.device, self_loop_weight=1)
        root_channels = self.out_channels // 2
        root = edges.select_roots(h[:, :root_channels])
        mean = self._compute_mean_with_self_loops(h, edges)[:, root_channels:]
        return self._apply_activation(torch.cat([root, mean], dim=1))


class SkipMeanConv(_PReLUMeanConv):
    """A mean with dense skip connections.

    Its input is the sum of all previous layers and of a projection of the features.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        is_first: bool,
        is_last: bool,
        generator: Generator | None = None,
    ) -> None:
        super().__init__(in_channels, out_channels, generator)
        self.lin_skip: nn.Module | None = None
        if not is_last:
            self.lin_skip = (
                _create_linear(in_channels, out_channels, generator) if is_first else nn.Identity()
            )

    def transform(self, h: Tensor) -> Tensor:
        out = super().transform(h)
        return out if self.lin_skip is None else torch.cat([out, self.lin_skip(h)], dim=1)

    def aggregate(self, h: Tensor, block: Block) -> Tensor:
        edges = WeightedBlock.from_block(block, h.device, self_loop_weight=1)
        mean = self._compute_mean_with_self_loops(h, edges)[:, : self.out_channels]
        out = self._apply_activation(mean)
        return out if self.lin_skip is None else out + edges.select_roots(h[:, self.out_channels :])


def _create_linear(in_channels: int, out_channels: int, generator: Generator | None) -> nn.Module:
    """Return a linear layer without bias, with Glorot weights from `generator`."""
    with torch.device("meta"):  # the constructor would draw from the global generator
        linear: nn.Module = Linear(in_channels, out_channels, bias=False)
    weight = torch.empty(out_channels, in_channels)
    linear.weight = nn.Parameter(nn.init.xavier_uniform_(weight, generator=generator))
    return linear
