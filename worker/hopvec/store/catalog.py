"""Embeddings, their model versions, and which of those are live and active."""

import uuid
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from hopvec.definition import Definition
from hopvec.errors import NotFoundError, NotReadyError, UnavailableError
from hopvec.graph.arrays import Int64Array
from hopvec.store.database import Database
from hopvec.store.property_names import PropertyNames
from hopvec.store.transactions import run_schema_change
from hopvec.store.watched_scope import WatchedScope, build_watched_scope, merge_topologies
from hopvec.utils.validation import check_format
from hopvec_cypher import cypher

FORMAT = 2  # of everything that hopvec stores in Neo4j
_STORE_TIMEOUT_SECONDS = 300


class EmbeddingRecord(msgspec.Struct, frozen=True, rename="camel"):
    """A `HopvecEmbedding` node as it was read."""

    name: str
    uid: str  # distinguishes it from an earlier or later embedding of the same name
    definition_json: str = msgspec.field(name="definition")
    watched_json: str = msgspec.field(name="watched")
    live: tuple[int, ...]  # the versions that are kept fresh
    active: int | None = None  # the version that searches use
    # The state of the server in which the trigger was last seen running.
    server_instance_id: str | None = msgspec.field(default=None, name="epoch")
    dropping: bool = False
    inferred_json: str | None = msgspec.field(default=None, name="inferred")
    workload_json: str | None = msgspec.field(default=None, name="workload")
    is_retained: bool = False  # whether it has the relationships that format 2 introduced

    @property
    def definition(self) -> Definition:
        """The definition that the next version will use. Each model keeps its own copy."""
        return _decode_definition(self.definition_json)

    @property
    def inferred_definition(self) -> Definition | None:
        """`definition` as inference alone gave it, so any difference is the user's override.

        Format 1 has none.
        """
        return _decode_definition(self.inferred_json) if self.inferred_json else None

    @property
    def watched(self) -> WatchedScope:
        return _decode_scope(self.watched_json, self.definition_json)

    @property
    def watched_topology(self) -> Definition:
        """The labels, keys and relationship types that the trigger watches."""
        return self.watched.get_topology()

    @property
    def serving_version(self) -> int | None:
        """The active version, else the newest live one."""
        return self.active or max(self.live, default=None)

    @property
    def query_parameters(self) -> dict[str, str]:
        """The parameters by which statements find this embedding."""
        return {"name": self.name, "uid": self.uid}


class VersionRecord(msgspec.Struct, frozen=True, rename="camel"):
    """A `HopvecModel` node, without its artifact."""

    number: int
    dim: int
    report: str  # JSON
    trained_at: int
    backfill_fencing_token: int | None  # of a backfill that has begun and not finished
    backfilled_at: int | None
    has_written_properties: bool  # whether nodes may hold its properties
    request_id: str | None  # identifies the request that stored it
    output_names: tuple[str, ...]  # of its heads


class DriftState(msgspec.Struct, frozen=True, rename="camel"):
    """What a `HopvecModel` node stores for `hopvec.drift`. Format 1 has none of it."""

    profile: str | None = None  # JSON
    known_links: bytes | None = None
    new_link_score: str | None = None  # JSON


@lru_cache(maxsize=64)
def _decode_definition(text: str) -> Definition:
    return msgspec.json.decode(text, type=Definition)


@lru_cache(maxsize=64)
def _decode_scope(text: str, definition_text: str) -> WatchedScope:
    scope = msgspec.json.decode(text, type=WatchedScope)
    # In format 1, all versions have the topology of the definition.
    topology = scope.topology or merge_topologies([_decode_definition(definition_text)])
    return msgspec.structs.replace(scope, topology=topology)


def decode_embedding(properties: dict[str, Any]) -> EmbeddingRecord:
    """Return the record with these stored properties.

    Raises:
        InputError: If it is stored in a newer format.
    """
    check_format(f"The embedding {properties['name']!r}", properties["format"], FORMAT)
    return msgspec.convert(properties, EmbeddingRecord)


