"""The graphs and models of a format fixture: every feature encoder and every method."""

from datetime import UTC, date, datetime, time, timedelta
from random import Random

import tomlkit
from neo4j.spatial import CartesianPoint, WGS84Point
from neo4j.time import Duration

from hopvec.train_options import METHODS

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

_COLORS = ["red", "green", "blue", "NA"]
_WORDS = ["old", "new", "red", "stone", "river", "bridge", "north", "tower", "market", "green"]
_MISSING_FRACTION = 0.1
_COMMUNITY_COUNT = 4
_ITEM_FEATURES = [
    {"property": "price", "type": "number", "weight": 2.0},
    {"property": "size", "type": "numbers"},
    {"property": "profile", "type": "numbers"},
    {"property": "released", "type": "date"},
    {"property": "updated", "type": "date"},
    {"property": "listed", "type": "date", "format": "%d/%m/%Y"},
    {"property": "opens", "type": "time"},
    {"property": "lasts", "type": "duration"},
    {"property": "origin", "type": "point"},
    {"property": "shelf", "type": "point"},
    {"property": "available", "type": "boolean"},
    {"property": "color", "type": "category"},
    {"property": "trims", "type": "categories"},
    {"property": "codes", "type": "categories"},  # over 128 values, which are hashed
    {"property": "note", "type": "text"},
    {"property": "ignored", "type": "number", "on": False},
]
_RELATIONSHIPS = [
    {"type": "RATED", "weight": "stars", "usual_weight": 2.0},
    {"type": "FOLLOWS", "directed": True},
]


def create_from_definition(client, name, directory, **definition):
    path = directory / f"{name}.toml"
    path.write_text(tomlkit.dumps({"trigger": False, **definition}))
    client.create(name, config=path)


def create_nodes(graph, label, rows):
    """Create a node for each row, with the key `k` set to the label and the row's index."""
    keyed_rows = [{"k": f"{label} {index}", **row} for index, row in enumerate(rows)]
    graph.run(f"UNWIND $rows AS row CREATE (n:{label}) SET n = row", rows=keyed_rows)


def create_relationships(graph, start_label, relationship_type, end_label, pairs, random):
    rows = [
        [f"{start_label} {start}", f"{end_label} {end}", random.randint(1, 5)]
        for start, end in pairs
    ]
    graph.run(
        f"UNWIND $rows AS row MATCH (a:{start_label} {{k: row[0]}}), (b:{end_label} {{k: row[1]}}) "
        f"CREATE (a)-[:{relationship_type} {{stars: row[2]}}]->(b)",
        rows=rows,
    )


def add_version(client, name, *, index=False, **options):
    client.train(name, **{"dim": 4, "fanouts": (3, 2), "steps": 2, **options})
    client.backfill(name, index=index)


def create_encoders_embedding(graph, client, directory):
    """Create `encoders`: every property type, identity, a context label and an invalid node."""
    random, item_count, shop_count, tag_count = Random(0), 40, 12, 6
    items = [_draw_item(random) for _ in range(item_count)]
    items[-1]["size"] = [1.0, 2.0, 3.0]  # the wrong length, which is an encoding error
    create_nodes(graph, "Item", items)
    create_nodes(graph, "Shop", [{}] * shop_count)
    create_nodes(graph, "Tag", [{"rank": random.random()} for _ in range(tag_count)])
    for start_label, start_count, relationship_type in [
        ("Shop", shop_count, "RATED"),
        ("Item", item_count, "FOLLOWS"),
        ("Tag", tag_count, "MARKS"),  # not listed in the definition
    ]:
        pairs = [(random.randrange(start_count), random.randrange(item_count)) for _ in range(60)]
        create_relationships(graph, start_label, relationship_type, "Item", pairs, random)
    labels = [
        {"name": "Item", "key": "k", "features": _ITEM_FEATURES},
        {"name": "Shop", "key": "k", "identity": True},
        {"name": "Tag", "key": "k", "context": True, "features": [{"property": "rank"}]},
    ]
    create_from_definition(
        client, "encoders", directory, labels=labels, relationships=_RELATIONSHIPS
    )
    add_version(client, "encoders", method="auto", dim=16, seed=3, index=True)


