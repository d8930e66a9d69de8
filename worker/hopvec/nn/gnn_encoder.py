"""The encoder of the GraphSAGE and Deep Graph Infomax presets: a sequence of convolutions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import cast

import msgspec
import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from hopvec.nn.base import Encoder, EncoderConfig
from hopvec.nn.functional import DEGREE_CHANNELS, append_degree_encoding
from hopvec.sampling.blocks import Block
lazy from hopvec.nn import conv  # imports PyG, which the default method does not need


class GNNEncoderConfig(EncoderConfig, frozen=True, kw_only=True, tag="stack"):
    """`method` is a key of `ARCHITECTURES`."""

    is_featureless: bool = msgspec.field(default=False, name="featureless")  # encodes degrees


@dataclass(frozen=True)
class LayerSpec:
    """The arguments from which an `Architecture` creates one layer."""

    in_channels: int
    out_channels: int
    is_first: bool
    is_last: bool
    generator: Generator | None


# An alias is evaluated lazily. `dataclass` would evaluate a plain annotation, and so import PyG.
type ConvFactory = Callable[[LayerSpec], conv.BlockConv]


@dataclass(frozen=True)
class Architecture:
    """The layer type of a `GNNEncoder`, and the normalization of its input."""

    create_conv: ConvFactory
    # True divides each row by its sum and by sqrt(degree + 1). False standardizes the columns.
    uses_gcn_normalization: bool = False


def _create_sage_conv(aggregator: conv.Aggregator, spec: LayerSpec) -> conv.BlockConv:
    return conv.WeightedSAGEConv(
        aggregator, spec.in_channels, spec.out_channels, spec.is_last, spec.generator
    )


def _create_gcn_conv(spec: LayerSpec) -> conv.BlockConv:
    return conv.SampledGCNConv(spec.in_channels, spec.out_channels, spec.is_last, spec.generator)


def _create_concat_conv(spec: LayerSpec) -> conv.BlockConv:
    return conv.ConcatMeanConv(spec.in_channels, spec.out_channels, spec.generator)


def _create_skip_conv(spec: LayerSpec) -> conv.BlockConv:
    return conv.SkipMeanConv(
        spec.in_channels, spec.out_channels, spec.is_first, spec.is_last, spec.generator
    )


# An artifact identifies its architecture by the method's name.
ARCHITECTURES = {
    "sage-mean": Architecture(partial(_create_sage_conv, "mean")),
    "sage-gcn": Architecture(partial(_create_sage_conv, "gcn")),
    "sage-maxpool": Architecture(partial(_create_sage_conv, "maxpool")),
    "sage-meanpool": Architecture(partial(_create_sage_conv, "meanpool")),
    "sage-lstm": Architecture(partial(_create_sage_conv, "lstm")),
    "dgi": Architecture(_create_gcn_conv, uses_gcn_normalization=True),
    "dgi-large": Architecture(_create_concat_conv),
    "dgi-many": Architecture(_create_skip_conv),
}


class GNNEncoder(Encoder):
    """One convolution for each fan-out. `generator` draws the initial weights."""

    config: GNNEncoderConfig
    center: Tensor  # [in_channels]: `x + center` is the uncentered input
    scale: Tensor  # []: gives the columns of `x` a mean variance of 1

    def __init__(self, config: GNNEncoderConfig, generator: Generator | None = None) -> None:
        super().__init__(config)
        architecture = ARCHITECTURES[config.method]
        self.uses_gcn_normalization = architecture.uses_gcn_normalization
        self.register_buffer("center", torch.zeros(config.in_channels))
        self.register_buffer("scale", torch.ones(()))
        self.convs = nn.ModuleList()
        in_channels = config.in_channels + DEGREE_CHANNELS * config.is_featureless
        for index in range(len(config.fanouts)):
            is_last = index == len(config.fanouts) - 1
            spec = LayerSpec(in_channels, config.dim, index == 0, is_last, generator)
            self.convs.append(architecture.create_conv(spec))
            in_channels = config.dim

    def project(self, x: Tensor, degrees: Tensor | None) -> Tensor:
        x = x + self.center if self.uses_gcn_normalization else x * self.scale
        if self.config.is_featureless and degrees is not None:
            x = append_degree_encoding(x, degrees)
        if not self.uses_gcn_normalization or degrees is None:
            return self._get_conv(0).transform(x)
        h = self._get_conv(0).transform(functional.normalize(x, p=1, eps=1e-6))
        return h * self.compute_degree_factors(degrees)

    def compute_degree_factors(self, degrees: Tensor) -> Tensor:
        """Return the factor [nodes, 1] that `project` applies for `degrees` alone."""
        exponent = -0.5 if self.uses_gcn_normalization else 0.0
        return (degrees.clamp(max=self.fanouts[0])[:, None] + 1.0).pow(exponent)

    def apply_layer(self, layer_index: int, h: Tensor, block: Block) -> Tensor:
        h = self._get_conv(layer_index).aggregate(h, block)
        is_last = layer_index == len(self.convs) - 1
        return h if is_last else self._get_conv(layer_index + 1).transform(h)

    def normalize_output(self, h: Tensor) -> Tensor:
        return super().normalize_output(functional.normalize(h, eps=1e-6))

    def _get_conv(self, layer_index: int) -> conv.BlockConv:
        return cast(conv.BlockConv, self.convs[layer_index])
