"""Read one version's stored vectors in bulk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopvec.errors import NotReadyError
from hopvec.graph.arrays import Float32Array, Int64Array, split_into_batches
from hopvec.store import catalog
from hopvec.store.catalog import EmbeddingRecord, VersionRecord
from hopvec.store.database import Database
from hopvec.store.property_names import PropertyNames
from hopvec.utils.concurrency import map_concurrently
from hopvec_cypher import cypher

_MAX_VALUES_PER_READ = 1 << 19
_MAX_READ_BATCH_SIZE = 10_000
_PROPERTY_BATCH_SIZE = 1000


@dataclass(frozen=True)
class VectorBatch:
    """The nodes of a batch that have a vector, with their label names and their keys as strings."""

    ids: Int64Array
    labels: list[str]
    keys: list[str]
    vectors: Float32Array  # [nodes, dim]
    missing: int  # the number of members in the batch that have no vector


def get_backfilled_version(
    db: Database, embedding: EmbeddingRecord, version_number: int | None
) -> VersionRecord:
    """Return version `version_number`. The default is the active one, else the newest live one.

    Raises:
        NotFoundError: If there is no such version.
        NotReadyError: If the version is not live, or its backfill has not finished.
    """
    if version_number is None:
        version_number = embedding.serving_version
    version = catalog.get_version(db, embedding, version_number)
    if version.number not in embedding.live or version.backfilled_at is None:
        name = f"{embedding.name}@{version.number}"
        raise NotReadyError(f"{name} has no full set of vectors. Run `hopvec backfill {name}`.")
    return version


def read_vector_batches(
    db: Database, embedding: EmbeddingRecord, version: VersionRecord, node_ids: Int64Array
) -> Iterator[VectorBatch]:
    """Yield the stored vectors of `node_ids`, in at least one batch.

    Raises:
        NotFoundError: After the last batch, if `embedding` was dropped during the read.
        NotReadyError: After the last batch, if `version` was retired during the read.
    """
    labels = embedding.definition.embedded_labels
    names = PropertyNames(embedding.name, version.number)
    statement = cypher("vectors/export_vectors", labels=labels, vector=names.vector)

    def read_batch(ids: Int64Array) -> VectorBatch:
        row = db.fetch_row(statement, ids=ids, dim=version.dim)
        return VectorBatch(
            np.array(row["ids"], np.int64),
            [labels[label_index].name for label_index in row["labels"]],
            row["keys"],
            np.array(row["vectors"], np.float32).reshape(-1, version.dim),
            row["memberCount"] - len(row["ids"]),
        )

    batch_size = min(_MAX_VALUES_PER_READ // version.dim, _MAX_READ_BATCH_SIZE)
    yield from map_concurrently(read_batch, split_into_batches(node_ids, batch_size) or [node_ids])
    current = catalog.get_embedding(db, embedding.name)
    if current.dropping or current.uid != embedding.uid:
        raise catalog.create_dropped_error(embedding)
    get_backfilled_version(db, current, version.number)


def read_properties(
    db: Database, node_ids: Int64Array, requested_names: Sequence[str] | None
) -> list[dict[str, Any]]:
    """Return each node's properties, apart from hopvec's own.

    The value is None for a property outside `requested_names`. If `requested_names` is None,
    every value is requested except lists of numbers.
    """
    own_pattern = PropertyNames.get_pattern(*catalog.list_names(db))
    statement = cypher("graph/read_displayed_properties")
    rows = map_concurrently(
        lambda ids: db.fetch_row(
            statement, ids=ids, excludedPattern=own_pattern, names=requested_names
        ),
        split_into_batches(node_ids, _PROPERTY_BATCH_SIZE),
    )
    return [dict(pairs) for row in rows for pairs in row["properties"]]
