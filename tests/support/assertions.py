"""Assertions on stored vectors."""

import numpy as np

MAX_COSINE_DISTANCE = 1e-5


def assert_vectors_current(client, name):
    """Assert that each live version of `name` has nodes, and that `verify` finds none wrong."""
    results = client.verify(name)
    assert results, f"{name} has no live version"
    for result in results:
        assert result.checked > 0, result
        assert result.wrong == 0, result


def compute_cosine_distance(first, second):
    return 1 - np.dot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)


def assert_same_vectors(actual, expected):
    """Assert that two mappings have the same keys, and vectors with the same directions."""
    assert actual.keys() == expected.keys()
    for key, expected_vector in expected.items():
        assert compute_cosine_distance(actual[key], expected_vector) < MAX_COSINE_DISTANCE, key
