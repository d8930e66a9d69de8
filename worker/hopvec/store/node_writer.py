"""Write to the application's nodes without disturbing the application.

A write does not deadlock with the application's transactions, does not hold locks while it waits
for them, and does not make the application's triggers write.
"""

import math
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from hopvec.definition import Label
from hopvec.graph.arrays import Int64Array, split_into_batches
from hopvec.store.application_triggers import (
    Trigger,
    TriggerConflictError,
    check_triggers,
    list_application_triggers,
)
from hopvec.store.contention import Activity, Contention, ContentionMonitor
from hopvec.store.database import TRANSACTION_MARKER, Database
from hopvec.store.graphs import live_graph
from hopvec.store.server_features import get_server_features
from hopvec.store.transactions import (
    COMMAND_TIMEOUT_SECONDS,
    LockTimeoutError,
    OpenTransaction,
    create_timeout_error,
    report_wait,
    run_with_lock_timeout,
)
from hopvec.utils.concurrency import map_concurrently
from hopvec.utils.progress import Progress
from hopvec_cypher import cypher

Columns = Mapping[str, NDArray[Any]]  # equally long arrays, one of which is `ids`
Throttle = Callable[[], AbstractContextManager[object]]

# Beside a busy application, chunks are merged up to this size, because a larger window allows
# larger batches.
_MAX_WINDOW_BYTES = 32 << 20
_MAX_WINDOW_SIZE = 50_000
# The nodes that the application has just changed are distributed over at least this many batches.
_MIN_HOT_BATCH_COUNT = 16
_SAMPLE_INTERVAL_SECONDS = 0.02
_PAIRED_SAMPLE_INTERVAL_SECONDS = 1
_PROBE_TIMEOUT_SECONDS = 0.005
# The cap on the duration that sets the pause. A longer write was waiting or compiling.
_MAX_THROTTLED_WRITE_SECONDS = 0.25


@dataclass(frozen=True, kw_only=True)
class NodeUpdate:
    """A statement built on macros/node_writes.cypher, which takes its rows in `$lists`.

    Attributes:
        embedding_name: Identifies the write in the transaction's metadata.
        template: The name of the Cypher template.
        template_variables: The template's variables.
        parameters: The parameters that are the same for every batch.
        properties: The node properties that the statement may change.
        assigns: Whether it assigns any of `properties`.
        removes: Whether it removes any of `properties`.
        max_batch_size: The number of nodes in a transaction while the application is idle.
        connection_count: The number of concurrent transactions.
        labels: The labels from which the nodes are drawn, if known.
        hot_node_ids: The nodes that the application has just changed.
        throttle: Returns a context manager that is held around each transaction.
    """

    embedding_name: str
    template: str
    template_variables: Mapping[str, Hashable]
    parameters: Mapping[str, Any]
    properties: Sequence[str]
    assigns: bool
    removes: bool
    max_batch_size: int
    connection_count: int = 2
    labels: tuple[Label, ...] = ()
    hot_node_ids: Sequence[int] | Int64Array = ()
    throttle: Throttle = nullcontext


@dataclass
class WriteResult:
    """The result of one batch.

    Attributes:
        node_count: The nodes that were written, or needed no write.
        changed_count: The nodes that the statement reports as changed.
        blockers: The transaction that holds the lock of each skipped node, by node id.
    """

    node_count: int = 0
    changed_count: int = 0
    blockers: dict[int, OpenTransaction] = field(default_factory=dict)


