"""Encoders for ordered values: numbers, dates, times, durations, points and numeric lists."""

import struct
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, Self

import msgspec
import numpy as np

from hopvec.errors import InputError
from hopvec.features import parsing
from hopvec.features.encoders.base import (
    EncodedFeatures,
    EncodingErrors,
    PropertyEncoder,
    sample_evenly,
)
from hopvec.features.formats.dates import parse_formatted_date
from hopvec.graph.arrays import Float32Array, Float64Array

MAX_LIST_LENGTH = 16_384

Quantity = Literal["number", "date", "duration", "point", "numbers"]

_MAX_MAGNITUDE = 1e300  # the difference of two such values does not overflow
_QUANTILE_COUNT = 64
_WINSORIZING_QUANTILES = 0.02, 0.98
_LIST_SAMPLE_SIZE = 2000
# A list is encoded by quantiles if it is short, or of medium length with entries of unlike scales.
_MAX_SHORT_LIST_LENGTH = 8
_MAX_MEDIUM_LIST_LENGTH = 256
_MAX_SCALE_RATIO = 30
# A vector's entries are clipped at this multiple of this quantile of the vectors' largest entries.
_CLIP_FACTOR = 8
_CLIP_QUANTILE = 0.9


class QuantileEncoder(PropertyEncoder, frozen=True, tag="ranked"):
    """Maps each coordinate to a point on a half circle, so near values have a high cosine.

    The angle is the mean of the value's quantile and its min-max scaled value. The quantile is
    robust to skew and outliers, and the scaled value preserves the distance between clusters.
    Values outside the fitted range are clipped to it.
    """

    quantity: Quantity
    knots: Float64Array  # [coordinates, knots], ascending
    levels: Float64Array = msgspec.field(name="places")  # the output at each knot, from 0 to 1
    date_format: str | None = msgspec.field(default=None, name="format")  # of dates stored as text

    @classmethod
    def fit(
        cls,
        quantity: Quantity,
        values: Sequence[Any],
        list_length: int = 0,
        date_format: str | None = None,
    ) -> Self | None:
        """Return an encoder with the quantiles of `values`, or None if all are missing.

        Args:
            list_length: The number of coordinates, if `quantity` is "numbers".
            date_format: As for `Feature.format`, if `quantity` is "date".
        """
        coordinates, _ = _parse_coordinates(quantity, list_length, date_format, values)
        if np.isnan(coordinates).all():
            return None
        knots, levels = zip(*map(_fit_knots, coordinates.T), strict=True)
        return cls(quantity, np.array(knots), np.array(levels), date_format)

    @property
    def width(self) -> int:
        return 2 * len(self.knots)

    def encode(self, values: Sequence[Any]) -> EncodedFeatures:
        coordinates, errors = _parse_coordinates(
            self.quantity, len(self.knots), self.date_format, values
        )
        levels = list(map(np.interp, coordinates.T, self.knots, self.levels, strict=False))
        return EncodedFeatures(_map_to_circle(np.clip(levels, 0, 1).T / 2), errors)


class CyclicTimeEncoder(PropertyEncoder, frozen=True, tag="clock"):
    """Maps a time of day to a point on a full circle, so 23:59 is next to 00:01."""

    @property
    def width(self) -> int:
        return 2

    def encode(self, values: Sequence[Any]) -> EncodedFeatures:
        seconds = _parse_column(parsing.parse_time, values)
        return EncodedFeatures(_map_to_circle(seconds / parsing.SECONDS_PER_DAY), {})


class BooleanEncoder(PropertyEncoder, frozen=True, tag="flag"):
    """Maps true to 1 and false to 0."""

    @property
    def width(self) -> int:
        return 1

    def encode(self, values: Sequence[Any]) -> EncodedFeatures:
        return EncodedFeatures(_parse_column(parsing.parse_boolean, values).astype(np.float32), {})


class VectorEncoder(PropertyEncoder, frozen=True, tag="vector"):
    """Scales all entries of a bag of words or an embedding equally, which keeps its geometry."""

    length: int
    clip_limit: float = msgspec.field(name="limit")  # far above a typical entry

    @property
    def width(self) -> int:
        return self.length

    def encode(self, values: Sequence[Any]) -> EncodedFeatures:
        matrix, errors = _parse_lists(self.length, values)
        matrix = _clip_non_finite(matrix, self.clip_limit)
        matrix /= self.clip_limit
        return EncodedFeatures(matrix.astype(np.float32), errors)


