"""Choose the fan-outs of the default encoder, whose weights do not depend on them."""

import math
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from hopvec.nn.propagation_encoder import PropagationEncoder
from hopvec.training.context import Candidate, TrainingContext
from hopvec.training.metrics import CHANCE_AUC
from hopvec.training.minibatch import project_rows

# By increasing cost of a refresh. The last layer samples a node's own neighbors.
_CANDIDATE_FANOUTS = [(10, 5), (25, 10), (10, 25), (10, 50), (10, 100), (10, 200)]
_DEGREE_QUANTILE = 0.9  # of the embedded nodes; no larger fan-out is tried once it is covered
_AUC_TOLERANCE_FRACTION = 0.02  # of the best AUC's margin above chance
_PRECISION_TOLERANCE = 0.005
_MIN_FIDELITY = 0.97  # the mean cosine to the vectors from the largest fan-outs


def list_candidate_fanouts(context: TrainingContext) -> list[tuple[int, ...]]:
    """Return the fan-outs that are worth a trial on this graph, by increasing cost."""
    if context.options.fanouts:
        return [context.options.fanouts]
    graph = context.sampler.graph
    high_degree = np.quantile(graph.degrees[graph.is_embedded], _DEGREE_QUANTILE)
    count = 1 + sum(fanouts[-1] < high_degree for fanouts in _CANDIDATE_FANOUTS)
    return list(_CANDIDATE_FANOUTS[: max(count, 2)])


def select_fanouts(context: TrainingContext, candidate: Candidate, is_validated: bool) -> Candidate:
    """Return `candidate` with the smallest fan-outs that are about as good as any.

    Args:
        is_validated: Whether the validation score of `candidate` is better than chance. If not,
            it cannot judge the fan-outs.
    """
    encoder, evaluator = deepcopy(candidate.encoder), context.evaluator
    assert isinstance(encoder, PropagationEncoder)
    candidate_fanouts = list_candidate_fanouts(context)
    # The user asked which nodes are shared, so a sample must represent them.
    needs_fidelity = bool(context.sampler.graph.identity_labels)
    if len(candidate_fanouts) == 1 or not (is_validated or needs_fidelity):
        return candidate
    with torch.no_grad():
        h = project_rows(encoder, context.sampler, np.arange(len(context.sampler.graph)))
    vector_sets = []
    for fanouts in candidate_fanouts:
        encoder.set_fanouts(fanouts)
        vector_sets.append(evaluator.compute_vectors(encoder, h))
    scores = list(map(evaluator.compute_validation_score, vector_sets))
    tolerance = _AUC_TOLERANCE_FRACTION * (max(scores) - CHANCE_AUC)
    if context.split.targets or not is_validated:
        tolerance = _PRECISION_TOLERANCE if is_validated else math.inf
    is_embedded = torch.from_numpy(context.sampler.graph.is_embedded[evaluator.rows])
    index = next(index for index, score in enumerate(scores) if score >= max(scores) - tolerance)
    while needs_fidelity and not _is_faithful(vector_sets[index], vector_sets[-1], is_embedded):
        index += 1
    encoder.set_fanouts(candidate_fanouts[index])
    return context.score_candidate(
        candidate.name, encoder, vector_sets[index], candidate.step_count
    )


def _is_faithful(vectors: Tensor, reference_vectors: Tensor, is_embedded: Tensor) -> bool:
    cosines = torch.linalg.vecdot(vectors, reference_vectors)[is_embedded]
    return bool(cosines.mean() >= _MIN_FIDELITY)
