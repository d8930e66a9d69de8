"""Text as TF-IDF vectors over hashed terms: words, or the character n-grams of short strings."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from xxhash import xxh32_intdigest

from hopvec.features.encoders.base import EncodedFeatures, PropertyEncoder
from hopvec.features.text import parse_texts, tokenize_text
from hopvec.graph.arrays import Float32Array, Int64Array

_BUCKET_COUNT = 1 << 16
_MAX_INVERSE_FREQUENCY = 100
_PRIOR_DOCUMENT_COUNT = 2
_STEM_LENGTH = 5
_MAX_STRING_LENGTH = 200  # characters; the rest of a string is ignored
_ACCENT_PATTERN = re.compile("[\u0300-\u036f]")


class HashedTfidfEncoder(PropertyEncoder, frozen=True, tag="words"):
    """Signed feature hashing: each distinct term adds its IDF to one column. Rows have norm 1."""

    default_column_count: ClassVar[int] = 512

    column_count: int = msgspec.field(name="columns")
    idf: Float32Array = msgspec.field(name="weights")  # [buckets], indexed by the term's hash

    @classmethod
    def fit(cls, values: Sequence[Any]) -> Self | None:
        """Return an encoder with the IDF of the terms in `values`, or None if there are none."""
        texts, _ = parse_texts(values)
        rows, hashes = cls._hash_texts(texts)
        if not len(rows):
            return None
        counts = np.bincount(hashes % _BUCKET_COUNT, minlength=_BUCKET_COUNT)
        # The median bucket holds only chance collisions of rare terms.
        document_counts = (counts - np.median(counts)).clip(min=1)
        idf = np.log1p((len(np.unique(rows)) / document_counts).clip(max=_MAX_INVERSE_FREQUENCY))
        # A term that occurs once or twice relates few nodes, and adds noise to its column.
        shrinkage = document_counts / (document_counts + _PRIOR_DOCUMENT_COUNT)
        return cls(cls.default_column_count, (idf * shrinkage).astype(np.float32))

    @property
    def width(self) -> int:
        return self.column_count

    def encode(self, values: Sequence[Any]) -> EncodedFeatures:
        texts, errors = parse_texts(values)
        rows, hashes = self._hash_texts(texts)
        high_bits, buckets = np.divmod(hashes, len(self.idf))
        sign_bits, columns = np.divmod(high_bits, self.width)
        weights = self.idf[buckets] * (sign_bits % 2 * 2 - 1)
        sums = np.bincount(rows * self.width + columns, weights, len(values) * self.width)
        x = sums.astype(np.float32).reshape(len(values), self.width)
        norms = np.linalg.norm(x, axis=1, keepdims=True)
        x /= np.where(norms > 0, norms, np.nan)
        return EncodedFeatures(x, errors)

    @staticmethod
    def _list_terms(text: str) -> Iterable[str]:
        """Return the words, word prefixes (approximate stems) and bigrams."""
        words = tokenize_text(text)
        stems = [word[:_STEM_LENGTH] for word in words if len(word) > _STEM_LENGTH]
        return chain(words, stems, map(" ".join, pairwise(words)))

    @classmethod
    def _hash_texts(cls, texts: Sequence[str]) -> tuple[Int64Array, Int64Array]:
        """Return the index of the text and the hash of the term, for each text's distinct terms."""
        term_sets = [dict.fromkeys(cls._list_terms(text)) for text in texts]
        rows = np.repeat(np.arange(len(texts)), np.fromiter(map(len, term_sets), np.int64))
        terms = map(str.encode, chain.from_iterable(term_sets))
        return rows, np.fromiter(map(xxh32_intdigest, terms), np.int64, len(rows))


class CharacterNgramEncoder(HashedTfidfEncoder, frozen=True, tag="characters"):
    """Compares short strings by their pairs and triples of characters, which tolerates typos."""

    default_column_count: ClassVar[int] = 256

    @staticmethod
    def _list_terms(text: str) -> Iterable[str]:
        decomposed = unicodedata.normalize("NFKD", text[:_MAX_STRING_LENGTH])
        words = tokenize_text(_ACCENT_PATTERN.sub("", decomposed))
        padded = f" {' '.join(words)} " if words else ""
        return (
            padded[start : start + length]
            for length in (2, 3)
            for start in range(len(padded) - length + 1)
        )
