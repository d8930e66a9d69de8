"""Profile the graph again, train, and replace the active version if the new one is no worse."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec
import numpy as np

from hopvec.drift.finding import DriftFinding
from hopvec.drift.link_score import embed_without_edges, run_full_drift_check
from hopvec.errors import NotReadyError
from hopvec.inference.embedder import Embedder
from hopvec.operations.backfill import backfill_version
from hopvec.operations.create import redefine_embedding
from hopvec.operations.definition_changes import describe_changes
from hopvec.operations.infer_definition import DefinitionBuilder
from hopvec.operations.overrides import merge_overrides
from hopvec.operations.train import TrainedModel, get_train_options, train_model
from hopvec.operations.versions import activate_version, retire_version
from hopvec.refresh.handlers import JobHandlers
from hopvec.refresh.model_cache import ModelCache
from hopvec.refresh.refresher import Refresher
from hopvec.store import catalog, job_queue, worker_registry
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.graphs.live_graph import LiveGraph
from hopvec.training.evaluator import Evaluator
from hopvec.training.metrics import estimate_auc_standard_error
from hopvec.training.splits import split_graph
from hopvec.utils.progress import Progress
from hopvec.utils.stall_timeout import wait_while_decreasing
from hopvec_cypher.enums import QueueName

_LEASE_SECONDS = 120  # no heartbeat renews it


@dataclass(frozen=True)
class Comparison:
    """The scores of two versions on the same held-out data, from the vectors that they would write.

    Attributes:
        metric: `links` or, with a target, `precision`.
        tolerance: The sampling error, within which the scores count as equal.
    """

    metric: str
    previous: float
    new: float
    tolerance: float


@dataclass(frozen=True)
class RetrainResult:
    """The result of `retrain`. `--json` prints these field names.

    Attributes:
        outcome: `activated`, `rejected` (the new model was worse) or `not_drifted`.
        previous: The version that was active.
        version: The new version, if one was stored.
        comparison: None if nothing was trained, or the graph is too small for a test set.
        changes: How the new version's definition differs from the previous version's.
        drift: The findings on the previous version, with `if_drifted`.
        retired: The version that `previous` had replaced, if it was retired now.
    """

    outcome: Literal["activated", "rejected", "not_drifted"]
    previous: int
    version: int | None = None
    comparison: Comparison | None = None
    changes: list[str] = field(default_factory=list)
    drift: list[DriftFinding] = field(default_factory=list)
    retired: int | None = None
    report: dict[str, Any] = field(default_factory=dict)


def retrain_embedding(
    refresher: Refresher,
    models: ModelCache,
    embedding: EmbeddingRecord,
    if_drifted: bool,
    progress: Progress,
) -> RetrainResult:
    """Replace the active version, which stays live for a rollback. See `Client.retrain`."""
    db, name, previous = refresher.db, embedding.name, embedding.active
    if previous is None:
        raise NotReadyError(
            f"{name} has no active version. Run `hopvec train {name}` and `hopvec backfill {name}`."
        )
    result = RetrainResult("not_drifted", previous)
    if if_drifted:
        findings = run_full_drift_check(db, models, embedding, previous).list_findings()
        result = replace(result, drift=findings)
        if not any(finding.harmful for finding in findings):
            return result
    inferred = DefinitionBuilder(db, name).infer_defaults(embedding.definition)
    definition = merge_overrides(embedding.definition, embedding.inferred_definition, inferred)
    previous_embedder = models.get_embedder(embedding, previous)
    previous_report = msgspec.json.decode(catalog.get_version(db, embedding, previous).report)
    options = get_train_options(previous_embedder.model)
    options = msgspec.structs.replace(options, target=previous_report.get("target"))
    trained = train_model(db, models, embedding, definition, options, progress)
    comparison = _compare_models(db, previous_embedder, trained, options.target, progress)
    changes = describe_changes(previous_embedder.model.definition, trained.model.definition)
    result = replace(result, comparison=comparison, changes=changes, report=trained.report)
    if comparison and comparison.new < comparison.previous - comparison.tolerance:
        # A scheduled run would otherwise store another rejected model each time.
        version = None if if_drifted else trained.store_version(db, embedding)
        return replace(result, outcome="rejected", version=version)
    trained.report["replaces"] = previous
    version = trained.store_version(db, embedding)
    current = catalog.get_embedding(db, name)
    if (current.uid, current.definition) == (embedding.uid, embedding.definition):
        redefine_embedding(db, current, definition, progress, inferred)
    backfill_version(refresher, catalog.get_embedding(db, name), version, progress=progress)
    if not worker_registry.list_workers(db):
        _run_due_jobs(refresher, models, catalog.get_embedding(db, name), progress)
    activate_version(db, catalog.get_embedding(db, name), version)
    # Without this, each scheduled run would add a version that every change must be written to.
    retired = previous_report.get("replaces")
    if retired in current.live:
        retire_version(db, catalog.get_embedding(db, name), retired, progress)
        result = replace(result, retired=retired)
    return replace(result, outcome="activated", version=version)


def _run_due_jobs(
    refresher: Refresher, models: ModelCache, embedding: EmbeddingRecord, progress: Progress
) -> None:
    """Run the refresh jobs that `activate_version` waits for, as a worker would."""
    db, watermark = refresher.db, job_queue.get_watermark(refresher.db, embedding)
    handlers = JobHandlers(db, models, refresher, train_handler=lambda *_: None)

    def count_open_jobs() -> int:
        job_queue.validate_new_jobs(db, embedding, 0)
        if claim := job_queue.claim_jobs(
            db, embedding, QueueName.REFRESH, "retrain", _LEASE_SECONDS
        ):
            handlers.run_claim(claim, progress)
        return job_queue.get_outstanding_jobs(db, embedding, before=watermark).open

    wait_while_decreasing(count_open_jobs, _LEASE_SECONDS)


def _compare_models(
    db: Database,
    previous: Embedder,
    trained: TrainedModel,
    target: str | None,
    progress: Progress,
) -> Comparison | None:
    """Score both on the new model's test set, which the same seed also kept from `previous`."""
    split = split_graph(trained.graph, trained.model.split_seed, target)
    count = len(split.test.labeled_rows) if target else split.test.edges.shape[1]
    if not count:
        return None
    evaluator, metric = (
        Evaluator(split, trained.model.split_seed),
        "precision" if target else "links",
    )
    hidden_edges = trained.node_ids[np.hstack([split.test.edges, split.validation.edges])]
    scores = []
    for embedder in (previous, Embedder(trained.model, previous.device)):
        graph, node_ids = LiveGraph(db, embedder.model.definition), trained.node_ids[evaluator.rows]
        vectors = embed_without_edges(embedder, graph, node_ids, hidden_edges, progress)
        scores.append(evaluator.compute_test_scores(vectors)[metric])
    return Comparison(metric, scores[0], scores[1], estimate_auc_standard_error(count))
