"""The default method: build a few `PropagationEncoder` candidates, and select one by validation.

The budget is a number of steps, not of seconds, so that a seed always selects the same candidate.
"""

import dataclasses
from copy import deepcopy
from dataclasses import dataclass

from msgspec.structs import replace

from hopvec.nn.propagation_encoder import PropagationEncoder
from hopvec.training.context import Candidate, SelectionResult, TrainingContext
from hopvec.training.data import TrainingGraph
from hopvec.training.fanout_selection import select_fanouts
from hopvec.training.identity_selection import select_identity
from hopvec.training.loop import TrainingConfig, run_training_loop
from hopvec.training.losses import NeighborContrastiveLoss
from hopvec.training.metrics import CHANCE_AUC, estimate_auc_standard_error
from hopvec.training.propagation_builder import (
    compute_mlp_inputs,
    copy_encoder,
    create_self_dominant_encoder,
    fit_untrained_encoder,
)
from hopvec.training.shortcuts import is_content_forest
from hopvec.training.splits import DataSplit

_MAX_HIDDEN_DIM = 256
_TRAINED_SELF_WEIGHT, _TRAINED_PCA_WEIGHT = 0.7, 0.3
_HIGHER_SELF_WEIGHT = 1.5
_MIN_ROUND_IMPROVEMENT = 0.005  # of the validation score
_AUC_TOLERANCE_FRACTION = 0.07  # of the best AUC's margin above chance
_MAX_AUC_MARGIN = 0.08
_MAX_RETENTION_LOSS = 0.25  # of the untrained encoder's content retention


@dataclass(frozen=True, kw_only=True)
class PropagationMethod:
    """A method that fits a `PropagationEncoder`, and trains its MLP in rounds."""

    dim: int
    fanouts: tuple[int, ...]
    loss: type[NeighborContrastiveLoss] | None  # None builds only the untrained candidate
    batch_size: int
    training: TrainingConfig  # a round has `evaluation_interval` steps


def select_model(context: TrainingContext, method: PropagationMethod) -> SelectionResult:
    """Build the candidates of `method`, and select the best valid one.

    If none is valid, `selected` has a `failure_reason`.

    Raises:
        TrainingError: If the loss is not finite.
    """
    candidates = []  # from the one that relies least on the edges to the most trained
    losses: list[float] = []
    if isinstance(context.initial_encoder, PropagationEncoder):
        candidates.append(context.evaluate_candidate("earlier", context.initial_encoder))
    else:
        candidates += _evaluate_untrained_candidates(context, method)
    baseline = candidates[-1]
    has_target = context.split.targets is not None
    if method.loss and (has_target or _is_link_auc_above_chance(baseline, context.split)):
        encoder = deepcopy(baseline.encoder)
        assert isinstance(encoder, PropagationEncoder)
        mlp_inputs = compute_mlp_inputs(context, encoder)
        if not encoder.config.hidden_dim:
            encoder.add_mlp(min(encoder.dim, _MAX_HIDDEN_DIM), context.generator)
            if not has_target:  # the trained self columns replace most of the PCA columns
                encoder.config = replace(
                    encoder.config, self_weight=_TRAINED_SELF_WEIGHT, pca_weight=_TRAINED_PCA_WEIGHT
                )
        loss = method.loss(context, encoder, method.batch_size, *mlp_inputs)
        trained, losses = _train_in_rounds(context, encoder, loss, method.training, baseline)
        candidates.append(trained)
        if has_target:
            candidates.append(_evaluate_higher_self_weight(context, trained))
    valid = [candidate for candidate in candidates if not candidate.failure_reason]
    if not valid:
        return SelectionResult(candidates[-1], valid, losses)
    eligible = [
        candidate for candidate in valid if has_target or _retains_content(candidate, baseline)
    ]
    selected = _select_candidate(eligible, context.split)
    if method.loss and context.initial_encoder is None:
        is_validated = has_target or _is_link_auc_above_chance(selected, context.split)
        selected = select_fanouts(context, selected, is_validated)
    valid = [selected if candidate.name == selected.name else candidate for candidate in valid]
    return SelectionResult(selected, valid, losses)


