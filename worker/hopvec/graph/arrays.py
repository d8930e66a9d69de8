"""Array type aliases, and helpers for arrays of node ids."""

import numpy as np
from numpy.typing import NDArray

Int64Array = NDArray[np.int64]
UInt64Array = NDArray[np.uint64]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
BoolArray = NDArray[np.bool_]

_MAX_TABLE_SIZE_RATIO = 8  # up to this many table entries per id, a lookup is faster than a sort


def unique_with_inverse(ids: Int64Array) -> tuple[Int64Array, Int64Array]:
    """Return the sorted distinct `ids`, and the index of each of `ids` among them.

    It equals `np.unique(ids, return_inverse=True)` for non-negative ids, and is faster.
    """
    if len(ids) and (table_size := int(ids.max()) + 1) <= _MAX_TABLE_SIZE_RATIO * len(ids):
        is_present = np.zeros(table_size, bool)
        is_present[ids] = True
        return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[ids]
    return np.unique(ids, return_inverse=True)


def split_into_batches(ids: Int64Array, batch_size: int) -> list[Int64Array]:
    """Return consecutive views of up to `batch_size` elements, or no batch if `ids` is empty."""
    return [ids[start : start + batch_size] for start in range(0, len(ids), batch_size)]
