"""Track which model versions a worker can serve, and retry those that failed to load."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.error_logging import RateLimitedErrorLogger
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.node_writer import NodeWriter

_VersionKey = tuple[str, int]  # the embedding's uid, and the version


@dataclass(frozen=True)
class _LoadFailure:
    embedding_name: str
    error: Exception
    delay_seconds: float
    retry_time: float


class ModelLoader:
    """Thread-safe. A worker that cannot load a model leaves its embedding's jobs to others.

    Args:
        warm_up: Loads one version, and compiles its statements.
    """

    def __init__(
        self,
        warm_up: Callable[[EmbeddingRecord, int], None],
        node_writer: NodeWriter,
        config: WorkerConfig,
        error_logger: RateLimitedErrorLogger,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._warm_up, self._node_writer, self._config = warm_up, node_writer, config
        self._error_logger, self._clock = error_logger, clock
        self._lock = threading.Lock()
        self._schema_fingerprint: object = None
        # For each loaded version: the server instance and schema for which it was warmed up.
        self._loaded: dict[_VersionKey, tuple[str | None, object]] = {}
        self._failures: dict[_VersionKey, _LoadFailure] = {}

    def load_versions(self, embedding: EmbeddingRecord) -> bool:
        """Load and warm up each live version that needs it. Return whether all can be served."""
        for version in embedding.live:
            key = embedding.uid, version
            with self._lock:
                server_state = embedding.server_instance_id, self._schema_fingerprint
                failure, is_warm = self._failures.get(key), self._loaded.get(key) == server_state
            if is_warm or (failure and self._clock() < failure.retry_time):
                continue
            try:
                self._warm_up(embedding, version)
            except Exception as error:
                self._record_failure(key, embedding.name, error, failure)
            else:
                with self._lock:
                    self._loaded[key] = server_state
                    self._failures.pop(key, None)
        return not self.has_error(embedding)

    def has_error(self, embedding: EmbeddingRecord) -> bool:
        """Return whether a live version failed to load, or an application trigger stops writes."""
        with self._lock:
            has_failure = any(
                (embedding.uid, version) in self._failures for version in embedding.live
            )
        return has_failure or self._node_writer.get_conflict(embedding.name) is not None

    def select_loaded(self, embedding: EmbeddingRecord, versions: Iterable[int]) -> list[int]:
        with self._lock:
            return [version for version in versions if (embedding.uid, version) in self._loaded]

    def list_errors(self) -> list[tuple[str, Exception]]:
        """Return the embedding's name and the last error of each version that failed to load."""
        with self._lock:
            return [(failure.embedding_name, failure.error) for failure in self._failures.values()]

    def update_server_state(
        self, schema_fingerprint: object, embeddings: Sequence[EmbeddingRecord]
    ) -> None:
        """Forget the versions that are no longer live. A new schema clears Neo4j's plan cache."""
        live_keys = {
            (embedding.uid, version) for embedding in embeddings for version in embedding.live
        }
        with self._lock:
            self._schema_fingerprint = schema_fingerprint
            self._loaded = {key: self._loaded[key] for key in live_keys & self._loaded.keys()}
            self._failures = {key: self._failures[key] for key in live_keys & self._failures.keys()}

    def _record_failure(
        self, key: _VersionKey, name: str, error: Exception, previous: _LoadFailure | None
    ) -> None:
        self._error_logger.log_error("model_load", error)
        delay_seconds = self._config.min_load_retry_seconds
        if previous:
            delay_seconds = min(2 * previous.delay_seconds, self._config.max_load_retry_seconds)
        failure = _LoadFailure(name, error, delay_seconds, self._clock() + delay_seconds)
        with self._lock:
            self._failures[key] = failure
