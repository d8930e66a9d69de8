"""The default encoder: transform each node's features, then propagate them, as APPNP and SGC do.

All weights act on one node at a time, so a layer costs no more than a weighted mean. The output
has groups of columns for the neighborhood, the node itself, its edge types, and identities.
"""

import msgspec
import torch
from torch import Generator, Tensor, nn

from hopvec.nn.aggregation import WeightedBlock
from hopvec.nn.base import Encoder, EncoderConfig
from hopvec.nn.edge_type_encoder import EdgeTypeEncoder
from hopvec.nn.feature_scaler import FeatureScaler
from hopvec.nn.functional import NORM_FLOOR, soft_normalize
from hopvec.nn.identity_channel import IdentityChannel, propagate_identities
from hopvec.nn.linear import SeededLinear
from hopvec.sampling.blocks import Block

# Stored models depend on all of these values.
_SELF_LOOP_WEIGHT = 1.5  # in each mean, where an unweighted edge has 1
_SELF_NORM_FLOOR = NORM_FLOOR / 2
_EDGE_TYPE_NORM_FLOOR = 0.5
_NEIGHBORHOOD_NORM_EPSILON = 1e-3
_IDENTITY_NORM_FLOOR = 1e-3
# Unit rows have smaller entries than the default initialization of a linear layer assumes.
_MLP_INPUT_GAIN = 4


class PropagationEncoderConfig(EncoderConfig, frozen=True, kw_only=True, tag="smoothing"):
    """The number of output columns in each group. The remaining ones are for edge types."""

    neighborhood_dim: int = msgspec.field(name="near")
    self_dim: int = msgspec.field(name="own")  # the node's leading neighborhood columns
    pca_dim: int = msgspec.field(name="plain")  # its principal components, which ignore the edges
    # The norm of the self and PCA columns together, where the neighborhood columns have 1.
    self_weight: float = msgspec.field(name="own_share")
    pca_weight: float = 1.0  # multiplies the PCA columns in addition
    edge_type_count: int = msgspec.field(default=0, name="kind_count")
    # Only in format 1, where identities share the columns of the properties.
    has_identity: bool = msgspec.field(default=False, name="identity")
    identity_dim: int = 0
    identity_weight: float = 0.0  # the norm of its columns, where all others together have 1
    hidden_dim: int = msgspec.field(default=0, name="hidden")  # of the MLP; 0 if there is none

    @property
    def edge_type_dim(self) -> int:
        return self.dim - self.neighborhood_dim - self.self_dim - self.pca_dim - self.identity_dim


class ResidualMLP(nn.Module):
    """The only trained part of the default encoder. Its residual is initially zero."""

    def __init__(self, channels: int, hidden_channels: int, generator: Generator | None) -> None:
        super().__init__()
        self.hidden_layer = SeededLinear(channels, hidden_channels, generator)
        self.output_layer = SeededLinear(hidden_channels, channels, generator)
        nn.init.zeros_(self.output_layer.weight)
        nn.init.zeros_(self.output_layer.bias)

    def forward(self, h: Tensor) -> Tensor:
        residual = self.output_layer(self.hidden_layer(_MLP_INPUT_GAIN * h).relu())
        return soft_normalize(h + residual / _MLP_INPUT_GAIN, NORM_FLOOR)


