"""The `HopvecWorker` nodes, by which workers show that they are alive."""

from collections.abc import Sequence

import msgspec

from hopvec.store.database import Database
from hopvec_cypher import cypher
from hopvec_cypher.enums import QueueName

_RECORD_RETENTION_MS = 60_000


class WorkerInfo(msgspec.Struct):
    id: str
    host: str
    device: str
    queues: tuple[str, ...] = tuple(QueueName)
    errors: tuple[str, ...] = ()  # why it cannot serve an embedding, each as "NAME: reason"

    def get_description(self) -> str:
        """Return the host and the device, and the queues unless it serves all."""
        queues = () if set(self.queues) >= set(QueueName) else self.queues
        return f"{self.host} ({', '.join((self.device, *queues))})"

    def list_errors(self, embedding_name: str) -> list[str]:
        """Return the reasons for which this worker cannot serve the embedding."""
        prefix = format_worker_error(embedding_name, "")
        return [error.removeprefix(prefix) for error in self.errors if error.startswith(prefix)]


class LeaseRenewal(msgspec.Struct, rename="camel"):
    name: str  # of the embedding
    lease_id: str
    job_ids: list[int]
    progress: str | None


def format_worker_error(embedding_name: str, reason: object) -> str:
    """Return an entry of `WorkerInfo.errors`."""
    return f"{embedding_name}: {reason}"


def send_heartbeat(
    db: Database, worker: WorkerInfo, leases: Sequence[LeaseRenewal], lease_seconds: float
) -> None:
    """Record `worker` as alive, and renew `leases`, both for `lease_seconds`."""
    db.run(
        cypher("workers/send_heartbeat"),
        worker=msgspec.to_builtins(worker),
        leases=msgspec.to_builtins(list(leases)),
        leaseMs=round(1000 * lease_seconds),
        retentionMs=_RECORD_RETENTION_MS,
    )


def unregister_worker(db: Database, worker_id: str) -> None:
    db.run(cypher("workers/unregister_worker"), workerId=worker_id)


def list_workers(db: Database) -> list[WorkerInfo]:
    """Return the workers whose last heartbeat has not expired."""
    rows = db.run(cypher("workers/list_workers"))
    return [msgspec.convert(row["worker"], WorkerInfo) for row in rows]
