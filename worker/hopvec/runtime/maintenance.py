"""A worker's periodic duties: triggers, new versions, metrics, drift and consistency checks."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import structlog

from hopvec.errors import InputError, NotFoundError, NotReadyError, UnavailableError
from hopvec.runtime import metrics
from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.drift_monitor import DriftMonitor
from hopvec.runtime.error_logging import RateLimitedErrorLogger
from hopvec.runtime.model_loader import ModelLoader
from hopvec.runtime.worker_store import WorkerStore
from hopvec.store.application_triggers import TriggerConflictError
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.job_queue import VECTOR_QUEUES
from hopvec.store.node_writer import NodeWriter
from hopvec_cypher.enums import QueueName

# An outage, or a drop or a redefinition under way, ends by itself. Other errors only recur.
TRANSIENT_ERRORS = UnavailableError, NotFoundError, NotReadyError
_GAUGES = metrics.LAG_SECONDS, metrics.OPEN_JOBS, metrics.FAILED_JOBS

log = structlog.get_logger()


@dataclass(frozen=True)
class _EmbeddingResult:
    is_checking: bool = False  # whether a pass of the consistency check is under way
    is_settled: bool = True  # whether every change so far is known to have its job
    error: Exception | None = None  # that will recur


@dataclass(kw_only=True)
class MaintenanceLoop:
    """Call `run_maintenance` from one thread. The other methods are safe to call from any.

    Attributes:
        run_consistency_step: Takes an embedding, a batch size and the seconds between passes, and
            returns whether a pass is under way.
    """

    store: WorkerStore
    model_loader: ModelLoader
    node_writer: NodeWriter
    run_consistency_step: Callable[[EmbeddingRecord, int, float], bool]
    drift_monitor: DriftMonitor
    flush_workload: Callable[[], None]
    config: WorkerConfig
    error_logger: RateLimitedErrorLogger
    clock: Callable[[], float] = time.monotonic

    def __post_init__(self) -> None:
        self._results: dict[str, _EmbeddingResult] | None = None  # of the last run, by name
        self._checked_uids: set[str] = set()  # of the embeddings whose first pass has begun
        self._format_errors: dict[str, Exception | None] = {}  # None until it has been read
        self._has_orphaned_jobs = False
        self._last_activity_time, self._last_run_time = self.clock(), -math.inf

    @property
    def is_settled(self) -> bool:
        """Whether the last run left no change without its job, and has read every error."""
        results = self._results
        return (
            results is not None
            and all(result.is_settled for result in results.values())
            and None not in self._format_errors.copy().values()
        )

    def record_activity(self) -> None:
        """Keep the short interval, because there are jobs."""
        self._last_activity_time = self.clock()

    def report_orphaned_jobs(self) -> None:
        """Have the next run dead-letter the jobs that name no embedding."""
        self._has_orphaned_jobs = True

    def report_unsupported(self, name: str) -> None:
        """Have the next run report that the embedding `name` is stored in a newer format."""
        self._format_errors.setdefault(name, None)

    def list_errors(self) -> list[tuple[str, Exception]]:
        """Return each embedding's name with an error that will recur."""
        errors = {name: result.error for name, result in (self._results or {}).items()}
        return [(name, error) for name, error in (errors | self._format_errors).items() if error]

    def load_models(self) -> list[EmbeddingRecord]:
        """Load the live versions that this worker's queues need, and return the embeddings."""
        embeddings = self.store.list_embeddings()
        self.model_loader.update_server_state(self.store.get_schema_fingerprint(), embeddings)
        if any(queue in self.config.queues for queue in VECTOR_QUEUES):
            for embedding in embeddings:
                self.model_loader.load_versions(embedding)
        return embeddings

    def run_maintenance(self) -> float:
        """Do every duty, unless the worker is idle and did so lately. Return the next delay."""
        if self._is_due():
            self._last_run_time = self.clock()
            if self._has_orphaned_jobs:
                self._has_orphaned_jobs = False
                self.store.dead_letter_orphaned_jobs()
            self._read_format_errors()
            results = {
                embedding.name: self._maintain_embedding(embedding)
                for embedding in self.load_models()
            }
            for name in (self._results or {}).keys() - results.keys():
                for gauge in _GAUGES:  # or an alert on a dropped embedding would stay on
                    gauge.remove(name)
                self.drift_monitor.forget_embedding(name)
            with self.error_logger.suppress_errors("maintenance"):
                self.flush_workload()
            self._results = results
        return self.config.maintenance_interval_seconds

    def _is_due(self) -> bool:
        now, interval_seconds = self.clock(), self.config.idle_maintenance_interval_seconds
        return (
            now - self._last_activity_time < interval_seconds
            or now - self._last_run_time >= interval_seconds
            or not self.is_settled
            or any(result.is_checking for result in (self._results or {}).values())
        )

    def _read_format_errors(self) -> None:
        for name, known_error in self._format_errors.copy().items():
            try:
                self.store.get_embedding(name)
            except InputError as error:
                if known_error is None:
                    self.error_logger.log_error("model_load", error)
                self._format_errors[name] = error
                continue
            except NotFoundError:
                pass
            del self._format_errors[name]

    def _maintain_embedding(self, embedding: EmbeddingRecord) -> _EmbeddingResult:
        try:
            self._update_gauges(embedding)
            if self.store.ensure_trigger(embedding):
                reason = "writes may have been missed"
                log.warning("recompute_queued", embedding=embedding.name, reason=reason)
            self.node_writer.raise_known_conflict(embedding.name)
            is_checking = self._check_consistency(embedding)
        except Exception as error:
            self.error_logger.log_error("maintenance", error)
            if isinstance(error, TRANSIENT_ERRORS) and not isinstance(error, TriggerConflictError):
                return _EmbeddingResult(is_settled=False)
            return _EmbeddingResult(error=error)
        if QueueName.REFRESH in self.config.queues and not self.model_loader.has_error(embedding):
            with self.error_logger.suppress_errors("drift_check"):
                self.drift_monitor.check_embedding(embedding)
        return _EmbeddingResult(is_checking, embedding.definition.trigger or not is_checking)

    def _update_gauges(self, embedding: EmbeddingRecord) -> None:
        summary = self.store.get_summary(embedding)
        for gauge, value in zip(_GAUGES, (summary.lag, summary.open, summary.failed), strict=True):
            gauge.labels(embedding.name).set(value)

    def _check_consistency(self, embedding: EmbeddingRecord) -> bool:
        config = self.config
        if QueueName.REFRESH not in config.queues or self.model_loader.has_error(embedding):
            return False
        interval_seconds = config.get_check_interval_seconds(self.store.sees_every_write(embedding))
        # Without a trigger, nothing is known of the time before this worker started.
        if not embedding.definition.trigger and embedding.uid not in self._checked_uids:
            interval_seconds = 0
        is_checking = self.run_consistency_step(
            embedding, config.check_batch_size, interval_seconds
        )
        if embedding.live:
            self._checked_uids.add(embedding.uid)
        return is_checking
