"""The slow background pass that finds stale vectors which no job covers."""

from hopvec.refresh.refresher import Refresher
from hopvec.store import catalog, job_queue
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.jobs import create_embed_jobs


def run_consistency_step(
    db: Database,
    refresher: Refresher,
    embedding: EmbeddingRecord,
    batch_size: int,
    interval_seconds: float,
) -> bool:
    """Check the next `batch_size` nodes if they are due, and queue the stale ones.

    Only stale vectors are written, so on a healthy graph this takes no lock on users' nodes.

    Args:
        interval_seconds: Between the end of one pass and the start of the next.

    Returns:
        Whether a pass is under way.
    """
    node_ids, is_unfinished = catalog.advance_consistency_check(
        db, embedding, batch_size, interval_seconds
    )
    for version in embedding.live if len(node_ids) else ():
        graph = refresher.open_live_graph(embedding, version)
        stale_ids = refresher.find_stale_nodes(embedding, version, graph, node_ids)
        if len(stale_ids):
            job_queue.add_jobs(db, embedding, create_embed_jobs(version, stale_ids))
    return is_unfinished
