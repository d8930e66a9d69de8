"""Load a model and have Neo4j compile a refresh's statements, before a change needs them."""

from contextlib import suppress

import msgspec
import numpy as np

from hopvec.refresh.model_cache import ModelCache
from hopvec.refresh.planner import find_dirty_nodes
from hopvec.refresh.refresher import Refresher
from hopvec.refresh.vector_writer import VectorWriter
from hopvec.sampling.invalidation import Changes
from hopvec.store import job_queue
from hopvec.store.application_triggers import TriggerConflictError
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.store.graphs.live_graph import count_nodes_by_label, find_first_nodes
from hopvec.store.job_queue import Claim, WriteContext
from hopvec_cypher.enums import QueueName

_TRAVERSAL_LIMIT = 500  # nodes, in case the first node is a hub


def warm_up_queries(
    db: Database,
    models: ModelCache,
    refresher: Refresher,
    writer: VectorWriter,
    embedding: EmbeddingRecord,
    version: int,
) -> None:
    """Refresh one node in the name of an embedding that does not exist, which writes nothing.

    The dummy's uid is as long as a real one, because a text parameter's length selects the plan.
    """
    dummy_embedding = msgspec.structs.replace(embedding, uid="-" * len(embedding.uid))
    context = WriteContext(dummy_embedding, 0, [])
    node_ids = find_first_nodes(db, embedding.definition.embedded_labels, 1)
    graph = refresher.open_live_graph(embedding, version)
    batches = models.get_embedder(embedding, version).compute_outputs(graph, node_ids)
    with suppress(TriggerConflictError):  # the writer remembers it
        writer.write_outputs(context, refresher.get_property_names(embedding, version), batches, 1)
    header = models.get_header(embedding, version)
    changes = Changes(node_ids, node_ids, np.zeros(len(node_ids), np.uint64))
    graph = refresher.open_live_graph(embedding, version)  # with empty caches, as a job's is
    find_dirty_nodes(graph, changes, header.definition, header.receptive_field, _TRAVERSAL_LIMIT)
    count_nodes_by_label(db, embedding.definition.labels)
    job_queue.validate_new_jobs(db, dummy_embedding, 0)
    job_queue.claim_jobs(db, dummy_embedding, QueueName.REFRESH, dummy_embedding.uid)
    job_queue.finish_claim(db, Claim(context, dummy_embedding.uid, []))
