"""Find the leftovers of an embedding: what remains after its HopvecEmbedding node was deleted."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import compress

from hopvec.errors import NotFoundError
from hopvec.store import catalog, indexes
from hopvec.store.application_triggers import list_triggers
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.property_names import HEAD_OUTPUT_NAMES, PropertyNames
from hopvec.store.server_features import get_server_features
from hopvec_cypher import cypher

_TOKEN_PROPERTY_PATTERN = re.compile(r"([A-Za-z]\w*)_v([1-9][0-9]{0,8})_stamp", re.ASCII)


def find_leftover_names(db: Database, *, scan_nodes: bool) -> list[str]:
    """Return the names that no embedding has, but that a trigger, a model or an index belongs to.

    With `scan_nodes`, also those of which only vectors are left. That scans all nodes once for each
    version of each embedding that was ever dropped.
    """
    names = {
        *db.fetch_row(cypher("catalog/list_model_owners"))["names"],
        *_list_trigger_embedding_names(db),
    }
    existing_names = set(catalog.list_names(db))
    versions = [
        version
        for version in _list_versions_from_property_keys(db)
        if version.embedding not in existing_names
    ]
    all_indexes = indexes.list_indexes(db) if versions else []
    names |= {
        version.embedding
        for version in versions
        if indexes.select_version_indexes(all_indexes, version)
        or (scan_nodes and _has_outputs(db, version))
    }
    return sorted(names - existing_names)


def find_embedding(db: Database, name: str) -> EmbeddingRecord | None:
    """Return the embedding `name`, or None if only leftovers have that name.

    Raises:
        NotFoundError: If nothing has that name.
    """
    try:
        return catalog.get_embedding(db, name)
    except NotFoundError:
        if has_leftovers(db, name):
            return None
        raise


def has_leftovers(db: Database, name: str) -> bool:
    """Return whether a trigger, a model, an index or a vector belongs to the embedding `name`."""
    return bool(
        has_trigger(db, name) or count_records(db, name)[1] or find_orphaned_versions(db, name)
    )


def find_orphaned_versions(
    db: Database, name: str, stored_versions: Collection[int] = ()
) -> list[PropertyNames]:
    """Return the versions of `name`, except `stored_versions`, that have vectors or an index."""
    return [
        version
        for version in _list_versions_from_property_keys(db)
        if version.embedding == name and version.version not in stored_versions
        if find_index_names(db, version) or _has_outputs(db, version)
    ]


def find_index_names(db: Database, version: PropertyNames) -> list[str]:
    """Return the names of the vector indexes that hopvec created for `version`."""
    version_indexes = indexes.select_version_indexes(indexes.list_indexes(db), version)
    return [index.name for index in version_indexes]


def has_trigger(db: Database, name: str) -> bool:
    """Return whether a trigger of the embedding `name` is installed."""
    return name in _list_trigger_embedding_names(db)


def count_records(db: Database, name: str) -> tuple[int, int]:
    """Return the number of jobs and the number of models of the embedding `name`."""
    row = db.fetch_row(cypher("catalog/count_records"), name=name)
    return row["jobs"], row["models"]


def delete_orphaned_models(db: Database, name: str) -> None:
    """Delete the models of the embedding `name`, unless its HopvecEmbedding node exists."""
    db.run(cypher("catalog/delete_orphaned_models"), name=name)


def _list_versions_from_property_keys(db: Database) -> list[PropertyNames]:
    """Return every version that was ever written. Neo4j never deletes a property key."""
    keys = set(db.fetch_row(cypher("server/list_property_names"))["names"])
    versions = []
    for match in filter(None, map(_TOKEN_PROPERTY_PATTERN.fullmatch, sorted(keys))):
        candidate = PropertyNames(match[1], int(match[2]), HEAD_OUTPUT_NAMES)
        output_names = compress(HEAD_OUTPUT_NAMES, (name in keys for name in candidate.heads))
        versions.append(replace(candidate, output_names=tuple(output_names)))
    return versions


def _list_trigger_embedding_names(db: Database) -> list[str]:
    triggers = list_triggers(db) if get_server_features(db).has_triggers else []
    return [trigger.params["hopvecName"] for trigger in triggers if trigger.is_own]


def _has_outputs(db: Database, version: PropertyNames) -> bool:
    return bool(db.fetch_row(cypher("vectors/has_outputs", names=version))["hasOutputs"])
