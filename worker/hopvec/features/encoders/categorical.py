"""Encoders for unordered values: categories, lists of categories and node keys."""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any, Self

import numpy as np

from hopvec.features.encoders.base import (
    HASH_EMBEDDING_DIM,
    EncodedFeatures,
    PropertyEncoder,
    compute_hash_embeddings,
)
from hopvec.features.parsing import fold_case, parse_categories, parse_category
from hopvec.graph.arrays import Float32Array
from hopvec.graph.csr import counts_to_indptr
from hopvec.graph.hashing import IDENTITY_DIM, expand_hashes, hash_keys


class _VocabularyEncoder(PropertyEncoder, frozen=True, omit_defaults=True):
    """One-hot encoding for up to HASH_EMBEDDING_DIM categories, and hash embeddings for more.

    A category that was not seen in training is all zeros, or has its own hash embedding.
    """

    vocabulary: tuple[str, ...] | None  # None selects hash embeddings
    ignores_case: bool = False

    @classmethod
    def _from_categories(cls, categories: set[str], ignores_case: bool) -> Self | None:
        if ignores_case:
            categories = set(map(fold_case, categories))
        if not categories:
            return None
        vocabulary = tuple(sorted(categories)) if len(categories) <= HASH_EMBEDDING_DIM else None
        return cls(vocabulary, ignores_case)

    @property
    def width(self) -> int:
        return HASH_EMBEDDING_DIM if self.vocabulary is None else len(self.vocabulary)

    def _embed_categories(self, categories: Sequence[str]) -> Float32Array:
        if self.vocabulary is None:
            return compute_hash_embeddings(categories)
        columns = {category: column for column, category in enumerate(self.vocabulary)}
        indices = np.fromiter(
            map(columns.get, categories, repeat(self.width)), np.intp, len(categories)
        )
        return np.eye(self.width + 1, self.width, dtype=np.float32)[indices]


class CategoricalEncoder(_VocabularyEncoder, frozen=True, tag="category"):
    """Encodes one category for each node."""

    @classmethod
    def fit(cls, values: Sequence[Any], ignores_case: bool) -> Self | None:
        """Return an encoder for the categories in `values`, or None if all are missing."""
        return cls._from_categories(set(filter(None, map(parse_category, values))), ignores_case)

    def encode(self, values: Sequence[Any]) -> EncodedFeatures:
        categories = [parse_category(value) or "" for value in values]
        if self.ignores_case:
            categories = list(map(fold_case, categories))
        x = self._embed_categories(categories)
        x[[row for row, category in enumerate(categories) if not category]] = np.nan
        return EncodedFeatures(x, {})


class MultiCategoricalEncoder(_VocabularyEncoder, frozen=True, tag="categories"):
    """Encodes a list of categories as the sum of their embeddings.

    The sum is divided by the square root of the length, so long and short lists have equal norms.
    """

    @classmethod
    def fit(cls, values: Sequence[Any], ignores_case: bool) -> Self | None:
        """Return an encoder for the items of `values`, or None if there are none."""
        return cls._from_categories(
            set(chain.from_iterable(map(parse_categories, values))), ignores_case
        )

    def encode(self, values: Sequence[Any]) -> EncodedFeatures:
        category_lists = list(map(parse_categories, values))
        if self.ignores_case:
            category_lists = [sorted(set(map(fold_case, items))) for items in category_lists]
        counts = np.fromiter(map(len, category_lists), np.int64, len(values))
        starts = counts_to_indptr(counts)[:-1]
        embeddings = self._embed_categories(list(chain.from_iterable(category_lists)))
        x = np.full((len(values), self.width), np.nan, np.float32)
        for count in np.unique(counts[counts > 0]).tolist():
            rows = np.flatnonzero(counts == count)
            x[rows] = embeddings[starts[rows, None] + np.arange(count)].sum(axis=1) / count**0.5
        return EncodedFeatures(x, {})


class IdentityEncoder(PropertyEncoder, frozen=True, tag="identity"):
    """Encodes each key of `label` as a narrow hash embedding. Only format 1 models have one."""

    label: str

    @property
    def width(self) -> int:
        return HASH_EMBEDDING_DIM

    def encode(self, values: Sequence[Any]) -> EncodedFeatures:
        return EncodedFeatures(compute_hash_embeddings(values, salt=self.label), {})


class KeyHashEncoder(PropertyEncoder, frozen=True, tag="key_hash"):
    """Encodes each key of `label` as the unit vector that `expand_hashes` gives its node."""

    label: str

    @property
    def width(self) -> int:
        return IDENTITY_DIM

    def encode(self, values: Sequence[Any]) -> EncodedFeatures:
        return EncodedFeatures(expand_hashes(hash_keys(self.label, values)), {})
