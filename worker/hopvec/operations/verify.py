"""Compare the stored outputs of a version with recomputed ones."""

from dataclasses import dataclass

import numpy as np

from hopvec.errors import NotReadyError
from hopvec.graph.arrays import Int64Array, split_into_batches
from hopvec.refresh.refresher import Refresher
from hopvec.store import catalog, job_queue
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.graphs.live_graph import list_node_ids
from hopvec.store.jobs import NODES_PER_JOB
from hopvec.utils.progress import Progress, ignore_progress

_EXAMPLE_COUNT = 5


@dataclass(frozen=True)
class VerifyResult:
    version: int
    checked: int  # the number of nodes
    wrong: int  # of those whose outputs are missing or different, or that should have none
    examples: list[str]  # the keys of a few of them
    repaired: bool
    waiting: int  # the number of open jobs


def verify_vectors(
    refresher: Refresher,
    embedding: EmbeddingRecord,
    version: int | None = None,
    *,
    sample: int | None = None,
    repair: bool = False,
    progress: Progress = ignore_progress,
) -> list[VerifyResult]:
    """Return a result for `version`, or for every live version.

    Args:
        sample: Check only this many random nodes.
        repair: Write the right outputs where they differ.

    Raises:
        NotReadyError: If there is no such live version.
    """
    db = refresher.db
    if version is not None:
        catalog.get_version(db, embedding, version)
    versions = [number for number in embedding.live if version in (None, number)]
    if not versions:
        name = embedding.name if version is None else f"{embedding.name}@{version}"
        raise NotReadyError(f"{name} has no vectors yet. Run `hopvec backfill {name}` first.")
    results = []
    for number in versions:
        checked_count, stale_ids = _check_version(refresher, embedding, number, sample, progress)
        for batch in split_into_batches(stale_ids, NODES_PER_JOB) if repair else ():
            refresher.refresh_nodes(job_queue.next_fencing_token(db, embedding), number, batch)
        graph = refresher.open_live_graph(embedding, number)
        (examples,) = graph.read_nodes([stale_ids[:_EXAMPLE_COUNT]], with_values=False)
        keys, open_count = (
            list(filter(None, examples.keys)),
            job_queue.get_summary(db, embedding).open,
        )
        results.append(
            VerifyResult(number, checked_count, len(stale_ids), keys, repair, open_count)
        )
    return results


def _check_version(
    refresher: Refresher,
    embedding: EmbeddingRecord,
    version: int,
    sample_size: int | None,
    progress: Progress,
) -> tuple[int, Int64Array]:
    """Return the number of nodes that were checked, and the stale ones."""
    if sample_size is not None:
        all_ids = list_node_ids(refresher.db, embedding.definition.embedded_labels)
        node_ids = np.random.default_rng().permutation(all_ids)[:sample_size]
        graph = refresher.open_live_graph(embedding, version)
        return len(node_ids), refresher.find_stale_nodes(
            embedding, version, graph, node_ids, progress
        )
    snapshot = refresher.read_snapshot(embedding, version, progress)
    node_ids, orphaned_ids = (
        snapshot.embedded_ids,
        refresher.find_orphaned_vectors(embedding, version),
    )
    stale_ids = refresher.find_stale_nodes(embedding, version, snapshot, node_ids, progress)
    return len(node_ids), np.concatenate([orphaned_ids, stale_ids])
