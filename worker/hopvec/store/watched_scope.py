"""What the trigger of an embedding watches: all that its definition or a live version reads."""

from collections.abc import Sequence

import msgspec

from hopvec.definition import Definition, Label, Relationship


class WatchedScope(msgspec.Struct, frozen=True):
    """The field names are stored. Format 1 lacks the fields that have defaults.

    Attributes:
        inputs: The properties of each of `topology.labels`.
        weights: The properties of relationships.
        topology: The labels, keys and relationship types. Jobs refer to a label by its index here,
            so none is ever removed.
        secondary_labels: The labels that are features.
    """

    inputs: list[list[str]]
    weights: list[str]
    topology: Definition | None = None
    secondary_labels: list[str] = []

    def get_topology(self) -> Definition:
        """Return `topology`, which `EmbeddingRecord.watched` has filled in for format 1."""
        assert self.topology is not None
        return self.topology

    def add_definition(self, definition: Definition) -> WatchedScope:
        """Return the scope that also covers `definition`."""
        previous = self.get_topology()
        topology = merge_topologies([previous, definition])
        inputs = dict(zip((label.name for label in previous.labels), self.inputs, strict=True))
        secondary_labels = set(self.secondary_labels)
        for label in definition.labels:
            names = [feature.property for feature in label.inputs if not feature.secondary_labels]
            inputs[label.name] = sorted({*inputs.get(label.name, ()), *names})
            secondary_labels.update(*(feature.secondary_labels for feature in label.inputs))
        weights = {str(relationship.weight) for relationship in definition.weighted_relationships}
        return WatchedScope(
            [inputs[label.name] for label in topology.labels],
            sorted(weights.union(self.weights)),
            topology,
            sorted(secondary_labels),
        )


def build_watched_scope(
    definitions: Sequence[Definition], previous: WatchedScope | None = None
) -> WatchedScope:
    """Return the scope that covers `definitions`, with the labels of `previous` first."""
    labels = (previous.get_topology() if previous else definitions[0]).labels
    topology = Definition(definitions[0].name, labels, other_relationships=False)
    scope = WatchedScope([[] for _ in labels], [], topology)
    for definition in definitions:
        scope = scope.add_definition(definition)
    return scope


def merge_topologies(definitions: Sequence[Definition]) -> Definition:
    """Return a definition with only the labels, keys and types of all `definitions`."""
    labels: dict[str, Label] = {}
    for label in (label for definition in definitions for label in definition.labels):
        labels.setdefault(
            label.name, Label(label.name, label.key, label.context, key_is_list=label.key_is_list)
        )
    has_all_types = any(definition.other_relationships for definition in definitions)
    type_names = {
        relationship.type
        for definition in definitions
        for relationship in definition.relationships
        if not has_all_types
    }
    relationships = tuple(map(Relationship, sorted(type_names)))
    return Definition(definitions[0].name, tuple(labels.values()), relationships, has_all_types)
