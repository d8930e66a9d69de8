"""Check each embedding for drift at intervals, and publish the result as metrics."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import structlog

from hopvec.drift.detector import DriftCheck
from hopvec.runtime import metrics
from hopvec.runtime.config import WorkerConfig
from hopvec.store.catalog import EmbeddingRecord

log = structlog.get_logger()


@dataclass
class DriftMonitor:
    """Call it from one thread. `run_check` takes an embedding and a version."""

    run_check: Callable[[EmbeddingRecord, int], DriftCheck]
    config: WorkerConfig
    clock: Callable[[], float] = time.monotonic
    _due_times: dict[str, tuple[tuple[str, int], float]] = field(default_factory=dict)  # by name
    _harmful_subjects: dict[str, set[str]] = field(default_factory=dict)  # by name

    def check_embedding(self, embedding: EmbeddingRecord) -> None:
        """Check the version that serves searches, if it has changed or its check is due."""
        if (version := embedding.serving_version) is None:
            return
        start_time, model_id = self.clock(), (embedding.uid, version)
        checked_model_id, due_time = self._due_times.get(embedding.name, (None, 0))
        if checked_model_id == model_id and start_time < due_time:
            return
        try:
            self._publish_check(embedding.name, self.run_check(embedding, version))
        finally:
            pause_seconds = self.config.get_drift_pause_seconds(self.clock() - start_time)
            self._due_times[embedding.name] = model_id, self.clock() + pause_seconds

    def forget_embedding(self, name: str) -> None:
        """Remove the metrics of an embedding that was dropped."""
        self._due_times.pop(name, None)
        self._harmful_subjects.pop(name, None)
        for gauge in (metrics.DRIFT, metrics.HARMFUL_DRIFT, metrics.NEW_LINK_SCORE):
            gauge.remove_by_labels({"embedding": name})

    def _publish_check(self, name: str, check: DriftCheck) -> None:
        findings, reported_subjects = check.list_findings(), self._harmful_subjects.get(name, set())
        for gauge in (metrics.DRIFT, metrics.NEW_LINK_SCORE):
            gauge.remove_by_labels({"embedding": name})
        for finding in findings:
            metrics.DRIFT.labels(name, finding.kind, finding.subject).set(finding.magnitude)
            if finding.harmful and finding.subject not in reported_subjects:
                log.warning("drift", embedding=name, kind=finding.kind, subject=finding.subject)
        self._harmful_subjects[name] = {finding.subject for finding in findings if finding.harmful}
        metrics.HARMFUL_DRIFT.labels(name).set(len(self._harmful_subjects[name]))
        if check.new_link_score and check.new_link_score.edge_count:
            metrics.NEW_LINK_SCORE.labels(name).set(check.new_link_score.score)