@dataclass(frozen=True)
class _Window:
    """Rows that are written in random order, so that related nodes seldom share a batch."""

    db: Database
    update: NodeUpdate
    columns: Columns

    @cached_property
    def _is_hot(self) -> NDArray[np.bool_]:
        return np.isin(self.columns["ids"], self.update.hot_node_ids)

    @cached_property
    def _write_fraction(self) -> float:
        labels = self.update.labels
        node_count = sum(live_graph.count_nodes_by_label(self.db, labels)) if labels else 0
        return len(self._is_hot) / max(node_count, len(self._is_hot))

    def shuffle_rows(self) -> Int64Array:
        """Return the rows in random order, with the hot ones evenly spaced."""
        rng, positions = np.random.default_rng(), np.empty(len(self._is_hot))
        for group in (self._is_hot, ~self._is_hot):
            size = int(np.count_nonzero(group))
            positions[group] = (rng.permutation(size) + 0.5) / max(size, 1)
        return np.argsort(positions)

    def get_batch_size(self, contention: Contention) -> int:
        """Return how many rows of this window one transaction may lock under `contention`."""
        size, hot_count = len(self._is_hot), int(np.count_nonzero(self._is_hot))
        batch_size = contention.get_batch_size(size, contention.pressure and self._write_fraction)
        if hot_count > 1:  # the application's next transaction may well touch only these
            hot_limit = math.ceil(hot_count / _MIN_HOT_BATCH_COUNT)
            hot_limit = min(hot_limit, contention.get_batch_size(hot_count, 1))
            batch_size = min(batch_size, hot_limit * size // hot_count)
        return batch_size


class NodeWriter:
    """Runs `NodeUpdate`s in batches whose size adapts to the application's activity.

    The threads of a process share one instance, so that every write uses every sample.
    """

    def __init__(self, db: Database) -> None:
        self.db = db
        self.monitor = ContentionMonitor()
        self._triggers: Sequence[Trigger] = ()
        self._conflicts: dict[str, tuple[str, Sequence[Trigger]]] = {}  # by embedding name
        self._blockers: dict[int, OpenTransaction] = {}  # of the nodes known to be locked
        self._next_paired_sample_time = 0.0
        self._serial_lock = threading.Lock()

    def write_nodes(
        self, update: NodeUpdate, chunks: Iterable[Columns], wait_progress: Progress | None
    ) -> Iterator[WriteResult]:
        """Run `update` on the rows of `chunks`, and yield the result of each batch.

        A node that the application keeps locked is skipped. With `wait_progress` it is written
        last, once its lock is free. Without, it is reported in `WriteResult.blockers`.

        Raises:
            TriggerConflictError: Before the first batch that would make a trigger write.
            NotReadyError: If a lock is still held after `COMMAND_TIMEOUT_SECONDS`.
        """

        def generate_batches() -> Iterator[tuple[_Window, Int64Array]]:
            for columns in self._merge_chunks(chunks):
                window = _Window(self.db, update, columns)
                for rows in split_into_batches(window.shuffle_rows(), update.max_batch_size):
                    yield window, rows

        def write_batch(batch: tuple[_Window, Int64Array]) -> tuple[Columns, WriteResult]:
            window, rows = batch
            result = self._write_rows(window, rows)
            skipped_rows = rows[np.isin(window.columns["ids"][rows], list(result.blockers))]
            return _select_rows(window.columns, skipped_rows), result

        skipped: list[tuple[Columns, dict[int, OpenTransaction]]] = []
        for columns, result in map_concurrently(
            write_batch, generate_batches(), update.connection_count
        ):
            if wait_progress and result.blockers:
                skipped.append((columns, result.blockers))
                result.blockers = {}
            yield result
        for columns, blockers in skipped:
            for row, node_id in enumerate(columns["ids"].tolist()):
                assert wait_progress
                report_wait(wait_progress, blockers[node_id])
                yield self._write_when_unlocked(update, _select_rows(columns, np.array([row])))

    def get_conflict(self, embedding_name: str | None = None) -> TriggerConflictError | None:
        """Return the conflict that stopped the last write of `embedding_name` (None: of any)."""
        for name, (trigger_name, _) in self._conflicts.copy().items():
            if embedding_name in (None, name):
                return TriggerConflictError(trigger_name)
        return None

    def raise_known_conflict(self, embedding_name: str) -> None:
        """Repeat the last conflict of `embedding_name`, or clear it if the triggers have changed.

        Raises:
            TriggerConflictError: If the triggers are still those that caused the conflict.
        """
        if conflict := self._conflicts.get(embedding_name):
            trigger_name, checked_triggers = conflict
            self._triggers = list_application_triggers(self.db)
            if self._triggers == checked_triggers:
                raise TriggerConflictError(trigger_name)
            self._conflicts.pop(embedding_name, None)

    def _merge_chunks(self, chunks: Iterable[Columns]) -> Iterator[Columns]:
        pending: list[Columns] = []
        for chunk in (chunk for chunk in chunks if len(chunk["ids"])):
            pending.append(chunk)
            byte_count = sum(column.nbytes for part in pending for column in part.values())
            if (
                self.monitor.get_contention().is_quiet
                or sum(len(part["ids"]) for part in pending) >= _MAX_WINDOW_SIZE
                or byte_count >= _MAX_WINDOW_BYTES
            ):
                yield _concatenate_columns(pending)
                pending = []
        if pending:
            yield _concatenate_columns(pending)

    def _write_rows(self, window: _Window, rows: Int64Array) -> WriteResult:
        """Write `rows` in as many transactions as the contention at each moment demands."""
        result = WriteResult()
        while len(rows):
            with self._throttle_write(len(window.columns["ids"])), window.update.throttle():
                rows = self._write_next_batch(window, rows, result)
        return result

    def _write_next_batch(
        self, window: _Window, rows: Int64Array, result: WriteResult
    ) -> Int64Array:
        """Write or skip the first few of `rows`, add them to `result`, and return the others."""
        update, node_ids, declined_count = window.update, window.columns["ids"], 0
        while True:
            contention = self._get_contention(window, len(rows))
            if get_server_features(self.db).has_apoc:
                contention = contention.plan_attempt(declined_count)
            batch = rows[: window.get_batch_size(contention)]
            batch = batch[np.argsort(node_ids[batch])]  # so that two writers cannot deadlock
            if blockers := self._find_blockers(update, node_ids[batch], contention):
                result.blockers |= blockers
                return rows[~np.isin(node_ids[rows], list(blockers))]
            limits = {
                "maxLockCount": contention.max_lock_count,
                "dormant": list(map(list, contention.dormant_lock_counts.items())),
            }
            columns = _select_rows(window.columns, batch)
            try:
                changed_count = self._run_statement(
                    update, columns, limits, contention.lock_timeout_seconds
                )
            except LockTimeoutError as error:
                self._record_blocker(error)
                return rows
            if changed_count is not None:
                result.node_count += len(batch)
                result.changed_count += changed_count
                return rows[len(batch) :]
            declined_count += 1

    @contextmanager
    def _throttle_write(self, window_size: int) -> Iterator[None]:
        """Beside an active application, run one write at a time and pause after each."""
        contention = self.monitor.get_contention()
        if not contention.pause_factor or window_size == 1:
            yield
            return
        with self._serial_lock:
            start_time = time.monotonic()
            yield
            duration = min(time.monotonic() - start_time, _MAX_THROTTLED_WRITE_SECONDS)
            time.sleep(contention.pause_factor * duration)

    def _get_contention(self, window: _Window, row_count: int) -> Contention:
        """Return the limits, after sampling unless the statement's own sample is sufficient."""
        contention, now = self.monitor.get_contention(), time.monotonic()
        is_stale = self.monitor.sample_age_seconds > _SAMPLE_INTERVAL_SECONDS
        if row_count == 1:
            needs_sample = is_stale and bool(self._blockers)
        elif not get_server_features(self.db).has_apoc:
            needs_sample = True
        elif self._blockers or window.get_batch_size(contention) == 1:
            needs_sample = is_stale
        else:  # only two samples in quick succession show that a transaction takes more locks
            needs_sample = not contention.is_quiet and now > self._next_paired_sample_time
        if not needs_sample:
            return contention
        self._next_paired_sample_time = now + _PAIRED_SAMPLE_INTERVAL_SECONDS
        self.sample_activity()
        return self.monitor.get_contention()

    def sample_activity(self) -> None:
        """Add the application's open transactions to `monitor`."""
        rows = self.db.run(_get_activity_statement())
        self._record_sample([dict(row) for row in rows if row["database"] == self.db.name])

    def _record_sample(self, rows: list[dict[str, Any]]) -> None:
        self.monitor.record_sample(msgspec.convert(rows, list[Activity]))
        open_ids = {row["id"] for row in rows}
        for node_id, blocker in self._blockers.copy().items():
            if blocker.id not in open_ids:
                self._blockers.pop(node_id, None)

    def _find_blockers(
        self, update: NodeUpdate, node_ids: Int64Array, contention: Contention
    ) -> dict[int, OpenTransaction]:
        """Return those of `node_ids` that are known to be locked, with the holders of the locks.

        A dormant transaction does not shrink the batches, so its locks are found by a probe.
        """
        known_blockers = self._blockers.copy()
        blockers = {
            node_id: known_blockers[node_id]
            for node_id in node_ids.tolist()
            if node_id in known_blockers
        }
        has_dormant_locks = max(contention.dormant_lock_counts.values(), default=0) > 1
        if blockers or len(node_ids) == 1 or not has_dormant_locks:
            return blockers
        statement, name = cypher("transactions/probe_locks"), update.embedding_name
        while len(node_ids):
            try:
                parameters = {"lists": {"ids": node_ids}}
                run_with_lock_timeout(self.db, statement, parameters, name, _PROBE_TIMEOUT_SECONDS)
                break
            except LockTimeoutError as error:
                self._record_blocker(error)
                if error.node_id is not None:
                    blockers[error.node_id] = error.blocker
                    node_ids = node_ids[node_ids > error.node_id]
        return blockers

    def _record_blocker(self, error: LockTimeoutError) -> None:
        if error.node_id is not None:
            self._blockers[error.node_id] = error.blocker

    def _write_when_unlocked(self, update: NodeUpdate, columns: Columns) -> WriteResult:
        """Write one node. Its transaction holds no other, so it may wait for as long as needed."""
        changed_count = None
        try:
            while changed_count is None:
                changed_count = self._run_statement(update, columns, {}, COMMAND_TIMEOUT_SECONDS)
        except LockTimeoutError as error:
            raise create_timeout_error(error.blocker) from None
        return WriteResult(1, changed_count)

    def _run_statement(
        self,
        update: NodeUpdate,
        columns: Columns,
        limits: Mapping[str, Any],
        lock_timeout_seconds: float,
    ) -> int | None:
        """Return how many nodes changed, or None if admission control declined the write."""
        db, triggers = self.db, self._triggers
        try:
            check_triggers(
                db,
                triggers,
                columns["ids"],
                update.properties,
                assigns=update.assigns,
                removes=update.removes,
            )
        except TriggerConflictError as error:
            self._conflicts[update.embedding_name] = error.trigger_name, triggers
            self.raise_known_conflict(update.embedding_name)  # `triggers` may be out of date
            return None
        admission = {
            "statement": _get_activity_statement(),
            "database": db.name,
            "triggers": [trigger.query for trigger in triggers],
            **limits,
        }
        statement = cypher(
            update.template, features=get_server_features(db), **update.template_variables
        )
        parameters = {**update.parameters, "lists": dict(columns), "admission": admission}
        (row,) = run_with_lock_timeout(
            db, statement, parameters, update.embedding_name, lock_timeout_seconds
        )
        if row["activity"] is not None:
            self._record_sample(row["activity"])
        if not row["triggersKnown"]:
            self._triggers = list_application_triggers(db)
        return int(row["changed"]) if row["admitted"] else None


def _get_activity_statement() -> str:
    return cypher("transactions/list_activity", marker=TRANSACTION_MARKER)


def _select_rows(columns: Columns, rows: Int64Array) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def _concatenate_columns(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
