"""Bottom-k neighbor sampling."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from hopvec.sampling.bottom_k import MAX_ROW_COUNT, rank_neighbors
from tests.unit.sampling.support import make_star, to_int_array


def test_samples_are_uniform_over_seeds():
    adjacency = make_star(20).get_adjacency(to_int_array([0]))
    counts = Counter()
    for seed in range(1000):
        _, neighbor_ids, _ = rank_neighbors(adjacency, seed).sample_neighbors(5)
        counts.update(neighbor_ids.tolist())
    assert len(counts) == 20
    assert all(200 < count < 300 for count in counts.values())


def test_ranking_rejects_rows_that_overflow_sort_key():
    adjacency = make_star(1).get_adjacency(to_int_array([0]))
    root_hashes = np.broadcast_to(adjacency.root_hashes, MAX_ROW_COUNT + 1)
    with pytest.raises(ValueError, match="16,777,217 rows, and the limit is 16,777,216"):
        rank_neighbors(replace(adjacency, root_hashes=root_hashes), 0)
