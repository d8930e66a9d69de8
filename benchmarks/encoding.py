"""Time the encoding of ten mixed properties against reading them from Neo4j.

python -m benchmarks.encoding [NODES]
"""

import sys
import time

from benchmarks.environment import open_environment, print_heading, print_row
from hopvec.features.pipeline import FeatureEncoder
from hopvec.graph.arrays import split_into_batches
from hopvec.store.graphs import live_graph

_CREATE_STATEMENT = """
UNWIND range(0, $node_count - 1) AS i
CALL (i) {
  CREATE (:Thing {
    k: i, visits: toInteger(1 / (rand() + 0.001)), price: exp(10 * rand()), sold: rand() < 0.3,
    color: 'color ' + toInteger(12 * rand()), town: 'town' + toInteger(2000 * rand()),
    tags: ['a' + toInteger(20 * rand()), 'b' + toInteger(20 * rand())],
    size: [rand(), rand(), rand()], created: date('2000-01-01') + duration({days: i % 9000}),
    lifetime: duration({hours: toInteger(5000 * rand())}),
    location: point({longitude: 360 * rand() - 180, latitude: 160 * rand() - 80})
  })
} IN TRANSACTIONS OF 10000 ROWS
"""
_READ_BATCH_SIZE = 2000
_BATCHES_PER_CHUNK = 10


def main() -> None:
    node_count = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with open_environment() as environment:
        environment.graph.run_without_trigger(_CREATE_STATEMENT, node_count=node_count)
        definition = environment.client.create("e", "Thing", keys="k", trigger=False).definition
        graph = live_graph.LiveGraph(environment.client.db, definition)
        node_ids = live_graph.list_node_ids(environment.client.db, definition.labels)
        encoder = FeatureEncoder.fit(definition, next(graph.read_nodes([node_ids[:50_000]])))
        read_seconds = encode_seconds = 0.0
        for chunk in split_into_batches(node_ids, _READ_BATCH_SIZE * _BATCHES_PER_CHUNK):
            start_time = time.perf_counter()
            batches = list(graph.read_nodes(split_into_batches(chunk, _READ_BATCH_SIZE)))
            read_end_time = time.perf_counter()
            for nodes in batches:
                encoder.encode(nodes)
            encode_seconds += time.perf_counter() - read_end_time
            read_seconds += read_end_time - start_time
    inputs = definition.labels[0].inputs
    print_heading(f"{node_count:,} nodes, {len(inputs)} properties, {encoder.width} columns")
    print_row("Encode", encode_seconds, "Read from Neo4j", read_seconds)


if __name__ == "__main__":
    main()
