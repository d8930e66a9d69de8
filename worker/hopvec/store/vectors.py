"""A version's outputs on the user's nodes: the conditional write, reading, and removal."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopvec.definition import Label
from hopvec.graph.arrays import Int64Array, split_into_batches
from hopvec.graph.types import NodeOutputs
from hopvec.store import indexes
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.job_queue import WriteContext
from hopvec.store.jobs import NODES_PER_JOB
from hopvec.store.node_writer import Columns, NodeUpdate, NodeWriter, Throttle, WriteResult
from hopvec.store.property_names import PropertyNames
from hopvec.utils.concurrency import map_concurrently
from hopvec.utils.progress import Progress
from hopvec_cypher import cypher

# The limits of a transaction while the application is idle. See `_get_max_batch_size`.
_SMALL_JOB_BATCH_SIZE = 40
_MAX_BATCH_SIZE = 500
# Neo4j applies index updates one commit after another, the application's among them. So whatever
# is sent to a vector index at one time is what every other commit may have to wait for.
MAX_INDEXED_BATCH_SIZE = 200
_ERASE_CHUNK_SIZE = 2000
# Components closer than this count as equal. That is far inside 1 - cosine < 1e-5.
_COMPONENT_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Coverage:
    node_count: int  # that should have a vector
    keyless_count: int
    embedded_count: int
    error_count: int  # of nodes that cannot be encoded
    example_errors: list[tuple[str | None, str]]  # key and reason


@dataclass(frozen=True)
class StoredOutputs:
    """For each node: its vector and encoding error, which may be empty, and its head values."""

    vectors: list[list[float]]
    errors: list[str]
    heads: list[list[Any]]  # in the order of `PropertyNames.output_names`


def write_outputs(
    writer: NodeWriter,
    context: WriteContext,
    names: PropertyNames,
    batches: Iterable[NodeOutputs],
    node_count: int,
    *,
    max_indexed_batch_size: int,
    hot_node_ids: Sequence[int] | Int64Array,
    throttle: Throttle,
    wait_progress: Progress | None,
) -> Iterator[WriteResult]:
    """Store the `node_count` nodes of `batches`. See `NodeWriter.write_nodes` and `NodeUpdate`.

    IN TRANSACTIONS would save round trips, but its inner transactions lose the metadata that the
    trigger looks for, and `tx.setMetaData` fails at random when other transactions end beside it.
    """
    embedding, batch_size = context.embedding, _get_max_batch_size(node_count)
    labels = embedding.definition.embedded_labels
    has_index = node_count <= NODES_PER_JOB or any(
        indexes.get_version_indexes(writer.db, embedding, names.version).values()
    )
    chunks_without_vectors: list[Columns] = []

    def iterate_chunks_with_vectors() -> Iterator[Columns]:
        for batch in batches:
            chunk, chunk_without_vectors = _split_outputs(batch, names)
            chunks_without_vectors.append(chunk_without_vectors)
            yield chunk

    passes = (True, iterate_chunks_with_vectors()), (False, chunks_without_vectors)
    for with_vectors, chunks in passes:
        update = NodeUpdate(
            embedding_name=embedding.name,
            template="vectors/write_outputs",
            template_variables={"labels": labels, "with_vectors": with_vectors, "names": names},
            parameters={
                **embedding.query_parameters,
                "version": names.version,
                "fencingToken": context.fencing_token,
                "property": names.vector,
                "tolerance": _COMPONENT_TOLERANCE,
            },
            properties=names.all,
            assigns=True,
            removes=not with_vectors,
            max_batch_size=min(batch_size, max_indexed_batch_size) if has_index else batch_size,
            connection_count=2 if has_index else 3,  # one is usually waiting for the disk
            labels=labels,
            hot_node_ids=hot_node_ids,
            throttle=throttle,
        )
        yield from writer.write_nodes(update, chunks, wait_progress)


def _split_outputs(batch: NodeOutputs, names: PropertyNames) -> tuple[Columns, Columns]:
    """Return the columns of the nodes that get a vector, and of those that do not."""
    has_vector, keys = batch.has_vector, np.array(batch.keys, object)
    columns = {"ids": batch.ids, "keys": keys, "vectors": batch.vectors}
    for index, output_name in enumerate(names.output_names):
        columns[f"head{index}"] = batch.head_outputs[output_name]
    other_rows = np.flatnonzero(~has_vector)
    errors = np.array([batch.encoding_errors.get(row) for row in other_rows.tolist()], object)
    return (
        {name: column[has_vector] for name, column in columns.items()},
        {"ids": batch.ids[other_rows], "keys": keys[other_rows], "errors": errors},
    )


def _get_max_batch_size(node_count: int) -> int:
    """Return how many nodes a transaction may lock when `node_count` are written in all.

    This bounds the risk from a transaction that begins too late to be seen. Over a long job, that
    risk grows as the square of the batch size and shrinks with `node_count`.
    """
    if node_count <= NODES_PER_JOB:
        return _SMALL_JOB_BATCH_SIZE
    return min(2 * math.isqrt(node_count), _MAX_BATCH_SIZE)


def read_outputs(db: Database, names: PropertyNames, node_ids: Int64Array) -> StoredOutputs:
    """Return what each of `node_ids` holds, in order."""
    return StoredOutputs(**db.fetch_row(cypher("vectors/read_outputs", names=names), ids=node_ids))


def find_unwritten_nodes(
    db: Database, embedding: EmbeddingRecord, version: int, fencing_token: int
) -> Int64Array:
    """Return the nodes that lack a vector written under `fencing_token` or a later one."""
    statement = cypher(
        "vectors/find_unwritten_nodes",
        labels=embedding.definition.embedded_labels,
        names=PropertyNames(embedding.name, version),
    )
    return np.array(db.fetch_row(statement, fencingToken=fencing_token)["ids"], np.int64)


def find_nodes_with_outputs(
    db: Database, names: PropertyNames, excluded: tuple[Label, ...] = ()
) -> Int64Array:
    """Return the nodes that hold any output of a version, except the members of `excluded`."""
    statement = cypher("vectors/find_nodes_with_outputs", labels=excluded, names=names)
    return np.array(db.fetch_row(statement)["ids"], np.int64)


def get_coverage(
    db: Database, embedding: EmbeddingRecord, versions: Sequence[int]
) -> list[Coverage]:
    """Return the coverage of each of `versions`. The labels are scanned for each, concurrently."""
    if not versions:
        return []
    labels = embedding.definition.embedded_labels
    statements = [
        cypher("vectors/get_coverage", labels=labels, names=PropertyNames(embedding.name, version))
        for version in versions
    ]
    counts, *rows = map_concurrently(
        db.fetch_row, [cypher("graph/count_nodes", labels=labels), *statements]
    )
    node_count = counts["nodes"] - counts["keyless"]
    return [
        Coverage(
            node_count,
            counts["keyless"],
            max(node_count - row["missingCount"], 0),  # the scans may see different graphs
            row["errorCount"],
            list(map(tuple, row["errors"])),
        )
        for row in rows
    ]


def erase_outputs(
    db: Database, names: PropertyNames, node_ids: Int64Array, progress: Progress
) -> None:
    """Remove a retired version's properties from `node_ids`, waiting for any that are locked."""
    update = NodeUpdate(
        embedding_name=names.embedding,
        template="vectors/erase_outputs",
        template_variables={"names": names},
        parameters={"name": names.embedding, "version": names.version},
        properties=names.all,
        assigns=False,
        removes=True,
        max_batch_size=_get_max_batch_size(len(node_ids)),
    )
    chunks = ({"ids": ids} for ids in split_into_batches(node_ids, _ERASE_CHUNK_SIZE))
    erased_count = 0
    for result in NodeWriter(db).write_nodes(update, chunks, progress):
        erased_count += result.node_count
        progress(f"Removing version {names.version}", erased_count, len(node_ids))
