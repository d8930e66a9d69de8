"""Planted-partition graphs: each person is in one of ten communities, which only edges reveal."""

from datetime import date, timedelta
from random import Random

import numpy as np

_COMMUNITY_COUNT = 10
_WITHIN_COMMUNITY_PROBABILITY = 0.85
_NEAREST_COUNT = 5
_WORDS = ["quick", "plain", "gift", "late", "small", "door", "call", "leave", "ring", "blue", "box"]


def _draw_noise_properties(random):
    """Return properties that are independent of the community."""
    return {
        "age": random.randint(18, 80),
        "score": random.lognormvariate(0, 2),
        "balance": random.gauss(0, 1e6),
        "region": random.choice("ABCDEFGH"),
        "channel": random.choice(["web", "app", "shop"]),
        "member": random.random() < 0.5,
        "since": date(2015, 1, 1) + timedelta(random.randrange(3000)),
        "tags": random.sample(_WORDS, 2),
        "note": " ".join(random.choices(_WORDS, k=6)),
    }


def _create_nodes(graph, label, node_count, random):
    rows = [{"k": k, **_draw_noise_properties(random)} for k in range(node_count)]
    graph.run_without_trigger(f"UNWIND $rows AS row CREATE (n:{label}) SET n = row", rows=rows)


def _create_relationships(graph, start_label, relationship_type, end_label, pairs):
    graph.run_without_trigger(
        f"MATCH (a:{start_label}) WITH a ORDER BY a.k WITH collect(a) AS starts "
        f"MATCH (b:{end_label}) WITH starts, b ORDER BY b.k WITH starts, collect(b) AS ends "
        "UNWIND $pairs AS pair WITH starts[pair[0]] AS a, ends[pair[1]] AS b "
        f"CREATE (a)-[:{relationship_type}]->(b)",
        pairs=pairs,
    )


def _draw_item(random, person, item_count):
    """Draw an item's key. The community of a person or an item is its key modulo ten."""
    is_within = random.random() < _WITHIN_COMMUNITY_PROBABILITY
    community = person % _COMMUNITY_COUNT if is_within else random.randrange(_COMMUNITY_COUNT)
    return random.randrange(item_count // _COMMUNITY_COUNT) * _COMMUNITY_COUNT + community


def load_user_item_graph(graph, users=1000, items=300, seed=0):
    """Load (:User)-[:LIKES]->(:Item), with ten relationships for each user."""
    random = Random(seed)
    _create_nodes(graph, "User", users, random)
    _create_nodes(graph, "Item", items, random)
    likes = [[user, _draw_item(random, user, items)] for user in range(users) for _ in range(10)]
    _create_relationships(graph, "User", "LIKES", "Item", likes)


def load_customer_order_graph(graph, customers=1000, products=300, seed=0):
    """Load (:Customer)-[:PLACED]->(:Order)-[:CONTAINS]->(:Product), 4 orders of 3 lines each."""
    random, orders = Random(seed), range(4 * customers)
    node_counts = {"Customer": customers, "Order": len(orders), "Product": products}
    for label, node_count in node_counts.items():
        _create_nodes(graph, label, node_count, random)
    _create_relationships(
        graph, "Customer", "PLACED", "Order", [[order // 4, order] for order in orders]
    )
    lines = [
        [order, _draw_item(random, order // 4, products)] for order in orders for _ in range(3)
    ]
    _create_relationships(graph, "Order", "CONTAINS", "Product", lines)


def compute_community_precision(graph, label, vector_property):
    """Return the fraction of the five nearest `label` nodes that are in a node's own community."""
    keys, vectors = map(
        np.array, zip(*graph.run(f"MATCH (n:{label}) RETURN n.k, n.{vector_property}"), strict=True)
    )
    similarity = vectors @ vectors.T
    np.fill_diagonal(similarity, -np.inf)
    nearest = np.argsort(-similarity, axis=1)[:, :_NEAREST_COUNT]
    return float((keys[nearest] % _COMMUNITY_COUNT == keys[:, None] % _COMMUNITY_COUNT).mean())
