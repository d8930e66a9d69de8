"""The current graph, read from the database on demand, one hop at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from hopvec.definition import Definition, Label
from hopvec.graph.arrays import Int64Array, split_into_batches
from hopvec.graph.csr import counts_to_indptr
from hopvec.graph.types import Adjacency, NodeBatch
from hopvec.sampling.bottom_k import hash_members
from hopvec.sampling.coalesce import coalesce_edges
from hopvec.store.database import Database
from hopvec.utils.concurrency import map_concurrently
from hopvec_cypher import cypher

_ADJACENCY_BATCH_SIZE = 500
_PROPERTY_BATCH_SIZE = 10_000


def count_nodes_by_label(db: Database, labels: tuple[Label, ...]) -> list[int]:
    """Return the number of nodes with each of `labels`, from the count store."""
    return list(db.fetch_row(cypher("graph/count_by_label", labels=labels))["counts"])


def list_node_ids(db: Database, labels: tuple[Label, ...]) -> Int64Array:
    """Return the sorted ids of all nodes with one of `labels`."""
    return np.sort(
        np.array(db.fetch_row(cypher("graph/list_node_ids", labels=labels))["ids"], np.int64)
    )


def find_first_nodes(db: Database, labels: tuple[Label, ...], limit: int) -> Int64Array:
    """Return the ids of up to `limit` nodes with one of `labels`."""
    row = db.fetch_row(cypher("graph/find_first_nodes", labels=labels), limit=limit)
    return np.array(row["ids"], np.int64)


def read_property_values(db: Database, node_ids: Int64Array, property_name: str) -> list[Any]:
    """Return the value of `property_name` for each of `node_ids`, with None where it is missing."""
    rows = map_concurrently(
        lambda ids: db.fetch_row(cypher("graph/read_property"), ids=ids, property=property_name),
        split_into_batches(node_ids, _PROPERTY_BATCH_SIZE),
    )
    return [value for row in rows for (value,) in row["values"]]


class LiveGraph:
    """A `Graph` for one job. It caches the adjacency that it reads, and never invalidates it.

    That is safe because any change after the job began is recorded in a later job.
    """

    def __init__(self, db: Database, definition: Definition) -> None:
        self._db = db
        self._definition = definition
        self._row_by_node_id: dict[int, int] = {}
        self._cached_adjacency: Adjacency | None = None

    def get_adjacency(self, nodes: Int64Array) -> Adjacency:
        """Return the neighbors of each of `nodes`, reading only those that are not cached."""
        requested_ids, rows = nodes.tolist(), self._row_by_node_id
        new_ids = [node_id for node_id in dict.fromkeys(requested_ids) if node_id not in rows]
        if new_ids or self._cached_adjacency is None:
            ids = np.array(new_ids, np.int64)
            batches = split_into_batches(ids, _ADJACENCY_BATCH_SIZE) or [ids]
            parts = [] if self._cached_adjacency is None else [self._cached_adjacency]
            parts += map_concurrently(self._fetch_adjacency, batches)
            self._cached_adjacency = Adjacency.concatenate(parts)
            rows.update({node_id: row for row, node_id in enumerate(new_ids, len(rows))})
        return self._cached_adjacency[
            np.array([rows[node_id] for node_id in requested_ids], np.int64)
        ]

    def find_adjacent_members(self, node_ids: list[int]) -> list[int]:
        """Return the members that a relationship of any type connects to one of `node_ids`."""
        statement = cypher("graph/find_adjacent_members", labels=self._definition.labels)
        return list(self._db.fetch_row(statement, lists={"ids": list(set(node_ids))})["ids"])

    def get_degrees(self, nodes: Int64Array, cap: int) -> Int64Array:
        """Return the number of distinct neighbors of each of `nodes`, up to `cap`."""
        statement = cypher("graph/get_degrees", definition=self._definition)
        return np.array(
            self._db.fetch_row(statement, lists={"ids": nodes}, cap=cap)["degrees"], np.int64
        )

    def read_nodes(
        self, batches: Iterable[Int64Array], *, with_values: bool = True
    ) -> Iterator[NodeBatch]:
        """Yield the labels, the keys and, if `with_values`, the input values of each batch."""
        statement = cypher(
            "graph/read_nodes", labels=self._definition.labels, with_values=with_values
        )

        def read_batch(ids: Int64Array) -> NodeBatch:
            row = self._db.fetch_row(statement, lists={"ids": ids})
            return NodeBatch(ids, np.array(row["labels"], np.int64), row["keys"], row["values"])

        return map_concurrently(read_batch, batches)

    def _fetch_adjacency(self, nodes: Int64Array) -> Adjacency:
        definition, labels = self._definition, self._definition.labels
        statement = cypher("graph/get_adjacency", definition=definition)
        row = self._db.fetch_row(statement, lists={"ids": nodes})

        def flatten_column(column: str, dtype: type = np.int64) -> Any:
            return np.fromiter(chain.from_iterable(row[column]), dtype)

        member_rows = np.array(row["rows"], np.int64)
        is_member, root_hashes = np.zeros(len(nodes), bool), np.zeros(len(nodes), np.uint64)
        is_member[member_rows] = True
        root_hashes[member_rows] = hash_members(labels, np.array(row["labels"]), row["keys"])
        # `sources` are indices into `nodes`, and `targets` into `unique_ids`.
        unique_ids, first_entries, targets = np.unique(
            flatten_column("neighborIds"), return_index=True, return_inverse=True
        )
        neighbor_keys = list(chain.from_iterable(row["neighborKeys"]))
        neighbor_hashes = hash_members(labels, flatten_column("neighborLabels"), neighbor_keys)
        sources = np.repeat(member_rows, np.array(list(map(len, row["neighborIds"])), np.int64))
        pairs, edge_attributes = coalesce_edges(
            definition,
            sources * len(unique_ids) + targets,
            flatten_column("codes"),
            flatten_column("weights", float),
        )
        sources, targets = divmod(pairs, max(len(unique_ids), 1))
        return Adjacency(
            is_member,
            root_hashes,
            counts_to_indptr(np.bincount(sources, minlength=len(nodes))),
            unique_ids[targets],
            neighbor_hashes[first_entries[targets]],
            edge_attributes,
        )
