"""Dirty sets, compared with brute-force computation trees before and after a change."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopvec.sampling.invalidation import (
    Changes,
    ReceptiveField,
    TraversalLimitError,
    find_affected_nodes,
    find_dirty_sets,
)
from tests.unit.sampling.support import (
    NODE_COUNT,
    ReferenceGraph,
    edge_sets,
    fanout_lists,
    hash_nodes,
    make_star,
    node_ids,
    node_pairs,
    to_int_array,
)


def make_changes(changed_nodes, toggled_edges=()):
    endpoints = [node for edge in toggled_edges for node in edge]
    neighbors = [node for edge in toggled_edges for node in reversed(edge)]
    return Changes(to_int_array(changed_nodes), to_int_array(endpoints), hash_nodes(neighbors))


@pytest.mark.parametrize("degree_cap", [0, 1, 2, 3])
@given(edge_sets, st.sets(node_pairs, max_size=3), st.sets(node_ids, max_size=2), fanout_lists)
def test_dirty_sets_match_brute_force(degree_cap, edges, toggled_edges, changed_nodes, fanouts):
    old_graph, new_graph = ReferenceGraph(edges), ReferenceGraph(edges ^ toggled_edges)
    changes = make_changes(changed_nodes, toggled_edges)
    arguments = new_graph, changes, ReceptiveField(fanouts, degree_cap, 0), NODE_COUNT
    dirty_lists = [dirty_ids.tolist() for dirty_ids in find_dirty_sets(*arguments)]
    assert len(dirty_lists) == len(fanouts) + 1
    for depth, dirty_ids in enumerate(dirty_lists):
        expected_ids = {
            node
            for node in range(NODE_COUNT)
            if old_graph.build_computation_tree(node, fanouts[:depth], degree_cap)
            != new_graph.build_computation_tree(node, fanouts[:depth], degree_cap, changed_nodes)
        }
        assert dirty_ids == sorted(set(dirty_ids))
        # The old degrees are unknown, so with a degree cap the sets are conservative.
        assert set(dirty_ids) >= expected_ids if degree_cap else set(dirty_ids) == expected_ids
    assert all(set(inner) <= set(outer) for inner, outer in pairwise(dirty_lists))
    assert find_affected_nodes(*arguments).tolist() == dirty_lists[-1]


def test_dirty_sets_grow_by_one_hop_per_layer():
    path_graph = ReferenceGraph(pairwise(range(6)))
    dirty_sets = find_dirty_sets(path_graph, make_changes([0]), ReceptiveField([2, 2], 0, 0))
    assert [dirty_ids.tolist() for dirty_ids in dirty_sets] == [[0], [0, 1], [0, 1, 2]]


def test_traversal_over_limit_raises():
    with pytest.raises(TraversalLimitError):
        find_affected_nodes(make_star(49), make_changes([0]), ReceptiveField([2, 2], 0, 0), 20)
