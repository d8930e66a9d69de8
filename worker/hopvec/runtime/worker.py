"""Assemble the parts of a worker, and start and stop their threads, independently of Celery."""

import socket
import threading
import uuid
from collections.abc import Callable
from functools import partial

import structlog

from hopvec.drift.link_score import run_full_drift_check
from hopvec.refresh.consistency_check import run_consistency_step
from hopvec.refresh.handlers import JobHandlers
from hopvec.refresh.model_cache import ModelCache
from hopvec.refresh.policy import RefreshPolicy
from hopvec.refresh.refresher import Refresher
from hopvec.refresh.vector_writer import VectorWriter
from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.dispatcher import Dispatcher
from hopvec.runtime.drift_monitor import DriftMonitor
from hopvec.runtime.error_logging import RateLimitedErrorLogger
from hopvec.runtime.executor import JobExecutor
from hopvec.runtime.heartbeat import Heartbeat
from hopvec.runtime.maintenance import MaintenanceLoop
from hopvec.runtime.model_loader import ModelLoader
from hopvec.runtime.new_nodes import NewNodeProcessor
from hopvec.runtime.periodic_task import PeriodicTask
from hopvec.runtime.query_warmup import warm_up_queries
from hopvec.runtime.training_handler import handle_train_job
from hopvec.runtime.wake_up import SendTask, WakeUpPublisher
from hopvec.runtime.worker_store import WorkerStore
from hopvec.store.database import Database
from hopvec.store.worker_registry import WorkerInfo, format_worker_error
from hopvec.store.workload import WorkloadRecorder

log = structlog.get_logger()


class Worker:
    """One worker. Without `send_task` it runs every task on its own threads, with no broker."""

    def __init__(
        self,
        db: Database,
        models: ModelCache,
        config: WorkerConfig | None = None,
        policy: RefreshPolicy | None = None,
        send_task: SendTask | None = None,
    ) -> None:
        self.config = config = config or WorkerConfig()
        policy = policy or RefreshPolicy()
        worker_id = uuid.uuid4().hex[:12]
        self.info = WorkerInfo(worker_id, socket.gethostname(), str(models.device), config.queues)
        self.store = store = WorkerStore(db, worker_id, config)
        self.error_logger = error_logger = RateLimitedErrorLogger()
        self._shutdown_event, self._stopped_event = threading.Event(), threading.Event()
        self._threads: list[PeriodicTask] = []

        writer = VectorWriter(db, policy)
        refresher, node_writer = Refresher(db, models, writer), writer.node_writer
        self._node_writer = node_writer
        warm_up = partial(warm_up_queries, db, models, refresher, writer)
        self._model_loader = model_loader = ModelLoader(warm_up, node_writer, config, error_logger)
        self._heartbeat = Heartbeat(store, self.info, config, self._format_errors)
        self._publisher = WakeUpPublisher(send_task, config.wake_up_timeout_seconds)
        self._new_nodes = NewNodeProcessor(
            store, refresher, model_loader, writer.throttle, node_writer.monitor, config
        )
        workload = WorkloadRecorder()
        self._flush_workload = partial(workload.flush_counts, db)
        self.maintenance = MaintenanceLoop(
            store=store,
            model_loader=model_loader,
            node_writer=node_writer,
            run_consistency_step=partial(run_consistency_step, db, refresher),
            drift_monitor=DriftMonitor(partial(run_full_drift_check, db, models), config),
            flush_workload=self._flush_workload,
            config=config,
            error_logger=error_logger,
        )
        self.executor = JobExecutor(
            store=store,
            handlers=JobHandlers(
                db, models, refresher, partial(handle_train_job, db, models), policy, workload
            ),
            model_loader=model_loader,
            heartbeat=self._heartbeat,
            contention=node_writer.monitor,
            config=config,
            error_logger=error_logger,
            shutdown_event=self._shutdown_event,
            has_gpu=models.device.type != "cpu",
        )
        self._dispatcher = Dispatcher(
            store=store,
            executor=self.executor,
            publisher=self._publisher,
            new_nodes=self._new_nodes,
            maintenance=self.maintenance,
            model_loader=model_loader,
            node_writer=node_writer,
            config=config,
            shutdown_event=self._shutdown_event,
        )

    def start(self) -> None:
        """Register the worker, load the live models, and start the loops.

        Raises:
            ServerError: If Neo4j cannot be reached, or refuses the worker.
        """
        self._heartbeat.send_heartbeat()
        self._start_loop("heartbeat", self._heartbeat.send_heartbeat, self._stopped_event)
        with self.error_logger.suppress_errors("model_load"):
            self.maintenance.load_models()
        self._start_loop("dispatcher", self._dispatcher.dispatch_backlog, self._shutdown_event)
        self._start_loop("new_nodes", self._new_nodes.process_next, self._shutdown_event)
        self._start_loop("maintenance", self.maintenance.run_maintenance, self._shutdown_event)
        # `stop` does not wait for this thread, which may be stuck on the broker.
        self._create_loop("wake_up", self._publisher.publish_next, self._shutdown_event).start()
        log.info("worker_started", worker=self.info.id, device=self.info.device)

    def request_shutdown(self) -> None:
        """Claim no more jobs. This is safe to call from a signal handler."""
        self._shutdown_event.set()

    def stop(self) -> None:
        """Finish the running tasks unless they have stalled, stop the loops, and unregister."""
        self.request_shutdown()
        self._new_nodes.close()
        self._publisher.close()
        while not self.executor.wait_until_idle(self.config.lease_seconds):
            if not self._heartbeat.has_renewable_leases():
                break
        self._stopped_event.set()
        for thread in self._threads:
            thread.join(self.config.lease_seconds)
        with self.error_logger.suppress_errors("unregister"):
            self.store.unregister_worker()
            self._flush_workload()
        log.info("worker_stopped", worker=self.info.id)

    def is_drained(self) -> bool:
        """Return whether no job is left that this worker could serve."""
        # Maintenance queues its repairs before it is settled, so that is read before the queue.
        if not (self.maintenance.is_settled and self._dispatcher.is_idle):
            return False
        has_error = self._model_loader.has_error
        embeddings = [
            embedding for embedding in self.store.list_embeddings() if not has_error(embedding)
        ]
        return not any(map(self.store.has_open_jobs, embeddings)) and self.maintenance.is_settled

    def list_errors(self) -> list[tuple[str, Exception]]:
        """Return the name and error of each embedding that this worker cannot keep fresh."""
        return self._model_loader.list_errors() + self.maintenance.list_errors()

    def find_error(self) -> Exception | None:
        """Return the first error of `list_errors`, or a trigger conflict that it lacks so far."""
        return next((error for _, error in self.list_errors()), self._node_writer.get_conflict())

    def _format_errors(self) -> list[str]:
        return [format_worker_error(name, error) for name, error in self.list_errors()]

    def _start_loop(
        self, activity: str, run_once: Callable[[], float], stop_event: threading.Event
    ) -> None:
        self._threads.append(self._create_loop(activity, run_once, stop_event))
        self._threads[-1].start()

    def _create_loop(
        self, activity: str, run_once: Callable[[], float], stop_event: threading.Event
    ) -> PeriodicTask:
        delay_seconds = self.config.error_delay_seconds
        return PeriodicTask(activity, run_once, stop_event, self.error_logger, delay_seconds)