class PropagationEncoder(Encoder):
    """A scaler, a linear projection and an optional MLP, followed by parameter-free means."""

    config: PropagationEncoderConfig
    basis: Tensor  # [scaler.out_channels, neighborhood_dim + pca_dim]
    offset: Tensor  # [neighborhood_dim + pca_dim]

    def __init__(self, config: PropagationEncoderConfig) -> None:
        super().__init__(config)
        projected_dim = config.neighborhood_dim + config.pca_dim
        self.scaler = FeatureScaler(
            config.property_channels, bool(config.degree_cap), config.has_identity
        )
        self.register_buffer("basis", torch.zeros(self.scaler.out_channels, projected_dim))
        self.register_buffer("offset", torch.zeros(projected_dim))
        self.mlp: nn.Module = nn.Identity()
        if config.hidden_dim:
            self.add_mlp(config.hidden_dim, generator=None)
        self.edge_type_encoder = EdgeTypeEncoder(config.edge_type_count, config.edge_type_dim)
        if config.identity_dim:
            identity_channels = config.in_channels - config.property_channels
            self.identity_channel = IdentityChannel(identity_channels, config.identity_dim)

    def set_fanouts(self, fanouts: tuple[int, ...]) -> None:
        """Change the sample sizes. No weight depends on them."""
        self.config = msgspec.structs.replace(self.config, fanouts=fanouts)
        self.fanouts = fanouts

    def scale_properties(self, x: Tensor, degrees: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the result of `scaler` for the columns of `x` that are not identities."""
        return self.scaler.forward(x[:, : self.config.property_channels], degrees)

    def add_mlp(self, hidden_dim: int, generator: Generator | None) -> None:
        """Add the trainable MLP, with initial weights from the CPU generator `generator`."""
        self.config = msgspec.structs.replace(self.config, hidden_dim=hidden_dim)
        mlp = ResidualMLP(self.config.neighborhood_dim, hidden_dim, generator)
        self.mlp = mlp.to(self.basis.device)

    def apply_projection(self, scaled: Tensor) -> tuple[Tensor, Tensor]:
        """Return the MLP's input [nodes, neighborhood_dim] and the PCA columns [nodes, pca_dim]."""
        projected = torch.addmm(self.offset, scaled, self.basis)
        sizes = [self.config.neighborhood_dim, self.config.pca_dim]
        neighborhood, pca = torch.split(projected, sizes, dim=1)
        return soft_normalize(neighborhood, NORM_FLOOR), soft_normalize(pca, NORM_FLOOR)

    def project(self, x: Tensor, degrees: Tensor | None) -> Tensor:
        scaled, confidence = self.scale_properties(x, degrees)
        neighborhood, pca = self.apply_projection(scaled)
        neighborhood = self.mlp(neighborhood)
        root = soft_normalize(neighborhood[:, : self.config.self_dim], _SELF_NORM_FLOOR)
        root = soft_normalize(torch.cat([root, pca], dim=1), _SELF_NORM_FLOOR) * confidence.sqrt()
        edge_type_columns = x.new_zeros(len(x), self.config.edge_type_dim)
        groups = [neighborhood * confidence, root, edge_type_columns]
        if self.config.identity_dim:
            groups.append(self.identity_channel(x[:, self.config.property_channels :]))
        return torch.cat(groups, dim=1)

    def apply_layer(self, layer_index: int, h: Tensor, block: Block) -> Tensor:
        edge_factors = self.edge_type_encoder.compute_edge_factors(block)
        edges = WeightedBlock.from_block(block, h.device, _SELF_LOOP_WEIGHT, edge_factors)
        out = edges.select_roots(h)
        neighborhood, root, edge_type_columns, identities = self._split_columns(out)
        mean_neighborhood, mean_root, _, mean_identities = self._split_columns(
            edges.aggregate_neighbors(h)
        )
        neighborhood.mul_(edges.root_weight).add_(mean_neighborhood)
        if layer_index == 0:  # impute a node's missing values from its neighbors
            missing_fraction = 1 - torch.linalg.vector_norm(root, dim=1, keepdim=True).square()
            root.addcmul_(missing_fraction, mean_root)
        if self.config.identity_dim:
            is_last_layer = layer_index == len(self.fanouts) - 1
            identities.copy_(
                propagate_identities(identities, mean_identities, edges, is_last_layer)
            )
        edge_types = block.edge_attributes.edge_types
        if self.config.edge_type_dim and edge_types is not None:
            # The type's embedding multiplies each message, so LIKES and DISLIKES differ.
            messages = h[:, : self.config.edge_type_dim].index_select(0, edges.neighbor_index)
            edge_type_columns.add_(
                edges.aggregate_messages(self.edge_type_encoder(edge_types) * messages)
            )
        return out

    def normalize_output(self, h: Tensor) -> Tensor:
        neighborhood, root, edge_type_columns, identities = self._split_columns(h)
        norms = torch.linalg.vector_norm(neighborhood, dim=1, keepdim=True)
        norms = norms + _NEIGHBORHOOD_NORM_EPSILON
        self_weight = self.config.self_weight
        edge_type_weight = self.edge_type_encoder.output_weight * max(self_weight, 1)
        self_columns, pca = torch.split(root, [self.config.self_dim, self.config.pca_dim], dim=1)
        groups = [
            neighborhood / norms,
            self_columns * self_weight,
            pca * (self_weight * self.config.pca_weight),
            soft_normalize(edge_type_columns / norms, _EDGE_TYPE_NORM_FLOOR) * edge_type_weight,
        ]
        if self.config.identity_dim:
            identities = soft_normalize(identities, _IDENTITY_NORM_FLOOR)
            properties = soft_normalize(torch.cat(groups, dim=1), NORM_FLOOR)
            groups = [properties, identities * self.config.identity_weight]
        return super().normalize_output(torch.cat(groups, dim=1))

    def _split_columns(self, h: Tensor) -> tuple[Tensor, ...]:
        """Return views of the neighborhood, self and PCA, edge type, and identity columns."""
        config = self.config
        sizes = [config.neighborhood_dim, config.self_dim + config.pca_dim, config.edge_type_dim]
        return torch.split(h, [*sizes, config.identity_dim], dim=1)
