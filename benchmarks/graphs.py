"""Read graphs as arrays, and load them into Neo4j as `(:Node {id, x})-[:LINK]->(:Node)`."""

import numpy as np
from neo4j import Driver
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

from benchmarks import DATA
from hopvec.graph.arrays import Float32Array, Int64Array
from tests.support.generated_graph import WIDTH, generate_graph

CREATE_CONSTRAINT = "CREATE CONSTRAINT IF NOT EXISTS FOR (n:Node) REQUIRE n.id IS UNIQUE"
_FEATURE_VALUE_BATCH_SIZE = 1_000_000
_EDGE_BATCH_SIZE = 50_000


def read_named_graph(name: str) -> tuple[Float32Array, Int64Array]:
    """Return a graph's features `[node_count, WIDTH]` and its edge index `[2, edge_count]`.

    Args:
        name: A public dataset, whose features are reduced by SVD, or the node count of a graph to
            generate.
    """
    if name.isdigit():
        return generate_graph(int(name))
    with np.load(DATA / f"{name}.npz") as file:
        x = sparse.csr_array((file["x_data"], file["x_indices"], file["x_indptr"]), file["x_shape"])
        return TruncatedSVD(WIDTH, random_state=0).fit_transform(x), file["edges"].astype(np.int64)


def load_graph(driver: Driver, x: Float32Array, edge_index: Int64Array) -> None:
    """Create the graph with Cypher. Row `i` of `x` becomes the node whose `id` property is `i`."""
    driver.execute_query(CREATE_CONSTRAINT)
    node_ids, batch_size = [], max(_FEATURE_VALUE_BATCH_SIZE // x.shape[1], 1)
    for start in range(0, len(x), batch_size):
        node_ids += driver.execute_query(
            "UNWIND range(0, size($x) - 1) AS row CREATE (n:Node {id: $start + row, x: $x[row]}) "
            "RETURN collect(id(n))",
            x=x[start : start + batch_size].astype(np.float64),
            start=start,
        ).records[0][0]
    pairs = np.array(node_ids)[edge_index.T[np.argsort(edge_index[1], kind="stable")]]
    for start in range(0, len(pairs), _EDGE_BATCH_SIZE):
        driver.execute_query(
            "UNWIND $pairs AS pair MATCH (a) WHERE id(a) = pair[0] MATCH (b) WHERE id(b) = pair[1] "
            "CREATE (a)-[:LINK]->(b)",
            pairs=pairs[start : start + _EDGE_BATCH_SIZE],
        )
