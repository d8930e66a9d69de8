"""A synthetic graph with hubs that uses every part of a definition, and mutations of it.

U and V nodes get vectors, W nodes are context, and X nodes are outside the embedding. R is
weighted, S is directed, and T is ignored. Every node also has the label Any and an integer `i`,
by which mutations match it whatever its other labels and its key have become.
"""

from datetime import date, timedelta
from random import Random

from neo4j.spatial import WGS84Point

CREATE_OPTIONS = {
    "labels": ["U", "V"],
    "context": ["W"],
    "keys": ["U.k", "V.name", "W.k"],
    "features": ["x", "colour", "pair", "tags", "born", "place", "note", "flag"],
    "relationships": ["R", "S"],
    "directed": ["S"],
    "weights": ["R.w"],
}
_COLORS = ["red", "green", "blue", "NA"]
_WORDS = ["old", "new", "red", "stone", "river", "bridge", "north", "tower", "market", "green"]

_MATCH_NODE = "MATCH (a:Any {i: $a}) "
_MATCH_PAIR = "MATCH (a:Any {i: $a}), (b:Any {i: $b}) "
_MATCH_EDGES = "MATCH (a:Any {i: $a})-[r]-(b) WITH a, r, b ORDER BY b.i, type(r) LIMIT $limit "
MUTATIONS = {
    "create": "CREATE (a:Any:U) SET a = $node",
    "create linked": _MATCH_PAIR + "CREATE (a)-[:R {w: $x}]->(n:Any:V)-[:S]->(b) SET n = $node",
    "create context": _MATCH_PAIR + "CREATE (a)-[:S]->(n:Any:W)-[:S]->(b) SET n = $node",
    "create island": "CREATE (a:Any:U)-[:R]->(b:Any:V {name: $key}) SET a = $node",
    "create and delete": _MATCH_NODE + "CREATE (a)-[:R]->(n:U {k: $key}) WITH n DETACH DELETE n",
    "delete": _MATCH_NODE + "DETACH DELETE a",
    "delete two": _MATCH_PAIR + "DETACH DELETE a, b",
    "set": _MATCH_NODE + "SET a.x = $x",
    "set many": _MATCH_NODE + "SET a += $properties",
    "set unwatched": _MATCH_NODE + "SET a.unwatched = $x",
    "remove": _MATCH_NODE + "REMOVE a.colour, a.x",
    "replace all": _MATCH_NODE + "SET a = {i: a.i, k: a.k, name: a.name, x: $x}",
    "set invalid value": _MATCH_NODE + "SET a.pair = [1.0, 2.0, 3.0]",
    "link": _MATCH_PAIR + "CREATE (a)-[:R {w: $x}]->(b)",
    "link directed": _MATCH_PAIR + "CREATE (a)-[:S]->(b)",
    "link both ways": _MATCH_PAIR + "CREATE (a)-[:S]->(b), (b)-[:S]->(a), (a)-[:R]->(b)",
    "link unwatched": _MATCH_PAIR + "CREATE (a)-[:T]->(b)",
    "link again": _MATCH_EDGES + "CREATE (b)-[:R {w: $x}]->(a)",
    "loop": _MATCH_NODE + "CREATE (a)-[:R]->(a)",
    "unlink": _MATCH_EDGES + "DELETE r",
    "reverse": _MATCH_EDGES
    + "WITH r, startNode(r) AS s, endNode(r) AS e DELETE r CREATE (e)-[:S]->(s)",
    "reweigh": _MATCH_EDGES + "SET r.w = $x",
    "unweigh": _MATCH_EDGES + "REMOVE r.w",
    "rekey": _MATCH_NODE + "SET a.k = $key, a.name = $key + '!'",
    "rekey and unlink": _MATCH_EDGES + "SET a.k = $key, a.name = $key + '!' DELETE r",
    "rekey and delete": _MATCH_NODE + "SET a.k = $key, a.name = $key + '!' DETACH DELETE a",
    "swap keys": _MATCH_PAIR
    + "WITH a, b, a.k AS first, b.k AS second SET a.k = second, b.k = first",
    "unkey": _MATCH_NODE + "REMOVE a.k, a.name",
    "label U": _MATCH_NODE + "SET a:U",
    "label V": _MATCH_NODE + "SET a:V",
    "unlabel": _MATCH_NODE + "REMOVE a:U:V:W",
    "unlabel and unlink": _MATCH_EDGES + "REMOVE a:U:V:W DELETE r",
    "unlabel and delete": _MATCH_NODE + "REMOVE a:U:V:W DETACH DELETE a",
    "make context": _MATCH_NODE + "REMOVE a:U:V SET a:W",
    "relabel and rekey": _MATCH_NODE + "REMOVE a:U SET a:V, a.k = $key, a.name = $key + '!'",
}


