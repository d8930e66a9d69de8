"""Baselines for hopvec's timings: GDS, and raw Cypher that does the minimum I/O of a workload."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from hopvec.graph.arrays import Int64Array, split_into_batches
from tests.support.database import GraphClient
from tests.support.generated_graph import WIDTH

GDS_PROPERTY = "gds"
RAW_PROPERTY = "raw"
SAMPLER_BATCH_SIZE = 256
MATCH_IDS = "UNWIND $ids AS id MATCH (n) WHERE id(n) = id "
_REMOVE_BATCH_SIZE = 10_000
_RAW_BATCH_SIZE = 2000
_RAW_CONNECTION_COUNT = 2


def project_gds_graph(graph: GraphClient) -> None:
    """Create or replace the in-memory GDS graph `g`, with undirected relationships."""
    graph.run("CALL gds.graph.drop('g', false) YIELD graphName RETURN graphName")
    graph.run(
        "CALL gds.graph.project('g', {Node: {properties: 'x'}}, "
        "{LINK: {orientation: 'UNDIRECTED'}})"
    )


def train_gds_model(graph: GraphClient) -> None:
    """Train the GraphSAGE model `m`. GDS defaults to two layers with fan-outs of 25 and 10."""
    settings = {"modelName": "m", "featureProperties": ["x"], "embeddingDimension": WIDTH}
    graph.run("CALL gds.beta.graphSage.train('g', $settings)", settings=settings)


def write_gds_vectors(graph: GraphClient) -> None:
    """Project the graph and write all vectors, which is also how GDS has to embed one new node."""
    project_gds_graph(graph)
    graph.run(
        "CALL gds.beta.graphSage.write('g', {modelName: 'm', writeProperty: $property})",
        property=GDS_PROPERTY,
    )
    graph.run("CALL gds.graph.drop('g') YIELD graphName RETURN graphName")


def build_index(graph: GraphClient, property_name: str) -> None:
    """Create a vector index on and named `property_name`, and wait until it is online."""
    graph.run(
        f"CREATE VECTOR INDEX {property_name} FOR (n:Node) ON n.{property_name} "
        f"OPTIONS {{indexConfig: "
        f"{{`vector.dimensions`: {WIDTH}, `vector.quantization.enabled`: false}}}}"
    )
    graph.run("CALL db.awaitIndex($name, 86400)", name=property_name)


def remove_property(graph: GraphClient, property_name: str) -> None:
    """Remove `property_name` from every `Node`, without queuing a job."""
    for node_ids in split_into_batches(list_node_ids(graph), _REMOVE_BATCH_SIZE):
        graph.run_without_trigger(f"{MATCH_IDS}REMOVE n.{property_name}", ids=node_ids)


def list_node_ids(graph: GraphClient) -> Int64Array:
    """Return the internal id of every `Node`."""
    return np.array(graph.fetch_value("MATCH (n:Node) RETURN collect(id(n))"))


def write_raw_vectors(
    graph: GraphClient, node_ids: Int64Array, property_name: str, vectors: np.ndarray
) -> None:
    """Write `vectors` in one transaction, without a fencing check and without queuing a job."""
    graph.run_without_trigger(
        "UNWIND range(0, size($ids) - 1) AS i MATCH (n) WHERE id(n) = $ids[i] "
        "CALL db.create.setNodeVectorProperty(n, $property, $vectors[i])",
        ids=node_ids,
        property=property_name,
        vectors=vectors,
    )


def run_raw_backfill(graph: GraphClient) -> None:
    """Read all features and relationships, and write each node's features to `RAW_PROPERTY`."""

    def copy_features(node_ids: Int64Array) -> None:
        graph.run(MATCH_IDS + "MATCH (n)-->(m) RETURN collect(id), collect(id(m))", ids=node_ids)
        x = np.array(graph.fetch_value(MATCH_IDS + "RETURN collect(n.x)", ids=node_ids))
        write_raw_vectors(graph, node_ids, RAW_PROPERTY, x)

    with ThreadPoolExecutor(_RAW_CONNECTION_COUNT) as pool:
        list(pool.map(copy_features, split_into_batches(list_node_ids(graph), _RAW_BATCH_SIZE)))


def sample_random_neighbors(graph: GraphClient, node_ids: Int64Array) -> None:
    """Read a random two-hop sample with its features, one row for each path. Nothing is encoded."""
    for batch in split_into_batches(node_ids, SAMPLER_BATCH_SIZE):
        graph.run(
            "UNWIND $ids AS id MATCH (a) WHERE id(a) = id "
            "CALL (a) { MATCH (a)--(b) RETURN b ORDER BY rand() LIMIT 10 } "
            "CALL (b) { MATCH (b)--(c) RETURN c ORDER BY rand() LIMIT 25 } "
            "RETURN id, a.x, id(b), b.x, id(c), c.x",
            ids=batch,
        )
