"""Allocate arrays that may exceed the available memory."""

import tempfile
from math import prod

import numpy as np
from numpy.typing import NDArray

MAX_IN_MEMORY_BYTES = 256 << 20


def allocate_array[Scalar: np.generic](
    shape: tuple[int, ...], dtype: type[Scalar]
) -> NDArray[Scalar]:
    """Return an uninitialized array.

    An array over `MAX_IN_MEMORY_BYTES` is memory-mapped onto an unlinked temporary file, so that
    the operating system can page it out.
    """
    if prod(shape) * np.dtype(dtype).itemsize <= MAX_IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