def _draw_properties(random):
    values = {
        "x": random.gauss(0, 1),
        "colour": random.choice(_COLORS),
        "pair": [random.random(), random.random()],
        "tags": random.sample(_COLORS, random.randint(1, 3)),
        "born": date(2000, 1, 1) + timedelta(random.randrange(9000)),
        "place": WGS84Point((random.uniform(-180, 180), random.uniform(-80, 80))),
        "note": " ".join(random.choices(_WORDS, k=6)),
        "flag": random.random() < 0.5,
    }
    return {name: value for name, value in values.items() if random.random() < 0.9}


def _draw_node(random, index):
    return {"i": index, "k": f"k{index}", "name": f"name {index}", **_draw_properties(random)}


def _draw_skewed_index(random, size):
    """Draw an index below `size`. Low indexes are far more likely, and become hubs."""
    return int(size * random.random() ** 3)


def load_graph(graph, size, *, seed=0, shuffle_seed=None):
    """Load `size` nodes and three times as many relationships, bypassing the trigger.

    Args:
        seed: Determines the graph.
        shuffle_seed: Shuffles the order of creation, and so the node ids, but not the graph.
    """
    random = Random(seed)
    nodes = [("UUUVVWX"[index % 7], _draw_node(random, index)) for index in range(size)]
    edges = [
        (
            random.choice("RRSST"),
            [_draw_skewed_index(random, size), random.randrange(size), random.random() + 0.1],
        )
        for _ in range(3 * size)
    ]
    if shuffle_seed is not None:
        Random(shuffle_seed).shuffle(nodes)
        Random(shuffle_seed).shuffle(edges)
    for label in "UVWX" if shuffle_seed is None else "XWVU":
        rows = [node for node_label, node in nodes if node_label == label]
        graph.run_without_trigger(
            f"UNWIND $rows AS row CREATE (n:Any:{label}) SET n = row", rows=rows
        )
    for relationship_type in "RST":
        graph.run_without_trigger(
            "MATCH (n:Any) WITH n ORDER BY n.i WITH collect(n) AS nodes UNWIND $rows AS row "
            "WITH nodes[row[0]] AS a, nodes[row[1]] AS b, row "
            f"CREATE (a)-[:{relationship_type} {{w: row[2]}}]->(b)",
            rows=[edge for edge_type, edge in edges if edge_type == relationship_type],
        )


class MutationGenerator:
    """Draws seeded mutations of a graph of `size` nodes. Different seeds give disjoint new keys."""

    def __init__(self, size, seed):
        self._random = Random(seed)
        self._node_indexes = list(range(size))
        self._last_index = (seed + 1) * 1_000_000

    def draw_mutation(self, kind=None):
        """Return the statement and parameters of a mutation, by default of a random `kind`."""
        random, node_indexes = self._random, self._node_indexes
        kind = kind or random.choice(list(MUTATIONS))
        self._last_index += 1
        # Deleting hubs as often as they are changed would soon remove them all.
        first_index = (
            random.choice(node_indexes)
            if "delete" in kind
            else node_indexes[_draw_skewed_index(random, len(node_indexes))]
        )
        parameters = {
            "a": first_index,
            "b": random.choice(node_indexes),
            "limit": random.randint(1, 3),
            "x": random.uniform(-0.5, 3),
            "key": f"key {self._last_index}",
            "properties": _draw_properties(random),
            "node": _draw_node(random, self._last_index),
        }
        if "$node" in MUTATIONS[kind]:
            node_indexes.append(self._last_index)
        return MUTATIONS[kind], parameters

    def apply_mutation(self, graph, kind=None):
        statement, parameters = self.draw_mutation(kind)
        graph.run(statement, **parameters)


def create_embedding(graph, client, size=60, *, name="w", index=False, trigger=True, **options):
    """Load the graph, and create, train and backfill an embedding with small fan-outs.

    The `options` go to `Client.train`.
    """
    load_graph(graph, size)
    client.create(name, **CREATE_OPTIONS, trigger=trigger)
    client.train(name, **{"method": "untrained", "dim": 16, "fanouts": (3, 2), **options})
    client.backfill(name, index=index)
