"""Embed public property graphs with no options beyond labels, and score them against FastRP.

python -m benchmarks.real_graphs [air_routes movies imdb_gds wordnet planted]
"""

import csv
import gzip
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import DATA, baselines
from benchmarks.datasets import Dataset
from benchmarks.environment import BenchmarkEnvironment, open_environment
from examples import air_routes
from hopvec.graph.arrays import Float32Array, split_into_batches
from tests.support import planted_partition
from tests.support.database import GraphClient

type NodeKey = tuple[str, str]  # a label, and a key as text
type NodeRecord = tuple[str, dict[str, Any]]  # a label, and the properties
type EdgeRecord = tuple[int, str, int]  # the source's row, the relationship type, the target's row

_FASTRP_DIMENSION = 256
_FASTRP_SETTINGS = [(0.5, 0.0), (1.0, 0.0), (1.0, 1.0)]  # propertyRatio, nodeSelfInfluence
_NODE_BATCH_SIZE = 2000
_EXAMPLE_NEIGHBOR_COUNT = 5


@dataclass(frozen=True)
class LoadedGraph:
    """Metadata of a dataset that is in the database.

    Attributes:
        labels: The labels to embed.
        examples: The nodes whose nearest neighbors are printed.
        classes: The ground truth for scoring, which is never stored as a property.
        captions: The text to print in place of a key.
    """

    labels: list[str]
    examples: list[NodeKey]
    classes: dict[NodeKey, Any] = field(default_factory=dict)
    captions: dict[str, str] = field(default_factory=dict)


def _create_graph(
    graph: GraphClient,
    key_by_label: dict[str, str],
    nodes: Sequence[NodeRecord],
    edges: Sequence[EdgeRecord],
) -> None:
    node_ids = np.empty(len(nodes), np.int64)
    for label, key in key_by_label.items():
        graph.run(f"CREATE CONSTRAINT FOR (n:{label}) REQUIRE n.{key} IS UNIQUE")
        label_rows = np.flatnonzero([node_label == label for node_label, _ in nodes])
        for rows in split_into_batches(label_rows, _NODE_BATCH_SIZE):
            node_ids[rows] = graph.fetch_value(
                f"UNWIND $rows AS row CREATE (n:{label}) SET n = row RETURN collect(id(n))",
                rows=[nodes[row][1] for row in rows],
            )
    pairs_by_type = defaultdict(list)
    for source, relationship_type, target in edges:
        pairs_by_type[relationship_type].append([source, target])
    for relationship_type, pairs in pairs_by_type.items():
        graph.run(
            "UNWIND $pairs AS pair MATCH (a), (b) WHERE id(a) = pair[0] AND id(b) = pair[1] "
            f"CREATE (a)-[:`{relationship_type}`]->(b)",
            pairs=node_ids[pairs].tolist(),
        )


def _read_csv(path: Path) -> list[dict[str, Any]]:
    """Return the rows without their empty cells, so that those set no property."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]


def _read_edges(path: Path, keys: list[str]) -> list[EdgeRecord]:
    row_by_key = {key: row for row, key in enumerate(keys)}
    return [
        (row_by_key[edge["source"]], edge["type"], row_by_key[edge["target"]])
        for edge in _read_csv(path)
    ]


def _load_air_routes(graph: GraphClient) -> LoadedGraph:
    """Load the air routes. An airport's class is its continent, which is also a neighbor."""
    air_routes.load(graph.driver, "neo4j", DATA / "air_routes")
    pairs = graph.run("MATCH (c:Continent)-->(a:Airport) RETURN a.code, c.code")
    return LoadedGraph(
        ["Airport", "Country", "Continent"],
        [("Airport", "AUS"), ("Airport", "LHR"), ("Airport", "NAN"), ("Country", "NO")],
        {("Airport", code): continent for code, continent in pairs},
        dict(graph.run("MATCH (n:Airport|Country) RETURN n.code, coalesce(n.city, n.desc)")),
    )


def _load_movies(graph: GraphClient) -> LoadedGraph:
    rows = _read_csv(DATA / "movies/nodes.csv")
    edges = _read_edges(DATA / "movies/relationships.csv", [row.pop("id") for row in rows])
    for row in rows:
        row |= {name: int(row[name]) for name in ("born", "released") if name in row}
    nodes = [(row.pop("label"), row) for row in rows]
    _create_graph(graph, {"Movie": "title", "Person": "name"}, nodes, edges)
    examples = [("Movie", "The Matrix"), ("Movie", "Sleepless in Seattle")]
    return LoadedGraph(["Movie", "Person"], [*examples, ("Person", "Keanu Reeves")])


