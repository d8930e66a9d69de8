"""Score an encoder's vectors on the validation set or the test set."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hopvec.graph.arrays import Int64Array
from hopvec.nn.base import Encoder
from hopvec.training import metrics
from hopvec.training.minibatch import embed_rows
from hopvec.training.neighbor_sampler import NeighborSampler
from hopvec.training.splits import DataSplit, HeldOutSet, shuffle_embedded_rows

# The keys are stored in reports: "links" (AUC), "precision" (P@10) and "probe" (linear probe).
Scores = dict[str, float]

_MAX_REFERENCE_ROWS = (
    5000  # training rows, among which P@10 searches and on which a probe is fitted
)
_MAX_COLLAPSE_CHECK_ROWS = 500
_MIN_RETENTION_ROWS, _MAX_RETENTION_ROWS = 50, 1000


class Evaluator:
    """Embeds the nodes that the metrics need, with the same samples for every encoder."""

    rows: Int64Array  # ascending: the node of each row of `vectors` in the methods below

    def __init__(self, split: DataSplit, seed: int) -> None:
        self._split, self._seed = split, seed
        self._reference_rows = split.train_index[:_MAX_REFERENCE_ROWS]
        row_groups = [
            shuffle_embedded_rows(split.train_graph, seed)[:_MAX_COLLAPSE_CHECK_ROWS],
            self._reference_rows,
        ]
        for held_out in (split.validation, split.test):
            row_groups += [held_out.edges.ravel(), held_out.labeled_rows]
        self.rows = np.unique(np.concatenate(row_groups))
        self._sampler = NeighborSampler(split.train_graph, np.random.default_rng(seed))

    def compute_vectors(self, encoder: Encoder, projected: Tensor | None = None) -> Tensor:
        """Return the vectors [rows, dim] on the CPU. Only training edges pass messages.

        Args:
            projected: As for `embed_rows`.
        """
        self._sampler.rng = np.random.default_rng(self._seed)
        return embed_rows(encoder, self._sampler, self.rows, projected)

    def compute_raw_vectors(self) -> Tensor:
        """Return the normalized features [rows, in_channels], as a baseline."""
        return functional.normalize(torch.from_numpy(self._split.train_graph.x[self.rows]))

    def compute_content_retention(self, vectors: Tensor) -> float | None:
        """Return the mean cosine between the texts and vectors of a node and of its nearest nodes.

        Returns None if no embedded node has any, or if the model reads nothing else.
        """
        graph = self._split.train_graph
        if graph.content_columns is None or graph.content_columns.all():
            return None
        indices: Int64Array = np.flatnonzero(graph.is_embedded[self.rows])[:_MAX_RETENTION_ROWS]
        content = torch.from_numpy(graph.x[self.rows[indices]][:, graph.content_columns])
        rows: Int64Array = np.flatnonzero(content.any(dim=1))
        if len(rows) < _MIN_RETENTION_ROWS:
            return None
        content = functional.normalize(content)
        nearest = metrics.find_nearest_neighbors(vectors[indices], rows, rows, k=5)
        return float((content[rows] @ content.T).gather(1, torch.from_numpy(nearest)).mean())

    def compute_validation_score(self, vectors: Tensor) -> float:
        """Return P@10 if there is a target, else the link AUC, or 0 without validation edges."""
        scores = self._compute_scores(vectors, self._split.validation, with_probe=False)
        return scores.get("precision", scores.get("links", 0))

    def compute_test_scores(self, vectors: Tensor, with_probe: bool = False) -> Scores:
        """Return the scores for which there are test edges or test labels."""
        return self._compute_scores(vectors, self._split.test, with_probe)

    def _compute_scores(self, vectors: Tensor, held_out: HeldOutSet, with_probe: bool) -> Scores:
        scores = {}
        if held_out.edges.size:
            edges = self.rows.searchsorted(held_out.edges)
            labels = self._split.train_graph.labels[self.rows]
            scores["links"] = metrics.compute_link_auc(
                vectors, edges, labels, held_out.edge_weights
            )
        if self._split.targets:
            targets = self._split.targets.select_rows(self.rows)
            references = self.rows.searchsorted(self._reference_rows)
            queries = self.rows.searchsorted(held_out.labeled_rows)
            scores["precision"] = metrics.compute_precision(vectors, targets, queries, references)
            if with_probe:
                scores["probe"] = metrics.compute_linear_probe_score(
                    vectors, targets, references, queries
                )
        return scores
