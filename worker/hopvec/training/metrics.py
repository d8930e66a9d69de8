"""Quality metrics for unit vectors. Each is between 0 and 1, and higher is better."""

import warnings

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.metrics import f1_score
lazy from sklearn.neural_network import MLPClassifier

from hopvec.graph.arrays import Float32Array, Int64Array
from hopvec.training.targets import Targets

CHANCE_AUC = 0.5

_AUC_GROUP_SIZE = 50  # the edges of a group serve as each other's negatives
_TIE_TOLERANCE = 1e-6
_MAX_EDGE_WEIGHT = 5
_AUC_STANDARD_DEVIATION = 0.3  # of one edge's score, near chance


def compute_link_auc(
    vectors: Tensor, edges: Int64Array, labels: Int64Array, weights: Float32Array | None = None
) -> float:
    """Return how often a node is more similar to its neighbor in `edges` than to a negative.

    A negative is an endpoint of another of `edges` [2, edges], with the same value in `labels`
    [nodes] as the neighbor. Neither labels nor degrees can therefore raise the score above 0.5.

    Args:
        weights: [edges]. How much each edge counts, so that a low rating is not taken for a liking.
    """
    all_weights = np.tile(np.ones(edges.shape[1]) if weights is None else clip_weights(weights), 2)
    all_sources, all_targets = np.concatenate([edges, edges[::-1]], axis=1)
    label_pairs = labels[all_sources] * (labels.max() + 1) + labels[all_targets]
    correct_count = comparison_count = 0.0
    for label_pair in np.unique(label_pairs):
        entries = np.flatnonzero(label_pairs == label_pair)
        for group in np.array_split(entries, -(-len(entries) // _AUC_GROUP_SIZE)):
            sources, targets = all_sources[group], all_targets[group]
            similarities = (vectors[sources] @ vectors[targets].T).cpu().numpy()
            is_negative = (
                (targets != sources[:, None])
                & (targets != targets[:, None])
                & (sources != sources[:, None])
            )
            margins = similarities.diagonal()[:, None] - similarities
            outcomes = (margins > _TIE_TOLERANCE) + (abs(margins) <= _TIE_TOLERANCE) / 2
            comparison_weights = is_negative * all_weights[group, None]
            correct_count += (outcomes * comparison_weights).sum()
            comparison_count += comparison_weights.sum()
    return float(correct_count / comparison_count) if comparison_count else CHANCE_AUC


def clip_weights(weights: Float32Array) -> Float32Array:
    """Limit the relative `weights` of edges, so that a few cannot decide a score or a loss."""
    return weights.clip(max=_MAX_EDGE_WEIGHT)


def estimate_auc_standard_error(edge_count: int) -> float:
    """Return the standard error of `compute_link_auc` on `edge_count` edges, near chance."""
    return float(_AUC_STANDARD_DEVIATION / np.sqrt(edge_count))


def find_nearest_neighbors(
    vectors: Tensor, queries: Int64Array, candidates: Int64Array, k: int = 10
) -> Int64Array:
    """Return the rows [queries, up to k] of the nearest other `candidates`, nearest first."""
    similarities = vectors[queries] @ vectors[candidates].T
    is_self = torch.as_tensor(queries[:, None] == candidates, device=vectors.device)
    similarities[is_self] = -torch.inf
    indices: Int64Array = similarities.topk(min(k, len(candidates) - 1)).indices.cpu().numpy()
    return candidates[indices]


def compute_precision(
    vectors: Tensor, targets: Targets, queries: Int64Array, candidates: Int64Array
) -> float:
    """Return P@10: the fraction of the ten nearest `candidates` that are in a query's class.

    For multi-label targets, each of them counts by the Jaccard index of the two sets of classes.
    """
    query_classes = targets.y[queries, None]
    neighbor_classes = targets.y[find_nearest_neighbors(vectors, queries, candidates)]
    intersections = (query_classes & neighbor_classes).sum(axis=2)
    unions = (query_classes | neighbor_classes).sum(axis=2)
    return float((intersections / unions.clip(min=1)).mean())


def compute_linear_probe_score(
    vectors: Tensor, targets: Targets, train_index: Int64Array, test_index: Int64Array
) -> float:
    """Return the test accuracy of a logistic regression, or its micro-F1 if multi-label."""
    x = functional.normalize(vectors - vectors.mean(dim=0)).cpu().numpy()
    y = targets.y if targets.is_multilabel else targets.y.argmax(axis=1)
    if targets.is_multilabel:
        # With no hidden layer, this fits a logistic regression for all classes at once.
        model = MLPClassifier((), solver="lbfgs", alpha=0.1, max_iter=100, random_state=0)
    else:
        model = LogisticRegression(alpha=0.1, max_iter=300)
        if len(set(y[train_index])) == 1:
            return float((y[test_index] == y[train_index[0]]).mean())
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        predictions = model.fit(x[train_index], y[train_index]).predict(x[test_index])
    return float(f1_score(y[test_index], predictions, average="micro", zero_division=0))
