"""Split the refresh of every node into jobs, which need little memory and no single worker."""

import math

import numpy as np

from hopvec.store import vectors
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.jobs import NODES_PER_JOB, Job, create_embed_jobs
from hopvec.store.property_names import PropertyNames
from hopvec_cypher.enums import QueueName

_MAX_NODES_PER_JOB = 50_000


def partition_jobs(
    db: Database,
    embedding: EmbeddingRecord,
    version: int,
    queue: QueueName,
    job_count: int | None = None,
) -> list[Job]:
    """Return jobs for every node of `version`, with the nodes that lack a vector first.

    Args:
        job_count: Make about this many large jobs, which read less in all because their samples
            overlap. By default the jobs are small.
    """
    unwritten_ids = vectors.find_unwritten_nodes(db, embedding, version, 0)
    written_ids = vectors.find_nodes_with_outputs(db, PropertyNames(embedding.name, version))
    node_ids = np.concatenate([unwritten_ids, np.setdiff1d(written_ids, unwritten_ids)])
    batch_size = math.ceil(len(node_ids) / job_count) if job_count else 0
    batch_size = min(max(batch_size, NODES_PER_JOB), _MAX_NODES_PER_JOB)
    return create_embed_jobs(version, node_ids, batch_size, queue=queue)
