"""List indexes, and build and drop the vector indexes of a version."""

from collections.abc import Iterable

import msgspec

from hopvec.definition import Label
from hopvec.errors import InputError, NotReadyError, ServerError
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.property_names import PropertyNames
from hopvec.store.transactions import run_schema_change
from hopvec.utils.progress import Progress
from hopvec.utils.stall_timeout import wait_while_decreasing
from hopvec_cypher import cypher

# A large index takes many minutes, and its reported progress can stand still for part of them.
STALL_TIMEOUT_SECONDS = 1800


class Index(msgspec.Struct):
    """An index on one property of one label. See indexes/list_indexes.cypher.

    Attributes:
        type: Neo4j's index type, such as RANGE or VECTOR.
        state: ONLINE, POPULATING or FAILED.
        dim: The dimension of a vector index.
    """

    name: str
    type: str
    label: str
    property: str
    state: str
    population_percent: float
    dim: int | None


class KeyIndex(msgspec.Struct):
    """A range index on nodes. `unique` says whether it backs a constraint."""

    name: str
    label: str
    properties: tuple[str, ...]
    state: str
    unique: bool

    def covers_key(self, label: Label) -> bool:
        return set(self.properties) == set(label.key_properties)


def list_key_indexes(db: Database) -> list[KeyIndex]:
    """Return every range index on nodes, sorted by name."""
    return [
        msgspec.convert(dict(row), KeyIndex) for row in db.run(cypher("indexes/list_key_indexes"))
    ]


def find_key_index(key_indexes: Iterable[KeyIndex], label: Label) -> KeyIndex | None:
    """Return the index with which a node of `label` is found by its key, or None."""
    label_names = label.name, label.key_label
    return next(
        (index for index in key_indexes if index.label in label_names and index.covers_key(label)),
        None,
    )


def list_indexes(db: Database) -> list[Index]:
    """Return every index on a single property of a single label, sorted by name."""
    return [Index(**row) for row in db.run(cypher("indexes/list_indexes"))]


def get_schema_fingerprint(db: Database) -> object:
    """Return a value that changes whenever an index is created, comes online or is dropped."""
    return db.fetch_row(cypher("indexes/get_schema_fingerprint"))["fingerprint"]


def select_version_indexes(indexes: Iterable[Index], names: PropertyNames) -> list[Index]:
    """Return those of `indexes` that hopvec created for the version `names`.

    The type and the property must match too, because the application may use the same name.
    """
    return [
        index
        for index in indexes
        if (index.type, index.property) == ("VECTOR", names.vector)
        and index.name == names.get_index_name(index.label)
    ]


def get_version_indexes(
    db: Database, embedding: EmbeddingRecord, version: int
) -> dict[str, Index | None]:
    """Return the index of `version` for each embedded label, or None where it is missing."""
    indexes = select_version_indexes(list_indexes(db), PropertyNames(embedding.name, version))
    by_label = {index.label: index for index in indexes}
    return {label.name: by_label.get(label.name) for label in embedding.definition.embedded_labels}


def get_index_state(db: Database, embedding: EmbeddingRecord, version: int) -> str:
    """Return `online` if all indexes of `version` are, else `failed`, `missing` or `populating`."""
    indexes = get_version_indexes(db, embedding, version).values()
    states = {index.state.lower() if index else "missing" for index in indexes}
    return min(states - {"online"}, default="online")


def build_indexes(
    db: Database, embedding: EmbeddingRecord, version: int, dim: int, progress: Progress
) -> None:
    """Create the vector indexes of `version`, and wait until they are online.

    An existing index is replaced if it has failed or its dimension is not `dim`.

    Raises:
        InputError: If another index has the same name, or the same label and property.
        ServerError: If the population of an index fails.
        NotReadyError: If it makes no progress for `STALL_TIMEOUT_SECONDS`.
    """
    names = PropertyNames(embedding.name, version)
    for label, index in get_version_indexes(db, embedding, version).items():
        if index and index.state != "FAILED" and index.dim == dim:
            continue
        if index:
            drop_index(db, index.name, progress)
        options = {"index": names.get_index_name(label), "label": label, "vector": names.vector}
        run_schema_change(db, cypher("indexes/create_index", dim=dim, **options), progress)
    _wait_until_online(db, embedding, version, progress)


def drop_index(db: Database, name: str, progress: Progress) -> None:
    """Drop the index `name`, if it exists. See `run_schema_change` for the errors."""
    run_schema_change(db, cypher("indexes/drop_index", index=name), progress)


def _wait_until_online(
    db: Database, embedding: EmbeddingRecord, version: int, progress: Progress
) -> None:
    names = PropertyNames(embedding.name, version)

    def poll_remaining_work() -> float:
        indexes = [
            _require_usable_index(names, label, index)
            for label, index in get_version_indexes(db, embedding, version).items()
        ]
        remaining = [100 - index.population_percent for index in indexes if index.state != "ONLINE"]
        total_percent = 100 * len(indexes)
        progress("Building the index", int(total_percent - sum(remaining)), total_percent)
        return sum(remaining) + len(remaining)  # an index can be at 100% and not yet online

    if wait_while_decreasing(poll_remaining_work, STALL_TIMEOUT_SECONDS):
        raise NotReadyError(
            f"Timed out: the index on {names.vector} made no progress for "
            f"{STALL_TIMEOUT_SECONDS:,} s. Check SHOW INDEXES and Neo4j's debug.log, then run "
            f"`hopvec backfill {embedding.name}@{version}` again."
        )


def _require_usable_index(names: PropertyNames, label: str, index: Index | None) -> Index:
    if index is None:
        raise InputError(
            f"Another index has the name {names.get_index_name(label)!r} or covers "
            f"{label}.{names.vector}. Drop it and backfill again."
        )
    if index.state == "FAILED":
        raise ServerError(
            f"Neo4j failed to build the index {index.name!r}. Read the cause with "
            "SHOW INDEXES YIELD *, then backfill again."
        )
    return index
