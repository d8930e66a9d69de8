"""Score a version on the current graph, and compare it with another version."""

from dataclasses import dataclass

import numpy as np
import torch

from hopvec.graph.arrays import Int64Array
from hopvec.inference.embedder import Embedder
from hopvec.operations.train import is_model_input
from hopvec.operations.training_data import TrainingSample
from hopvec.refresh.model_cache import ModelCache
from hopvec.store import catalog
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.graphs.live_graph import LiveGraph
from hopvec.training.evaluator import Scores
from hopvec.training.metrics import find_nearest_neighbors
from hopvec.training.trainer import evaluate_encoder
from hopvec.utils.progress import Progress, ignore_progress

_MAX_COMPARED_NODES = 10_000
_MAX_QUERY_COUNT = 1000
_EXAMPLE_COUNT = 5  # of nodes, and of nearest neighbors for each


@dataclass(frozen=True)
class Example:
    """A node's key, and the keys of its nearest neighbors."""

    key: str
    nearest: list[str]


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate_version`. `--json` prints these field names."""

    version: int
    scores: dict[str, Scores]  # on the test set, for "raw", "untrained" and "model"
    target: str | None
    reads_target: bool  # the target is an input of the model, which inflates its scores
    against: int | None
    agreement: float | None  # the mean overlap of the two versions' ten nearest neighbors
    compared: int  # the number of nodes searched for `agreement` and `examples`
    examples: list[Example]


def evaluate_version(
    db: Database,
    models: ModelCache,
    embedding: EmbeddingRecord,
    version: int | None = None,
    target: str | None = None,
    against: int | None = None,
    progress: Progress = ignore_progress,
) -> Evaluation:
    """Score `version`, by default the newest, without writing anything.

    Args:
        target: A property with classes, for P@10 and the linear probe.
        against: The version to compare with. The default is the active one, else the previous one.

    Raises:
        NotFoundError: If `version` or `against` does not exist.
        NotReadyError: If `embedding` has no version.
        InputError: If `target` is unusable, or a model is damaged.
    """
    version = catalog.get_version(db, embedding, version).number
    embedder = models.get_embedder(embedding, version)
    if against is None:
        against = _find_baseline_version(db, embedding, version)
    else:
        catalog.get_version(db, embedding, against)
    model = embedder.model
    sample = TrainingSample(db, model.definition, model.split_seed, progress, model.features)
    graph = sample.read_training_graph(target, progress)
    scores = evaluate_encoder(graph, model.encoder, model.split_seed, target, progress)
    rows = np.flatnonzero(graph.is_embedded)[:_MAX_COMPARED_NODES]
    ids, labels = sample.ids[rows], graph.labels[rows]
    keys, nearest = _search_nearest(db, embedder, ids, labels, progress)
    agreement = None
    if against is not None:
        baseline = models.get_embedder(embedding, against)
        _, baseline_nearest = _search_nearest(db, baseline, ids, labels, progress)
        overlaps = [np.isin(nearest[row], baseline_nearest[row]).mean() for row in nearest]
        agreement = float(np.mean(overlaps)) if overlaps else None
    examples = [
        Example(keys[row], [keys[neighbor] for neighbor in nearest[row][:_EXAMPLE_COUNT]])
        for row in sorted(nearest)[:_EXAMPLE_COUNT]
    ]
    reads_target = is_model_input(model.definition, target)
    return Evaluation(version, scores, target, reads_target, against, agreement, len(ids), examples)


def _find_baseline_version(db: Database, embedding: EmbeddingRecord, version: int) -> int | None:
    if embedding.active not in (None, version):
        return embedding.active
    numbers = (record.number for record in catalog.list_versions(db, embedding))
    return max((number for number in numbers if number < version), default=None)


def _search_nearest(
    db: Database, embedder: Embedder, ids: Int64Array, labels: Int64Array, progress: Progress
) -> tuple[list[str], dict[int, Int64Array]]:
    """Return the keys of `ids`, and for the first rows the ten nearest rows with the same label.

    The vectors are those that a backfill would write, and the search is that of `similar`.
    """
    graph = LiveGraph(db, embedder.model.definition)
    batches = list(embedder.compute_outputs(graph, ids, progress))
    keys = [key or "" for batch in batches for key in batch.keys]
    vectors = torch.from_numpy(np.concatenate([batch.vectors for batch in batches]))
    nearest: dict[int, Int64Array] = {}
    for label in np.unique(labels):
        candidates = np.flatnonzero(labels == label)
        queries = candidates[candidates < _MAX_QUERY_COUNT]
        if len(candidates) > 1:
            neighbors = find_nearest_neighbors(vectors, queries, candidates)
            nearest |= zip(queries.tolist(), neighbors, strict=True)
    return keys, nearest
