"""Compute the vector of a node that is not stored yet."""

import numpy as np

from hopvec.errors import InputError
from hopvec.graph.arrays import Float32Array
from hopvec.refresh.model_cache import ModelCache
from hopvec.store import catalog
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.graphs.overlay import UNSAVED_NODE_ID, OverlayGraph, UnsavedNode


def embed_unsaved_node(
    db: Database,
    models: ModelCache,
    embedding: EmbeddingRecord,
    version: int | None,
    node: UnsavedNode,
) -> Float32Array:
    """Return the vector [dim] that `node` would get if it were stored. Nothing is written.

    Args:
        version: The default is the active version, else the newest.

    Raises:
        InputError: If `node` does not match the definition, or a property cannot be encoded.
        NotFoundError: If `version` or a neighbor of `node` does not exist.
    """
    record = catalog.get_version(db, embedding, embedding.active if version is None else version)
    embedder = models.get_embedder(embedding, record.number)
    graph = OverlayGraph(db, embedder.model.definition, node)
    (outputs,) = embedder.compute_outputs(graph, np.array([UNSAVED_NODE_ID]))
    if outputs.encoding_errors:
        raise InputError(f"This node cannot be encoded: {outputs.encoding_errors[0]}. Correct it.")
    vector: Float32Array = outputs.vectors[0]
    return vector
