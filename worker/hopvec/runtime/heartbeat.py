"""Keep the worker's record and the leases of its running jobs from expiring."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec

from hopvec.runtime.config import WorkerConfig
from hopvec.runtime.worker_store import WorkerStore
from hopvec.store.job_queue import Claim
from hopvec.store.worker_registry import LeaseRenewal, WorkerInfo, format_worker_error
from hopvec.utils.progress import Progress


@dataclass
class _Lease:
    claim: Claim
    progress_time: float
    progress: tuple[str, int, int] | None = None


class Heartbeat:
    """Thread-safe.

    A task that reports no progress for `config.stall_timeout_seconds` loses its lease to another
    worker, and is published as an error of this one.

    Args:
        list_errors: Returns the other entries of `WorkerInfo.errors`.
    """

    def __init__(
        self,
        store: WorkerStore,
        worker: WorkerInfo,
        config: WorkerConfig,
        list_errors: Callable[[], list[str]],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._store, self._worker, self._config = store, worker, config
        self._list_errors, self._clock = list_errors, clock
        self._leases: dict[str, _Lease] = {}
        self._lock = threading.Lock()

    @contextmanager
    def keep_lease(self, claim: Claim) -> Iterator[Progress]:
        """Renew the lease of `claim` during a `with` block. Yields the task's progress callback."""
        lease = _Lease(claim, self._clock())

        def record_progress(phase: str, done_count: int, total_count: int) -> None:
            lease.progress, lease.progress_time = (phase, done_count, total_count), self._clock()

        with self._lock:
            self._leases[claim.lease_id] = lease
        try:
            yield record_progress
        finally:
            with self._lock:
                del self._leases[claim.lease_id]

    def has_renewable_leases(self) -> bool:
        """Return whether a task holds a lease and has not stalled."""
        with self._lock:
            return not all(map(self._has_stalled, self._leases.values()))

    def send_heartbeat(self) -> float:
        """Renew the record and the leases, and return the seconds until the next heartbeat."""
        config, renewals, errors = self._config, [], self._list_errors()
        with self._lock:
            leases = list(self._leases.values())
        for lease in leases:
            claim, name = lease.claim, lease.claim.context.embedding.name
            if self._has_stalled(lease):
                reason = (
                    f"A job of type {claim.job_type} has made no progress for "
                    f"{config.stall_timeout_seconds:g} s. Restart that worker."
                )
                errors.append(format_worker_error(name, reason))
            else:
                progress = lease.progress and msgspec.json.encode(lease.progress).decode()
                renewals.append(LeaseRenewal(name, claim.lease_id, claim.job_ids, progress))
        worker = msgspec.structs.replace(self._worker, errors=tuple(errors))
        self._store.send_heartbeat(worker, renewals)
        return config.lease_seconds / config.heartbeats_per_lease

    def _has_stalled(self, lease: _Lease) -> bool:
        return self._clock() - lease.progress_time > self._config.stall_timeout_seconds
