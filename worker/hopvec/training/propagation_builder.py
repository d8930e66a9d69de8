"""Build the variants of the default encoder, up to the point at which they could be trained."""

from copy import deepcopy

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from hopvec.errors import InputError
from hopvec.graph.hashing import IDENTITY_DIM
from hopvec.nn.base import Encoder
from hopvec.nn.functional import DEGREE_CAP
from hopvec.nn.propagation_encoder import PropagationEncoder, PropagationEncoderConfig
from hopvec.training import initialization
from hopvec.training.context import TrainingContext
from hopvec.training.initialization import LinearProjection
from hopvec.training.minibatch import iterate_inputs

_SELF_DIM_DIVISOR = 8  # the self columns and the PCA columns each take `dim` divided by this
_EDGE_TYPE_DIM_DIVISOR = 10
_DEFAULT_SELF_WEIGHT = 0.6
_DOMINANT_SELF_WEIGHT = 3.0
_IDENTITY_SHRINK_DIVISOR = 4  # of the property columns


def fit_untrained_encoder(
    context: TrainingContext, dim: int, fanouts: tuple[int, ...]
) -> tuple[PropagationEncoder, LinearProjection]:
    """Return the encoder without an MLP, and its projection. The options override both sizes."""
    sampler, generator = context.sampler, context.generator
    context.progress("Preparing features", 0, 1)
    encoder = PropagationEncoder(_create_config(context, dim, fanouts)).to(context.device)
    fitting_rows = initialization.sample_fitting_rows(sampler)
    initialization.fit_feature_scaler(encoder.scaler, sampler, fitting_rows)
    projection = LinearProjection.fit(encoder, sampler, fitting_rows, generator)
    projection.load_into(encoder)
    if encoder.config.edge_type_count:
        h, _ = compute_mlp_inputs(context, encoder)
        initialization.fit_edge_type_encoder(encoder.edge_type_encoder, sampler, h, generator)
    context.progress("Preparing features", 1, 1)
    return encoder, projection


def _create_config(
    context: TrainingContext, dim: int, fanouts: tuple[int, ...]
) -> PropagationEncoderConfig:
    graph, dim = context.sampler.graph, context.options.dim or dim
    edge_type_count = 0 if graph.edge_attributes.edge_types is None else graph.edge_type_count
    self_dim = pca_dim = dim // _SELF_DIM_DIVISOR
    edge_type_dim = max(dim // _EDGE_TYPE_DIM_DIVISOR, 1) if edge_type_count else 0
    return PropagationEncoderConfig(
        in_channels=graph.x.shape[1],
        dim=dim,
        fanouts=context.options.fanouts or fanouts,
        degree_cap=DEGREE_CAP if graph.is_featureless() else 0,
        neighborhood_dim=dim - self_dim - pca_dim - edge_type_dim,
        self_dim=self_dim,
        pca_dim=pca_dim,
        self_weight=_DEFAULT_SELF_WEIGHT,
        edge_type_count=edge_type_count,
    )


def compute_mlp_inputs(
    context: TrainingContext, encoder: PropagationEncoder
) -> tuple[Tensor, Tensor]:
    """Return the MLP's input [nodes, neighborhood_dim] and the confidence [nodes, 1]."""
    h_batches, confidence_batches = [], []
    for inputs in iterate_inputs(encoder, context.sampler, np.arange(len(context.sampler.graph))):
        scaled, confidence = encoder.scale_properties(*inputs)
        h_batches.append(encoder.apply_projection(scaled)[0])
        confidence_batches.append(confidence)
    return torch.cat(h_batches), torch.cat(confidence_batches)


def create_self_dominant_encoder(
    untrained: PropagationEncoder, projection: LinearProjection
) -> PropagationEncoder:
    """Return an encoder for uninformative edges, with most columns for the node's own features."""
    config = replace(
        untrained.config,
        neighborhood_dim=untrained.config.self_dim + untrained.config.pca_dim,
        self_dim=0,
        pca_dim=untrained.config.neighborhood_dim,
        self_weight=_DOMINANT_SELF_WEIGHT,
    )
    return _rebuild_encoder(untrained, projection, config)


def create_identity_encoder(
    untrained: PropagationEncoder, projection: LinearProjection, labels: tuple[int, ...]
) -> PropagationEncoder:
    """Return an encoder that gives most columns to identities. Their basis is yet to be fitted."""
    config = untrained.config
    neighborhood_dim = max(
        config.neighborhood_dim // _IDENTITY_SHRINK_DIVISOR, config.edge_type_dim, 1
    )
    self_dim = config.self_dim // _IDENTITY_SHRINK_DIVISOR
    identity_dim = config.dim - neighborhood_dim - 2 * self_dim - config.edge_type_dim
    if identity_dim < 1:
        raise InputError(f"`dim=` is {config.dim}, which leaves no room for identities. Raise it.")
    config = replace(
        config,
        in_channels=config.in_channels + IDENTITY_DIM * len(labels),
        identity_labels=labels,
        neighborhood_dim=neighborhood_dim,
        self_dim=self_dim,
        pca_dim=self_dim,
        identity_dim=identity_dim,
    )
    return _rebuild_encoder(untrained, projection, config)


def _rebuild_encoder(
    untrained: PropagationEncoder, projection: LinearProjection, config: PropagationEncoderConfig
) -> PropagationEncoder:
    encoder = PropagationEncoder(config)
    encoder.scaler, encoder.edge_type_encoder = untrained.scaler, untrained.edge_type_encoder
    projection.load_into(encoder.to(untrained.device))
    return encoder


def copy_encoder(encoder: Encoder, **weights: float) -> Encoder:
    """Return a copy of `encoder` with other `weights` of its output groups."""
    encoder = deepcopy(encoder)
    encoder.config = replace(encoder.config, **weights)
    return encoder
