"""Coalesce the parallel relationships between two nodes into one edge."""

import numpy as np

from hopvec.definition import Definition
from hopvec.graph.arrays import Float32Array, Float64Array, Int64Array, UInt64Array
from hopvec.graph.types import EdgeAttributes

_MAX_RELATIVE_WEIGHT = 1e6  # times the median weight of the relationship's type


def coalesce_edges(
    definition: Definition, pairs: Int64Array, codes: Int64Array, weights: Float64Array
) -> tuple[Int64Array, EdgeAttributes]:
    """Return the sorted distinct `pairs`, and the attributes of the edge of each.

    Args:
        pairs: [relationships]. An integer that identifies each relationship's two nodes.
        codes: [relationships]. Twice the index of the type in `definition.relationships`, plus 1
            if the relationship is incoming. Unlisted types have the index after the last. It may
            be empty unless `definition.has_edge_attributes`.
        weights: [relationships]. The stored weights, with NaN for a missing one. It may be empty
            if no type is weighted.
    """
    if not definition.has_edge_attributes:
        pairs = np.sort(pairs)
        return pairs[_find_run_starts(pairs)], EdgeAttributes()
    order = np.argsort(pairs)
    starts, codes = _find_run_starts(pairs[order]), codes[order]
    edge_types = edge_weights = None
    if len(definition.edge_types) > 1:
        edge_types = np.bitwise_or.reduceat(_build_type_masks(definition)[codes], starts)
    if definition.weighted_relationships:
        edge_weights = _sum_weights(definition, codes // 2, weights[order], starts)
    return pairs[order[starts]], EdgeAttributes(edge_types, edge_weights)


def _find_run_starts(sorted_values: Int64Array) -> Int64Array:
    is_start = np.ones(len(sorted_values), bool)
    is_start[1:] = sorted_values[1:] != sorted_values[:-1]
    return np.flatnonzero(is_start)


def _build_type_masks(definition: Definition) -> UInt64Array:
    """Return the edge type bit of each code. The two codes of unlisted types have none."""
    masks_by_type = {edge_type: 1 << bit for bit, edge_type in enumerate(definition.edge_types)}
    masks = [
        masks_by_type.get((relationship, is_incoming and relationship.directed), 0)
        for relationship in definition.relationships
        for is_incoming in (False, True)
    ]
    return np.array([*masks, 0, 0], np.uint64)


def _sum_weights(
    definition: Definition, type_indices: Int64Array, weights: Float64Array, starts: Int64Array
) -> Float32Array:
    """Sum each edge's relative weights. Its relationships of unweighted types add 1 in total."""
    relationships = definition.relationships
    medians = np.array([*(relationship.usual_weight for relationship in relationships), 1])
    has_weight = np.array([*(bool(relationship.weight) for relationship in relationships), False])
    is_weighted = has_weight[type_indices]
    with np.errstate(over="ignore"):
        relative_weights = np.where(np.isfinite(weights), weights / medians[type_indices], 1)
    factors = np.array([*(relationship.relative_weight or 1 for relationship in relationships), 1])
    relative_weights = relative_weights.clip(0, _MAX_RELATIVE_WEIGHT) * factors[type_indices]
    sums = np.add.reduceat(relative_weights * is_weighted, starts)
    return np.asarray(sums + np.logical_or.reduceat(~is_weighted, starts), np.float32)
