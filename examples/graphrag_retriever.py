"""Search a hopvec index with the vector retriever of neo4j-graphrag.

    pip install neo4j-graphrag
    python examples/graphrag_retriever.py AUS

It needs the embedding `airports`, backfilled, over the graph that air_routes.py loads. A text
embedding is in another vector space, so the query vector is that of a node.
"""

import argparse
import math
import sys

from neo4j import Driver, GraphDatabase
from neo4j_graphrag.retrievers import VectorRetriever
from neo4j_graphrag.types import RetrieverResultItem

from hopvec.settings import Settings

# One statement reads the vector and the name of its index, so both are of the same version.
ACTIVE_VECTOR_QUERY = """
CYPHER 5
MATCH (e:HopvecEmbedding {name: 'airports'}), (a:Airport {code: $code})
WHERE a[e.property] IS NOT NULL
RETURN e.property + '_Airport' AS index, a[e.property] AS vector,
  90 + toInteger(sqrt(COUNT { (:Airport) }) / 4) AS extra_candidates
"""


def find_similar_airports(
    driver: Driver, database: str, code: str, k: int
) -> list[RetrieverResultItem]:
    """Return the `k` airports most similar to `code`, best first, as context for a language model.

    Raises:
        LookupError: If the airport does not exist or has no vector.
    """
    records = driver.execute_query(ACTIVE_VECTOR_QUERY, code=code, database_=database).records
    if not records:
        raise LookupError(f"No airport {code!r} has a vector. Run `hopvec backfill airports`.")
    record = records[0]
    retriever = VectorRetriever(
        driver,
        index_name=record["index"],
        return_properties=["code", "desc"],  # the default would put every vector in the prompt
        result_formatter=lambda hit: RetrieverResultItem(
            content=hit["node"]["desc"],
            metadata={"code": hit["node"]["code"], "score": hit["score"]},
        ),
        neo4j_database=database,
    )
    # The index is approximate. Request at least as many candidates as `hopvec similar` does.
    search_ratio = math.ceil((k + record["extra_candidates"]) / (k + 1))
    items = retriever.search(
        query_vector=record["vector"], top_k=k + 1, effective_search_ratio=search_ratio
    ).items
    return [item for item in items if item.metadata["code"] != code][:k]


def main() -> None:
    parser = argparse.ArgumentParser(description="Retrieve the airports most similar to one.")
    parser.add_argument("code", help="an airport's code, such as AUS")
    code, settings = parser.parse_args().code, Settings.load()
    with GraphDatabase.driver(settings.uri, auth=(settings.username, settings.password)) as driver:
        try:
            items = find_similar_airports(driver, settings.database, code, 5)
        except LookupError as error:
            sys.exit(str(error))
    for item in items:
        print(item.metadata["code"], f"{item.metadata['score']:.4f}", item.content)


if __name__ == "__main__":
    main()