def is_supported(properties: dict[str, Any]) -> bool:
    """Return whether this release can read the `HopvecEmbedding` node with these properties."""
    return bool(properties["format"] <= FORMAT)


def _read_embeddings(db: Database, name: str | None = None) -> list[dict[str, Any]]:
    return [row["embedding"] for row in db.run(cypher("catalog/list_embeddings"), name=name)]


def list_embeddings(db: Database, name: str | None = None) -> list[EmbeddingRecord]:
    """Return the embeddings that this release can read: all, or the one called `name`."""
    return list(map(decode_embedding, filter(is_supported, _read_embeddings(db, name))))


def list_names(db: Database) -> list[str]:
    """Return the name of every embedding, those in a newer format included."""
    return [properties["name"] for properties in _read_embeddings(db)]


def get_embedding(db: Database, name: str) -> EmbeddingRecord:
    """Return the embedding called `name`.

    Raises:
        NotFoundError: If there is none.
        InputError: If it is stored in a newer format.
    """
    if matches := _read_embeddings(db, name):
        return decode_embedding(matches[0])
    names = ", ".join(list_names(db))
    remediation = f"There are: {names}." if names else "Make one with `hopvec create`."
    raise NotFoundError(f"There is no embedding called {name!r}. {remediation}")


def add_embedding(
    db: Database, definition: Definition, inferred: Definition | None = None
) -> tuple[EmbeddingRecord, bool]:
    """Store `definition` unless its name is taken. Return that name's record, and if it is new."""
    db.run(cypher("catalog/create_tokens"))
    run_schema_change(db, cypher("catalog/create_constraint"))
    uid = uuid.uuid4().hex
    row = db.fetch_row(
        cypher("catalog/add_embedding"),
        name=definition.name,
        uid=uid,
        format=FORMAT,
        definition=encode_json(definition),
        watched=encode_json(build_watched_scope([definition])),
        inferred=inferred and encode_json(inferred),
    )
    stored = decode_embedding(row["embedding"])
    return stored, stored.uid == uid


def upgrade_embedding(db: Database, embedding: EmbeddingRecord) -> None:
    """Migrate `embedding` from format 1, or restore its relationships if they were deleted."""
    if not embedding.is_retained:
        db.run(cypher("catalog/create_tokens"))
        db.run(cypher("catalog/upgrade_embedding"), **embedding.query_parameters, format=FORMAT)


def update_definition(
    db: Database,
    embedding: EmbeddingRecord,
    definition: Definition,
    scope: WatchedScope | None = None,
    inferred: Definition | None = None,
) -> EmbeddingRecord:
    """Replace the definition that later versions use. Its `embedded_signature` must be unchanged.

    Args:
        scope: It must cover `definition` and the live versions. By default, the present one is
            extended.
        inferred: If given, it replaces `EmbeddingRecord.inferred_definition`.

    Raises:
        NotReadyError: If `embedding` was changed or dropped since it was read.
    """
    if scope is None and embedding.live:
        scope = embedding.watched.add_definition(definition)
    upgrade_embedding(db, embedding)
    rows = db.run(
        cypher("catalog/update_definition"),
        **embedding.query_parameters,
        previous={
            "definition": embedding.definition_json,
            "watched": embedding.watched_json,
            "live": list(embedding.live),
        },
        definition=encode_json(definition),
        watched=encode_json(scope or build_watched_scope([definition], embedding.watched)),
        inferred=inferred and encode_json(inferred),
    )
    if not rows:
        raise NotReadyError(f"{embedding.name} was changed or dropped meanwhile. Try again.")
    return decode_embedding(rows[0]["embedding"])


def begin_drop(db: Database, embedding: EmbeddingRecord) -> None:
    """Mark `embedding` as being dropped, so that no version is or can become live."""
    db.run(cypher("catalog/begin_drop"), **embedding.query_parameters)


