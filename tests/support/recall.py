"""Measure the recall at 10 of a search against an exact comparison."""

from dataclasses import dataclass

import numpy as np

from hopvec.graph.arrays import split_into_batches

RESULT_COUNT = 10
_READ_BATCH_SIZE = 5000
_SCORE_TOLERANCE = 1e-6  # the index scores in 32-bit floats


@dataclass(frozen=True)
class Recall:
    """The mean recall over the source nodes, and the lowest."""

    mean: float
    worst: float

    def __format__(self, specification):
        return f"{self.mean:{specification or '.4f'}}, worst node {self.worst:.1f}"


def compute_thresholds(graph, label, vector_property, keys):
    """Return, for each of `keys`, the exact score of its tenth nearest node of `label`."""

    def read_unit_vectors(match, **parameters):
        statement = f"{match} RETURN collect(n.{vector_property})"
        vectors = np.array(graph.fetch_value(statement, **parameters))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    node_ids = graph.fetch_value(
        f"MATCH (n:{label.name}) WHERE n.{vector_property} IS NOT NULL RETURN collect(id(n))"
    )
    match_by_key = f"UNWIND $keys AS key MATCH (n:{label.name} {{{label.key}: key}})"
    queries, best_scores = read_unit_vectors(match_by_key, keys=keys), np.empty((len(keys), 0))
    kept_count = RESULT_COUNT + 1  # each source node is its own nearest neighbor
    for batch in split_into_batches(np.array(node_ids), _READ_BATCH_SIZE):
        vectors = read_unit_vectors("UNWIND $ids AS id MATCH (n) WHERE id(n) = id", ids=batch)
        scores = np.hstack([best_scores, (1 + queries @ vectors.T) / 2])
        best_scores = np.partition(scores, -kept_count)[:, -kept_count:]
    return best_scores.min(axis=1)


def compute_recall(scores, thresholds):
    """Return the recall of each node's hit `scores`. A tie with its threshold counts as correct."""
    hit_counts = [
        sum(score >= threshold - _SCORE_TOLERANCE for score in node_scores)
        for node_scores, threshold in zip(scores, thresholds, strict=True)
    ]
    return Recall(float(np.mean(hit_counts)) / RESULT_COUNT, int(min(hit_counts)) / RESULT_COUNT)
