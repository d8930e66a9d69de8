"""The inputs that every training method receives, and the results that it returns."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hopvec.nn.base import Encoder
from hopvec.train_options import TrainOptions
from hopvec.training.evaluator import Evaluator, Scores
from hopvec.training.neighbor_sampler import NeighborSampler
from hopvec.training.splits import DataSplit
from hopvec.utils.progress import Progress

_MIN_TOTAL_VARIANCE = 1e-5  # below it, the vectors count as identical


@dataclass(frozen=True)
class Candidate:
    """An encoder with its scores. `name` is stored in the report."""

    name: str
    encoder: Encoder
    step_count: int
    validation_score: float
    test_scores: Scores  # only for the report: no decision may depend on them
    failure_reason: str | None  # set if the encoder must not be used
    content_retention: float | None = None  # see `Evaluator.compute_content_retention`


@dataclass(frozen=True)
class SelectionResult:
    """The outcome of a training method."""

    selected: Candidate
    candidates: list[Candidate]  # to report, including `selected`
    losses: list[float]  # of each training step


@dataclass(frozen=True)
class TrainingContext:
    """The state of one training. All its randomness comes from `sampler.rng` and `generator`."""

    split: DataSplit
    sampler: NeighborSampler  # of `split.train_graph`
    evaluator: Evaluator
    generator: torch.Generator  # on the CPU
    options: TrainOptions
    device: torch.device
    progress: Progress
    initial_encoder: Encoder | None  # a private copy of the encoder from which to continue

    def evaluate_candidate(self, name: str, encoder: Encoder, step_count: int = 0) -> Candidate:
        """Score `encoder`. If its vectors are degenerate, the result has a `failure_reason`."""
        return self.score_candidate(
            name, encoder, self.evaluator.compute_vectors(encoder), step_count
        )

    def score_candidate(
        self, name: str, encoder: Encoder, vectors: Tensor, step_count: int
    ) -> Candidate:
        """Do the same as `evaluate_candidate`, given the result of `Evaluator.compute_vectors`."""
        if failure_reason := self._find_failure_reason(vectors):
            return Candidate(name, encoder, step_count, 0, {}, failure_reason)
        validation_score = self.evaluator.compute_validation_score(vectors)
        test_scores = self.evaluator.compute_test_scores(vectors)
        retention = self.evaluator.compute_content_retention(vectors)
        return Candidate(name, encoder, step_count, validation_score, test_scores, None, retention)

    def _find_failure_reason(self, vectors: Tensor) -> str | None:
        remediation = "most likely because the learning rate is too high. Try a lower `rate=`."
        if not vectors.isfinite().all():
            return f"The model gives vectors that are not finite, {remediation}"
        if vectors.var(dim=0).sum() > _MIN_TOTAL_VARIANCE:
            return None
        if self.split.train_graph.is_featureless():
            return (
                "Every node gets the same vector, because no property or degree tells the nodes "
                "apart. Add a property that varies, or create the embedding with `identity=`."
            )
        return f"The model collapsed: every node gets the same vector, {remediation}"
