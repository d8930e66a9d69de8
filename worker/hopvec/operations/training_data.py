"""Read the graph on which a model is trained: all of it, or a bounded snowball sample."""

import numpy as np

from hopvec.definition import Definition
from hopvec.errors import InputError
from hopvec.features.pipeline import FeatureEncoder
from hopvec.graph.arrays import Float32Array, Int64Array, split_into_batches
from hopvec.graph.csr import counts_to_indptr
from hopvec.graph.protocol import Graph
from hopvec.graph.types import Adjacency, NodeBatch
from hopvec.sampling.bottom_k import compute_priorities, hash_members, rank_neighbors
from hopvec.store.database import Database
from hopvec.store.graphs import live_graph
from hopvec.store.graphs.live_graph import LiveGraph
from hopvec.training.data import TrainingGraph
from hopvec.utils.progress import Progress

MAX_NODE_COUNT = 50_000
_MAX_FEATURE_ELEMENTS = 100_000_000
_MAX_FITTING_VALUES = 10_000_000  # property values, counting each element of a list
_MIN_FITTING_NODES_PER_LABEL = 100
_SIZE_ESTIMATE_NODE_COUNT = 100
_VALUE_BATCH_SIZE = 500_000
_KEY_BATCH_SIZE = 20_000
_SEED_FRACTION = 0.05  # of a snowball sample: the random nodes that are added at a time
_SNOWBALL_FANOUT = 10
_MIN_FRONTIER_DIVISOR = 10  # more seeds are added if the frontier is below their count over this


