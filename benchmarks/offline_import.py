"""Load a large graph with Neo4j's offline importer, which takes a quarter of the time of Cypher."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from benchmarks.environment import BenchmarkEnvironment, print_heading
from benchmarks.graphs import CREATE_CONSTRAINT, read_named_graph
from hopvec.graph.arrays import Float32Array, Int64Array, split_into_batches
from hopvec_cli.local import downloads, server_config

_NODES_PER_FILE = 100_000


def load_named_graph(environment: BenchmarkEnvironment, name: str) -> None:
    """Import the graph that `read_named_graph` returns, and print the heading of its table."""
    x, edge_index = read_named_graph(name)
    replace_graph(environment, x, edge_index)
    print_heading(f"{name}: {len(x):,} nodes, {edge_index.shape[1]:,} relationships")


def replace_graph(
    environment: BenchmarkEnvironment, x: Float32Array, edge_index: Int64Array
) -> None:
    """Overwrite the database with the graph that `graphs.load_graph` creates, and restart it.

    Call this before any other write. The import resets the transaction ids, so the driver would
    time out waiting for the bookmark of an earlier write.
    """
    release = server_config.DEFAULT_RELEASE
    neo4j_home = environment.servers.directory / f"neo4j-{release}"
    jar_directory = downloads.fetch_jars([server_config.RELEASES[release].server], print)
    environment.servers.stop("neo4j", kill=True)
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(
            [
                downloads.fetch_programs(print) / "bin" / "java",
                *("-cp", f"{jar_directory}/*", *server_config.JAVA_OPTIONS),
                *("org.neo4j.cli.AdminTool", "database", "import", "full"),
                *("--overwrite-destination", "--id-type=actual"),
                *_write_csv_files(Path(directory), x, edge_index),
            ],
            cwd=directory,
            env=os.environ
            | {"NEO4J_HOME": str(neo4j_home), "NEO4J_CONF": str(neo4j_home / "conf")},
            check=True,
            capture_output=True,
        )
    environment.servers.start()
    environment.graph.run(CREATE_CONSTRAINT)


def _write_csv_files(directory: Path, x: Float32Array, edge_index: Int64Array) -> list[str]:
    """Write the importer's input files, and return the options that name them."""
    options = []
    for node_ids in split_into_batches(np.arange(len(x)), _NODES_PER_FILE):
        node_path = directory / f"{node_ids[0]}.csv"
        csv.write_csv(_build_node_table(node_ids, x[node_ids]), node_path)
        options.append(f"--nodes=Node={node_path}")
    edge_path = directory / "edges.csv"
    csv.write_csv(pa.table({":START_ID": edge_index[0], ":END_ID": edge_index[1]}), edge_path)
    return [*options, f"--relationships=LINK={edge_path}"]


def _build_node_table(node_ids: Int64Array, x: Float32Array) -> pa.Table:
    offsets = np.arange(len(x) + 1, dtype=np.int32) * x.shape[1]
    rows = pa.ListArray.from_arrays(offsets, pa.array(x.ravel()).cast(pa.string()))
    return pa.table(
        {":ID": node_ids, "id:long": node_ids, "x:double[]": compute.binary_join(rows, ";")}
    )
