"""A worker's Prometheus metrics."""

from prometheus_client import Counter, Gauge

FINISHED_JOBS = Counter("hopvec_jobs", "Jobs finished", ["embedding", "kind"])
WRITTEN_VECTORS = Counter(
    "hopvec_vectors_written", "Vectors that were missing or different", ["embedding"]
)
FAILURES = Counter(
    "hopvec_failures", "Tasks and loop iterations that raised an error", ["activity"]
)
LAG_SECONDS = Gauge("hopvec_lag_seconds", "The age of the oldest open job", ["embedding"])
OPEN_JOBS = Gauge("hopvec_jobs_open", "Jobs that are waiting or running", ["embedding"])
FAILED_JOBS = Gauge("hopvec_jobs_set_aside", "Jobs that were dead-lettered", ["embedding"])
DRIFT = Gauge(
    "hopvec_drift", "The magnitude of each drift finding, up to 1", ["embedding", "kind", "subject"]
)
HARMFUL_DRIFT = Gauge(
    "hopvec_drift_harmful", "Subjects whose drift harms the answers", ["embedding"]
)
NEW_LINK_SCORE = Gauge(
    "hopvec_new_link_score", "The link score on relationships made since training", ["embedding"]
)