class TrainingSample:
    """The nodes to train on, and the feature encoder for them.

    The order of `ids` is a function of the keys and `seed`, not of the order of loading.

    Args:
        features: An encoder to reuse. By default, one is fitted.

    Raises:
        InputError: If no node would get a vector.
    """

    def __init__(
        self,
        db: Database,
        definition: Definition,
        seed: int,
        progress: Progress,
        features: FeatureEncoder | None = None,
    ) -> None:
        self._db, self._definition, self._seed = db, definition, seed
        self._shuffled_ids, self._labels = _read_shuffled_nodes(db, definition, seed, progress)
        if not (self._labels < len(definition.embedded_labels)).any():
            names = " or ".join(label.name for label in definition.embedded_labels)
            raise InputError(f"There is no {names} node with a key to learn from. Add some first.")
        self._graph = LiveGraph(db, definition)
        self._values_per_node = self._estimate_values_per_node()
        self._read_batch_size = max(_VALUE_BATCH_SIZE // self._values_per_node, 1)
        self._fitting_nodes: NodeBatch | None = None
        if features is None:
            self._fitting_nodes = self._read_fitting_nodes()
            features = FeatureEncoder.fit(definition, self._fitting_nodes)
        self.features = features.without_identities()
        self.ids = self._select_ids(min(MAX_NODE_COUNT, _MAX_FEATURE_ELEMENTS // features.width))

    def read_training_graph(self, target: str | None, progress: Progress) -> TrainingGraph:
        """Read the subgraph that `ids` induces, with the values of the property `target`."""
        x, labels = self._encode_nodes(progress)
        adjacency = self._graph.get_adjacency(self.ids)
        entries, row_index, neighbor_index = _find_induced_entries(self.ids, adjacency)
        has_edge_types = adjacency.edge_attributes.edge_types is not None
        target_values = None
        if target is not None:
            target_values = live_graph.read_property_values(self._db, self.ids, target)
        return TrainingGraph(
            x=x,
            center=self.features.center,
            column_blocks=self.features.column_blocks,
            content_columns=self.features.content_columns,
            identity_labels=self._definition.identity_labels,
            indptr=counts_to_indptr(np.bincount(row_index, minlength=len(x))),
            neighbor_index=neighbor_index,
            edge_attributes=adjacency.edge_attributes[entries],
            edge_type_count=len(self._definition.edge_types) if has_edge_types else 0,
            hashes=adjacency.root_hashes,
            is_embedded=(labels >= 0) & (labels < len(self._definition.embedded_labels)),
            labels=labels.clip(min=0),
            target=target_values,
        )

    def _encode_nodes(self, progress: Progress) -> tuple[Float32Array, Int64Array]:
        """Return the features [ids, width] and the label indices [ids]."""
        x = np.empty((len(self.ids), self.features.width), np.float32)
        labels, start = np.empty(len(self.ids), np.int64), 0
        if self._fitting_nodes is not None and np.array_equal(self._fitting_nodes.ids, self.ids):
            batches = iter([self._fitting_nodes])
        else:
            batches = self._graph.read_nodes(split_into_batches(self.ids, self._read_batch_size))
        for batch in batches:
            stop = start + len(batch.ids)
            x[start:stop], labels[start:stop] = self.features.encode(batch).x, batch.labels
            progress("Reading properties", stop, len(x))
            start = stop
        return x, labels

    def _estimate_values_per_node(self) -> int:
        ids = self._shuffled_ids[:_SIZE_ESTIMATE_NODE_COUNT]
        rows = self._read_nodes(ids, len(ids)).values
        value_count = sum(
            len(value) if isinstance(value, list) else 1 for row in rows for value in row
        )
        return max(value_count // len(ids), 1)

    def _read_fitting_nodes(self) -> NodeBatch:
        """Read a sample that is stratified by label, so that rare labels are represented."""
        label_count = len(self._definition.labels)
        node_count = min(MAX_NODE_COUNT, _MAX_FITTING_VALUES // self._values_per_node)
        count_per_label = max(node_count // label_count, _MIN_FITTING_NODES_PER_LABEL)
        rows = _select_first_of_each_label(self._labels, label_count, count_per_label)
        return self._read_nodes(self._shuffled_ids[rows], self._read_batch_size)

    def _read_nodes(self, ids: Int64Array, batch_size: int) -> NodeBatch:
        batches = list(self._graph.read_nodes(split_into_batches(ids, batch_size)))
        return NodeBatch(
            ids,
            np.concatenate([batch.labels for batch in batches]),
            [key for batch in batches for key in batch.keys],
            [row for batch in batches for row in batch.values],
        )

    def _select_ids(self, max_count: int) -> Int64Array:
        if len(self._shuffled_ids) <= max_count:
            return self._shuffled_ids
        ids = _sample_snowball(self._graph, self._shuffled_ids, max_count, self._seed)
        hashes = self._graph.get_adjacency(ids).root_hashes
        return ids[np.argsort(compute_priorities(hashes, hashes, self._seed), kind="stable")]


def _find_induced_entries(
    ids: Int64Array, adjacency: Adjacency
) -> tuple[Int64Array, Int64Array, Int64Array]:
    """Return the entries whose neighbor is in `ids`, and their two rows, sorted by those rows."""
    id_order = np.argsort(ids)
    positions = np.searchsorted(ids, adjacency.neighbor_ids, sorter=id_order)
    neighbor_index = id_order[positions.clip(max=len(ids) - 1)]
    row_index = np.repeat(np.arange(len(ids)), np.diff(adjacency.indptr))
    entries = np.flatnonzero(ids[neighbor_index] == adjacency.neighbor_ids)
    entries = entries[np.argsort(row_index[entries] * len(ids) + neighbor_index[entries])]
    return entries, row_index[entries], neighbor_index[entries]


def _select_first_of_each_label(labels: Int64Array, label_count: int, count: int) -> Int64Array:
    """Return, in ascending order, the first `count` rows of each label."""
    row_groups = [np.flatnonzero(labels == label)[:count] for label in range(label_count)]
    return np.sort(np.concatenate(row_groups))


def _read_shuffled_nodes(
    db: Database, definition: Definition, seed: int, progress: Progress
) -> tuple[Int64Array, Int64Array]:
    """Return ids and labels by hash priority, with at most `MAX_NODE_COUNT + 1` of each label."""
    all_ids, read_count = live_graph.list_node_ids(db, definition.labels), 0
    table = np.empty((3, 0), np.int64)  # priority, id and label
    id_batches = split_into_batches(all_ids, _KEY_BATCH_SIZE)
    for batch in LiveGraph(db, definition).read_nodes(id_batches, with_values=False):
        hashes = hash_members(definition.labels, batch.labels, batch.keys)
        priorities = compute_priorities(hashes, hashes, seed).astype(np.int64)
        table = np.concatenate([table, [priorities, batch.ids, batch.labels]], axis=1)
        table = table[:, np.argsort(table[0], kind="stable")]
        kept = _select_first_of_each_label(table[2], len(definition.labels), MAX_NODE_COUNT + 1)
        table = table[:, kept]
        read_count += len(batch.ids)
        progress("Reading the graph", read_count, len(all_ids))
    return table[1], table[2]


def _sample_snowball(graph: Graph, shuffled_ids: Int64Array, count: int, seed: int) -> Int64Array:
    """Return `count` ids by expanding from random seeds, so that nodes keep many neighbors."""
    seed_count = max(int(count * _SEED_FRACTION), 1)
    sampled_ids = frontier = shuffled_ids[:0]
    seed_batches = iter(split_into_batches(shuffled_ids, seed_count))
    while len(sampled_ids) < count:
        ranking = rank_neighbors(graph.get_adjacency(frontier), seed)
        next_ids = ranking.sample_neighbors(_SNOWBALL_FANOUT)[1]
        if len(frontier) < seed_count // _MIN_FRONTIER_DIVISOR or not len(next_ids):
            next_ids = np.concatenate([next_ids, next(seed_batches)])
        next_ids = next_ids[np.sort(np.unique(next_ids, return_index=True)[1])]
        frontier = next_ids[~np.isin(next_ids, sampled_ids)][: count - len(sampled_ids)]
        sampled_ids = np.concatenate([sampled_ids, frontier])
    return sampled_ids
