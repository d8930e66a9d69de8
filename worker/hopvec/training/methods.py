"""The registry of training methods: the encoder, loss and training configuration of each.

To add a method, add it here and to `hopvec.train_options.METHODS`. A new layer type also needs an
entry in `hopvec.nn.gnn_encoder.ARCHITECTURES`, from which stored models are rebuilt.
"""

from dataclasses import replace

from hopvec.training.loop import TrainingConfig
from hopvec.training.losses import (
    DGILoss,
    LargeGraphDGILoss,
    MultiGraphDGILoss,
    NeighborContrastiveLoss,
    RandomWalkLoss,
)
from hopvec.training.model_selection import PropagationMethod
from hopvec.training.presets import GNNPreset

_AUTO = PropagationMethod(
    dim=256,
    fanouts=(25, 10),
    loss=NeighborContrastiveLoss,
    batch_size=512,
    training=TrainingConfig(240, 2e-3, evaluation_interval=60),
)
UNTRAINED = replace(_AUTO, loss=None)  # also the baseline in every report

_SAGE = GNNPreset(
    dim=256,
    fanouts=(25, 10),
    loss=RandomWalkLoss,
    batch_size=512,
    training=TrainingConfig(200, 1e-3, evaluation_interval=10, early_stopping_steps=30),
    supervised_training=TrainingConfig(400, 1e-2, evaluation_interval=20, early_stopping_steps=60),
)
# For aggregators that hold a message for each sampled edge, where 512 nodes would take seconds.
_SMALL_BATCH_SAGE = replace(_SAGE, batch_size=128)

METHOD_REGISTRY: dict[str, PropagationMethod | GNNPreset] = {
    "auto": _AUTO,
    "untrained": UNTRAINED,
    "sage-mean": _SAGE,
    "sage-gcn": _SAGE,
    "sage-maxpool": _SMALL_BATCH_SAGE,
    "sage-meanpool": _SAGE,
    "sage-lstm": _SMALL_BATCH_SAGE,
    # The paper trains full-batch. So does this preset, up to its fan-out and batch size.
    "dgi": GNNPreset(
        dim=512,
        fanouts=(100,),
        loss=DGILoss,
        batch_size=20_000,
        training=TrainingConfig(1000, 1e-3, early_stopping_steps=20),
    ),
    # The paper's 150 epochs at a learning rate of 1e-5 would take hours without a GPU.
    "dgi-large": GNNPreset(
        dim=512,
        fanouts=(25, 10, 10),
        loss=LargeGraphDGILoss,
        batch_size=256,
        training=TrainingConfig(200, 1e-3, evaluation_interval=10, early_stopping_steps=30),
    ),
    "dgi-many": GNNPreset(
        dim=512,
        fanouts=(25, 25, 25),
        loss=MultiGraphDGILoss,
        batch_size=2500,
        training=TrainingConfig(400, 1e-3, evaluation_interval=20, early_stopping_steps=60),
    ),
}
