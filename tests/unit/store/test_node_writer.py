"""The batch sizes and the row order of a write window."""

import math
from unittest.mock import Mock

import numpy as np
import pytest

from hopvec.definition import Label
from hopvec.store.contention import Contention, ContentionPolicy
from hopvec.store.database import Database
from hopvec.store.node_writer import NodeUpdate, _Window


def create_window(size, *, hot_count=0, graph_size=0):
    database = Mock(Database)
    database.fetch_row.return_value = {"counts": [graph_size]}
    update = NodeUpdate(
        embedding_name="items",
        template="vectors/erase_outputs",
        template_variables={},
        parameters={},
        properties=[],
        assigns=False,
        removes=True,
        max_batch_size=500,
        labels=(Label("Item", "id"),),
        hot_node_ids=np.arange(hot_count),
    )
    return _Window(database, update, {"ids": np.arange(size)})


def create_contention(pressure=0, max_batch_size=math.inf):
    return Contention(
        ContentionPolicy(),
        pressure=pressure,
        writer_count=0,
        quiescent_fraction=1,
        max_lock_count=1,
        max_batch_size=max_batch_size,
        dormant_lock_counts={},
    )


def test_batch_is_whole_window_without_contention():
    window = create_window(1000)
    assert window.get_batch_size(create_contention()) == 1000
    window.db.fetch_row.assert_not_called()


@pytest.mark.parametrize(("graph_size", "expected_size"), [(0, 15), (1000, 15), (100_000, 158)])
def test_batch_size_grows_with_graph_size(graph_size, expected_size):
    window = create_window(1000, graph_size=graph_size)
    assert window.get_batch_size(create_contention(pressure=4)) == expected_size


@pytest.mark.parametrize(
    ("hot_count", "pressure", "expected_size"),
    [(1, 0, 1000), (2, 0, 500), (160, 0, 62), (1000, 0, 63), (160, 4, 12)],
)
def test_hot_nodes_reduce_batch_size(hot_count, pressure, expected_size):
    window = create_window(1000, hot_count=hot_count, graph_size=100_000)
    assert window.get_batch_size(create_contention(pressure)) == expected_size


def test_bulk_statement_limits_batch_to_one_node():
    assert create_window(1000).get_batch_size(create_contention(max_batch_size=1)) == 1


def test_shuffle_spaces_hot_rows_evenly():
    rows = create_window(1000, hot_count=10).shuffle_rows()
    assert sorted(rows) == list(range(1000)) != rows.tolist()
    assert (rows < 10).reshape(10, 100).sum(axis=1).tolist() == [1] * 10
