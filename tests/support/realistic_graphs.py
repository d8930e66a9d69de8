"""Generated graphs with the shapes that real tools write. Each has a known right answer."""

import string
from datetime import date, timedelta
from itertools import pairwise

import numpy as np

from tests.support.property_graph import PropertyGraph


def draw_words(rng, count, length=6):
    return [
        "".join(letters) for letters in rng.choice(list(string.ascii_lowercase), (count, length))
    ]


def generate_chunks(seed=0, run_length=3, with_text=True, dimension=384):
    """Return chains of chunks with their positions, and each chunk's topic.

    The topic changes after every `run_length` chunks of a document.
    """
    rng, graph = np.random.default_rng(seed), PropertyGraph()
    topic_count, document_count, document_length = 15, 24, 24
    topics = rng.integers(topic_count, size=document_count * document_length // run_length)
    topics = topics.repeat(run_length)
    centers, words = rng.normal(size=(topic_count, dimension)), np.array(draw_words(rng, 1500))
    chunks = []
    for row, topic in enumerate(topics):
        document, position = divmod(row, document_length)
        chunk = {
            "vector": (centers[topic] + rng.normal(size=dimension)).tolist(),
            "origin": f"report-{document}.docx",
            "ordinal": position,
            "start": 500 * position + int(rng.integers(200)),
            "sheet": position // 3,
        }
        if with_text:
            topical_words = rng.choice(words[30 * topic : 30 * topic + 30], 20)
            chunk["body"] = " ".join([*topical_words, *rng.choice(words, 60)])
        chunks.append(chunk)
    for first, second in pairwise(graph.add_nodes("Chunk", chunks)):
        if second % document_length:
            graph.add_relationship("PRECEDES", first, second)
    return graph, topics


def generate_activity_log(seed=0):
    """Return events whose topic shows only in the words of their own heading, and the topics."""
    rng, graph = np.random.default_rng(seed), PropertyGraph()
    topics, words = np.arange(300) % 5, np.reshape(draw_words(rng, 50), (5, 10))
    events = graph.add_nodes("Event", [{} for _ in topics])
    texts = [" ".join(rng.choice(words[topic], 4, replace=False)) for topic in topics]
    headings = graph.add_nodes("Heading", [{"words": text} for text in texts])
    pages = graph.add_nodes("Page", [{} for _ in topics])
    tools = graph.add_nodes("Tool", [{"kind": kind} for kind in draw_words(rng, 4)])
    for event in events:
        graph.add_relationship("HEADED", event, headings[event], 5)
        graph.add_relationship("OPENED", event, pages[event], 0.1)
        graph.add_relationship("USED", event, rng.choice(tools), 0.1)
    for first, second in pairwise(rng.permutation(events)):
        graph.add_relationship("THEN", first, second, 0.1)
    return graph, topics


def generate_ratings(seed=0, rated_count=120):
    """Return critics who rate random films, so only the stars show a taste, and the tastes."""
    rng, graph = np.random.default_rng(seed), PropertyGraph()
    tastes, genres = np.arange(300) % 4, np.arange(400) % 4
    critics = graph.add_nodes("Critic", [{} for _ in tastes])
    films = graph.add_nodes("Film", [{} for _ in genres])
    for critic in critics:
        for film in rng.choice(len(films), rated_count, replace=False):
            stars = 5 if genres[film] == tastes[critic] else 1
            graph.add_relationship("RATED", critic, films[film], stars)
    return graph, tastes


def generate_orders(seed=0):
    """Return a small shop with random orders, and the counts [customers, products] of purchases."""
    rng, graph = np.random.default_rng(seed), PropertyGraph()

    def draw_properties(count):
        return [
            {"amount": rng.lognormal(), "zone": f"zone {rng.integers(9)}"} for _ in range(count)
        ]

    customers = graph.add_nodes("Customer", draw_properties(90))
    orders = graph.add_nodes("Order", draw_properties(800))
    products = graph.add_nodes("Product", draw_properties(80))
    purchases = np.zeros((len(customers), len(products)))
    activity = rng.gamma(3, size=len(customers))
    for order in orders:
        customer = rng.choice(customers, p=activity / activity.sum())
        graph.add_relationship("PLACED", customer, order)
        for product in rng.choice(len(products), rng.integers(1, 5), replace=False):
            graph.add_relationship("CONTAINS", order, products[product])
            purchases[customer, product] += 1
    return graph, purchases


def generate_duplicate_people(seed=0, count=400):
    """Return records in which row `i + count` is a copy of row `i` with typos and gaps."""
    rng, graph = np.random.default_rng(seed), PropertyGraph()
    first_names, last_names, towns = (draw_words(rng, size) for size in (150, 300, 200))
    streets = draw_words(rng, 300, 8)
    originals = [
        {
            "given_name": rng.choice(first_names),
            "surname": rng.choice(last_names),
            "address_1": f"{rng.choice(streets)} {rng.choice(['street', 'road', 'place'])}",
            "suburb": rng.choice(towns),
            "state": rng.choice(["north", "south", "east", "west"]),
            "born": str(date(1940, 1, 1) + timedelta(int(rng.integers(25_000)))),
            "soc_sec_id": str(rng.integers(10**6, 10**7)),
        }
        for _ in range(count)
    ]
    copies = [dict(record) for record in originals]
    for record in copies:
        for name in rng.choice(sorted(record.keys() - {"born", "state"}), 4, replace=False):
            index = rng.integers(len(record[name]))
            alphabet = string.digits if name == "soc_sec_id" else string.ascii_lowercase
            record[name] = (
                record[name][:index] + rng.choice(list(alphabet)) + record[name][index + 1 :]
            )
        del record[rng.choice(sorted(record))]
    graph.add_nodes(
        "Person",
        [{name: str(value) for name, value in record.items()} for record in originals + copies],
    )
    return graph, list(originals[0])
