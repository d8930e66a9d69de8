"""Decide whether the default encoder reads identities, and with what weight."""

from collections.abc import Iterator

from hopvec.nn.propagation_encoder import PropagationEncoder, PropagationEncoderConfig
from hopvec.training.context import Candidate, TrainingContext
from hopvec.training.data import TrainingGraph
from hopvec.training.fanout_selection import list_candidate_fanouts
from hopvec.training.identity import find_best_identity, fit_identity_channel
from hopvec.training.initialization import LinearProjection
from hopvec.training.metrics import CHANCE_AUC
from hopvec.training.propagation_builder import (
    copy_encoder,
    create_identity_encoder,
)

_MIN_DIM = 8  # for identities that the user did not ask for
_DOMINANT_IDENTITY_WEIGHT, _BALANCED_IDENTITY_WEIGHT, _MINOR_IDENTITY_WEIGHT = 5.0, 1.0, 0.05


def select_identity(
    context: TrainingContext,
    untrained: Candidate,
    projection: LinearProjection,
    may_choose_label: bool,
) -> Candidate | None:
    """Return `untrained` with identities, if the definition has some or they clearly help."""
    graph, split = context.sampler.graph, context.split
    labels, fanouts = graph.identity_labels, list_candidate_fanouts(context)[-1]
    if not labels:
        may_choose_label &= untrained.encoder.dim >= _MIN_DIM
        if not (may_choose_label and split.validation.edges.size and _may_need_identity(graph)):
            return None
        label, score = find_best_identity(context, untrained.encoder, fanouts) or (0, 0)
        if not split.is_clearly_better(
            score, max(untrained.validation_score, 0 if split.targets else CHANCE_AUC)
        ):
            return None
        labels = (label,)
    assert isinstance(untrained.encoder, PropagationEncoder)
    encoder = create_identity_encoder(untrained.encoder, projection, labels)
    fit_identity_channel(encoder.identity_channel, context.sampler, labels, fanouts)
    encoder.set_fanouts(fanouts)
    dominant, balanced = (
        context.evaluate_candidate("untrained", copy_encoder(encoder, identity_weight=weight))
        for weight in (_DOMINANT_IDENTITY_WEIGHT, _BALANCED_IDENTITY_WEIGHT)
    )
    if not graph.identity_labels:
        return max(balanced, dominant, key=lambda candidate: candidate.validation_score)
    # The identities of the only embedded label say nothing unless its nodes share neighbors.
    is_own_identity = set(labels) == set(graph.labels[graph.is_embedded].tolist()) == {0}
    if (
        is_own_identity
        and split.validation.edges.size
        and not graph.is_featureless()
        and not split.is_clearly_better(dominant.validation_score, CHANCE_AUC)
    ):
        minor_encoder = copy_encoder(encoder, identity_weight=_MINOR_IDENTITY_WEIGHT)
        return context.evaluate_candidate("untrained", minor_encoder)
    is_balanced = split.is_clearly_better(balanced.validation_score, dominant.validation_score)
    return balanced if is_balanced else dominant


def describe_selection(selected: Candidate) -> Iterator[str]:
    """Yield notes for the user on a selection that they may not expect."""
    config = selected.encoder.config
    if (
        isinstance(config, PropagationEncoderConfig)
        and config.identity_weight == _MINOR_IDENTITY_WEIGHT
    ):
        yield (
            "The identities have almost no weight, because they predict no relationship. Give "
            "`identity=` the label that these nodes share, such as their items."
        )


def _may_need_identity(graph: TrainingGraph) -> bool:
    """Return False if the edges are within one label that has properties.

    Identities would raise the link score there too, but only by memorizing the edges.
    """
    return not graph.is_mostly_same_label() or graph.is_featureless()
