"""Manage the APOC trigger that records each write as a job, in the writer's own transaction."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from hopvec.errors import InputError, NotReadyError, ServerError, UnavailableError
from hopvec.store import catalog
from hopvec.store.application_triggers import (
    EMPTY_TRANSACTION,
    Trigger,
    WriteScope,
    list_triggers,
)
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import TRANSACTION_MARKER, Database, Row
from hopvec.store.property_names import PropertyNames
from hopvec.store.server_features import get_server_features, is_cluster
from hopvec.utils.polling import wait_while
from hopvec.utils.progress import Progress, ignore_progress
from hopvec_cypher import cypher

TriggerState = Literal["running", "paused", "outdated", "missing"]

# A transaction with more changed nodes and pairs than this is recorded as a `rescan` job.
MAX_JOB_SIZE = 50_000
# APOC loads a changed trigger at its next refresh.
_DEFAULT_APOC_REFRESH_SECONDS = 60
TRIGGER_TIMEOUT_SECONDS = 3 * _DEFAULT_APOC_REFRESH_SECONDS
_INITIAL_BACKOFF_SECONDS = 2
_PROGRESS_PHASE = "Waiting for APOC, which can take a minute"
# How long a job waits for the writes of an application trigger that runs after the commit.
_POST_COMMIT_DELAY_MS = 1000


def are_triggers_available(db: Database) -> bool:
    """Return whether APOC has the trigger procedures. On Aura it does not.

    Raises:
        ServerError: If APOC is not installed.
    """
    procedures = db.fetch_row(cypher("server/list_procedures"))["names"]
    if not procedures:
        raise ServerError(
            "This Neo4j has no APOC, which the trigger requires. Install the APOC plugin and set "
            "apoc.trigger.enabled=true in apoc.conf, or pass `trigger=False`."
        )
    return "apoc.trigger.install" in procedures


def check_trigger_installable(db: Database, name: str) -> None:
    """Check that a trigger can be installed for the embedding `name`.

    Raises:
        ServerError: If triggers are disabled.
        InputError: If a trigger that is not hopvec's has the name that this one needs.
    """
    installed = _find_trigger(list_triggers(db), name)
    if installed and not installed.is_own:
        raise InputError(
            f"This database has another trigger called {get_trigger_name(name)!r}. "
            "Choose another name for the embedding."
        )


def get_trigger_state(db: Database, embedding: EmbeddingRecord) -> TriggerState:
    """Return the state of the trigger of `embedding`.

    `outdated` means that the definition, hopvec or the application's triggers have changed since it
    was installed.
    """
    triggers = list_triggers(db)
    installed = _find_trigger(triggers, embedding.name)
    if not installed or installed.params.get("hopvecUid") != embedding.uid:
        return "missing"
    if installed.paused:
        return "paused"
    statement, parameters = _build_trigger(embedding, triggers)
    is_current = installed.query.endswith(statement) and installed.params == parameters
    return "running" if is_current else "outdated"


def get_write_scope(embedding: EmbeddingRecord, triggers: list[Trigger]) -> WriteScope:
    """Return where the application's `triggers` may change the inputs of `embedding`."""
    watched, labels = embedding.watched, embedding.watched_topology.labels
    inputs = {*watched.weights}.union(*watched.inputs)
    keys = [key for label in labels for key in label.key_properties]
    scopes = (
        trigger.get_write_scope(inputs, keys)
        for trigger in triggers
        if not (trigger.is_own or trigger.paused)
    )
    return max(scopes, default=WriteScope.NONE)


def ensure_trigger(
    db: Database, embedding: EmbeddingRecord, progress: Progress = ignore_progress
) -> bool:
    """Install the trigger of `embedding` unless it is running and current.

    Writes are missed while the trigger is not running, and a stopped server or database can be
    restored or imported into. So a full recompute is queued after each of those events.

    Returns:
        Whether a full recompute was queued.

    Raises:
        NotFoundError: If `embedding` was dropped concurrently.
        NotReadyError: If `embedding` was redefined concurrently.
        UnavailableError: If APOC does not load the trigger within `TRIGGER_TIMEOUT_SECONDS`.
    """
    if embedding.dropping:
        return False
    catalog.upgrade_embedding(db, embedding)
    if not embedding.definition.trigger:
        return False
    recorded_instance_id = embedding.server_instance_id
    if get_trigger_state(db, embedding) != "running":
        catalog.record_trigger_state(db, embedding, recorded_instance_id := None)
        _apply_until_visible(
            get_trigger_name(embedding.name),
            lambda: _install_trigger(db, embedding),
            lambda: get_trigger_state(db, embedding) == "running",
            progress,
        )
    server_instance_id = _get_server_instance_id(db)
    return server_instance_id != recorded_instance_id and catalog.record_trigger_state(
        db, embedding, server_instance_id
    )


def may_have_missed_writes(db: Database, embedding: EmbeddingRecord) -> bool:
    """Return whether `ensure_trigger` would queue a full recompute, without changing anything."""
    if not (
        embedding.definition.trigger and embedding.live and get_server_features(db).has_triggers
    ):
        return False
    return (
        get_trigger_state(db, embedding) != "running"
        or _get_server_instance_id(db) != embedding.server_instance_id
    )


def _get_server_instance_id(db: Database) -> str:
    """Return a value that changes whenever the trigger may have missed writes.

    Pausing or replacing a trigger, and stopping a database, are commits to the `system` database.
    A single server's files can also be replaced while its process is down. In a cluster they
    cannot, and the process differs after each change of leader.
    """
    instance = db.fetch_row(cypher("server/get_instance"))
    start_time = "" if is_cluster(db) else instance["startTime"]
    return f"{instance['id']} {db.get_system_bookmark()} {start_time}"


