"""Describe how two definitions differ."""

from hopvec.definition import Definition, Feature


def describe_changes(previous: Definition, definition: Definition) -> list[str]:
    """Return a line for each input, identity, label or type that only one of the two reads."""
    previous_inputs, inputs = _index_inputs(previous), _index_inputs(definition)
    changes = [f"No longer reads {name}." for name in previous_inputs if name not in inputs]
    for name, feature in inputs.items():
        previous_feature = previous_inputs.get(name)
        reason = f": {feature.why}" if feature and feature.why else ""
        if name not in previous_inputs:
            changes.append(f"Now reads {name}{reason}.")
        elif _get_encoding(feature) != _get_encoding(previous_feature):
            changes.append(f"Reads {name} differently{reason}.")
    return changes


def _index_inputs(definition: Definition) -> dict[str, Feature | None]:
    inputs: dict[str, Feature | None] = {}
    for label in definition.labels:
        inputs[f"the label {label.name}"] = None
        if label.identity:
            inputs[f"the identities of {label.name}"] = None
        inputs |= {f"{label.name}.{feature.property}": feature for feature in label.inputs}
    inputs |= dict.fromkeys(
        f"{relationship.type} relationships" for relationship in definition.relationships
    )
    if definition.other_relationships:
        inputs["relationships of any other type"] = None
    return inputs


def _get_encoding(feature: Feature | None) -> object:
    return feature and (
        feature.type,
        feature.format,
        feature.units,
        feature.secondary_labels,
        feature.model,
        feature.weight,
    )
