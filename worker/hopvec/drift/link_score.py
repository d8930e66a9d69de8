"""The part of a drift check that runs the model: its score on edges made since training."""

from dataclasses import replace

import msgspec
import numpy as np
import torch
from torch import Tensor

from hopvec.drift.detector import DriftCheck, NewLinkScore, check_drift
from hopvec.drift.known_links import capture_known_links, find_new_edges
from hopvec.graph.arrays import Int64Array
from hopvec.graph.hidden_edges import HiddenEdgeGraph
from hopvec.graph.protocol import Graph
from hopvec.inference.embedder import Embedder
from hopvec.refresh.model_cache import ModelCache
from hopvec.store import catalog
from hopvec.store.catalog import DriftState, EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.graphs.live_graph import LiveGraph
from hopvec.utils.progress import Progress, ignore_progress
lazy from hopvec.training.metrics import compute_link_auc

_MIN_EDGE_COUNT = 50


def run_full_drift_check(
    db: Database, models: ModelCache, embedding: EmbeddingRecord, version: int
) -> DriftCheck:
    """Do `check_drift`, then measure and store the score on new edges.

    A version that has no profile gets that of the present graph.
    """
    check = check_drift(db, embedding, version)
    graph = LiveGraph(db, check.profile.definition)
    if not check.is_profile_stored:
        report = msgspec.json.decode(catalog.get_version(db, embedding, version).report)
        link_score = report.get("scores", {}).get(report.get("chosen"), {}).get("links")
        profile = msgspec.structs.replace(check.profile, link_score=link_score)
        state = DriftState(catalog.encode_json(profile), capture_known_links(graph, check.samples))
        catalog.update_drift_state(db, embedding, version, state)
        return check
    if check.profile.link_score is None:
        return check
    known_links = catalog.get_drift_state(db, embedding, version, with_links=True).known_links
    edges, weights = find_new_edges(graph, check.samples, bytes(known_links or b""))
    measured = NewLinkScore(0, 0)
    if edges.shape[1] >= _MIN_EDGE_COUNT:
        ids, local_edges = np.unique(edges, return_inverse=True)
        vectors = embed_without_edges(models.get_embedder(embedding, version), graph, ids, edges)
        (nodes,) = graph.read_nodes([ids], with_values=False)
        score = compute_link_auc(vectors, local_edges, nodes.labels.clip(min=0), weights)
        measured = NewLinkScore(round(score, 3), edges.shape[1])
    if measured != (check.new_link_score or NewLinkScore(0, 0)):
        state = DriftState(new_link_score=catalog.encode_json(measured))
        catalog.update_drift_state(db, embedding, version, state)
    return replace(check, new_link_score=measured)


def embed_without_edges(
    embedder: Embedder,
    graph: Graph,
    node_ids: Int64Array,
    edges: Int64Array,
    progress: Progress = ignore_progress,
) -> Tensor:
    """Return the vectors [node_ids, dim] that `graph` gives without `edges` [2, edges]."""
    batches = embedder.compute_outputs(HiddenEdgeGraph(graph, edges), node_ids, progress)
    return torch.from_numpy(np.concatenate([batch.vectors for batch in batches]))
