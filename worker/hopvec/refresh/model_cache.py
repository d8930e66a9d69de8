"""Stored models and their headers, loaded once for each process."""

import threading

from cachetools import LRUCache, cachedmethod

from hopvec.inference.artifact import Model, ModelHeader
from hopvec.inference.embedder import Embedder
from hopvec.nn.device import choose_device
from hopvec.store import catalog
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database

_MAX_CACHED_MODELS = 16
_MAX_CACHED_HEADERS = 256


class ModelCache:
    """Loads model versions onto one device. Thread-safe.

    A version never changes, so entries are never invalidated. Errors are not cached.

    Raises:
        InputError: If `device` is malformed or not available.
    """

    def __init__(self, db: Database, device: str = "auto") -> None:
        self._db = db
        self.device = choose_device(device)
        self._embedders: LRUCache[tuple[str, int], Embedder] = LRUCache(_MAX_CACHED_MODELS)
        self._headers: LRUCache[tuple[str, int], ModelHeader] = LRUCache(_MAX_CACHED_HEADERS)
        self._embedder_condition = threading.Condition()
        self._header_condition = threading.Condition()

    @cachedmethod(
        lambda self: self._embedders,
        key=lambda self, embedding, version: (embedding.uid, version),
        condition=lambda self: self._embedder_condition,
    )
    def get_embedder(self, embedding: EmbeddingRecord, version: int) -> Embedder:
        """Return the embedder of `version`, with its weights on `device`.

        Raises:
            NotFoundError: If `embedding` was dropped.
            InputError: If the model is damaged, or in a later format.
        """
        artifact = catalog.get_artifact(self._db, embedding, version)
        return Embedder(Model.from_bytes(artifact, _name_model(embedding, version)), self.device)

    @cachedmethod(
        lambda self: self._headers,
        key=lambda self, embedding, version: (embedding.uid, version),
        condition=lambda self: self._header_condition,
    )
    def get_header(self, embedding: EmbeddingRecord, version: int) -> ModelHeader:
        """Return the header of `version`, without constructing its encoder.

        Raises:
            NotFoundError: If `embedding` was dropped.
            InputError: If the model is damaged, or in a later format.
        """
        artifact = catalog.get_artifact(self._db, embedding, version)
        return ModelHeader.from_bytes(artifact, _name_model(embedding, version))


def _name_model(embedding: EmbeddingRecord, version: int) -> str:
    return f"The model {embedding.name}@{version}"
