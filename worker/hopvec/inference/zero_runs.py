"""Detect zeroed blocks in format 1 artifacts, which have no checksum.

Intact models hold long runs of zeros too: for constant features, unused dimensions and inactive
ReLU units. Only the parts of arrays that training always leaves dense are checked.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MIN_ZERO_RUN_LENGTH = 32  # array elements
_MIN_RELATIVE_VARIANCE = 1e-4  # of the largest feature variance; less may be rounding error
_RANDOMLY_INITIALIZED = re.compile(r"encoder/.*\.(weight|weight_[ih]h_l0)")


def find_zeroed_array(header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> str | None:
    """Return the name of an array with a run of zeros that no training produces, or None."""
    for name, is_zero in _iterate_zero_masks(header, arrays):
        nonzero_indices = np.flatnonzero(~is_zero)
        run_lengths = np.diff(nonzero_indices, prepend=-1, append=is_zero.size) - 1
        if run_lengths.max() >= _MIN_ZERO_RUN_LENGTH:
            return name
    return None


def _iterate_zero_masks(
    header: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """Yield array names, each with a mask of the zeros among its elements that must be dense."""
    for name, array in arrays.items():
        if name == "encoder/correction.outer.weight":
            # Initialized to zero. Rows and columns without a gradient stay zero as a whole.
            yield name, array[np.ix_(array.any(axis=1), array.any(axis=0))] == 0
        elif name == "encoder/basis":
            # A feature that varies contributes to some direction, so its row is not all zero.
            variances = arrays["encoder/scaling.tallies"][:, 0]
            rows = array[variances > _MIN_RELATIVE_VARIANCE * variances.max()]
            yield name, np.repeat(~rows.any(axis=1), rows.any(axis=0).sum())
        elif name == "encoder/scaling.scale" or _RANDOMLY_INITIALIZED.fullmatch(name):
            yield name, array == 0
    for block in header["features"]["blocks"]:
        if block["codec"]["codec"] == "words":  # inverse document frequencies
            name = f"features/{block['codec']['weights']}"
            yield name, arrays[name] == 0
