"""Infer the relationship types of a definition, and the scale of their weights."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hopvec.definition import MAX_EDGE_TYPES, Definition, Label, Relationship
from hopvec.errors import InputError
from hopvec.operations.create_options import CreateOptions, resolve_properties
from hopvec.store import catalog, introspection
from hopvec.store.database import Database
from hopvec.utils.validation import require_names

_MIN_RELATIVE_WEIGHT, _MAX_RELATIVE_WEIGHT = 1e-6, 1e6


def infer_relationships(
    db: Database, labels: tuple[Label, ...], options: CreateOptions
) -> tuple[Relationship, ...]:
    """Return the types of `options`, or else those that now join nodes of `labels`.

    Raises:
        InputError: If a directed type or a weight of `options` matches no relationship.
    """
    type_names = list(options.relationships) or introspection.list_relationship_types(db, labels)
    require_names(
        options.directed, type_names, "No relationship between those labels has this type"
    )
    if not options.relationships:  # the model does not distinguish the rarest types
        type_names.sort(key=lambda type_name: type_name not in options.directed)
        limit = MAX_EDGE_TYPES - len(options.directed)
        type_names = sorted(type_names[:limit]) + sorted(type_names[limit:])
    relationships, counts, unmatched_options = [], [], dict.fromkeys(options.weights)
    for type_name in type_names:
        relationship, count = Relationship(type_name, directed=type_name in options.directed), 0
        requested = resolve_properties(type_name, options.weights, type_names)
        for property_name, option in requested.items():
            median, count = introspection.get_median_weight(db, type_name, property_name)
            if median:
                relationship = replace(relationship, weight=property_name, usual_weight=median)
                unmatched_options.pop(option, None)
                break
        relationships.append(relationship)
        counts.append(count)
    if unmatched_options:
        raise make_weight_error(next(iter(unmatched_options)))
    return balance_weights(relationships, counts)


def add_default_types(db: Database, definition: Definition) -> Definition:
    """Return `definition` with the types that count by default listed too, and no others counting.

    For an existing embedding, those are the types that count already.
    """
    if embeddings := catalog.list_embeddings(db, definition.name):
        stored = embeddings[0].definition
        if stored.other_relationships:
            return definition
        type_names = [relationship.type for relationship in stored.relationships]
    else:
        type_names = sorted(introspection.list_relationship_types(db, definition.labels))
    listed_names = {relationship.type for relationship in definition.relationships}
    added = (Relationship(name) for name in type_names if name not in listed_names)
    relationships = (*definition.relationships, *added)
    return replace(definition, relationships=relationships, other_relationships=False)


def balance_weights(
    relationships: Sequence[Relationship], counts: Sequence[int]
) -> tuple[Relationship, ...]:
    """Put the types that share a weight property on one scale, on which a typical weight is 1.

    Args:
        counts: The number of weighted relationships of each type.
    """
    balanced, indices_by_property = list(relationships), defaultdict(list)
    for index, relationship in enumerate(relationships):
        if relationship.weight:
            indices_by_property[relationship.weight].append(index)
    for indices in indices_by_property.values():
        medians = np.array([relationships[index].usual_weight for index in indices])
        common_median = np.quantile(
            medians, 0.5, weights=np.take(counts, indices), method="inverted_cdf"
        )
        ratios = (medians / common_median).clip(_MIN_RELATIVE_WEIGHT, _MAX_RELATIVE_WEIGHT)
        for index, ratio in zip(indices, ratios.tolist(), strict=True):
            balanced[index] = replace(
                balanced[index], relative_weight=None if ratio == 1 else ratio
            )
    return tuple(balanced)


def make_weight_error(option: str) -> InputError:
    """Return the error for a weight property that no relationship has."""
    return InputError(f"No relationship has a positive number in {option!r}. Name another weight.")
