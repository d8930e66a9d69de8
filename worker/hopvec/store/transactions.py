"""List the open transactions, and run statements that time out instead of blocking others."""

import re
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from hopvec.errors import HopvecError, NotReadyError, ServerError
from hopvec.store.database import TRANSACTION_MARKER, Database, Row
from hopvec.utils.polling import wait_while
from hopvec.utils.progress import Progress, ignore_progress
from hopvec_cypher import cypher

# How long a command waits for one of the application's transactions to end.
COMMAND_TIMEOUT_SECONDS = 600
_MIN_REPORTED_AGE_MS = 1000  # of a transaction that a command reports waiting for
_LOCK_POLL_INTERVAL_SECONDS = 0.02
_MAX_WATCH_INTERVAL_SECONDS = 0.25
_SCHEMA_WATCH_INTERVAL_SECONDS = 0.05
# The server enforces this, in case the process that should terminate a statement is frozen.
_SERVER_TIMEOUT_MARGIN_SECONDS = 30
_MIN_SCHEMA_RETRY_SECONDS = 0.25
_MAX_SCHEMA_RETRY_SECONDS = 16
_MAX_BLOCKED_FRACTION = 1 / 32  # of the time between two attempts at a schema change


class OpenTransaction(msgspec.Struct, rename="camel"):
    """One open transaction. See transactions/list_open.cypher."""

    id: str
    username: str | None
    client_address: str | None
    status: str
    lock_count: int
    is_own: bool  # whether some hopvec process began it
    embedding_name: str | None  # of an own transaction that writes to the application's nodes
    statement_id: str | None
    age_ms: int
    statement_age_ms: int
    wait_ms: int  # for the lock that `resource_type` and `resource_id` name
    resource_type: str | None
    resource_id: int | None
    contains_term: bool  # whether its statement contains one of the `terms` that were searched for

    @property
    def blocker_ids(self) -> list[str]:
        """The transactions that hold the lock for which this one waits."""
        return re.findall(r"[\w.-]+-transaction-\d+", self.status)

    def get_description(self) -> str:
        """Return the id, the client and the age, for a message."""
        client = f"user {self.username!r} at {self.client_address or 'the server'}"
        return f"{self.id} ({client}, open for {self.age_ms / 1000:,.0f} s)"


@dataclass
class LockTimeoutError(Exception):
    """The statement was terminated, because `blocker` held a lock for too long."""

    blocker: OpenTransaction
    node_id: int | None = None  # None if the lock is not a node's


Watchdog = Callable[[OpenTransaction, Mapping[str, OpenTransaction]], LockTimeoutError | None]


def list_open_transactions(db: Database, terms: Sequence[str] = ()) -> dict[str, OpenTransaction]:
    """Return the database's transactions by id, with their statements searched for `terms`."""
    statement = cypher("transactions/list_open")
    rows = db.run(statement, database=db.name, marker=TRANSACTION_MARKER, terms=list(terms))
    return {row["id"]: msgspec.convert(dict(row), OpenTransaction) for row in rows}


def wait_for_transactions(
    db: Database,
    predicate: Callable[[OpenTransaction], bool],
    progress: Progress,
    terms: Sequence[str] = (),
) -> None:
    """Wait until each transaction that satisfies `predicate` now has ended, or no longer does.

    Raises:
        NotReadyError: After `COMMAND_TIMEOUT_SECONDS`.
    """

    def find_matching() -> list[OpenTransaction]:
        return list(filter(predicate, list_open_transactions(db, terms).values()))

    def find_remaining() -> list[OpenTransaction]:
        remaining = [
            transaction for transaction in find_matching() if transaction.id in initial_ids
        ]
        if remaining and remaining[0].age_ms > _MIN_REPORTED_AGE_MS:
            report_wait(progress, remaining[0])
        return remaining

    initial_ids = {transaction.id for transaction in find_matching()}
    if initial_ids and (remaining := wait_while(find_remaining, COMMAND_TIMEOUT_SECONDS)):
        raise create_timeout_error(remaining[0])


def report_wait(progress: Progress, blocker: OpenTransaction) -> None:
    """Report to `progress` that a command is waiting for `blocker`."""
    progress(f"Waiting for {blocker.id}", 0, 1)


def create_timeout_error(blocker: OpenTransaction) -> NotReadyError:
    """Return the error for a command that waited `COMMAND_TIMEOUT_SECONDS` for `blocker`."""
    return NotReadyError(
        f"Timed out after {COMMAND_TIMEOUT_SECONDS} s waiting for {blocker.get_description()}. "
        "Commit or terminate that transaction, then run this command again."
    )