def _load_imdb(graph: GraphClient) -> LoadedGraph:
    """Load IMDB. A movie's class is its genre. Nodes have no names, so there are no examples."""
    with np.load(DATA / "imdb_gds.npz") as file:
        x = sparse.csr_array((file["x_data"], file["x_indices"], file["x_indptr"]), file["x_shape"])
        labels, y, edge_index = file["node_type_names"][file["node_type"]], file["y"], file["edges"]
    type_by_label = {"Actor": "ACTED_IN", "Director": "DIRECTED"}
    _create_graph(
        graph,
        dict.fromkeys(["Movie", *type_by_label], "id"),
        [(labels[row], {"id": row, "keywords": values}) for row, values in enumerate(x.toarray())],
        [(person, type_by_label[labels[person]], movie) for movie, person in np.sort(edge_index.T)],
    )
    classes = {(labels[row], str(row)): y[row] for row in np.flatnonzero(y >= 0)}
    return LoadedGraph(["Movie", *type_by_label], [], classes)


def _load_wordnet(graph: GraphClient) -> LoadedGraph:
    """Load WordNet. A synset's class is its lexicographer file, such as noun.animal."""
    rows = _read_csv(DATA / "wordnet/synsets.csv.gz")
    classes = {("Synset", row["id"]): row.pop("lexfile") for row in rows}
    nodes = [("Synset", row | {"members": row["members"].split("|")}) for row in rows]
    edges = _read_edges(DATA / "wordnet/relations.csv.gz", [row["id"] for row in rows])
    _create_graph(graph, {"Synset": "id"}, nodes, edges)
    captions = {properties["id"]: properties["members"][0] for _, properties in nodes}
    first_key_by_word = {word: key for key, word in reversed(captions.items())}
    example_words = "violin", "espresso", "whisper", "glacier"
    examples = [("Synset", first_key_by_word[word]) for word in example_words]
    return LoadedGraph(["Synset"], examples, classes, captions)


LOADERS: dict[str, Callable[[GraphClient], LoadedGraph]] = {
    "air_routes": _load_air_routes,
    "movies": _load_movies,
    "imdb_gds": _load_imdb,
    "wordnet": _load_wordnet,
}


def _compute_fastrp_vectors(graph: GraphClient, x: Float32Array) -> dict[str, Float32Array]:
    """Return FastRP's vectors for each of `_FASTRP_SETTINGS`, by a description of the setting.

    GDS accepts only numeric properties, so its input is hopvec's encoding `x`. The rows of `x` and
    of the results are in ascending order of node id.
    """
    node_ids = np.sort(
        graph.fetch_value("MATCH (n) WHERE n.g_v1 IS NOT NULL RETURN collect(id(n))")
    )
    for rows in split_into_batches(np.arange(len(node_ids)), _NODE_BATCH_SIZE):
        baselines.write_raw_vectors(graph, node_ids[rows], "x", x[rows].astype(np.float64))
    graph.run(
        "MATCH (a) WHERE a.x IS NOT NULL WITH collect(DISTINCT labels(a)[0]) AS labels "
        "CALL gds.graph.project('g', labels, {ALL: {type: '*', orientation: 'UNDIRECTED'}}, "
        "{nodeProperties: 'x'}) YIELD graphName RETURN graphName"
    )
    vectors_by_title = {}
    for property_ratio, self_influence in _FASTRP_SETTINGS:
        records = graph.run(
            "CALL gds.fastRP.stream('g', {embeddingDimension: $dimension, randomSeed: 0, "
            "propertyRatio: $propertyRatio, nodeSelfInfluence: $selfInfluence, "
            "featureProperties: ['x']}) YIELD nodeId, embedding RETURN embedding ORDER BY nodeId",
            dimension=_FASTRP_DIMENSION,
            propertyRatio=property_ratio,
            selfInfluence=self_influence,
        )
        title = f"FastRP, propertyRatio {property_ratio:g}, nodeSelfInfluence {self_influence:g}"
        vectors_by_title[title] = np.array(records, np.float32)[:, 0]
    graph.run("CALL gds.graph.drop('g') YIELD graphName RETURN graphName")
    return vectors_by_title