def create_methods_embedding(graph, client, directory):
    """Create `methods`: each method on typed, weighted edges, also supervised and continued."""
    random, node_count = Random(1), 64
    communities = [index % _COMMUNITY_COUNT for index in range(node_count)]
    members = [
        {"x": random.gauss(community, 1), "flag": random.random() < 0.5, "team": "abcd"[community]}
        for community in communities
    ]
    create_nodes(graph, "Member", members)
    for relationship_type in ("RATED", "FOLLOWS"):
        pairs = _draw_community_pairs(random, node_count)
        create_relationships(graph, "Member", relationship_type, "Member", pairs, random)
    features = [{"property": "x", "type": "number"}, {"property": "flag", "type": "boolean"}]
    labels = [{"name": "Member", "key": "k", "features": features}]
    create_from_definition(
        client, "methods", directory, labels=labels, relationships=_RELATIONSHIPS
    )
    for method in METHODS:
        add_version(client, "methods", method=method)
    add_version(client, "methods", method="auto", dim=16, steps=60, target="team")
    add_version(client, "methods", method="sage-mean", target="team")
    add_version(client, "methods", method="auto", dim=None, fanouts=None, start=2)


def create_featureless_embedding(graph, client):
    """Create `featureless`: each method on one unweighted edge type, with degrees as inputs."""
    random, node_count = Random(2), 32
    create_nodes(graph, "Bare", [{}] * node_count)
    create_relationships(
        graph, "Bare", "KNOWS", "Bare", _draw_community_pairs(random, node_count), random
    )
    client.create("featureless", ["Bare"], keys=["k"], trigger=False)
    for method in METHODS:
        add_version(client, "featureless", method=method)


def create_text_embedding(graph, client, directory):
    """Create `text`, whose only property is encoded by a sentence-transformers model."""
    texts = ["a dog barks", "stocks fell today", "rain and wind", "she baked bread"]
    texts += ["kittens purr", "banks lend money", "the storm is coming", "soup for dinner"]
    create_nodes(graph, "Document", [{"about": text} for text in texts])
    pairs = [(index, index + 4) for index in range(4)]
    create_relationships(graph, "Document", "CITES", "Document", pairs, Random(3))
    features = [{"property": "about", "type": "text", "model": TEXT_MODEL}]
    labels = [{"name": "Document", "key": "k", "features": features}]
    create_from_definition(client, "text", directory, labels=labels)
    add_version(client, "text", method="untrained")


def _draw_item(random):
    day = date(2000, 1, 1) + timedelta(random.randrange(9000))
    values = {
        "price": random.lognormvariate(0, 2),
        "size": [random.random(), 1000 * random.random()],
        "profile": [round(random.gauss(0, 1), 2) for _ in range(40)],
        "released": day,
        "updated": datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=random.randrange(9000)),
        "listed": (day + timedelta(random.randrange(900))).strftime("%d/%m/%Y"),
        "opens": time(random.randrange(24), random.randrange(60)),
        "lasts": Duration(months=random.randrange(3), days=random.randrange(30), hours=5),
        "origin": WGS84Point((random.uniform(-180, 180), random.uniform(-80, 80))),
        "shelf": CartesianPoint((random.random(), random.random())),
        "available": random.random() < 0.5,
        "color": random.choice(_COLORS),
        "trims": random.sample(_COLORS, random.randint(1, 3)),
        "codes": [f"code {random.randrange(400)}" for _ in range(8)],
        "note": " ".join(random.choices(_WORDS, k=6)),
        "ignored": random.random(),
    }
    return {name: value for name, value in values.items() if random.random() > _MISSING_FRACTION}


def _draw_community_pairs(random, node_count):
    """Return pairs inside the communities. `dgi-many` needs several connected components."""
    starts = (random.randrange(node_count) for _ in range(3 * node_count // 2))
    return [
        (start, random.randrange(start % _COMMUNITY_COUNT, node_count, _COMMUNITY_COUNT))
        for start in starts
    ]
