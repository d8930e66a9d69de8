"""Separate what the user chose in a definition from what was inferred."""

import msgspec
from msgspec.structs import replace

from hopvec.definition import Definition, Feature, Label
from hopvec.operations.create_options import CreateOptions
from hopvec.operations.infer_definition import NOT_REQUESTED_REASON

# These fields only make sense together, so overriding one keeps them all.
_ENCODING_FIELDS = "type", "format", "units", "secondary_labels", "model", "prompt"


def extract_options(definition: Definition, options: CreateOptions) -> object:
    """Return a value that is equal for two definitions if `options` could have given both."""
    labels = [
        (
            label.name,
            label.context,
            label.identity,
            label.key if options.keys else None,
            {feature.property for feature in label.inputs if options.features},
        )
        for label in definition.labels
    ]
    relationships = {
        (relationship.type, relationship.directed, relationship.weight)
        for relationship in definition.relationships
        if options.relationships or relationship.directed or relationship.weight
    }
    has_expected_features = bool(options.features) or _accepts_new_properties(definition)
    return labels, relationships, definition.trigger, has_expected_features


def merge_overrides(
    definition: Definition, previous_inferred: Definition | None, inferred: Definition
) -> Definition:
    """Return the features of `inferred` with the user's overrides, in the rest of `definition`.

    An override is a difference between `definition` and `previous_inferred`. Without the latter,
    every listed feature stays as it is. A property that no node has any longer is removed.
    """
    previous_labels = (
        {label.name: label for label in previous_inferred.labels} if previous_inferred else {}
    )
    labels = []
    for label, inferred_label in zip(definition.labels, inferred.labels, strict=True):
        previous_label = previous_labels.get(label.name)
        features = _merge_features(
            label, previous_label, inferred_label, _accepts_new_properties(definition)
        )
        labels.append(replace(label, features=features))
    return replace(definition, labels=tuple(labels))


def _accepts_new_properties(definition: Definition) -> bool:
    # Format 1 recorded `--feature` only in the reasons.
    return definition.other_properties and not any(
        feature.why == NOT_REQUESTED_REASON
        for label in definition.labels
        for feature in label.features
    )


def _merge_features(
    label: Label, previous_label: Label | None, inferred_label: Label, accepts_new: bool
) -> tuple[Feature, ...]:
    current = {feature.property: feature for feature in label.features}
    previous = {
        feature.property: feature for feature in (previous_label.features if previous_label else ())
    }
    features = []
    for inferred in inferred_label.features:
        name = inferred.property
        if name in current:
            features.append(_merge_feature(current[name], previous.get(name), inferred))
        elif name not in previous and accepts_new:
            features.append(inferred)
    # An override must outlast a time in which no sampled node has its property.
    inferred_names = {feature.property for feature in inferred_label.features}
    features += [
        feature
        for name, feature in current.items()
        if name not in inferred_names and not feature.on and feature != previous.get(name)
    ]
    if not accepts_new:
        features = [
            feature if feature.on == current[feature.property].on else current[feature.property]
            for feature in features
        ]
    return tuple(features)


def _merge_feature(current: Feature, previous: Feature | None, inferred: Feature) -> Feature:
    if previous is None:
        return current
    fields, previous_fields = msgspec.structs.asdict(current), msgspec.structs.asdict(previous)
    overridden = {name for name in fields if fields[name] != previous_fields[name]} - {"why"}
    if not overridden.isdisjoint(_ENCODING_FIELDS) or (current.on and inferred.type is None):
        overridden.update(_ENCODING_FIELDS, ["on"])
    if "on" in overridden:
        overridden.add("why")
    return replace(inferred, **{name: fields[name] for name in overridden})
