"""From change jobs to the nodes whose vectors they affect."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from hopvec.definition import Definition, Label
from hopvec.graph.arrays import Int64Array
from hopvec.sampling.bottom_k import hash_members
from hopvec.sampling.invalidation import (
    Changes,
    ReceptiveField,
    TraversalLimitError,
    find_affected_nodes,
)
from hopvec.store.graphs.live_graph import LiveGraph
from hopvec.store.jobs import ChangeJob, SnapshotJob


def merge_changes(
    jobs: Sequence[ChangeJob | SnapshotJob],
    watched_labels: Sequence[Label],
    definition: Definition,
    graph: LiveGraph,
) -> Changes:
    """Return the changes of all `jobs`, each pair with every hash that its neighbor may have had.

    Those are the hash at the commit, those from before a change of key, and the present one. A key
    can change in a transaction that overlaps the relationship's, and then neither trigger sees the
    other's change.

    Args:
        watched_labels: The labels to which the indices in `jobs` refer.
        definition: The version's, with which `graph` reads.
    """
    recorded = [pair for job in jobs for pair in _iterate_keyed_pairs(job, len(watched_labels))]
    recorded_ids, label_indices, keys = zip(*recorded, strict=True) if recorded else ((), (), ())
    endpoint_ids = np.array([node for job in jobs for node in job.sources + job.targets], np.int64)
    neighbor_ids = np.array([node for job in jobs for node in job.targets + job.sources], np.int64)
    unique_ids, rows = np.unique(neighbor_ids, return_inverse=True)
    neighbors = graph.get_adjacency(unique_ids)
    is_member = neighbors.is_member[rows]
    changed_ids = [node for job in jobs for node in job.changed]
    if center_ids := [node for job in jobs if job.with_neighbors for node in job.changed]:
        changed_ids += graph.find_adjacent_members(center_ids)
    if uncertain_prefixes := _find_uncertain_prefixes(watched_labels, definition.labels):
        labeled_keys = [key for job in jobs for key in job.target_keys + job.source_keys]
        changed_ids += [
            node
            for node, labeled_key in zip(endpoint_ids.tolist(), labeled_keys, strict=True)
            if labeled_key.partition(":")[0] in uncertain_prefixes
        ]
    planned_ids = [node for job in jobs for node in job.endpoint_ids]
    planned_hashes = [value for job in jobs for value in job.neighbor_hashes]
    return Changes(
        node_ids=np.array(changed_ids, np.int64),
        endpoint_ids=np.concatenate(
            [endpoint_ids[is_member], np.array([*recorded_ids, *planned_ids], np.int64)]
        ),
        neighbor_hashes=np.concatenate(
            [
                neighbors.root_hashes[rows][is_member],
                hash_members(watched_labels, np.array(label_indices, np.int64), keys),
                np.array(planned_hashes, np.int64).view(np.uint64),
            ]
        ),
    )


def _find_uncertain_prefixes(watched_labels: Sequence[Label], labels: Sequence[Label]) -> set[str]:
    """Return the label indices in a job, as text, whose node a version may know by another label.

    The trigger records a node under the first of `watched_labels` that it has, and a version with
    other context `labels` may use a later one. The other end of such a pair counts as changed.
    """
    watched_names, names = (
        [label.name for label in watched_labels],
        [label.name for label in labels],
    )
    if names == watched_names[: len(names)]:
        return set()
    prefixes = {""}  # a node that lacks the key of its first watched label
    for index, name in enumerate(watched_names):
        preceding_names = names[: names.index(name)] if name in names else names
        if not set(preceding_names) <= set(watched_names[:index]):
            prefixes.add(str(index))
    return prefixes


def _iterate_keyed_pairs(
    job: ChangeJob | SnapshotJob, label_count: int
) -> Iterator[tuple[int, int, str]]:
    """Yield each endpoint with a label index and key that its neighbor has or had."""
    former_keys: dict[int, list[str]] = defaultdict(list)
    for node_id, key in zip(job.former_ids, job.former_keys, strict=True):
        former_keys[node_id].append(key)
    for endpoint_id, neighbor_id, labeled_key in zip(
        job.sources + job.targets,
        job.targets + job.sources,
        job.target_keys + job.source_keys,
        strict=True,
    ):
        if labeled_key:
            label_index, _, key = labeled_key.partition(":")
            yield endpoint_id, int(label_index), key
        for key in former_keys.get(neighbor_id, ()):
            yield from ((endpoint_id, index, key) for index in range(label_count))


def find_dirty_nodes(
    graph: LiveGraph,
    changes: Changes,
    definition: Definition,
    receptive_field: ReceptiveField,
    traversal_limit: float,
) -> Int64Array | None:
    """Return the nodes to write, or None if finding them would read over `traversal_limit` nodes.

    Context nodes are left out, unless they changed themselves and so may hold a stale vector.
    """
    try:
        dirty_ids = find_affected_nodes(graph, changes, receptive_field, traversal_limit)
    except TraversalLimitError:
        return None
    if definition.labels == definition.embedded_labels:
        return dirty_ids
    (nodes,) = graph.read_nodes([dirty_ids], with_values=False)
    is_embedded = nodes.labels < len(definition.embedded_labels)
    return dirty_ids[is_embedded | np.isin(dirty_ids, changes.node_ids)]
