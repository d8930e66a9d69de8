"""Draw a sample of one version's vectors as an HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from hopvec.errors import InputError, NotReadyError
from hopvec.graph.arrays import Int64Array
from hopvec.store import introspection, vector_export
from hopvec.store.catalog import EmbeddingRecord, VersionRecord
from hopvec.store.database import Database
from hopvec.store.graphs import live_graph
from hopvec.utils.atomic_write import write_atomically
from hopvec.utils.progress import Progress
from hopvec.utils.validation import require_names
from hopvec.visualization.columns import build_columns
from hopvec.visualization.keys import KeyVisibility, hide_personal_keys
from hopvec.visualization.page import Page

MAX_NODE_COUNT = 100_000


@dataclass(frozen=True)
class MapResult:
    """A summary of what a page includes. `--json` prints these fields."""

    path: Path
    version: int
    nodes: int  # the number of nodes on the page
    total: int  # the number of nodes before sampling
    properties: list[str]  # on the page, beside the keys
    withheld: list[str]  # properties of these nodes with no value on the page, hidden keys included
    keys: list[KeyVisibility]  # for each label on the page


def draw_map(
    db: Database,
    embedding: EmbeddingRecord,
    version_number: int | None,
    path: Path,
    sample_size: int,
    requested_names: Sequence[str] | None,
    progress: Progress,
) -> MapResult:
    """Write the page for up to `sample_size` nodes of a version to `path`.

    Args:
        version_number: None selects the active version.
        requested_names: The properties whose values the page includes, or None for all. A key
            that looks personal is included only if it is requested.

    Raises:
        InputError: If `sample_size` or `path` is invalid, or no sampled node has one of
            `requested_names`.
        NotReadyError: If the version has no vectors.
    """
    if not 1 <= sample_size <= MAX_NODE_COUNT:
        raise InputError(f"`sample=` is {sample_size}. Use 1 to {MAX_NODE_COUNT:,}.")
    version = vector_export.get_backfilled_version(db, embedding, version_number)
    with write_atomically(path, [".html", ".htm"]) as temporary_path:
        progress("Drawing the map", 0, 2)
        page, keys, property_names = _build_page(
            db, embedding, version, sample_size, requested_names
        )
        progress("Drawing the map", 1, 2)
        temporary_path.write_text(page.render_html(), encoding="utf-8")
        progress("Drawing the map", 2, 2)
    shown_names = [column.name for column in page.columns]
    withheld = property_names - {*shown_names, *(key.property for key in keys if not key.hidden_as)}
    return MapResult(
        path,
        version.number,
        len(page.keys),
        page.total_node_count,
        shown_names,
        sorted(withheld),
        keys,
    )


def _build_page(
    db: Database,
    embedding: EmbeddingRecord,
    version: VersionRecord,
    sample_size: int,
    requested_names: Sequence[str] | None,
) -> tuple[Page, list[KeyVisibility], set[str]]:
    """Return the page, the visibility of its keys, and the names of all its nodes' properties."""
    title = f"{embedding.name}@{version.number}"
    embedded_labels = embedding.definition.embedded_labels
    sampled_ids, total_node_count = _sample_nodes(db, embedding, sample_size)
    batches = list(vector_export.read_vector_batches(db, embedding, version, sampled_ids))
    if not len(ids := np.concatenate([batch.ids for batch in batches])):
        raise NotReadyError(f"No node has a vector of {title}. See why with `hopvec status`.")
    label_names = [label.name for label in embedded_labels]
    label_indices = [label_names.index(name) for batch in batches for name in batch.labels]
    labels = [embedded_labels[index] for index in label_indices]
    properties = vector_export.read_properties(db, ids, requested_names)
    property_names = set[str]().union(*properties)
    require_names(requested_names or (), property_names, "The map has no such property to show")
    stored_keys = [key for batch in batches for key in batch.keys]
    displayed_keys, visibilities = hide_personal_keys(labels, stored_keys, requested_names)
    page = Page(
        title=title,
        total_node_count=total_node_count,
        label_names=label_names,
        label_indices=np.array(label_indices),
        keys=displayed_keys,
        hidden_key_labels=[key.label for key in visibilities if key.hidden_as],
        vectors=np.concatenate([batch.vectors for batch in batches]),
        columns=build_columns(labels, properties, requested_names),
        report=msgspec.json.decode(version.report),
    )
    return page, visibilities, property_names


def _sample_nodes(
    db: Database, embedding: EmbeddingRecord, sample_size: int
) -> tuple[Int64Array, int]:
    """Return the sorted ids of a sample, and the number of nodes before sampling.

    The sample is stratified with equal quotas for the labels, so a rare label is still visible.
    """
    ids_by_label: list[Int64Array] = []
    all_ids = np.empty(0, np.int64)
    for label in embedding.definition.embedded_labels:
        label_ids = live_graph.list_node_ids(db, (label,))
        ids_by_label.append(np.setdiff1d(label_ids, all_ids, assume_unique=True))
        all_ids = np.concatenate([all_ids, ids_by_label[-1]])
    sampled_ids = all_ids[:0]
    for index, label_ids in enumerate(sorted(ids_by_label, key=len)):
        quota = (sample_size - len(sampled_ids)) // (len(ids_by_label) - index)
        sampled_ids = np.concatenate([sampled_ids, introspection.sample_node_ids(label_ids, quota)])
    return np.sort(sampled_ids), len(all_ids)
