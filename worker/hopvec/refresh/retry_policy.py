"""Decide what happens to the jobs of a failed attempt: split, retry, or dead-letter."""

import math

import msgspec
import numpy as np

from hopvec.errors import HopvecError
from hopvec.refresh.policy import RefreshPolicy
from hopvec.store import job_queue
from hopvec.store.database import Database
from hopvec.store.job_queue import Claim
from hopvec.store.jobs import NODES_PER_JOB, EmbedJob, Job, create_embed_jobs
from hopvec_cypher.enums import JobType

_MAX_REASON_LENGTH = 300


def handle_job_failure(db: Database, claim: Claim, error: Exception, policy: RefreshPolicy) -> None:
    """Split the jobs of `claim`, retry them with backoff, or dead-letter them with `error`.

    A training job is never retried, because its failure would only recur.
    """
    reason = str(error) if isinstance(error, HopvecError) else f"{type(error).__name__}: {error}"
    reason = reason[:_MAX_REASON_LENGTH]
    is_malformed = isinstance(error, msgspec.ValidationError)
    if not is_malformed and (parts := split_job(claim, policy)):
        job_queue.finish_claim(db, claim, parts)
    elif claim.attempt < policy.max_attempts and claim.job_type != JobType.TRAIN:
        job_queue.schedule_retry(db, claim, reason, policy.retry_base_seconds * 2**claim.attempt)
    else:
        job_queue.dead_letter_jobs(db, claim, reason)


def split_job(claim: Claim, policy: RefreshPolicy) -> list[Job]:
    """Split a failed `embed` job, to reduce peak memory and isolate the failing node.

    Each part inherits `claim.attempt`, so an error in the model itself soon ends the splitting.
    Returns an empty list for other jobs, for a single node, and for the last two attempts.
    """
    if claim.job_type != JobType.EMBED or claim.attempt >= policy.max_attempts - 1:
        return []
    (job,) = claim.decode_jobs()
    assert isinstance(job, EmbedJob)
    if len(job.node_ids) < 2:
        return []
    batch_size = math.ceil(min(len(job.node_ids), NODES_PER_JOB) / policy.split_count)
    return create_embed_jobs(
        job.version, np.array(job.node_ids), batch_size, queue=job.queue, attempts=claim.attempt
    )