def run_with_lock_timeout(
    db: Database,
    statement: str,
    parameters: Mapping[str, Any],
    embedding_name: str,
    timeout_seconds: float,
) -> list[Row]:
    """Run a write to the nodes of `embedding_name`, and return its rows.

    Neo4j has no lock timeout for a single transaction, so a watchdog thread enforces it.

    Raises:
        LockTimeoutError: If it waited over `timeout_seconds` for a lock of the application's.
    """

    def check_lock_wait(
        own_transaction: OpenTransaction, transactions: Mapping[str, OpenTransaction]
    ) -> LockTimeoutError | None:
        for blocker in filter(None, map(transactions.get, own_transaction.blocker_ids)):
            if not blocker.is_own and own_transaction.wait_ms >= 1000 * timeout_seconds:
                is_node = own_transaction.resource_type == "NODE"
                return LockTimeoutError(blocker, own_transaction.resource_id if is_node else None)
        return None

    metadata = {"hopvecEmbedding": embedding_name}
    return _run_with_watchdog(
        db,
        statement,
        parameters,
        metadata,
        check_lock_wait,
        timeout_seconds,
        min(timeout_seconds, _MAX_WATCH_INTERVAL_SECONDS),
    )


def run_schema_change(db: Database, statement: str, progress: Progress = ignore_progress) -> None:
    """Create or drop an index or a constraint without stalling the application.

    A schema change waits for every open transaction on its label, and meanwhile blocks all new
    ones, readers included. Beside `IN TRANSACTIONS` that is a deadlock which Neo4j does not detect.
    So the change is terminated once it blocks another transaction, and retried with backoff.

    Raises:
        NotReadyError: After `COMMAND_TIMEOUT_SECONDS`.
    """

    get_delay_seconds = wait_exponential(_MIN_SCHEMA_RETRY_SECONDS, max=_MAX_SCHEMA_RETRY_SECONDS)
    attempts = Retrying(
        retry=retry_if_exception_type(LockTimeoutError),
        stop=stop_after_delay(COMMAND_TIMEOUT_SECONDS),
        reraise=True,
    )
    try:
        for attempt in attempts:
            with attempt:
                delay_seconds = get_delay_seconds(attempt.retry_state)
                _attempt_schema_change(db, statement, delay_seconds, progress)
    except LockTimeoutError as error:
        raise create_timeout_error(error.blocker) from None


def _attempt_schema_change(
    db: Database, statement: str, delay_seconds: float, progress: Progress
) -> None:
    """Wait up to `delay_seconds` for the application to hold no lock, then run `statement`.

    Raises:
        LockTimeoutError: If `statement` was terminated because it blocked another transaction.
    """
    # The limit grows with the delay, or overlapping slow queries would starve the schema change.
    max_wait_ms = 1000 * delay_seconds * _MAX_BLOCKED_FRACTION

    def check_blocked_transactions(
        own_transaction: OpenTransaction, transactions: Mapping[str, OpenTransaction]
    ) -> LockTimeoutError | None:
        is_blocking = any(
            waiter.resource_type == "LABEL" and waiter.wait_ms > max_wait_ms
            for waiter in transactions.values()
        )
        holders = _select_lock_holders(transactions)
        oldest = max(holders, key=lambda holder: holder.age_ms, default=None)
        if is_blocking and oldest and oldest.age_ms > own_transaction.age_ms:
            return LockTimeoutError(oldest)
        return None

    wait_while(
        lambda: _select_lock_holders(list_open_transactions(db)),
        delay_seconds,
        _LOCK_POLL_INTERVAL_SECONDS,
    )
    try:
        _run_with_watchdog(
            db,
            statement,
            parameters={},
            metadata={},
            watchdog=check_blocked_transactions,
            timeout_seconds=COMMAND_TIMEOUT_SECONDS,
            interval_seconds=_SCHEMA_WATCH_INTERVAL_SECONDS,
        )
    except LockTimeoutError as error:
        report_wait(progress, error.blocker)
        raise


def _select_lock_holders(transactions: Mapping[str, OpenTransaction]) -> list[OpenTransaction]:
    """Return the application's transactions that hold a lock."""
    return [holder for holder in transactions.values() if holder.lock_count and not holder.is_own]


def _run_with_watchdog(
    db: Database,
    statement: str,
    parameters: Mapping[str, Any],
    metadata: Mapping[str, str],
    watchdog: Watchdog,
    timeout_seconds: float,
    interval_seconds: float,
) -> list[Row]:
    """Run `statement`, and terminate it and raise the error as soon as `watchdog` returns one."""
    statement_id, finished = uuid.uuid4().hex, threading.Event()
    errors: list[LockTimeoutError] = []

    def watch_statement() -> None:
        while not finished.wait(interval_seconds):
            with suppress(HopvecError):  # an outage also fails the statement itself
                transactions = list_open_transactions(db)
                for own_transaction in transactions.values():
                    if own_transaction.statement_id == statement_id and (
                        error := watchdog(own_transaction, transactions)
                    ):
                        errors.append(error)
                        db.run(cypher("transactions/terminate_transaction"), id=own_transaction.id)

    threading.Thread(target=watch_statement, daemon=True).start()
    try:
        return db.run_with_options(
            statement,
            parameters,
            metadata={**metadata, "hopvecStatement": statement_id},
            timeout_seconds=timeout_seconds + _SERVER_TIMEOUT_MARGIN_SECONDS,
        )
    except ServerError:
        if errors:
            raise errors[0] from None
        raise
    finally:
        finished.set()
