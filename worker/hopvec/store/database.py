"""Run statements through the Neo4j driver, and translate its errors into hopvec's."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, Self
from urllib.parse import urlsplit

import neo4j
import numpy as np
from neo4j import exceptions
from tenacity import retry, retry_if_exception, stop_after_delay, wait_random_exponential

from hopvec.errors import HopvecError, InputError, ServerError, UnavailableError
from hopvec.settings import Settings
from hopvec.utils.network import redact_url, translate_tls_error
from hopvec_cypher import cypher

Row = neo4j.Record

# The value of the metadata key `hopvec` in hopvec's own transactions, which its trigger ignores.
# An application may use that key for any other value.
TRANSACTION_MARKER = "internal-5e1c7a90"
OWN_METADATA = {"hopvec": TRANSACTION_MARKER}
_LOCK_HOLD_TIMEOUT_SECONDS = 30
_LIVENESS_CHECK_SECONDS = 1  # a pooled connection that was idle for longer is tested before use
_CONNECTION_TIMEOUT_SECONDS = 10
_CONFLICT_RETRY_TIMEOUT_SECONDS = 30
_RETRYABLE_CONFLICT_CODES = (
    "Neo.TransientError.Transaction.DeadlockDetected",
    "Neo.TransientError.Transaction.LockAcquisitionTimeout",
    "Neo.TransientError.Transaction.Outdated",
    "Neo.ClientError.Statement.EntityNotFound",
    "Neo.ClientError.Schema.EquivalentSchemaRuleAlreadyExists",  # despite IF NOT EXISTS
)


class MissingIndexError(ServerError):
    """A statement queried a vector index that does not exist."""


class TriggersDisabledError(ServerError):
    """APOC is installed, but `apoc.trigger.enabled` is not true."""


# Neo4j reports every failure inside a procedure as ProcedureCallFailed, so only the message
# identifies these. No other module matches the text of a server error.
_ERROR_TYPES_BY_MESSAGE: dict[str, type[ServerError]] = {
    "no such vector schema index": MissingIndexError,
    "Triggers have not been enabled": TriggersDisabledError,
}


class _OpaqueList(list[Any]):
    """A list with a constant `repr`: the driver's `repr` call takes longer than the transfer."""

    def __repr__(self) -> str:
        return "[...]"


def _convert_arrays(value: Any, cleanup: ExitStack) -> Any:
    """Return `value` with NumPy arrays converted to lists, which `cleanup` clears.

    The driver keeps parameters in a reference cycle. Without the clearing, garbage collection of
    the parameters of many writes would pause every thread.
    """
    if isinstance(value, dict):
        return {name: _convert_arrays(item, cleanup) for name, item in value.items()}
    if isinstance(value, np.ndarray):
        value = _OpaqueList(value.tolist())
        cleanup.callback(value.clear)
    return value


def _is_retryable_conflict(error: BaseException) -> bool:
    """Return whether a concurrent transaction caused `error`, so that a retry may succeed."""
    return isinstance(error, exceptions.Neo4jError) and error.code in _RETRYABLE_CONFLICT_CODES


def _create_driver(settings: Settings) -> neo4j.Driver:
    try:
        address = urlsplit(settings.uri)
        if address.scheme.startswith("http") or address.port == 0:  # HTTP has no metadata
            raise ValueError
        return neo4j.GraphDatabase.driver(
            settings.uri,
            auth=(settings.username, settings.password),
            connection_timeout=_CONNECTION_TIMEOUT_SECONDS,
            liveness_check_timeout=_LIVENESS_CHECK_SECONDS,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )
    except exceptions.ConfigurationError, ValueError:
        raise InputError(
            "NEO4J_URI is not a Bolt address. Use the form bolt://localhost:7687, "
            "with the password in NEO4J_PASSWORD."
        ) from None


def _create_query(
    statement: str, metadata: Mapping[str, str] | None = None, timeout_seconds: float | None = None
) -> neo4j.Query:
    text = statement if statement.startswith("CYPHER ") else f"CYPHER 5 {statement}"
    return neo4j.Query(text, {**OWN_METADATA, **(metadata or {})}, timeout_seconds)


class Transaction:
    """An open explicit transaction.

    Attributes:
        rows: The result of its first statement.
    """

    def __init__(self, transaction: neo4j.Transaction, statement: str) -> None:
        self._transaction = transaction
        self.rows = self.run(statement)

    def run(self, statement: str, /, **parameters: Any) -> list[Row]:
        """Run `statement` in this transaction, without retries, and return all rows."""
        return list(self._transaction.run(f"CYPHER 5 {statement}", parameters))


