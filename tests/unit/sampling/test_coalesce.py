"""Coalescing of parallel relationships."""

from math import nan

import numpy as np

from hopvec.definition import Definition, Label, Relationship
from hopvec.sampling.coalesce import coalesce_edges


def test_parallel_relationships_become_one_edge():
    types = (Relationship("R", weight="w", usual_weight=2), Relationship("S", directed=True))
    definition = Definition("d", (Label("N"),), types)
    rows = [(5, 0, 3), (5, 1, 1), (3, 2, nan), (3, 3, nan), (3, 0, nan), (9, 4, nan), (7, 0, -1)]
    pairs, codes, weights = map(np.array, zip(*rows, strict=True))
    distinct_pairs, edge_attributes = coalesce_edges(definition, pairs, codes, weights)
    assert distinct_pairs.tolist() == [3, 5, 7, 9]
    assert edge_attributes.edge_types.tolist() == [0b111, 0b001, 0b001, 0]
    assert edge_attributes.weights.tolist() == [2, 2, 0, 1]