def remove_trigger(db: Database, name: str, progress: Progress = ignore_progress) -> None:
    """Drop the trigger of the embedding `name`, and wait until the server no longer runs it.

    Raises:
        UnavailableError: If APOC does not unload it within `TRIGGER_TIMEOUT_SECONDS`.
    """

    def drop_trigger() -> None:
        with _lock_triggers(db):
            db.run_system_query(
                cypher("trigger/drop_trigger"),
                database=db.name,
                trigger=get_trigger_name(name),
            )

    def is_dropped() -> bool:
        return not _find_trigger(list_triggers(db), name)

    _apply_until_visible(get_trigger_name(name), drop_trigger, is_dropped, progress)


def get_trigger_name(embedding_name: str) -> str:
    """Return the name under which the trigger of `embedding_name` is installed."""
    return f"hopvec_{embedding_name}"


def _find_trigger(triggers: list[Trigger], embedding_name: str) -> Trigger | None:
    return next(
        (trigger for trigger in triggers if trigger.name == get_trigger_name(embedding_name)), None
    )


def _build_trigger(
    embedding: EmbeddingRecord, triggers: list[Trigger]
) -> tuple[str, dict[str, Any]]:
    """Return the trigger's statement and parameters, given the other installed `triggers`.

    The parameter names are stored with the trigger. Renaming one reinstalls the trigger.
    """
    definition, watched = embedding.watched_topology, embedding.watched
    keys = [key for label in definition.labels for key in label.key_properties]
    scope = get_write_scope(embedding, triggers)
    post_commit_triggers = [trigger for trigger in triggers if trigger.phase != "before"]
    statement = cypher(
        "trigger/statement",
        definition=definition,
        weighted=bool(watched.weights),
        has_secondary_labels=bool(watched.secondary_labels),
        records_touched=scope >= WriteScope.TOUCHED_NODES,
        with_neighbors=scope >= WriteScope.NEIGHBORS,
        delay_ms=_POST_COMMIT_DELAY_MS if get_write_scope(embedding, post_commit_triggers) else 0,
    )
    return statement, {
        "hopvecName": embedding.name,
        "hopvecUid": embedding.uid,
        "hopvecMarker": TRANSACTION_MARKER,
        "hopvecOwn": PropertyNames.get_pattern(embedding.name),
        "hopvecInputs": watched.inputs,
        "hopvecWatched": sorted({*keys}.union(*watched.inputs)),
        "hopvecWeights": watched.weights,
        "hopvecTypes": sorted(relationship.type for relationship in definition.relationships),
        "hopvecSecondaryLabels": watched.secondary_labels,
        "hopvecLargest": MAX_JOB_SIZE,
    }


def _install_trigger(db: Database, embedding: EmbeddingRecord) -> None:
    statement, parameters = _build_trigger(embedding, list_triggers(db))
    # APOC does not validate a trigger, and a broken one fails every write. So dry-run it first.
    db.run(statement, **EMPTY_TRANSACTION, **parameters)
    with _lock_triggers(db) as rows:
        records = [row["embedding"] for row in rows if row["embedding"]["uid"] == embedding.uid]
        if not records or (current := catalog.decode_embedding(records[0])).dropping:
            raise catalog.create_dropped_error(embedding)
        if (current.definition, current.watched) != (embedding.definition, embedding.watched):
            raise NotReadyError(f"{embedding.name} was redefined concurrently. Try again.")
        db.run_system_query(
            cypher("trigger/install_trigger"),
            database=db.name,
            trigger=get_trigger_name(embedding.name),
            statement=f"CYPHER 5 {statement}",
            params=parameters,
        )


@contextmanager
def _lock_triggers(db: Database) -> Iterator[list[Row]]:
    """Serialize changes to triggers, without causing full recomputes of other embeddings.

    Two concurrent installs make APOC store the trigger twice, after which Neo4j cannot start.
    """
    with db.hold_locks(cypher("trigger/lock_embeddings")) as transaction:
        bookmark_before = db.get_system_bookmark()
        yield transaction.rows
        transaction.run(
            cypher("catalog/advance_server_instance_ids"),
            before=bookmark_before,
            after=db.get_system_bookmark(),
        )


def _apply_until_visible(
    trigger_name: str,
    apply_change: Callable[[], None],
    is_visible: Callable[[], bool],
    progress: Progress,
) -> None:
    """Call `apply_change` with exponential backoff until `is_visible` returns True.

    The change is repeated because APOC can miss it, and another client can undo it.

    Raises:
        UnavailableError: After `TRIGGER_TIMEOUT_SECONDS`.
    """

    def is_pending() -> bool:
        if is_visible():
            return False
        if elapsed_seconds := int(time.monotonic() - start_time):
            progress(_PROGRESS_PHASE, elapsed_seconds, _DEFAULT_APOC_REFRESH_SECONDS)
        return True

    start_time, backoff_seconds = time.monotonic(), _INITIAL_BACKOFF_SECONDS
    while (remaining_seconds := start_time + TRIGGER_TIMEOUT_SECONDS - time.monotonic()) > 0:
        apply_change()
        if not wait_while(is_pending, min(backoff_seconds, remaining_seconds)):
            return
        backoff_seconds *= 2
    raise UnavailableError(
        f"Timed out after {TRIGGER_TIMEOUT_SECONDS} s waiting for APOC to reload {trigger_name!r}. "
        "Lower apoc.trigger.refresh in apoc.conf, restart Neo4j and try again."
    )
