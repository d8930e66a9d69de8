"""Train a `GNNEncoder` as GraphSAGE (arXiv 1706.02216) or Deep Graph Infomax (1809.10341)."""

from dataclasses import dataclass

import torch

from hopvec.errors import TrainingError
from hopvec.graph.hashing import IDENTITY_DIM
from hopvec.nn.functional import DEGREE_CAP
from hopvec.nn.gnn_encoder import ARCHITECTURES, GNNEncoder, GNNEncoderConfig
from hopvec.training.context import SelectionResult, TrainingContext
from hopvec.training.initialization import fit_input_normalization
from hopvec.training.loop import TrainingConfig, run_training_loop
from hopvec.training.losses import ClassificationLoss, GNNLoss

_MIN_BATCH_SIZE = 16


@dataclass(frozen=True, kw_only=True)
class GNNPreset:
    """A method that trains the `GNNEncoder` whose architecture has the method's name."""

    dim: int
    fanouts: tuple[int, ...]
    loss: type[GNNLoss]
    batch_size: int
    training: TrainingConfig
    # If set, a target replaces `loss` with `ClassificationLoss`, and `training` with this.
    supervised_training: TrainingConfig | None = None


def train_preset(context: TrainingContext, preset: GNNPreset) -> SelectionResult:
    """Train the only candidate of `preset`. The batch size halves whenever memory runs out.

    Raises:
        TrainingError: If the graph does not suit the loss, or the loss is not finite.
        torch.OutOfMemoryError: If even the minimum batch size does not fit.
    """
    initial_encoder, batch_size = context.initial_encoder, preset.batch_size
    if isinstance(initial_encoder, GNNEncoder):
        encoder = initial_encoder
    else:
        encoder = _create_encoder(context, preset)
    while True:
        try:
            losses = _train_encoder(context, preset, encoder, batch_size)
        except torch.OutOfMemoryError:
            batch_size //= 2
            if batch_size < _MIN_BATCH_SIZE:
                raise
        else:
            candidate = context.evaluate_candidate("trained", encoder, len(losses))
            return SelectionResult(candidate, [candidate], losses)


def _train_encoder(
    context: TrainingContext, preset: GNNPreset, encoder: GNNEncoder, batch_size: int
) -> list[float]:
    loss: GNNLoss
    if context.split.targets and preset.supervised_training:
        loss = ClassificationLoss(context, encoder, batch_size)
        config, compute_validation_loss = preset.supervised_training, loss.compute_validation_loss
    elif context.sampler.graph.edge_count:
        loss = preset.loss(context, encoder, batch_size)
        config, compute_validation_loss = preset.training, None
    else:
        raise TrainingError(
            f"{context.options.method} learns from relationships, and these nodes have none. "
            "Check the relationship types, or use `method=` auto."
        )
    loss.to(context.device).train()
    config = config.apply_options(context.options)
    return run_training_loop(
        loss.parameters(), loss, config, context.progress, compute_validation_loss
    )


def _create_encoder(context: TrainingContext, preset: GNNPreset) -> GNNEncoder:
    graph, options = context.sampler.graph, context.options
    fanouts = options.fanouts or preset.fanouts
    is_featureless = graph.is_featureless() and not graph.identity_labels
    uses_gcn_normalization = ARCHITECTURES[options.method].uses_gcn_normalization
    config = GNNEncoderConfig(
        method=options.method,
        in_channels=graph.x.shape[1] + IDENTITY_DIM * len(graph.identity_labels),
        identity_labels=graph.identity_labels,
        dim=options.dim or preset.dim,
        fanouts=fanouts,
        degree_cap=max(DEGREE_CAP * is_featureless, fanouts[0] * uses_gcn_normalization),
        is_featureless=is_featureless,
    )
    encoder = GNNEncoder(config, context.generator)
    fit_input_normalization(encoder, graph)
    return encoder
