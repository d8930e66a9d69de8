"""Find how a sample of a label differs from its reference profile.

Each threshold is raised by the sampling error, so that an unchanged label gives no finding.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from hopvec.definition import Feature, Label
from hopvec.drift.finding import DriftFinding
from hopvec.drift.profile import (
    Column,
    GraphProfile,
    LabelProfile,
    PropertyProfile,
    compute_name_fractions,
    get_degrees,
    read_column,
)
from hopvec.features.formats.base import format_examples
from hopvec.store.graph_sample import LabelSample

_MIN_HARMFUL_LOSS = 0.25  # of the nodes that had a usable value
_MIN_HARMFUL_NEW_LOSS = 0.75  # the same, among new nodes alone
_MIN_NEW_NODE_COUNT, _MIN_NEW_NODE_FRACTION = 30, 0.02
_MIN_HARMFUL_TYPE_LOSS = 0.5  # of the nodes that had a relationship of a type
_MIN_HARMFUL_UNKNOWN = 0.2  # of the occurrences of categories
_MIN_CLOSED_COVERAGE, _MIN_OPEN_COVERAGE = 0.9, 0.3
_MIN_HARMFUL_OPEN_LOSS = 0.9  # of the coverage, for an open set of categories
_MIN_NOTABLE_SHIFT, _MIN_HARMFUL_SHIFT = 0.25, 0.45  # Kolmogorov-Smirnov distances
_MIN_NEW_NAME_FRACTION, _MAX_OLD_NAME_FRACTION = 0.1, 0.01
_STANDARD_ERROR_COUNT = 3


@dataclass(frozen=True)
class LabelComparison:
    """Compares the label at `label_index` of `profile` with `sample`."""

    profile: GraphProfile
    label_index: int
    sample: LabelSample
    is_ignored: Callable[[str], object]  # whether a new property is of no interest

    @property
    def _label(self) -> Label:
        return self.profile.definition.labels[self.label_index]

    @property
    def _reference(self) -> LabelProfile:
        return self.profile.labels[self.label_index]

    def list_findings(self) -> list[DriftFinding]:
        """Return at most one finding for each input, and those on names and relationships."""
        if not self._reference.sample_size:
            return []
        if not self.sample.nodes:
            label = self._label
            message = f"No {label.name} node with the key {label.key_name} is left."
            return [DriftFinding("missing", label.name, 1, True, message)]
        input_findings = (
            next(self._compare_input(index, feature), None)
            for index, feature in enumerate(self._label.inputs)
        )
        return [*filter(None, input_findings), *self._find_new_properties(), *self._compare_edges()]

    def _compare_input(self, index: int, feature: Feature) -> Iterator[DriftFinding]:
        subject, reference = f"{self._label.name}.{feature.property}", self._reference.inputs[index]
        nodes = self.sample.nodes
        column = read_column(feature, index, nodes)
        yield from self._compare_presence(subject, feature, reference, column)
        yield from self._compare_new_nodes(subject, reference, index)
        if reference.is_sequential:
            new_ids = self.sample.new_ids
            old_nodes = [node for node in nodes if node.node_id not in new_ids]
            column = read_column(feature, index, old_nodes)
        if column.is_usable.any() and reference.usable:
            sizes = column.is_usable.sum(), reference.usable * self._reference.sample_size
            error = _STANDARD_ERROR_COUNT * 0.5 * sum(1 / size for size in sizes) ** 0.5
            yield from _compare_categories(subject, reference, column, error)
            yield from _compare_distributions(subject, reference, column, error)

    def _compare_presence(
        self, subject: str, feature: Feature, reference: PropertyProfile, column: Column
    ) -> Iterator[DriftFinding]:
        usable, present = column.is_usable.mean(), column.is_present.mean()
        if not reference.usable and not present:
            message = f"{subject} is an input, but no sampled node has it."
            yield DriftFinding("missing", subject, 1, not self.profile.is_from_training, message)
        elif loss := self._compute_loss(
            reference.usable, usable, len(column.is_usable), _MIN_HARMFUL_LOSS
        ):
            kind, change = "missing", f"is on {usable:.0%} of the nodes"
            if present - usable > reference.usable - present:
                kind, change = (
                    "unreadable",
                    f"is a valid {feature.type} on {usable:.0%} of the nodes",
                )
            message = f"{subject} {change}, against {reference.usable:.0%} at training."
            yield DriftFinding(kind, subject, loss, True, message)

    def _compare_new_nodes(
        self, subject: str, reference: PropertyProfile, index: int
    ) -> Iterator[DriftFinding]:
        sample = self.sample
        if (
            len(sample.new_nodes) < _MIN_NEW_NODE_COUNT
            or sample.new_fraction < _MIN_NEW_NODE_FRACTION
        ):
            return
        usable = read_column(self._label.inputs[index], index, sample.new_nodes).is_usable.mean()
        if loss := self._compute_loss(
            reference.usable, usable, len(sample.new_nodes), _MIN_HARMFUL_NEW_LOSS
        ):
            message = (
                f"{subject} is usable on {usable:.0%} of the nodes made since "
                f"training, against {reference.usable:.0%} of the others."
            )
            yield DriftFinding("missing_on_new_nodes", subject, loss, True, message)

    def _find_new_properties(self) -> Iterator[DriftFinding]:
        fractions = compute_name_fractions([node.property_names for node in self.sample.nodes])
        inputs = {feature.property for feature in self._label.inputs}
        for name in _select_new_names(fractions, self._reference.property_names):
            if name not in inputs and not self.is_ignored(name):
                subject = f"{self._label.name}.{name}"
                message = (
                    f"{subject} is new on {fractions[name]:.0%} of the nodes, and is not read."
                )
                yield DriftFinding("new_property", subject, fractions[name], False, message)

    def _compare_edges(self) -> Iterator[DriftFinding]:
        nodes, label_name, definition = self.sample.nodes, self._label.name, self.profile.definition
        fractions = compute_name_fractions([node.types for node in nodes])
        listed_types = {relationship.type for relationship in definition.relationships}
        for name in sorted(listed_types & self._reference.types.keys()):
            reference, fraction = self._reference.types[name], fractions.get(name, 0)
            if loss := self._compute_loss(reference, fraction, len(nodes), _MIN_HARMFUL_TYPE_LOSS):
                message = (
                    f"{fraction:.0%} of the {label_name} nodes have a {name} relationship, against "
                    f"{reference:.0%} at training."
                )
                yield DriftFinding("lost_relationships", name, loss, True, message)
        for name in _select_new_names(fractions, self._reference.types):
            effect = (
                "counts"
                if definition.other_relationships or name in listed_types
                else "does not count"
            )
            message = (
                f"The relationship type {name} is new on {fractions[name]:.0%} of the {label_name} "
                f"nodes, and {effect}. The definition's `relationships` decide that."
            )
            yield DriftFinding("new_relationship_type", name, fractions[name], False, message)
        distance = self._reference.degrees.compute_distance(get_degrees(nodes))
        if distance > _MIN_HARMFUL_SHIFT + len(nodes) ** -0.5:
            message = f"The degrees of the {label_name} nodes have shifted by {distance:.0%}."
            yield DriftFinding("degrees", label_name, distance, False, message)

    def _compute_loss(
        self, reference: float, fraction: float, size: int, threshold: float
    ) -> float:
        """Return the relative fall from `reference` to `fraction` if it is significant, else 0."""
        reference_size = self._reference.sample_size
        pooled = (reference * reference_size + fraction * size) / (reference_size + size)
        error = (pooled * (1 - pooled) * (1 / reference_size + 1 / size)) ** 0.5
        is_significant = reference - fraction > max(
            threshold * reference, (_STANDARD_ERROR_COUNT + 1) * error
        )
        return float(1 - fraction / reference) if is_significant else 0


def _compare_categories(
    subject: str, reference: PropertyProfile, column: Column, error: float
) -> Iterator[DriftFinding]:
    counts = Counter(chain.from_iterable(column.categories))
    if not counts or reference.coverage < _MIN_OPEN_COVERAGE:
        return
    unknown = Counter(
        {name: count for name, count in counts.items() if name not in reference.categories}
    )
    unknown_fraction = unknown.total() / counts.total()
    loss = 1 - (1 - unknown_fraction) / reference.coverage
    is_closed = reference.coverage >= _MIN_CLOSED_COVERAGE
    if loss > max(_MIN_HARMFUL_UNKNOWN if is_closed else _MIN_HARMFUL_OPEN_LOSS, error):
        examples = format_examples(name for name, _ in unknown.most_common(2))
        message = (
            f"{unknown_fraction:.0%} of {subject} are categories that training did not "
            f"see, such as {examples}."
        )
        yield DriftFinding("unknown_categories", subject, unknown_fraction, True, message)
    changes = (
        abs(counts[name] / counts.total() - share) for name, share in reference.categories.items()
    )
    yield from _report_shift(subject, max(changes), error)


def _compare_distributions(
    subject: str, reference: PropertyProfile, column: Column, error: float
) -> Iterator[DriftFinding]:
    distances = [
        distribution.compute_distance(values)
        for distribution, values in zip(reference.distributions, column.coordinates.T, strict=True)
        if distribution.knots
    ]
    if distances:
        yield from _report_shift(subject, float(np.median(distances)), error)


def _report_shift(subject: str, distance: float, error: float) -> Iterator[DriftFinding]:
    if distance > _MIN_NOTABLE_SHIFT + error:
        message = f"The distribution of {subject} has shifted by {distance:.0%} since training."
        is_harmful = bool(distance > _MIN_HARMFUL_SHIFT + error / 2)
        yield DriftFinding("shift", subject, distance, is_harmful, message)


def _select_new_names(fractions: dict[str, float], reference: dict[str, float]) -> list[str]:
    return [
        name
        for name, fraction in fractions.items()
        if fraction >= _MIN_NEW_NAME_FRACTION and reference.get(name, 0) <= _MAX_OLD_NAME_FRACTION
    ]