def remove_embedding(db: Database, embedding: EmbeddingRecord) -> None:
    """Delete the nodes of `embedding` and of its models."""
    db.run(cypher("catalog/remove_embedding"), **embedding.query_parameters)
    drop_unused_constraint(db)


def drop_unused_constraint(db: Database) -> None:
    """Drop the constraint on embeddings' names if no embedding is left."""
    if not list_names(db):
        run_schema_change(db, cypher("catalog/drop_constraint"))


def add_model(
    db: Database,
    embedding: EmbeddingRecord,
    artifact: bytes,
    dim: int,
    report: dict[str, Any],
    request_id: str | None = None,
    output_names: Sequence[str] = (),
    drift_state: DriftState | None = None,
) -> int:
    """Store a model as the next version, and return that version.

    The model exists nowhere else, so this retries through an outage.
    `request_id` makes that idempotent.

    Raises:
        NotFoundError: If `embedding` was dropped.
    """
    retrying = Retrying(
        retry=retry_if_exception_type(UnavailableError),
        wait=wait_exponential(0.1, max=2),
        stop=stop_after_delay(_STORE_TIMEOUT_SECONDS),
        reraise=True,
    )
    retrying(upgrade_embedding, db, embedding)
    rows = retrying(
        db.run,
        cypher("catalog/add_model"),
        **embedding.query_parameters,
        format=FORMAT,
        dim=dim,
        report=encode_json(report),
        artifact=artifact,
        outputs=list(output_names),
        profile=drift_state and drift_state.profile,
        knownLinks=drift_state and drift_state.known_links,
        requestId=request_id or uuid.uuid4().hex,
    )
    if not rows:
        raise create_dropped_error(embedding)
    return int(rows[0]["version"])


def list_versions(db: Database, embedding: EmbeddingRecord) -> list[VersionRecord]:
    """Return the versions of `embedding`, oldest first."""
    rows = db.run(cypher("catalog/list_versions"), name=embedding.name)
    return [msgspec.convert(row["version"], VersionRecord) for row in rows]


def get_version(db: Database, embedding: EmbeddingRecord, number: int | None) -> VersionRecord:
    """Return the version `number`, or the newest if that is None.

    Raises:
        NotReadyError: If `embedding` has no version yet.
        NotFoundError: If it has none with this number.
    """
    versions = {version.number: version for version in list_versions(db, embedding)}
    if not versions:
        raise NotReadyError(
            f"{embedding.name} has no model yet. Run `hopvec train {embedding.name}` first."
        )
    if number is not None and number not in versions:
        raise NotFoundError(
            f"{embedding.name} has no version {number}. There are: {', '.join(map(str, versions))}."
        )
    return versions[max(versions) if number is None else number]


def get_artifact(db: Database, embedding: EmbeddingRecord, version: int) -> bytes:
    """Return the stored model file of `version`.

    Raises:
        NotFoundError: If it no longer exists.
        InputError: If it is stored in a newer format.
    """
    rows = db.run(cypher("catalog/get_artifact"), **embedding.query_parameters, version=version)
    if not rows:
        raise create_dropped_error(embedding)
    check_format(f"{embedding.name}@{version}", rows[0]["format"], FORMAT)
    return bytes(rows[0]["artifact"])


def get_drift_state(
    db: Database, embedding: EmbeddingRecord, version: int, *, with_links: bool = False
) -> DriftState:
    """Return the drift state of `version`. It has `known_links` only if `with_links`."""
    statement = cypher("catalog/get_drift_state")
    rows = db.run(statement, name=embedding.name, version=version, withLinks=with_links)
    return msgspec.convert(dict(rows[0]), DriftState) if rows else DriftState()


def update_drift_state(
    db: Database, embedding: EmbeddingRecord, version: int, state: DriftState
) -> None:
    """Store the fields of `state` that are not None. A stored profile is never replaced."""
    db.run(
        cypher("catalog/update_drift_state"),
        **embedding.query_parameters,
        version=version,
        profile=state.profile,
        knownLinks=state.known_links,
        newLinkScore=state.new_link_score,
    )


