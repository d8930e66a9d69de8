"""The statistics of a graph at training. All field names are stored."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import nan
from typing import Any, NamedTuple

import msgspec
import numpy as np

from hopvec.definition import Definition, Feature
from hopvec.features import parsing
from hopvec.features.encoders.base import HASH_EMBEDDING_DIM
from hopvec.features.formats.reader import apply_format, parse_scalars
from hopvec.graph.arrays import BoolArray, Float64Array
from hopvec.store.graph_sample import (
    MAX_DEGREE,
    MAX_LIST_LENGTH,
    LabelSample,
    NodeSummary,
    SampleExtent,
)

_KNOT_COUNT = 21
_MAX_KNOT = 1e300
_MIN_SEQUENTIAL_CORRELATION = 0.6
_MIN_SEQUENTIAL_SAMPLE_SIZE = 20


class Distribution(msgspec.Struct, frozen=True):
    """The cumulative distribution of a number, at a few of its quantiles."""

    knots: list[float]
    fractions: list[float]  # below each knot, and then up to and including each

    @staticmethod
    def fit(values: Float64Array) -> Distribution:
        """Return the distribution of the finite `values`."""
        values = values[np.isfinite(values)].clip(-_MAX_KNOT, _MAX_KNOT)
        if not len(values):
            return Distribution([], [])
        knots = np.unique(np.quantile(values, np.linspace(0, 1, _KNOT_COUNT), method="nearest"))
        return Distribution(knots.tolist(), _compute_fractions(values, knots).tolist())

    def compute_distance(self, values: Float64Array) -> float:
        """Return the Kolmogorov-Smirnov distance to the finite `values`, or 0 without any."""
        values = values[np.isfinite(values)].clip(-_MAX_KNOT, _MAX_KNOT)
        if not (len(values) and self.knots):
            return 0
        return float(abs(_compute_fractions(values, np.array(self.knots)) - self.fractions).max())


class PropertyProfile(msgspec.Struct, frozen=True, omit_defaults=True):
    """One input of one label.

    Attributes:
        usable: The fraction of nodes on which the encoder reads a value.
        distributions: Of the number, or of the first entries of a list.
        categories: The fraction of all occurrences that each of the most frequent categories has.
        coverage: The fraction that those categories would have in another sample.
        is_sequential: Whether the value follows the order in which nodes are made, as a date does.
            New nodes then differ from the old ones without any harm.
    """

    usable: float
    distributions: list[Distribution] = []
    categories: dict[str, float] = {}
    coverage: float = 0
    is_sequential: bool = False


class LabelProfile(msgspec.Struct, frozen=True):
    """One label. `property_names` and `types` give the fraction of nodes that have each."""

    extent: SampleExtent
    sample_size: int
    inputs: list[PropertyProfile]
    property_names: dict[str, float]
    types: dict[str, float]
    degrees: Distribution


class GraphProfile(msgspec.Struct, frozen=True):
    """The reference profile of a version.

    Attributes:
        link_score: On the test set, if there was one.
        is_from_training: False if it was captured later, for an imported or a format 1 model.
    """

    definition: Definition
    labels: list[LabelProfile]
    link_score: float | None = None
    is_from_training: bool = True


class Column(NamedTuple):
    """The values of one input on some nodes, as its encoder reads them."""

    is_present: BoolArray  # [nodes]
    is_usable: BoolArray  # [nodes]: present, and of the feature's type
    coordinates: Float64Array  # [nodes, any], with NaN for a missing value
    categories: list[list[str]]  # of each node; empty for other types


def read_column(feature: Feature, input_index: int, nodes: Sequence[NodeSummary]) -> Column:
    """Parse the input at `input_index` of each of `nodes`."""
    values = [
        node.labels if feature.secondary_labels else node.values[input_index] for node in nodes
    ]
    is_present = np.array([not parsing.is_missing(value) for value in values], bool)
    if (scalars := parse_scalars(feature, values)) is None:
        categories = [_read_categories(feature, value) for value in apply_format(feature, values)]
        return Column(is_present, is_present, np.empty((len(nodes), 0)), categories)
    coordinates = np.array(scalars, float)[:, None]
    is_usable = np.isfinite(coordinates[:, 0])
    if feature.type == "numbers":
        coordinates = np.full((len(nodes), MAX_LIST_LENGTH), nan)
        for row, value in enumerate(apply_format(feature, values)):
            prefix = (parsing.parse_numbers(value) or ())[:MAX_LIST_LENGTH]
            coordinates[row, : len(prefix)] = list(map(parsing.parse_number, prefix))
    return Column(is_present, is_usable, coordinates, [])


def build_label_profile(inputs: Sequence[Feature], sample: LabelSample) -> LabelProfile:
    """Return the profile of the nodes in `sample`, whose label has `inputs`."""
    nodes = sample.nodes
    return LabelProfile(
        sample.extent,
        len(nodes),
        [
            _build_property_profile(feature, read_column(feature, index, nodes))
            for index, feature in enumerate(inputs)
        ],
        compute_name_fractions([node.property_names for node in nodes]),
        compute_name_fractions([node.types for node in nodes]),
        Distribution.fit(get_degrees(nodes)),
    )


def compute_name_fractions(name_lists: Sequence[Sequence[str]]) -> dict[str, float]:
    """Return the fraction of `name_lists` in which each name occurs."""
    counts = Counter(chain.from_iterable(name_lists))
    return {name: count / len(name_lists) for name, count in sorted(counts.items())}


def get_degrees(nodes: Sequence[NodeSummary]) -> Float64Array:
    """Return the degrees of `nodes`, up to `MAX_DEGREE`."""
    return np.array([min(node.degree, MAX_DEGREE) for node in nodes], float)


def _read_categories(feature: Feature, value: Any) -> list[str]:
    if feature.type == "categories":
        categories = parsing.parse_categories(value)
    elif feature.type == "category":
        categories = list(filter(None, [parsing.parse_category(value)]))
    else:
        return []
    return categories if feature.case_sensitive else list(map(parsing.fold_case, categories))


def _build_property_profile(feature: Feature, column: Column) -> PropertyProfile:
    """The rows of `column` are in the order of the node ids."""
    counts = Counter(chain.from_iterable(column.categories))
    frequent_counts = dict(counts.most_common(HASH_EMBEDDING_DIM))
    total = max(counts.total(), 1)
    if counts:  # number the categories in the order of their first occurrence
        ranks = {category: rank for rank, category in enumerate(counts)}
        sequence = np.array([ranks[items[0]] for items in column.categories if items], float)
    else:
        sequence = column.coordinates[column.is_usable, :1].ravel()
    return PropertyProfile(
        float(column.is_usable.sum() / max(len(column.is_usable), 1)),
        list(map(Distribution.fit, column.coordinates.T)),
        {category: count / total for category, count in frequent_counts.items()},
        # By the Good-Turing estimate, each count overstates a category by up to one.
        sum(count - (count <= 2) for count in frequent_counts.values()) / total,
        feature.type == "date" or _is_sequential(sequence),
    )


def _is_sequential(values: Float64Array) -> bool:
    """Return whether `values` mostly rise or mostly fall, by their rank correlation."""
    distinct_values, ranks = np.unique(values, return_inverse=True)
    if len(values) < _MIN_SEQUENTIAL_SAMPLE_SIZE or len(distinct_values) < 2:
        return False
    return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) > _MIN_SEQUENTIAL_CORRELATION)


def _compute_fractions(values: Float64Array, knots: Float64Array) -> Float64Array:
    values = np.sort(values)
    counts = np.concatenate(
        [values.searchsorted(knots, "left"), values.searchsorted(knots, "right")]
    )
    return np.asarray(counts / len(values))
