"""Compare stored outputs with recomputed ones."""

import math
from collections.abc import Sequence

import numpy as np

from hopvec.graph.arrays import BoolArray
from hopvec.graph.types import NodeOutputs
from hopvec.store.vectors import StoredOutputs

MAX_COSINE_DISTANCE = 1e-5
_HEAD_TOLERANCE = 1e-4


def compare_outputs(
    expected: NodeOutputs, stored: StoredOutputs, output_names: Sequence[str]
) -> BoolArray:
    """Return for each node whether its vector, encoding error and head values are as expected."""
    has_vector, lengths = expected.has_vector, np.array(list(map(len, stored.vectors)))
    is_current: BoolArray = ~has_vector & (lengths == 0)
    rows = np.flatnonzero(has_vector & (lengths == expected.vectors.shape[1]))
    if len(rows):
        vectors = np.array([stored.vectors[row] for row in rows.tolist()])
        with np.errstate(all="ignore"):
            cosines = (vectors * expected.vectors[rows]).sum(axis=1) / np.linalg.norm(
                vectors, axis=1
            )
        is_current[rows] = 1 - cosines < MAX_COSINE_DISTANCE
    is_current &= [
        expected.encoding_errors.get(row, "") == error for row, error in enumerate(stored.errors)
    ]
    for index, output_name in enumerate(output_names):
        values = expected.head_outputs[output_name].tolist()
        is_current &= [
            _is_same_value(head_values[index], value if has_value else None)
            for head_values, value, has_value in zip(stored.heads, values, has_vector, strict=True)
        ]
    return is_current


def _is_same_value(stored: object, expected: object) -> bool:
    if isinstance(stored, float) and isinstance(expected, float):
        return math.isclose(stored, expected, rel_tol=_HEAD_TOLERANCE, abs_tol=_HEAD_TOLERANCE)
    return type(stored) is type(expected) and stored == expected
