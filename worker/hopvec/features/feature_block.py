"""A feature block: the standardized columns of one property, key or label indicator."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
import numpy as np

from hopvec.definition import Definition, Feature, Label
from hopvec.errors import InputError
from hopvec.features.encoders.base import HASH_EMBEDDING_DIM, EncodedFeatures, sample_evenly
from hopvec.features.encoders.categorical import (
    CategoricalEncoder,
    IdentityEncoder,
    KeyHashEncoder,
    MultiCategoricalEncoder,
)
from hopvec.features.encoders.hashed_text import CharacterNgramEncoder, HashedTfidfEncoder
from hopvec.features.encoders.numerical import (
    BooleanEncoder,
    CyclicTimeEncoder,
    QuantileEncoder,
    VectorEncoder,
    fit_list_encoder,
)
from hopvec.features.encoders.sentence_transformer import SentenceTransformerEncoder
from hopvec.graph.arrays import Float32Array
from hopvec.graph.hashing import IDENTITY_DIM, IDENTITY_NORM
from hopvec.graph.types import NodeBatch

AnyPropertyEncoder = (
    BooleanEncoder
    | CategoricalEncoder
    | CharacterNgramEncoder
    | CyclicTimeEncoder
    | HashedTfidfEncoder
    | IdentityEncoder
    | KeyHashEncoder
    | MultiCategoricalEncoder
    | QuantileEncoder
    | SentenceTransformerEncoder
    | VectorEncoder
)

_MAX_STANDARD_DEVIATIONS = 5.0  # of a row from its block's mean
_MIN_RELATIVE_VARIANCE = 1e-10  # less is rounding error
_CHUNK_ELEMENT_COUNT = 1 << 18  # fits in the CPU cache
_TFIDF_SAMPLE_SIZE = 25_000
_TEXT_MODEL_SAMPLE_SIZE = 1000


class FeatureBlock(msgspec.Struct, frozen=True):
    """Adjacent columns of the feature matrix. The field names are stored in the model artifact."""

    source: Literal["property", "key", "label"]
    label: str | None  # None applies the block to all labels
    property: str | None
    encoder: AnyPropertyEncoder = msgspec.field(name="codec")
    mean: Float32Array  # [encoder.width]
    scale: float
    max_norm: float = msgspec.field(name="radius")

    def scale_variance(self, factor: float) -> FeatureBlock:
        """Return this block with `factor` times its total variance."""
        return msgspec.structs.replace(
            self, scale=self.scale * factor**0.5, max_norm=self.max_norm * factor**0.5
        )

    def encode(self, values: Sequence[Any]) -> EncodedFeatures:
        """Return `(encoder's output - mean) * scale`, with each row's norm clipped to `max_norm`.

        Missing values become zero.
        """
        x, errors = self.encoder.encode(values)
        x -= self.mean
        x *= self.scale
        squared_norms = np.einsum("ij,ij->i", x, x)
        if len(missing_rows := np.flatnonzero(np.isnan(squared_norms))):
            x[missing_rows] = imputed = np.where(np.isnan(x[missing_rows]), 0, x[missing_rows])
            squared_norms[missing_rows] = np.einsum("ij,ij->i", imputed, imputed)
        outlier_rows = np.flatnonzero(squared_norms > self.max_norm**2)
        x[outlier_rows] *= (self.max_norm / np.sqrt(squared_norms[outlier_rows]))[:, None]
        return EncodedFeatures(x, errors)


def is_content_block(block: FeatureBlock) -> bool:
    """Return whether `block` encodes a text or a long vector, rather than a single value."""
    return type(block.encoder) in (HashedTfidfEncoder, SentenceTransformerEncoder, VectorEncoder)


def split_into_chunks(row_count: int, width: int) -> list[slice]:
    """Return slices of `row_count` rows, such that each chunk of `width` columns fits in cache."""
    chunk_size = max(_CHUNK_ELEMENT_COUNT // max(width, HASH_EMBEDDING_DIM), 1)
    return [slice(start, start + chunk_size) for start in range(0, row_count, chunk_size)]


def fit_property_block(
    label: Label, feature: Feature, values: Sequence[Any]
) -> FeatureBlock | None:
    """Return a block whose total variance on `values` is `feature.weight`, or 0 for a constant.

    Returns None if the encoder needs statistics and all `values` are missing.

    Raises:
        InputError: If `feature` has no type, its lists are too long, or its text model is invalid.
        UnavailableError: If its text model cannot be loaded because of a transient error.
    """
    if feature.type in ("text", "string"):
        sample_size = _TEXT_MODEL_SAMPLE_SIZE if feature.model else _TFIDF_SAMPLE_SIZE
        values = sample_evenly(values, sample_size)
    encoder = _fit_encoder(label, feature, values)
    if encoder is None:
        return None
    mean, variance = _compute_moments(encoder, values)
    scale = (feature.weight / variance) ** 0.5 if variance else 0.0
    max_norm = _MAX_STANDARD_DEVIATIONS * feature.weight**0.5
    return FeatureBlock("property", label.name, feature.property, encoder, mean, scale, max_norm)


def build_identity_block(label: Label) -> FeatureBlock:
    """Return the block in which each node of `label` has its hash embedding."""
    encoder, mean = KeyHashEncoder(label.name), np.zeros(IDENTITY_DIM, np.float32)
    return FeatureBlock("key", label.name, None, encoder, mean, IDENTITY_NORM, 2 * IDENTITY_NORM)


def fit_label_block(definition: Definition, nodes: NodeBatch) -> FeatureBlock:
    """Return the centered one-hot encoding of each node's label.

    It is not scaled to unit variance, because a rare label would then outweigh its properties.
    """
    label_names = tuple(label.name for label in definition.labels)
    counts = np.bincount(nodes.labels[nodes.labels >= 0], minlength=len(label_names))
    frequencies = (counts / max(int(counts.sum()), 1)).astype(np.float32)
    encoder = CategoricalEncoder(label_names)
    return FeatureBlock("label", None, None, encoder, frequencies, 1.0, _MAX_STANDARD_DEVIATIONS)


def _fit_encoder(
    label: Label, feature: Feature, values: Sequence[Any]
) -> AnyPropertyEncoder | None:
    match feature.type:
        case "number" | "date" | "duration" | "point":
            return QuantileEncoder.fit(feature.type, values, date_format=feature.format)
        case "numbers":
            return fit_list_encoder(feature.property, values)
        case "time":
            return CyclicTimeEncoder()
        case "boolean":
            return BooleanEncoder()
        case "category":
            return CategoricalEncoder.fit(values, not feature.case_sensitive)
        case "categories":
            return MultiCategoricalEncoder.fit(values, not feature.case_sensitive)
        case "text" | "string" if feature.model:
            return SentenceTransformerEncoder.fit(feature.model, feature.prompt)
        case "text":
            return HashedTfidfEncoder.fit(values)
        case "string":
            return CharacterNgramEncoder.fit(values)
        case None:
            raise InputError(
                f"The property {feature.property!r} of {label.name} is on but has no type. "
                "Give it a type, or set on = false."
            )


def _compute_moments(
    encoder: AnyPropertyEncoder, values: Sequence[Any]
) -> tuple[Float32Array, float]:
    """Return each column's mean and the sum of the columns' variances, ignoring missing values."""
    counts, sums, square_sums = np.zeros((3, encoder.width))
    for chunk in split_into_chunks(len(values), encoder.width):
        x = encoder.encode(values[chunk]).x.astype(np.float64)
        is_missing = np.isnan(x)
        x[is_missing] = 0
        counts += len(x) - is_missing.sum(axis=0)
        sums += x.sum(axis=0)
        square_sums += np.einsum("ij,ij->j", x, x)
    mean, mean_square = sums / counts.clip(min=1), square_sums / counts.clip(min=1)
    variance = float((mean_square - mean**2).sum())
    is_constant = variance <= _MIN_RELATIVE_VARIANCE * mean_square.sum()
    return mean.astype(np.float32), 0.0 if is_constant else variance
