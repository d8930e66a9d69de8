"""The interface of the property encoders, and the helpers that they share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from hopvec.graph.arrays import Float32Array

type EncodingErrors = dict[int, str]  # row index -> why the value in that row is invalid

HASH_EMBEDDING_DIM = 128


class EncodedFeatures(NamedTuple):
    """A feature matrix, and the rows that are invalid."""

    x: Float32Array  # [rows, width]
    encoding_errors: EncodingErrors


class PropertyEncoder(msgspec.Struct, frozen=True, tag_field="codec"):
    """The frozen statistics of one property, and the mapping from its values to columns.

    Each subclass's tag and field names are stored in the model artifact, and must not change.
    """

    @property
    def width(self) -> int:
        """The number of columns that `encode` returns."""
        raise NotImplementedError

    def encode(self, values: Sequence[Any]) -> EncodedFeatures:
        """Encode each value independently of the others.

        Returns:
            A new array [len(values), width] that is neither centered nor scaled, with NaN for a
            missing value. A value that must not be treated as missing also has an encoding error.
        """
        raise NotImplementedError


def compute_hash_embeddings(texts: Sequence[str], salt: str = "") -> Float32Array:
    """Return a deterministic unit vector for each text, as [len(texts), HASH_EMBEDDING_DIM].

    The vectors of different texts, or of different salts, are nearly orthogonal.
    """
    seed = xxh3_64_intdigest(salt.encode())
    digests = b"".join([xxh3_128_digest(text.encode(), seed) for text in texts])
    bits = np.unpackbits(np.frombuffer(digests, np.uint8)).reshape(len(texts), HASH_EMBEDDING_DIM)
    embeddings = bits.astype(np.float32)
    embeddings -= 0.5
    embeddings *= 2 / HASH_EMBEDDING_DIM**0.5
    return embeddings


def sample_evenly(values: Sequence[Any], max_count: int) -> list[Any]:
    """Return about `max_count` or fewer of the values that are not None, at a constant stride."""
    present_values = [value for value in values if value is not None]
    return present_values[:: len(present_values) // (max_count + 1) + 1]
