"""The recall metric with which the search tests and benchmarks are scored."""

import numpy as np

from tests.support.recall import Recall, compute_recall


def test_recall_reports_worst_node_and_counts_ties():
    scores = [[0.9] * 10, [0.9] * 4 + [0.5] * 3]
    assert compute_recall(scores, np.array([0.9, 0.9])) == Recall(mean=0.7, worst=0.4)
