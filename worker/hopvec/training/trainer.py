"""Train or evaluate an encoder on a graph that fits in memory.

Both use only their own random generators, so concurrent calls do not affect each other.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import torch

from hopvec.errors import InputError, TrainingError
from hopvec.nn.base import Encoder
from hopvec.train_options import TrainOptions
from hopvec.training.context import Candidate, SelectionResult, TrainingContext
from hopvec.training.data import TrainingGraph
from hopvec.training.evaluator import Evaluator, Scores
from hopvec.training.identity_selection import describe_selection
from hopvec.training.methods import METHOD_REGISTRY, UNTRAINED
from hopvec.training.model_selection import PropagationMethod, select_model
from hopvec.training.neighbor_sampler import NeighborSampler
from hopvec.training.presets import train_preset
from hopvec.training.splits import split_graph
from hopvec.training.verdict import judge_scores
from hopvec.utils.progress import Progress

_MAX_CURVE_POINTS = 100


@dataclass(frozen=True)
class TrainingResult:
    encoder: Encoder  # on the CPU, in eval mode
    report: dict[str, Any]  # stored with the version; its "scores" are on the test set


def train_encoder(
    graph: TrainingGraph,
    options: TrainOptions,
    device: torch.device,
    progress: Progress,
    initial_encoder: Encoder | None = None,
    split_seed: int | None = None,
) -> TrainingResult:
    """Train on `graph`, and return the best valid candidate with its report.

    Args:
        initial_encoder: An encoder to continue from, which is not modified. `graph.x` must be
            encoded as it was for that encoder.
        split_seed: Selects the validation and test sets. The default is `options.seed`. With
            `initial_encoder`, pass the one with which it was trained, or the scores are inflated.

    Raises:
        InputError: If the target is unusable, or `options.method` is not that of `initial_encoder`.
        TrainingError: If the graph gives no valid model, or `device` runs out of memory.
    """
    start_time = time.perf_counter()
    if initial_encoder is not None:
        options = _inherit_method(options, initial_encoder)
        initial_encoder = deepcopy(initial_encoder).to(device)
    context = create_context(graph, options, device, progress, initial_encoder, split_seed)
    with _translate_memory_error(device):
        result = _run_method(context)
    selected = result.selected
    if selected.failure_reason:
        raise TrainingError(selected.failure_reason)
    scores = {"raw": context.evaluator.compute_test_scores(context.evaluator.compute_raw_vectors())}
    scores |= {candidate.name: candidate.test_scores for candidate in result.candidates}
    verdict = judge_scores(selected.test_scores, scores["raw"], context.split)
    report = {
        "verdict": verdict._asdict(),
        "notes": list(describe_selection(selected)),
        "fanouts": selected.encoder.fanouts,
        "method": options.method,
        "chosen": selected.name,
        "steps": selected.step_count,
        "target": options.target,
        "nodes": len(graph),
        "links": graph.edge_count,
        "scores": scores,
        "curve": _downsample_losses(result.losses),
        "seconds": time.perf_counter() - start_time,
    }
    return TrainingResult(selected.encoder.cpu().eval(), report)


def evaluate_encoder(
    graph: TrainingGraph, encoder: Encoder, split_seed: int, target: str | None, progress: Progress
) -> dict[str, Scores]:
    """Return the test scores of the "raw" features, an "untrained" encoder and this "model".

    Raises:
        InputError: If `target` is unusable.
        TrainingError: If the graph is too small, or the device runs out of memory.
    """
    options = TrainOptions(seed=split_seed, target=target)
    context = create_context(graph, options, encoder.device, progress)
    evaluator = context.evaluator
    with _translate_memory_error(encoder.device):
        vectors_by_name = {
            "raw": evaluator.compute_raw_vectors(),
            "untrained": evaluator.compute_vectors(_fit_baseline(context).encoder),
            "model": evaluator.compute_vectors(encoder),
        }
    return {
        name: evaluator.compute_test_scores(vectors, with_probe=True)
        for name, vectors in vectors_by_name.items()
    }


def create_context(
    graph: TrainingGraph,
    options: TrainOptions,
    device: torch.device,
    progress: Progress,
    initial_encoder: Encoder | None = None,
    split_seed: int | None = None,
) -> TrainingContext:
    """Check and split `graph`, and seed the generators. See `train_encoder` for the contract."""
    _check_graph(graph)
    split_seed = options.seed if split_seed is None else split_seed
    split = split_graph(graph, split_seed, options.target)
    return TrainingContext(
        split,
        NeighborSampler(split.train_graph, np.random.default_rng(options.seed)),
        Evaluator(split, split_seed),
        torch.Generator().manual_seed(options.seed),
        options,
        device,
        progress,
        initial_encoder,
    )


def _run_method(context: TrainingContext) -> SelectionResult:
    method = METHOD_REGISTRY[context.options.method]
    if isinstance(method, PropagationMethod):
        return select_model(context, method)
    # A preset is kept whatever it scores. The baseline is only for comparison.
    result = train_preset(context, method)
    return replace(result, candidates=[_fit_baseline(context), *result.candidates])


def _fit_baseline(context: TrainingContext) -> Candidate:
    """Return the untrained default encoder, with its default `dim` and `fanouts`."""
    default_context = replace(context, options=TrainOptions(), initial_encoder=None)
    return select_model(default_context, UNTRAINED).selected


@contextmanager
def _translate_memory_error(device: torch.device) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise TrainingError(
            f"{device} has too little free memory for this model. "
            "Use `device=` cpu, or a lower `dim=` or `fanouts=`."
        ) from error


def _downsample_losses(losses: list[float]) -> list[tuple[int, float]]:
    """Return pairs of a step number and the mean loss since the previous pair."""
    intervals = np.array_split(np.arange(len(losses)), _MAX_CURVE_POINTS)
    return [
        (int(steps[-1]) + 1, float(np.take(losses, steps).mean()))
        for steps in intervals
        if len(steps)
    ]


def _inherit_method(options: TrainOptions, initial_encoder: Encoder) -> TrainOptions:
    method = initial_encoder.config.method
    if options.method not in (TrainOptions().method, method):
        raise InputError(
            f"The earlier version's method is {method}, so it cannot continue as {options.method}. "
            "Omit `method=` or `start=`."
        )
    return msgspec.structs.replace(options, method=method)


def _check_graph(graph: TrainingGraph) -> None:
    if (embedded_count := graph.is_embedded.sum()) < 2:
        raise TrainingError(
            f"Training needs at least two nodes that get vectors, and found {embedded_count}. "
            "Load more of the graph, or check the labels and keys."
        )
    if not np.isfinite([graph.x.min(), graph.x.max()]).all():
        raise TrainingError(
            "Some features are not finite numbers. Turn off the property that holds huge values."
        )
