"""Helpers for the compressed sparse row (CSR) layout."""

import numpy as np

from hopvec.graph.arrays import Int64Array


def counts_to_indptr(counts: Int64Array) -> Int64Array:
    """Return the offsets [rows + 1] of rows that have `counts` entries each."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def concatenate_ranges(starts: Int64Array, counts: Int64Array) -> Int64Array:
    """Return the concatenation of `range(start, start + count)` over `starts` and `counts`."""
    indptr = counts_to_indptr(counts)
    return np.arange(indptr[-1]) + np.repeat(starts - indptr[:-1], counts)
