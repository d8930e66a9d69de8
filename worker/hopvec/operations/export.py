"""Write one version's labels, keys and vectors to a file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hopvec.export.writers import WRITERS
from hopvec.store import vector_export
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.graphs import live_graph
from hopvec.store.vector_export import VectorBatch
from hopvec.utils.atomic_write import write_atomically
from hopvec.utils.progress import Progress


@dataclass(frozen=True)
class ExportResult:
    """A summary of an exported file. `--json` prints these fields."""

    path: Path
    version: int
    dim: int
    nodes: int  # the number of rows
    missing: int  # the number of nodes that are omitted: pending, or with an encoding error


def export_vectors(
    db: Database,
    embedding: EmbeddingRecord,
    version_number: int | None,
    path: Path,
    progress: Progress,
) -> ExportResult:
    """Stream a version's vectors to `path`, which is replaced atomically.

    Args:
        version_number: None selects the active version.
        path: Its suffix selects the format: .parquet, .npz or .npy.

    Raises:
        InputError: If `path` has another suffix or is not writable, or pyarrow is not installed.
        NotFoundError: If the version does not exist.
        NotReadyError: If the version is not backfilled, or is retired during the export.
    """
    version = vector_export.get_backfilled_version(db, embedding, version_number)
    with write_atomically(path, WRITERS) as temporary_path:
        node_ids = live_graph.list_node_ids(db, embedding.definition.embedded_labels)
        batches = vector_export.read_vector_batches(db, embedding, version, node_ids)
        counts = WRITERS[path.suffix.lower()](
            temporary_path, _report_progress(batches, len(node_ids), progress), version.dim
        )
    return ExportResult(path, version.number, version.dim, counts.row_count, counts.missing_count)


def _report_progress(
    batches: Iterable[VectorBatch], node_count: int, progress: Progress
) -> Iterator[VectorBatch]:
    read_count = 0
    for batch in batches:
        read_count += len(batch.ids) + batch.missing
        progress("Exporting", read_count, node_count)
        yield batch