def fit_list_encoder(
    property_name: str, values: Sequence[Any]
) -> QuantileEncoder | VectorEncoder | None:
    """Return an encoder for numeric lists of the most common length, or None if there are none.

    Raises:
        InputError: If that length exceeds MAX_LIST_LENGTH.
    """
    sample = sample_evenly(values, _LIST_SAMPLE_SIZE)
    length, _ = find_most_common_length(sample)
    if not length:
        return None
    if length > MAX_LIST_LENGTH:
        raise InputError(
            f"The property {property_name!r} holds lists of {length:,} numbers, and the limit is "
            f"{MAX_LIST_LENGTH:,}. Shorten them, or set on = false for the property."
        )
    matrix, _ = _parse_lists(length, sample)
    magnitudes = np.abs(np.nan_to_num(_clip_non_finite(matrix, _MAX_MAGNITUDE)))
    if length <= _MAX_SHORT_LIST_LENGTH or (
        length <= _MAX_MEDIUM_LIST_LENGTH and _has_mixed_scales(magnitudes)
    ):
        return QuantileEncoder.fit("numbers", values, length)
    maxima = magnitudes.max(axis=1)
    typical_maximum = (
        np.quantile(maxima[maxima > 0], _CLIP_QUANTILE, method="lower") if maxima.any() else 1.0
    )
    return VectorEncoder(length, _CLIP_FACTOR * float(typical_maximum))


def find_most_common_length(values: Sequence[Any]) -> tuple[int, int]:
    """Return the most common length of the numeric lists and its count, or (0, 0) for none."""
    length_counts = Counter(map(len, filter(None, map(parsing.parse_numbers, values))))
    return max(length_counts.items(), key=lambda entry: (entry[1], entry[0]), default=(0, 0))


def _has_mixed_scales(magnitudes: Float64Array) -> bool:
    medians = [float(np.median(column[column > 0])) for column in magnitudes.T if column.any()]
    return bool(medians) and max(medians) > _MAX_SCALE_RATIO * min(medians)


def _fit_knots(column: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the knots and levels of one coordinate. Both are zero for a constant."""
    values = np.sort(column[~np.isnan(column)])
    if not len(values) or values[0] == values[-1]:
        return np.zeros(2 * _QUANTILE_COUNT), np.zeros(2 * _QUANTILE_COUNT)
    # Without the quantiles of the distinct values, the nonzero values of a sparse column would
    # all have the same level.
    samples = values, np.unique(values)
    probabilities = np.linspace(0, 1, _QUANTILE_COUNT)
    quantiles = [np.quantile(sample, probabilities, method="nearest") for sample in samples]
    knots = np.sort(np.concatenate(quantiles))
    ranks = [
        _scale_min_max(sample.searchsorted(knots, "left") + sample.searchsorted(knots, "right"))
        for sample in samples
    ]
    lower_bound = np.quantile(values, _WINSORIZING_QUANTILES[0], method="higher")
    upper_bound = np.quantile(values, _WINSORIZING_QUANTILES[1], method="lower")
    scaled_knots = _scale_min_max(knots.clip(lower_bound, upper_bound))
    return knots, _scale_min_max(np.mean(ranks, axis=0) + scaled_knots)


def _scale_min_max(sorted_values: Any) -> Float64Array:
    value_range = sorted_values[-1] - sorted_values[0]
    return np.asarray((sorted_values - sorted_values[0]) / (value_range or 1))


def _map_to_circle(revolutions: Float64Array) -> Float32Array:
    angles = revolutions.astype(np.float32) * np.float32(2 * np.pi)
    return np.concatenate([np.cos(angles), np.sin(angles)], axis=1)


def _parse_coordinates(
    quantity: Quantity, list_length: int, date_format: str | None, values: Sequence[Any]
) -> tuple[Float64Array, EncodingErrors]:
    errors: EncodingErrors = {}
    match quantity:
        case "number":
            matrix = _parse_column(parsing.parse_number, values)
        case "date":
            matrix = _parse_column(partial(parse_formatted_date, date_format=date_format), values)
        case "duration":
            matrix = _parse_column(parsing.parse_duration, values)
        case "point":
            matrix = np.fromiter(map(parsing.parse_point, values), (np.float64, 3), len(values))
        case "numbers":
            matrix, errors = _parse_lists(list_length, values)
    return _clip_non_finite(matrix, _MAX_MAGNITUDE), errors


def _parse_column(parse_value: Callable[[Any], float], values: Sequence[Any]) -> Float64Array:
    return np.fromiter(map(parse_value, values), np.float64, len(values))[:, None]


def _clip_non_finite(matrix: Float64Array, limit: float) -> Float64Array:
    """Replace infinities by NaN and clip the other entries to `limit`, in place."""
    matrix[np.isinf(matrix)] = np.nan
    return matrix.clip(-limit, limit, out=matrix)


def _parse_lists(length: int, values: Sequence[Any]) -> tuple[Float64Array, EncodingErrors]:
    """Return the lists as a matrix [len(values), length], and an error for each wrong length."""
    matrix = np.empty((len(values), length))
    errors: EncodingErrors = {}
    # `struct` unboxes Python numbers about three times as fast as NumPy.
    pack = struct.Struct(f"{length}d").pack
    buffer, row_bytes = matrix.reshape(-1).view(np.uint8).data, matrix.itemsize * length
    for row, value in enumerate(values):
        numbers = parsing.parse_numbers(value)
        if numbers is not None and len(numbers) == length:
            try:
                buffer[row * row_bytes : (row + 1) * row_bytes] = pack(*numbers)
            except struct.error:
                matrix[row] = list(map(parsing.parse_number, numbers))
            continue
        matrix[row] = np.nan
        if numbers is not None:
            errors[row] = f"should be a list of {length} numbers, but has {len(numbers)}"
    return matrix, errors