class Database:
    """A thread-safe connection pool for one database.

    Statements run on the leader, each in its own transaction, and in Cypher 5 by default. A
    statement that conflicts with a concurrent transaction is retried. Every method that contacts
    the server raises `UnavailableError` if the same request may succeed later, and another
    `ServerError` if the server rejects it.
    """

    def __init__(self, settings: Settings, driver: neo4j.Driver | None = None) -> None:
        """Create the pool without connecting.

        Args:
            settings: The address, the credentials and the name of the database.
            driver: Replaces the address and the credentials. `close` leaves it open.

        Raises:
            InputError: If `settings.uri` is not a Bolt address.
        """
        self._settings = settings
        self.outage_count = 0  # a change invalidates everything cached about the server
        self._is_external_driver = driver is not None
        self._driver = driver or _create_driver(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the driver, unless the caller supplied it."""
        if not self._is_external_driver:
            self._driver.close()

    @cached_property
    def name(self) -> str:
        """The database's stored name. The configured one may be an alias, or differ in case."""
        return str(self.fetch_row(cypher("server/get_database_info"))["name"])

    def get_database_id(self) -> str:
        """Return the database's id, which is independent of the address used to reach it."""
        return str(self.fetch_row(cypher("server/get_database_info"))["id"])

    def run(self, statement: str, /, **parameters: Any) -> list[Row]:
        """Run `statement` and return all rows. NumPy arrays in `parameters` are sent as lists."""
        return self.run_with_options(statement, parameters)

    def fetch_row(self, statement: str, /, **parameters: Any) -> Row:
        """Run a statement that always returns exactly one row, and return that row."""
        (row,) = self.run(statement, **parameters)
        return row

    def run_with_options(
        self,
        statement: str,
        parameters: Mapping[str, Any],
        *,
        metadata: Mapping[str, str] | None = None,
        timeout_seconds: float | None = None,
    ) -> list[Row]:
        """Run `statement` and return all rows.

        Args:
            statement: The Cypher text.
            parameters: The statement's parameters.
            metadata: Added to the transaction's metadata.
            timeout_seconds: The transaction timeout, which the server enforces.
        """
        query = _create_query(statement, metadata, timeout_seconds)
        with self._translate_errors():
            return self._run_with_retries(self._settings.database, query, parameters)

    def run_system_query(self, statement: str, /, **parameters: Any) -> list[Row]:
        """Run `statement` on the `system` database and return all rows."""
        with self._translate_errors():
            return self._run_with_retries("system", _create_query(statement), parameters)

    def get_system_bookmark(self) -> str:
        """Return an opaque value that changes with every commit to the `system` database."""
        with self._translate_errors(), self._driver.session(database="system") as session:
            session.begin_transaction(OWN_METADATA).commit()
            return ",".join(sorted(session.last_bookmarks().raw_values))

    @contextmanager
    def hold_locks(self, statement: str) -> Iterator[Transaction]:
        """Run `statement`, hold its locks for the `with` block, and then commit.

        The server releases the locks after `_LOCK_HOLD_TIMEOUT_SECONDS`, even if the client hangs.
        """
        with (
            self._translate_errors(),
            self._driver.session(database=self._settings.database) as session,
            session.begin_transaction(OWN_METADATA, _LOCK_HOLD_TIMEOUT_SECONDS) as transaction,
        ):
            yield Transaction(transaction, statement)

    @retry(
        retry=retry_if_exception(_is_retryable_conflict),
        wait=wait_random_exponential(0.01, max=1),
        stop=stop_after_delay(_CONFLICT_RETRY_TIMEOUT_SECONDS),
        reraise=True,
    )
    def _run_with_retries(
        self, database: str | None, query: neo4j.Query, parameters: Mapping[str, Any]
    ) -> list[Row]:
        with (
            ExitStack() as cleanup,
            self._driver.session(database=database, fetch_size=-1) as session,
        ):
            return list(session.run(query, _convert_arrays(dict(parameters), cleanup)))

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except exceptions.Neo4jError as error:
            raise self._translate_error(error) from error
        except (exceptions.DriverError, OSError, ValueError) as error:
            if isinstance(error, ValueError) and not isinstance(error.__cause__, OSError):
                raise  # the driver also reports some failed DNS lookups this way
            self.outage_count += 1
            location = (
                "through your driver"
                if self._is_external_driver
                else f"at {redact_url(self._settings.uri)}"
            )
            raise translate_tls_error("Neo4j", error) or UnavailableError(
                f"Cannot reach Neo4j {location}. Check that it is running and that NEO4J_URI is "
                "its Bolt address, or start one with `hopvec local up`."
            ) from error

    def _translate_error(self, error: exceptions.Neo4jError) -> HopvecError:
        code, message = error.code or "", (error.message or "").strip().partition("\n")[0]
        if isinstance(error, exceptions.AuthError) or code.endswith("AuthenticationRateLimit"):
            return ServerError(
                f"Neo4j refused the password of user {self._settings.username!r}. "
                "Check NEO4J_USERNAME and NEO4J_PASSWORD."
            )
        if code.endswith("DatabaseNotFound"):
            return ServerError(
                f"Neo4j has no database {self._settings.database or 'for this user'!r}. "
                "Check NEO4J_DATABASE."
            )
        if code.endswith("Security.Forbidden"):
            return ServerError(f"{message} Grant that user the privilege, or use an administrator.")
        description = f"Neo4j refused a statement: {message} ({code})"
        for fragment, error_type in _ERROR_TYPES_BY_MESSAGE.items():
            if fragment in message:
                return error_type(description)
        # Out-of-memory errors are classified as transient, but the same statement would fail again.
        if "Memory" not in code and (error.is_retryable() or code.endswith("Terminated")):
            return UnavailableError(f"Neo4j is temporarily unavailable ({message}). Try again.")
        return ServerError(description)
