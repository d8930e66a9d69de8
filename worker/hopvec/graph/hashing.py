"""The hash of a node's label and key. Stored vectors depend on it, so it must not change."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
from xxhash import xxh3_64_intdigest

from hopvec.graph.arrays import Float32Array, UInt64Array

IDENTITY_DIM = 512
# The norm of an identity among the features. Averaging n neighbors divides the variance of their
# orthogonal identities by n, but preserves that of the properties which they share.
IDENTITY_NORM = 24.0

_WORD_OFFSETS = np.arange(1, IDENTITY_DIM // 64 + 1, dtype=np.uint64) * np.uint64(
    0x9E3779B97F4A7C15
)


def hash_keys(label: str, keys: Iterable[str]) -> UInt64Array:
    """Return the hash of each node that has `label` and one of `keys`."""
    seed = xxh3_64_intdigest(label.encode())
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, keys), repeat(seed)), np.uint64)


def mix_bits(words: UInt64Array) -> UInt64Array:
    """Apply the SplitMix64 finalizer."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def expand_hashes(hashes: UInt64Array) -> Float32Array:
    """Return nearly orthogonal unit vectors [len(hashes), IDENTITY_DIM], one for each hash."""
    words = mix_bits(hashes[:, None] + _WORD_OFFSETS).astype("<u8")
    vectors = np.unpackbits(words.view(np.uint8), axis=1).astype(np.float32)
    vectors -= 0.5
    vectors *= 2 / IDENTITY_DIM**0.5
    return vectors
