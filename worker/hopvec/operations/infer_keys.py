"""Choose the key of each label, from the options of `create` or from the constraints."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hopvec.definition import Label
from hopvec.errors import InputError
from hopvec.operations.create_options import resolve_properties
from hopvec.store import indexes, introspection
from hopvec.store.database import Database
from hopvec.store.graphs import live_graph
from hopvec.store.indexes import KeyIndex
from hopvec.utils.validation import require_names


def assign_keys(db: Database, labels: Sequence[Label], key_options: Sequence[str]) -> list[Label]:
    """Give each label its requested key, or else the unique one that most of its nodes have.

    Raises:
        InputError: If one of `key_options` is the key of no label.
    """
    all_indexes, label_names = indexes.list_key_indexes(db), [label.name for label in labels]
    keyed_labels, unmatched_options = [], dict.fromkeys(key_options)
    for label in labels:
        key_indexes = _select_covering_indexes(db, label, all_indexes)
        constraints = [index.properties for index in key_indexes if index.unique]
        requested = resolve_properties(label.name, key_options, label_names)
        variants = {
            properties: _build_keyed_label(db, label, properties)
            for properties in [*((key,) for key in requested), *constraints]
        }
        max_count = max((count for _, count in variants.values()), default=0)
        # An unqualified key may be another label's, and occur here on nodes that have both.
        threshold = max_count // 2 if len(labels) > 1 else 0
        matched_keys = [
            key
            for key, option in requested.items()
            if variants[key,][1] > (threshold if option == key else 0)
        ]
        for key in matched_keys:
            unmatched_options.pop(requested[key], None)
        if matched_keys:
            qualified_keys = [key for key in matched_keys if requested[key] != key]
            is_composite = len(labels) == 1 or set(matched_keys) in map(set, constraints)
            properties = tuple(qualified_keys or matched_keys[: None if is_composite else 1])
        else:
            best_constraints = (key for key in constraints if variants[key][1] == max_count > 0)
            properties = next(best_constraints, ())
        if properties:
            label = (variants.get(properties) or _build_keyed_label(db, label, properties))[0]
            index = next((index for index in key_indexes if index.covers_key(label)), None)
            label = replace(
                label, key_label=index.label if index and index.label != label.name else None
            )
        keyed_labels.append(label)
    for option in unmatched_options:
        node_ids = live_graph.list_node_ids(db, tuple(labels))
        known_names = set[str]().union(*introspection.sample_properties(db, node_ids))
        require_names([option], known_names - {option}, "No node with those labels has this key")
    return keyed_labels


def check_key(db: Database, label: Label) -> Iterator[str]:
    """Yield notes for the user on the key of `label`.

    Raises:
        InputError: If no node has the key, or two nodes share a value of it.
    """
    if label.key is None:
        yield (
            f"{label.name} has no uniqueness constraint, so its key is the element id, and a "
            "re-import would change its samples. To name a key, use `keys=`."
        )
        return
    (node_count,) = live_graph.count_nodes_by_label(db, (label,))
    keyed_count = introspection.count_nodes_with_key(db, label)
    if not keyed_count:
        raise InputError(f"No {label.name} node has the key {label.key_name!r}. Name another.")
    if keyed_count < node_count:
        yield (
            f"{node_count - keyed_count:,} {label.name} nodes have no {label.key_name}, and are "
            "left out."
        )
    index = indexes.find_key_index(indexes.list_key_indexes(db), label)
    if not (index and index.unique) and (duplicate := introspection.find_duplicate_key(db, label)):
        duplicate_key, duplicate_count = duplicate
        raise InputError(
            f"{duplicate_count:,} {label.name} nodes share the {label.key_name} {duplicate_key!r}, "
            "and a key must be unique. Correct them, or name another key with `keys=`. Several "
            "properties of one label form a composite key."
        )
    if not index:
        yield (
            f"{label.name}.{label.key_name} has no index, so each search by key scans the label. "
            f"To add one: {introspection.format_constraint_statement(label)}"
        )


def _select_covering_indexes(
    db: Database, label: Label, all_indexes: list[KeyIndex]
) -> list[KeyIndex]:
    """Return the indexes of `label`, and then those of the labels that all its nodes also have."""
    covering_labels = {label.name}
    if any(
        index.label != label.name and not index.label.startswith("Hopvec") for index in all_indexes
    ):
        counts = introspection.count_labels(db, live_graph.list_node_ids(db, (label,)))
        covering_labels |= {name for name, count in counts.items() if count == counts[label.name]}
    return sorted(
        (index for index in all_indexes if index.label in covering_labels),
        key=lambda index: (index.label != label.name, len(index.properties)),
    )


def _build_keyed_label(
    db: Database, label: Label, properties: tuple[str, ...]
) -> tuple[Label, int]:
    """Return `label` with the key `properties`, and the number of nodes that have that key."""
    keyed_label = replace(label, key=properties if len(properties) > 1 else properties[0])
    count = introspection.count_nodes_with_key(db, keyed_label)
    if len(properties) == 1 and count < live_graph.count_nodes_by_label(db, (label,))[0]:
        list_label = replace(keyed_label, key_is_list=True)
        if (list_count := introspection.count_nodes_with_key(db, list_label)) > 2 * count:
            return list_label, list_count
    return keyed_label, count
