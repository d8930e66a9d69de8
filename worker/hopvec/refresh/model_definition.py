"""Read the definition of a stored model, without importing torch."""

import msgspec

from hopvec.definition import Definition
from hopvec.inference.container import unpack_artifact
from hopvec.store import catalog
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database


def read_model_definition(db: Database, embedding: EmbeddingRecord, version: int) -> Definition:
    """Return the definition with which `version` was trained.

    Raises:
        NotFoundError: If the model no longer exists.
        InputError: If it is damaged.
    """
    artifact = catalog.get_artifact(db, embedding, version)
    header, _ = unpack_artifact(artifact, f"The model {embedding.name}@{version}")
    return msgspec.convert(header["definition"], Definition)
