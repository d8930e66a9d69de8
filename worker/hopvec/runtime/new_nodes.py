"""Give new nodes their vectors at once, without the broker or a claim."""

import threading

from hopvec.refresh.write_throttle import WritePriority, WriteThrottle
from hopvec.runtime import metrics
from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.mailbox import Mailbox
from hopvec.runtime.model_loader import ModelLoader
from hopvec.runtime.worker_store import WorkerStore
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.contention import ContentionMonitor
lazy from hopvec.refresh.refresher import Refresher


class NewNodeProcessor:
    """Validates new jobs on its own thread, because that and the writes may wait for locks.

    The jobs stay in the queue, since they also affect the new nodes' neighbors.
    """

    def __init__(
        self,
        store: WorkerStore,
        refresher: Refresher,
        model_loader: ModelLoader,
        throttle: WriteThrottle,
        contention: ContentionMonitor,
        config: WorkerConfig,
    ) -> None:
        self._store, self._refresher, self._model_loader = store, refresher, model_loader
        self._throttle, self._contention, self._config = throttle, contention, config
        self._mailbox: Mailbox[str, tuple[EmbeddingRecord, threading.Event]] = Mailbox()

    def submit_embedding(self, embedding: EmbeddingRecord) -> threading.Event:
        """Request that the new jobs of `embedding` be processed. The event is set afterwards."""
        finished = threading.Event()
        self._mailbox.put(embedding.name, (embedding, finished))
        return finished

    def process_next(self) -> float:
        """Wait for a request, and process it. Returns the delay for `PeriodicTask`."""
        if request := self._mailbox.take():
            embedding, finished = request
            try:
                with self._throttle.run_high_priority():
                    self._embed_new_nodes(embedding)
            finally:
                finished.set()
        return 0

    def close(self) -> None:
        self._mailbox.close()

    def _embed_new_nodes(self, embedding: EmbeddingRecord) -> None:
        batch_size = self._config.contended_new_node_batch_size
        if self._contention.get_contention().is_quiet:
            batch_size = self._config.new_node_batch_size
        batch = self._store.validate_new_jobs(embedding, batch_size)
        if batch is None or not len(batch.node_ids):
            return
        # Loading a model here would delay the other versions, so that is left to the jobs.
        versions = self._model_loader.select_loaded(embedding, batch.context.live_versions)
        for version in sorted(versions, key=lambda version: version != embedding.active):
            changed_count = self._refresher.refresh_nodes(
                batch.context, version, batch.node_ids, priority=WritePriority.HIGH
            )
            metrics.WRITTEN_VECTORS.labels(embedding.name).inc(changed_count)
