"""The interface of an encoder: a projection, one step for each layer, and a normalization."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import msgspec
import torch
from torch import Tensor
from torch.nn import functional

from hopvec.graph.hashing import IDENTITY_DIM
from hopvec.sampling.blocks import Block

_OUTPUT_OFFSET_NORM = 1e-4


class EncoderConfig(msgspec.Struct, frozen=True, kw_only=True):
    """The hyperparameters that rebuild an encoder. The encoded field names are stored."""

    method: str = "auto"
    in_channels: int = msgspec.field(name="width")
    dim: int
    fanouts: tuple[int, ...]  # the sample size of each layer, from the first layer to the last
    degree_cap: int = 0  # if not 0, `project` receives each node's degree, clipped to this
    # The indices of the labels whose identities are the last input columns.
    identity_labels: tuple[int, ...] = ()

    @property
    def property_channels(self) -> int:
        """The number of input columns before those of the identities."""
        return self.in_channels - IDENTITY_DIM * len(self.identity_labels)


class Encoder(torch.nn.Module, ABC):
    """Computes node embeddings as `normalize_output(forward(project(x, degrees), blocks))`.

    In eval mode, the result for a row never depends on the other rows in its batch. All state
    that passes between layers is in the columns of `h`.
    """

    config: EncoderConfig

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        self.fanouts, self.dim, self.degree_cap = config.fanouts, config.dim, config.degree_cap

    @abstractmethod
    def project(self, x: Tensor, degrees: Tensor | None) -> Tensor:
        """Return the input of the first layer, from `x` [nodes, in_channels] and `degrees` [nodes].

        `degrees` may be None if `degree_cap` is 0.
        """

    @abstractmethod
    def apply_layer(self, layer_index: int, h: Tensor, block: Block) -> Tensor:
        """Return a row for each target of `block`, from the previous layer `h`.

        The cost is proportional to the size of `block`, not to that of `h`.
        """

    def forward(self, h: Tensor, blocks: Sequence[Block]) -> Tensor:
        """Return the last layer for the targets of `blocks[-1]`, from the result of `project`."""
        for layer_index, block in enumerate(blocks):
            h = self.apply_layer(layer_index, h, block)
        return h

    def normalize_output(self, h: Tensor) -> Tensor:
        """Return finite unit vectors [nodes, dim] from the last layer `h`."""
        # The offset prevents zero vectors, which Neo4j silently leaves out of its index.
        return functional.normalize(h + _OUTPUT_OFFSET_NORM / self.dim**0.5)

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device
