"""Sampled blocks, compared with brute-force computation trees."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from hopvec.sampling.blocks import sample_blocks
from tests.unit.sampling.support import (
    ReferenceGraph,
    edge_sets,
    fanout_lists,
    node_ids,
    to_int_array,
)


@given(edge_sets, fanout_lists, st.lists(node_ids, min_size=1, unique=True))
def test_sample_is_independent_of_batch(edges, fanouts, batch):
    graph = ReferenceGraph(edges)
    input_ids, blocks = sample_blocks(graph, to_int_array(batch), fanouts, 0)
    trees = [(node, 0, False) for node in input_ids.tolist()]
    for block in blocks:
        trees = [
            tuple(trees[row] for row in (root_row, *block.neighbor_index[start:stop]))
            for root_row, (start, stop) in zip(
                block.root_index, pairwise(block.indptr), strict=True
            )
        ]
    assert trees == [graph.build_computation_tree(node, fanouts) for node in batch]
