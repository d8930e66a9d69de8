"""Helpers for arrays of node ids."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hopvec.graph.arrays import unique_with_inverse


@given(st.lists(st.integers(0, 10) | st.integers(0, 10**12)))
def test_unique_with_inverse_matches_numpy(ids):
    ids = np.array(ids, np.int64)
    expected_arrays = np.unique(ids, return_inverse=True)
    for actual, expected in zip(unique_with_inverse(ids), expected_arrays, strict=True):
        assert actual.tolist() == expected.tolist()
