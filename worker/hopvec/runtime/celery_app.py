"""The Celery application's configuration, and the bootstep that runs a `Worker` inside it."""

from functools import cached_property
from typing import Any

import click
from celery import Celery, bootsteps, signals
from kombu import Connection, Queue
from kombu.exceptions import OperationalError

from hopvec.errors import HopvecError, InputError, UnavailableError
from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.logging_config import configure_celery_logging
from hopvec.settings import Settings
from hopvec.store.database import Database
from hopvec.utils.broker import check_broker, parse_broker_url
from hopvec.utils.network import redact_url
from hopvec.utils.process_tuning import tune_worker_process
from hopvec_cypher.enums import QueueName
lazy from hopvec.refresh.model_cache import ModelCache  # `celery inspect` needs no torch
lazy from hopvec.runtime.worker import Worker

_WAKE_UP_EXPIRY_SECONDS = 30
# Wake-up messages are tiny and do nothing without a free slot, so fetching ahead only saves time.
_PREFETCH_MULTIPLIER = 16
_SUPPORTED_POOLS = ("celery.concurrency.thread", "celery.concurrency.solo")


def get_task_name(queue: QueueName) -> str:
    return f"hopvec.{queue}"


class HopvecApp(Celery):
    """Reads its settings when Celery first needs them, so that importing it connects to nothing.

    Attributes:
        hopvec_worker: The worker of this process, once there is one.
    """

    def __init__(self) -> None:
        super().__init__("hopvec", backend="disabled", set_as_current=False)
        self.hopvec_worker: Worker | None = None
        self.add_defaults(self._load_configuration)
        self.steps["worker"].add(WorkerStep)
        self.user_options["worker"].add(
            click.Option(["--device"], default="auto", help="auto, cpu, cuda or, say, cuda:1.")
        )

    @cached_property
    def hopvec_settings(self) -> Settings:
        """From the environment and `.env`, unless it is assigned before the first use."""
        return Settings.load()

    @cached_property
    def db(self) -> Database:
        return Database(self.hopvec_settings)

    def create_worker(self, device: str, config: WorkerConfig) -> Worker:
        """Create `hopvec_worker`, which `WorkerStep` starts, and return it."""
        models = ModelCache(self.db, device)
        self.hopvec_worker = Worker(self.db, models, config, send_task=self._send_wake_up)
        return self.hopvec_worker

    # Celery would prefer CELERY_BROKER_URL, which may belong to another application.
    def connection_for_read(self, url: str | None = None, **options: Any) -> Connection:
        return super().connection_for_read(self.conf["broker_url"], **options)

    def connection_for_write(self, url: str | None = None, **options: Any) -> Connection:
        return super().connection_for_write(self.conf["broker_url"], **options)

    def _send_wake_up(self, name: str, queue: QueueName) -> None:
        try:
            self.tasks[get_task_name(queue)].apply_async((name,), expires=_WAKE_UP_EXPIRY_SECONDS)
        except OperationalError as error:
            raise UnavailableError(
                f"Cannot reach Redis at {redact_url(self.hopvec_settings.redis_url)}. This worker "
                "runs its tasks without it meanwhile."
            ) from error

    def _load_configuration(self) -> dict[str, Any]:
        try:
            broker = parse_broker_url(self.hopvec_settings.redis_url)
            database_id = self.db.get_database_id()
        except HopvecError as error:
            raise SystemExit(f"Error: {error}") from error
        return {
            "accept_content": ["json"],
            "broker_url": broker.url,
            "broker_use_ssl": broker.ssl_options or False,
            "broker_transport_options": {
                **broker.transport_options,
                "max_retries": 0,
                # Queues, remote control and events of other databases and applications stay apart.
                "global_keyprefix": f"hopvec.{database_id[:16]}.",
            },
            "broker_channel_error_retry": True,  # as after a failover to a read-only replica
            "broker_connection_max_retries": None,
            "broker_connection_retry_on_startup": True,
            "task_queues": [Queue(queue.value, routing_key=queue.value) for queue in QueueName],
            "task_default_queue": QueueName.REFRESH.value,
            "task_default_exchange": "hopvec",
            "task_create_missing_queues": False,
            "task_routes": {get_task_name(queue): {"queue": queue.value} for queue in QueueName},
            "task_ignore_result": True,
            "task_publish_retry": False,
            # Celery 6's default. It concerns only late acknowledgement, but False logs a warning.
            "worker_cancel_long_running_tasks_on_connection_loss": True,
            "worker_pool": "threads",  # which share one copy of each model, and never fork CUDA
            "worker_concurrency": WorkerConfig.concurrency,
            "worker_prefetch_multiplier": _PREFETCH_MULTIPLIER,
            "worker_redirect_stdouts": False,
        }


class WorkerStep(bootsteps.StartStopStep):
    """Runs the dispatcher, the heartbeat and the maintenance loop for the Celery worker's life.

    It is a step of the worker and not of its consumer, so it goes on while the broker is down.
    """

    requires = ("celery.worker.components:Pool",)

    def __init__(self, parent: Any, device: str = "auto", **options: Any) -> None:
        super().__init__(parent, **options)
        try:
            self._worker: Worker = parent.app.hopvec_worker or _create_from_options(parent, device)
        except HopvecError as error:
            raise SystemExit(f"Error: {error}") from error
        self._is_started = False

    def start(self, parent: Any) -> None:
        signals.worker_shutting_down.connect(self._request_shutdown, weak=False)
        self._worker.start()
        self._is_started = True
        tune_worker_process()

    def close(self, parent: Any) -> None:
        self._worker.request_shutdown()

    def stop(self, parent: Any) -> None:
        if self._is_started:
            self._worker.stop()

    def terminate(self, parent: Any) -> None:
        """A cold shutdown does not wait. The leases of running jobs expire."""
        self._worker.request_shutdown()

    def _request_shutdown(self, **_: Any) -> None:
        self._worker.request_shutdown()


def _create_from_options(celery_worker: Any, device: str) -> Worker:
    """Create the worker of `celery -A hopvec.tasks worker` from that command's options."""
    if celery_worker.pool_cls.__module__ not in _SUPPORTED_POOLS:
        raise InputError("hopvec's tasks share their models in one process. Use --pool threads.")
    app: HopvecApp = celery_worker.app
    check_broker(app.hopvec_settings.redis_url)
    configure_celery_logging()
    consumed_queues = celery_worker.app.amqp.queues.consume_from
    queues = tuple(queue for queue in QueueName if queue in consumed_queues)
    config = WorkerConfig(queues=queues, concurrency=celery_worker.concurrency)
    return app.create_worker(device, config)