def _report_scores(
    environment: BenchmarkEnvironment, classes: dict[NodeKey, Any], vectors: Float32Array
) -> None:
    data = environment.client.to_pyg("g", 1)
    labels = [data.node_type_names[index] for index in data.node_type.tolist()]
    class_indices = {name: index for index, name in enumerate(sorted(set(classes.values())))}
    node_keys = zip(labels, data.key, strict=True)
    y = np.array([class_indices.get(classes.get(node_key), -1) for node_key in node_keys])
    x = data.x.numpy()
    dataset = Dataset.from_arrays("", x, data.edge_index.numpy(), y)
    # The files are sorted, so the first thousand test nodes would be of one or two classes.
    test_index = np.random.default_rng(0).permutation(dataset.test_index)
    fastrp_vectors = _compute_fastrp_vectors(environment.graph, x)
    for title, scored_vectors in {"hopvec": vectors, "Raw features": x, **fastrp_vectors}.items():
        probe_score, precision = dataset.compute_scores(scored_vectors, test_index)
        print(f"  {title}: linear probe {probe_score:.1f}, P@10 {precision:.1f}", flush=True)


def _print_examples(loaded_graph: LoadedGraph, records: np.ndarray) -> None:
    """Print the nearest neighbors of each example, from the `records` of an exported .npy file."""
    captions = loaded_graph.captions
    for label, key in loaded_graph.examples:
        candidates = records[records["label"] == label]
        vectors, keys = candidates["vector"], candidates["key"]
        ranked_keys = keys[np.argsort(-(vectors @ vectors[keys == key][0]))]
        nearest_keys = ranked_keys[ranked_keys != key][:_EXAMPLE_NEIGHBOR_COUNT]
        nearest = ", ".join(captions.get(other_key, other_key) for other_key in nearest_keys)
        print(f"  {captions.get(key, key)}: {nearest}", flush=True)


def report_dataset(environment: BenchmarkEnvironment, loaded_graph: LoadedGraph) -> None:
    """Embed a dataset, and print its inferred features, timings, example neighbors and scores."""
    client = environment.client
    for label in client.create("g", loaded_graph.labels, trigger=False).definition.labels:
        feature_types = {feature.property: feature.type for feature in label.inputs}
        print(f"  {label.name} reads {feature_types}")
    print(f"  Trained in {client.train('g').report['seconds']:.0f} s")
    client.backfill("g", index=False)
    with TemporaryDirectory() as directory:
        for command, file_name in {"map": "g.html", "export": "g.npy"}.items():
            seconds = environment.run_hopvec(f"{command} g --out {directory}/{file_name}").seconds
            print(f"  hopvec {command}: {seconds:.1f} s")
        records = np.load(f"{directory}/g.npy")
    _print_examples(loaded_graph, records)
    if loaded_graph.classes:
        _report_scores(environment, loaded_graph.classes, np.ascontiguousarray(records["vector"]))


def report_planted_partitions(environment: BenchmarkEnvironment) -> None:
    """Print how well the vectors recover planted communities, without and with `--identity`."""
    graph, client = environment.graph, environment.client
    for load_graph, label, context in (
        (planted_partition.load_user_item_graph, "User", ["Item"]),
        (planted_partition.load_customer_order_graph, "Customer", ["Order", "Product"]),
    ):
        graph.reset_database()
        load_graph(graph)
        for name, identity in {"without": [], "with": context[-1:]}.items():
            client.create(name, label, context=context, keys="k", identity=identity, trigger=False)
            client.train(name)
            client.backfill(name, index=False)
            precision = planted_partition.compute_community_precision(graph, label, f"{name}_v1")
            print(f"  {label}, {name} --identity {context[-1]}: {precision:.3f}", flush=True)


def main() -> None:
    with open_environment(with_gds=True) as environment:
        for name in sys.argv[1:] or [*LOADERS, "planted"]:
            print(name, flush=True)
            environment.graph.reset_database()
            if name == "planted":
                report_planted_partitions(environment)
            else:
                report_dataset(environment, LOADERS[name](environment.graph))


if __name__ == "__main__":
    main()
