"""Train on a worker. The job carries the options to it, and the progress back."""

import uuid

import msgspec

from hopvec.errors import TrainingError
from hopvec.operations.wait import WaitPolicy, require_workers, wait_for_workers
from hopvec.store import catalog, job_queue
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.job_queue import JobProgress
from hopvec.store.jobs import TrainJob
from hopvec.train_options import TrainOptions
from hopvec.utils.progress import Progress
from hopvec_cypher.enums import JobState, QueueName


def train_on_worker(
    db: Database,
    embedding: EmbeddingRecord,
    options: TrainOptions,
    progress: Progress,
    wait_policy: WaitPolicy | None = None,
) -> int:
    """Queue a training job, wait for it, and return the new version. An error withdraws the job.

    Raises:
        NotReadyError: If no worker serves the `train` queue, or the wait times out.
        TrainingError: If the job failed or was deleted.
    """
    require_workers(db, embedding, QueueName.TRAIN)
    request_id = uuid.uuid4().hex
    job_queue.add_jobs(db, embedding, [TrainJob(request_id, catalog.encode_json(options))])

    def get_job() -> JobProgress | None:
        job = job_queue.get_job_by_request_id(db, embedding, request_id)
        if job and job.state == JobState.FAILED:
            raise TrainingError(job.reason)
        if job and job.progress:
            progress(*msgspec.json.decode(job.progress, type=tuple[str, int, int]))
        elif job:
            progress("Waiting for a worker", 0, 1)
        return job

    try:
        wait_for_workers(db, embedding, QueueName.TRAIN, get_job, wait_policy or WaitPolicy())
    finally:
        job_queue.get_job_by_request_id(db, embedding, request_id, delete=True)
    for version in catalog.list_versions(db, embedding):
        if version.request_id == request_id:
            return version.number
    raise TrainingError("The training job was deleted before it ended. Train again.")
