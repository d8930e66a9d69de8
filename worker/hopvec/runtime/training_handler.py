"""The handler of `train` jobs. It is here so that `refresh` need not import `training`."""

import msgspec

from hopvec.refresh.model_cache import ModelCache
from hopvec.store import catalog
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.jobs import TrainJob
from hopvec.train_options import TrainOptions
from hopvec.utils.progress import Progress
lazy from hopvec.operations.train import train_version  # most workers never train


def handle_train_job(
    db: Database, models: ModelCache, embedding: EmbeddingRecord, job: TrainJob, progress: Progress
) -> None:
    """Train and store the next version, unless an earlier attempt of `job` has stored it."""
    options = msgspec.json.decode(job.options_json, type=TrainOptions)
    versions = catalog.list_versions(db, embedding)
    if all(version.request_id != job.request_id for version in versions):
        train_version(db, models, embedding, options, progress, job.request_id)