def begin_backfill(
    db: Database, embedding: EmbeddingRecord, version: int
) -> tuple[int, int | None]:
    """Make `version` live. Return a new fencing token, and that of any unfinished backfill."""
    rows = db.run(
        cypher("catalog/begin_backfill"),
        **embedding.query_parameters,
        version=version,
        watched=embedding.watched_json,
    )
    if not rows:
        current = next(iter(list_embeddings(db, embedding.name)), None)
        if (
            current
            and current.uid == embedding.uid
            and current.watched_json != embedding.watched_json
        ):
            raise NotReadyError(f"{embedding.name} was redefined concurrently. Try again.")
        raise create_dropped_error(embedding)
    return rows[0]["fencingToken"], rows[0]["resumedToken"]


def end_backfill(db: Database, embedding: EmbeddingRecord, version: int) -> None:
    """Record that every node has had its outputs from `version`.

    Raises:
        NotReadyError: If the version was retired meanwhile.
    """
    if not db.run(cypher("catalog/end_backfill"), **embedding.query_parameters, version=version):
        raise NotReadyError(
            f"{embedding.name}@{version} was retired during its backfill. Backfill it again."
        )


def activate_version(
    db: Database, embedding: EmbeddingRecord, version: int, *, only_first: bool
) -> bool:
    """Switch searches to `version` if it is complete and, with `only_first`, none is active.

    Returns:
        Whether it switched.
    """
    vector = PropertyNames(embedding.name, version).vector
    statement = cypher("catalog/activate_version")
    return bool(
        db.run(
            statement,
            **embedding.query_parameters,
            version=version,
            property=vector,
            onlyFirst=only_first,
        )
    )


def retire_version(db: Database, embedding: EmbeddingRecord, version: int) -> float:
    """Stop refreshing `version`. Return the seconds since it last served searches, or infinity.

    Raises:
        NotReadyError: If it is the active version.
    """
    rows = db.run(cypher("catalog/retire_version"), **embedding.query_parameters, version=version)
    if not rows:
        raise NotReadyError(
            f"{embedding.name}@{version} is the active version, and searches use it. "
            f"Activate another first, or remove all with `hopvec drop {embedding.name}`."
        )
    return float("inf") if rows[0]["inactiveMs"] is None else rows[0]["inactiveMs"] / 1000


def mark_erased(db: Database, embedding: EmbeddingRecord, version: int) -> None:
    """Record that no node holds the properties of `version`, unless it is live again."""
    db.run(cypher("catalog/mark_erased"), **embedding.query_parameters, version=version)


def record_trigger_state(
    db: Database, embedding: EmbeddingRecord, server_instance_id: str | None
) -> bool:
    """Record where the trigger runs, or None if it does not. Return if that queued a recompute."""
    return bool(
        db.run(
            cypher("catalog/record_trigger_state"),
            **embedding.query_parameters,
            serverInstanceId=server_instance_id,
        )
    )


def advance_consistency_check(
    db: Database, embedding: EmbeddingRecord, batch_size: int, interval_seconds: float
) -> tuple[Int64Array, bool]:
    """Return the nodes that are due to be checked next, and whether a pass is still under way."""
    statement = cypher(
        "catalog/advance_consistency_check", labels=embedding.definition.embedded_labels
    )
    for row in db.run(
        statement,
        **embedding.query_parameters,
        batchSize=batch_size,
        intervalMs=round(1000 * interval_seconds),
    ):
        return np.array(row["ids"], np.int64), row["isUnfinished"]
    return np.empty(0, np.int64), False


def encode_json(value: object) -> str:
    """Return `value` as JSON text, for a string property."""
    return msgspec.json.encode(value).decode()


def create_dropped_error(embedding: EmbeddingRecord) -> NotFoundError:
    return NotFoundError(f"{embedding.name} was dropped meanwhile. Create it again.")