def _evaluate_untrained_candidates(
    context: TrainingContext, method: PropagationMethod
) -> list[Candidate]:
    """Return the candidates that need no gradient descent. The last is the one to train."""
    encoder, projection = fit_untrained_encoder(context, method.dim, method.fanouts)
    untrained = context.evaluate_candidate("untrained", encoder)
    if with_identity := select_identity(context, untrained, projection, bool(method.loss)):
        return [with_identity]
    if method.loss and _can_oversmooth(encoder, context.sampler.graph):
        self_encoder = create_self_dominant_encoder(encoder, projection)
        return [context.evaluate_candidate("own", self_encoder), untrained]
    return [untrained]


def _retains_content(candidate: Candidate, baseline: Candidate) -> bool:
    """Return False if training has replaced the texts and vectors by a shortcut to the edges."""
    if candidate.content_retention is None or baseline.content_retention is None:
        return True
    margin = max(_MAX_RETENTION_LOSS * baseline.content_retention, 0)
    return candidate.content_retention >= baseline.content_retention - margin


def _select_candidate(candidates: list[Candidate], split: DataSplit) -> Candidate:
    best = max(candidates, key=lambda candidate: candidate.validation_score)
    if split.targets:
        return best
    if not split.validation.edges.size:
        return candidates[-1] if split.train_graph.edge_count else candidates[0]
    if not _is_link_auc_above_chance(best, split):
        return candidates[0]
    # Averaging along a chain blurs each text with the next, so it must clearly help.
    if (
        candidates[0].name == "own"
        and is_content_forest(split.train_graph)
        and not split.is_clearly_better(best.validation_score, candidates[0].validation_score)
    ):
        return candidates[0]
    # The link AUC also rewards detail that is noise for similarity, and training removes such
    # detail. A later candidate is therefore preferred unless it is clearly worse.
    standard_error = estimate_auc_standard_error(split.validation.edges.shape[1])
    margin = best.validation_score - CHANCE_AUC
    min_score = best.validation_score - max(_AUC_TOLERANCE_FRACTION * margin, standard_error / 2)
    return [candidate for candidate in candidates if candidate.validation_score >= min_score][-1]


def _is_link_auc_above_chance(candidate: Candidate, split: DataSplit) -> bool:
    """Return whether the validation AUC of `candidate` exceeds 0.5 by the required margin.

    The margin is two standard errors, capped at `_MAX_AUC_MARGIN` minus one standard error, so it
    falls to zero when `split` has few validation edges.
    """
    if not split.validation.edges.size:
        return False
    standard_error = estimate_auc_standard_error(split.validation.edges.shape[1])
    margin = min(2 * standard_error, max(_MAX_AUC_MARGIN - standard_error, 0))
    return candidate.validation_score > CHANCE_AUC + margin


def _can_oversmooth(encoder: PropagationEncoder, graph: TrainingGraph) -> bool:
    """Return whether averaging can dilute a node's features. Other labels only add columns."""
    return graph.is_mostly_same_label() and bool(encoder.config.pca_dim)


def _evaluate_higher_self_weight(context: TrainingContext, trained: Candidate) -> Candidate:
    encoder = copy_encoder(trained.encoder, self_weight=_HIGHER_SELF_WEIGHT)
    return context.evaluate_candidate("trained, own", encoder, trained.step_count)


def _train_in_rounds(
    context: TrainingContext,
    encoder: PropagationEncoder,
    loss: NeighborContrastiveLoss,
    default_config: TrainingConfig,
    baseline: Candidate,
) -> tuple[Candidate, list[float]]:
    """Train while each round raises the validation score. Return the best round and all losses."""
    config = default_config.apply_options(context.options)
    rounds: list[Candidate] = []
    losses: list[float] = []
    previous_score = baseline.validation_score

    def report_progress(phase: str, round_step: int, _: int) -> None:
        context.progress(phase, len(losses) + round_step, config.max_steps)

    while remaining_steps := config.max_steps - len(losses):
        step_count = min(config.evaluation_interval, remaining_steps)
        round_config = dataclasses.replace(config, max_steps=step_count)
        losses += run_training_loop(loss.parameters(), loss, round_config, report_progress)
        rounds.append(context.evaluate_candidate("trained", deepcopy(encoder), len(losses)))
        if rounds[-1].validation_score < previous_score + _MIN_ROUND_IMPROVEMENT:
            break
        previous_score = rounds[-1].validation_score
    context.progress("Training", config.max_steps, config.max_steps)
    return max(rounds, key=lambda candidate: candidate.validation_score), losses
