"""An in-memory copy of the graph's topology, for jobs that cover much of the graph."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from hopvec.definition import Definition
from hopvec.graph.arrays import Int64Array, UInt64Array, split_into_batches
from hopvec.graph.csr import concatenate_ranges, counts_to_indptr
from hopvec.graph.types import NOT_A_MEMBER, Adjacency, NodeBatch
from hopvec.sampling.bottom_k import hash_members
from hopvec.sampling.coalesce import coalesce_edges
from hopvec.sampling.invalidation import Changes
from hopvec.store.database import Database
from hopvec.store.graphs.live_graph import LiveGraph, list_node_ids
from hopvec.utils.concurrency import map_concurrently
from hopvec.utils.progress import Progress, ignore_progress
from hopvec_cypher import cypher

_READ_BATCH_SIZE = 5000  # decoding a result blocks every other thread
_PROGRESS_PHASE = "Reading the graph"


class Snapshot:
    """A `Graph` that holds key hashes and a CSR adjacency, and reads properties on demand.

    Neo4j has no snapshot isolation, so a key can change between two reads. A sample then combines
    an old key with a newer relationship, a state that no job from the trigger describes.
    `read_nodes` detects such concurrent key changes, and `take_rekeyed_changes` reports them.
    """

    def __init__(
        self, db: Database, definition: Definition, progress: Progress = ignore_progress
    ) -> None:
        self._labels = definition.labels
        self._live_graph = LiveGraph(db, definition)
        self._rekeyed_ids: list[Int64Array] = []
        self._read_members(list_node_ids(db, definition.labels), progress)
        self._read_relationships(db, definition, progress)

    @property
    def member_ids(self) -> Int64Array:
        """The sorted ids of all members."""
        return self._ids

    def get_labels(self, nodes: Int64Array) -> Int64Array:
        """Return the index in `Definition.labels` of the label of each of the members `nodes`."""
        return self._label_indices[self._find_rows(nodes)]

    @property
    def embedded_ids(self) -> Int64Array:
        """The sorted ids of the members that should have a vector."""
        return self._ids[self._label_indices < sum(not label.context for label in self._labels)]

    def get_adjacency(self, nodes: Int64Array) -> Adjacency:
        """Return the neighbors of each of `nodes`. A non-member has none."""
        rows = self._find_rows(nodes)
        degrees = self._indptr[rows + 1] - self._indptr[rows]
        entries = concatenate_ranges(self._indptr[rows], degrees)
        neighbor_rows = self._neighbor_rows[entries]
        return Adjacency(
            rows < len(self._ids),
            self._hashes[rows],
            counts_to_indptr(degrees),
            self._ids[neighbor_rows],
            self._hashes[neighbor_rows],
            self._edge_attributes[entries],
        )

    def get_degrees(self, nodes: Int64Array, cap: int) -> Int64Array:
        """Return the number of distinct neighbors of each of `nodes`, up to `cap`."""
        rows = self._find_rows(nodes)
        return (self._indptr[rows + 1] - self._indptr[rows]).clip(max=cap)

    def read_nodes(
        self, batches: Iterable[Int64Array], *, with_values: bool = True
    ) -> Iterator[NodeBatch]:
        """Yield each batch as the database holds it now, and record the nodes that were rekeyed."""
        for batch in self._live_graph.read_nodes(batches, with_values=with_values):
            current_hashes = hash_members(self._labels, batch.labels, batch.keys)
            rows = self._find_rows(batch.ids)
            is_rekeyed = (batch.labels == NOT_A_MEMBER) | (current_hashes != self._hashes[rows])
            self._rekeyed_ids.append(batch.ids[is_rekeyed & (rows < len(self._ids))])
            yield batch

    def recheck_keys(self) -> None:
        """Read every key again, so that `take_rekeyed_changes` covers all members."""
        for _ in self.read_nodes(
            split_into_batches(self._ids, _READ_BATCH_SIZE), with_values=False
        ):
            pass

    def take_rekeyed_changes(self) -> Changes | None:
        """Return and clear the concurrent key changes detected so far, or None without any."""
        batches, self._rekeyed_ids = self._rekeyed_ids, []
        if not any(map(len, batches)):
            return None
        node_ids = np.unique(np.concatenate(batches))
        adjacency = self.get_adjacency(node_ids)
        return Changes(
            node_ids,
            adjacency.neighbor_ids,
            np.repeat(adjacency.root_hashes, np.diff(adjacency.indptr)),
        )

    def _find_rows(self, nodes: Int64Array) -> Int64Array:
        """Return the row of each node. All non-members share one last row, with no neighbors."""
        rows = np.searchsorted(self._ids, nodes)
        is_member = rows < len(self._ids)
        is_member[is_member] = self._ids[rows[is_member]] == nodes[is_member]
        return np.where(is_member, rows, len(self._ids))

    def _read_members(self, candidate_ids: Int64Array, progress: Progress) -> None:
        label_indices = np.empty(len(candidate_ids), np.int64)
        hashes = np.empty(len(candidate_ids), np.uint64)
        read_count = 0
        for batch in self._live_graph.read_nodes(
            split_into_batches(candidate_ids, _READ_BATCH_SIZE), with_values=False
        ):
            rows = slice(read_count, read_count := read_count + len(batch.ids))
            label_indices[rows] = batch.labels
            hashes[rows] = hash_members(self._labels, batch.labels, batch.keys)
            progress(_PROGRESS_PHASE, read_count, 2 * len(candidate_ids))
        is_member = label_indices != NOT_A_MEMBER
        self._ids: Int64Array = candidate_ids[is_member]
        self._label_indices: Int64Array = label_indices[is_member]
        self._hashes: UInt64Array = np.append(hashes[is_member], np.uint64(0))

    def _read_relationships(self, db: Database, definition: Definition, progress: Progress) -> None:
        statement = cypher("graph/read_outgoing_edges", definition=definition)
        member_count = len(self._ids)

        def read_edges(ids: Int64Array) -> tuple[Any, ...]:
            row = db.fetch_row(statement, ids=ids)
            endpoint_ids = np.array([row["sources"], row["targets"]], np.int64)
            sources, targets = self._find_rows(endpoint_ids)
            valid_entries = np.flatnonzero((targets < member_count) & (sources != targets))
            sources, targets = sources[valid_entries], targets[valid_entries]
            codes, weights = np.array(row["codes"], np.int64), np.array(row["weights"], float)
            codes = codes[valid_entries] if len(codes) else codes
            weights = weights[valid_entries] if len(weights) else weights
            forward, reverse = sources * member_count + targets, targets * member_count + sources
            return (
                np.concatenate([forward, reverse]),
                np.concatenate([codes, codes + 1]),
                np.concatenate([weights, weights]),
            )

        parts = []
        for part in map_concurrently(
            read_edges, split_into_batches(self._ids, _READ_BATCH_SIZE) or [self._ids]
        ):
            parts.append(part)
            read_count = min(member_count, len(parts) * _READ_BATCH_SIZE)
            progress(_PROGRESS_PHASE, member_count + read_count, 2 * member_count)
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        del parts
        pairs, self._edge_attributes = coalesce_edges(definition, *columns)
        self._indptr: Int64Array = np.searchsorted(
            pairs, np.arange(member_count + 2) * member_count
        )
        self._neighbor_rows = (pairs % max(member_count, 1)).astype(
            np.min_scalar_type(-member_count)
        )
