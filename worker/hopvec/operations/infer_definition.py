"""Infer a definition from the options of `create` and the graph, or validate a given one."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from hopvec.definition import LABELS_PROPERTY, Definition, Feature, Label, check_name
from hopvec.errors import InputError
from hopvec.features.type_inference import describe_unreadable, infer_feature
from hopvec.operations.create_options import CreateOptions, resolve_properties
from hopvec.operations.infer_keys import assign_keys, check_key
from hopvec.operations.infer_relationships import infer_relationships, make_weight_error
from hopvec.store import catalog, introspection
from hopvec.store.database import Database
from hopvec.store.graphs import live_graph
from hopvec.store.property_names import PropertyNames
from hopvec.utils.validation import require_names

NOT_REQUESTED_REASON = "not asked for"

_INTERNAL_LABELS = {"HopvecEmbedding", "HopvecJob", "HopvecModel", "HopvecWorker"}
_MAX_PROPERTY_COUNT = 1000
_MAX_SECONDARY_LABEL_COUNT = 128
_MAX_NAMED_LABEL_COUNT = 5

type _PropertySamples = dict[str, list[object]]  # each property's value on each sampled node


@dataclass
class DefinitionBuilder:
    """Builds the definition of the embedding `name` from the graph, without writing to it.

    Attributes:
        notes: The warnings and advice for the user that building has produced.
    """

    db: Database
    name: str
    notes: list[str] = field(default_factory=list)
    _samples: dict[str, _PropertySamples] = field(default_factory=dict)
    _default_features: dict[str, tuple[Feature, ...]] = field(default_factory=dict)

    def infer_definition(self, options: CreateOptions) -> Definition:
        """Return the definition for `options`, with inferred keys, features and edge types.

        Raises:
            InputError: If `name` is invalid, or an option does not match the graph.
        """
        check_name(self.name)
        label_names = [*options.labels, *options.context]
        labels = tuple(
            Label(label, context=label in options.context, identity=label in options.identity)
            for label in label_names
        )
        base_definition = Definition(self.name, labels)
        self._check_schema_names(labels, options.relationships)
        require_names(
            options.identity, label_names, "`identity=` needs a label from `labels=` or `context=`"
        )
        keyed_labels = assign_keys(self.db, labels, options.keys)
        for label in keyed_labels:
            self.notes += check_key(self.db, label)
        definition = replace(
            base_definition,
            labels=self._assign_features(keyed_labels, options.features),
            relationships=infer_relationships(self.db, labels, options),
            other_relationships=False,
            other_properties=not options.features,
        )
        self._add_advice(definition)
        return definition

    def complete_definition(
        self, definition: Definition, known_types: Collection[str] = ()
    ) -> Definition:
        """Return `definition` with the feature types and formats that it omits inferred.

        Args:
            known_types: Relationship types that cannot be misspelled, so none of them need exist.

        Raises:
            InputError: If a label, key, type, weight or untyped feature does not match the graph.
        """
        required = () if definition.other_relationships else definition.relationships
        self._check_schema_names(
            definition.labels,
            [
                relationship.type
                for relationship in required
                if relationship.type not in known_types
            ],
        )
        for relationship in definition.weighted_relationships:
            weight_property = str(relationship.weight)
            if not introspection.get_median_weight(self.db, relationship.type, weight_property)[0]:
                raise make_weight_error(f"{relationship.type}.{weight_property}")
        labels = []
        for label in definition.labels:
            self.notes += check_key(self.db, label)
            untyped_names = [feature.property for feature in label.inputs if feature.type is None]
            samples = self._sample_properties(label)
            require_names(untyped_names, samples, f"No {label.name} node has this property")
            features = [self._complete_feature(label, feature) for feature in label.features]
            labels.append(replace(label, features=tuple(features)))
        definition = replace(definition, name=self.name, labels=tuple(labels))
        self._add_advice(definition)
        return definition

    def infer_defaults(self, definition: Definition) -> Definition:
        """Return `definition` with the features that its labels would get with no option."""
        labels = [
            replace(label, features=self._infer_default_features(label))
            for label in definition.labels
        ]
        return replace(definition, labels=tuple(labels))

    def _check_schema_names(self, labels: Sequence[Label], type_names: Sequence[str]) -> None:
        known_labels, known_types = introspection.list_labels_and_types(self.db)
        if not (known_labels := sorted({*known_labels} - _INTERNAL_LABELS)):
            raise InputError(
                f"The database {self.db.name!r} is empty: no node has a label. Load your graph "
                "first, or check NEO4J_URI and NEO4J_DATABASE."
            )
        require_names([label.name for label in labels], known_labels, "No node has this label")
        require_names(type_names, known_types, "No relationship has this type")

    def _sample_properties(self, label: Label) -> _PropertySamples:
        """Sample the values of each property of `label`, except those that hopvec writes."""
        if label.name not in self._samples:
            node_ids = live_graph.list_node_ids(self.db, (label,))
            nodes = introspection.sample_properties(self.db, node_ids)
            all_names = set[str]().union(*nodes) - {LABELS_PROPERTY}
            property_names = sorted(all_names - self._select_output_properties(all_names))
            if len(property_names) > _MAX_PROPERTY_COUNT:
                raise InputError(
                    f"{label.name} nodes have {len(property_names):,} different properties, and "
                    f"the limit is {_MAX_PROPERTY_COUNT:,}. Combine them into lists."
                )
            self._samples[label.name] = {
                property_name: [node.get(property_name) for node in nodes]
                for property_name in property_names
            }
        return self._samples[label.name]

    def _select_output_properties(self, property_names: Iterable[str]) -> set[str]:
        """Return the `property_names` that this or an existing embedding would write."""
        pattern = re.compile(PropertyNames.get_pattern(self.name, *catalog.list_names(self.db)))
        return set(filter(pattern.fullmatch, property_names))

    def _infer_default_features(self, label: Label) -> tuple[Feature, ...]:
        if label.name not in self._default_features:
            features = [
                infer_feature(property_name, values, label=label.name)
                for property_name, values in self._sample_properties(label).items()
            ]
            features = [
                replace(feature, on=False, why="the key")
                if feature.property in label.key_properties
                else feature
                for feature in features
            ]
            self._default_features[label.name] = (*features, *self._infer_label_feature(label))
        return self._default_features[label.name]

    def _infer_label_feature(self, label: Label) -> list[Feature]:
        """Return a feature for the labels that some, but not all, nodes of `label` also have."""
        counts = introspection.count_labels(self.db, live_graph.list_node_ids(self.db, (label,)))
        names = [name for name, count in counts.items() if 1 < count < counts[label.name]]
        if not (names := names[:_MAX_SECONDARY_LABEL_COUNT]):
            return []
        reason = f"secondary labels: {', '.join(names[:_MAX_NAMED_LABEL_COUNT])}"
        if len(names) > _MAX_NAMED_LABEL_COUNT:
            reason += f" and {len(names) - _MAX_NAMED_LABEL_COUNT} more"
        return [
            Feature(
                LABELS_PROPERTY, "categories", why=reason, secondary_labels=tuple(sorted(names))
            )
        ]

    def _assign_features(
        self, labels: list[Label], feature_options: Sequence[str]
    ) -> tuple[Label, ...]:
        label_names = [label.name for label in labels]
        profiled_labels, known_names = [], set[str]()
        unmatched_options = dict.fromkeys(feature_options)
        for label in labels:
            requested = resolve_properties(label.name, feature_options, label_names)
            features = []
            for feature in self._infer_default_features(label):
                known_names.add(feature.property)
                if feature.property in requested:
                    unmatched_options.pop(requested[feature.property], None)
                    feature = (
                        feature if feature.on else self._request_feature(label, feature.property)
                    )
                elif feature_options and feature.property not in label.key_properties:
                    feature = replace(feature, on=False, why=NOT_REQUESTED_REASON)
                features.append(feature)
            profiled_labels.append(replace(label, features=tuple(features)))
        require_names(unmatched_options, known_names, "No node with those labels has this property")
        return tuple(profiled_labels)

    def _complete_feature(self, label: Label, feature: Feature) -> Feature:
        if not feature.on or feature.secondary_labels:
            return feature
        if self._select_output_properties([feature.property]):
            raise InputError(f"{feature.property!r} is written by hopvec. Set on = false for it.")
        values = self._sample_properties(label).get(feature.property)
        if values is None:
            self.notes.append(f"No sampled {label.name} node has {feature.property!r}.")
            return feature
        if feature.type is None:
            inferred = self._request_feature(label, feature.property)
            return replace(inferred, weight=feature.weight, case_sensitive=feature.case_sensitive)
        if not feature.why and feature.format is None:  # the user wrote it, with a type only
            inferred = infer_feature(feature.property, values, is_requested=True)
            if inferred.type == feature.type:
                feature = replace(feature, format=inferred.format, units=inferred.units)
        if unreadable := describe_unreadable(feature, values):
            self.notes.append(f"{label.name}.{feature.property} as a {feature.type}: {unreadable}.")
        return feature

    def _request_feature(self, label: Label, property_name: str) -> Feature:
        values = self._sample_properties(label)[property_name]
        feature = infer_feature(property_name, values, is_requested=True, label=label.name)
        if not feature.on:
            raise InputError(
                f"{label.name}.{property_name} cannot be used: {feature.why}. Leave it out."
            )
        return feature

    def _add_advice(self, definition: Definition) -> None:
        if not definition.relationships and not (
            definition.other_relationships
            and introspection.list_relationship_types(self.db, definition.labels)
        ):
            self.notes.append(
                "No relationships join these labels, so only properties will count. To use "
                "adjacent nodes too, add their labels with `context=`."
            )
