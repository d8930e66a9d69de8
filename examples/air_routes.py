"""Load the air-routes graph into Neo4j.

    python examples/air_routes.py DIRECTORY

DIRECTORY contains air-routes-latest-nodes.csv and air-routes-latest-edges.csv. The data is by
Kelvin R. Lawrence, from his book Practical Gremlin (https://github.com/krlawrence/graph,
Apache-2.0).

The database is named by NEO4J_URI, NEO4J_USERNAME, NEO4J_PASSWORD and NEO4J_DATABASE, in the
environment or in .env. The script is idempotent.
"""

import argparse
import csv
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dotenv import load_dotenv
from neo4j import Driver, GraphDatabase
from neo4j.exceptions import AuthError, DriverError, Neo4jError, ServiceUnavailable

NODES_FILE = "air-routes-latest-nodes.csv"
EDGES_FILE = "air-routes-latest-edges.csv"

LABELS = {"airport": "Airport", "country": "Country", "continent": "Continent"}
TYPES = {"route": "ROUTE", "contains": "CONTAINS"}
CONVERTERS: dict[str, Callable[[str], Any]] = {"string": str, "int": int, "double": float}
BATCH_SIZE = 5000

CONSTRAINT = "CREATE CONSTRAINT IF NOT EXISTS FOR (n:{label}) REQUIRE n.code IS UNIQUE"
MERGE_NODES = "UNWIND $rows AS row MERGE (n:{label} {{code: row.code}}) SET n += row"
MERGE_RELATIONSHIPS = """
UNWIND $rows AS row
MATCH (a:{start} {{code: row.start}}), (b:{end} {{code: row.end}})
MERGE (a)-[r:{type}]->(b) SET r += row.properties
"""

Row = dict[str, Any]


class DatasetError(Exception):
    """The directory does not contain valid air-routes files."""


def load(driver: Driver, database: str | None, directory: str | Path) -> None:
    """Merge the nodes and relationships of the CSV files in `directory` into `database`.

    Raises:
        DatasetError: If a file is missing or malformed. Nothing has been written then.
    """
    try:
        statements = _build_statements(Path(directory))
    except OSError as error:
        raise DatasetError(
            f"Cannot read {error.filename}. Pass the directory that contains {NODES_FILE} "
            f"and {EDGES_FILE}."
        ) from error
    except (KeyError, ValueError, csv.Error) as error:
        raise DatasetError(
            f"The files in {directory} are not the air-routes data (at {error}). "
            "Download them again."
        ) from error
    for label in LABELS.values():
        driver.execute_query(CONSTRAINT.format(label=label), database_=database)
    for statement, rows in statements.items():
        for start in range(0, len(rows), BATCH_SIZE):
            batch = rows[start : start + BATCH_SIZE]
            driver.execute_query(statement, rows=batch, database_=database)


def _build_statements(directory: Path) -> dict[str, list[Row]]:
    """Return each MERGE statement with its parameter rows, those for nodes first."""
    statements = defaultdict(list)
    nodes = {}
    for row in _read_csv(directory / NODES_FILE):
        if row["~label"] != "version":
            label = LABELS[row["~label"]]
            nodes[row["~id"]] = label, row["code:string"]
            statements[MERGE_NODES.format(label=label)].append(_parse_properties(row))
    for row in _read_csv(directory / EDGES_FILE):
        (start_label, start), (end_label, end) = nodes[row["~from"]], nodes[row["~to"]]
        statement = MERGE_RELATIONSHIPS.format(
            start=start_label, end=end_label, type=TYPES[row["~label"]]
        )
        statements[statement].append(
            {"start": start, "end": end, "properties": _parse_properties(row)}
        )
    return statements


def _read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    if not rows or any(None in row or None in row.values() for row in rows):
        raise ValueError(f"{path.name}, which is empty or has a malformed row")
    return rows


def _parse_properties(row: dict[str, str]) -> Row:
    """Return the non-empty cells whose headers have a type, such as `runways:int`."""
    properties = {}
    for header, cell in row.items():
        name, _, type_name = header.partition(":")
        if type_name and cell:
            properties[name] = CONVERTERS[type_name](cell)
    return properties


def main() -> None:
    parser = argparse.ArgumentParser(description="Load Kelvin R. Lawrence's air-routes graph.")
    parser.add_argument("directory", help=f"contains {NODES_FILE} and {EDGES_FILE}")
    directory = parser.parse_args().directory
    load_dotenv(".env", encoding="utf-8-sig")
    uri = os.getenv("NEO4J_URI", "bolt://localhost:7687")
    auth = os.getenv("NEO4J_USERNAME", "neo4j"), os.getenv("NEO4J_PASSWORD", "")
    try:
        with GraphDatabase.driver(uri, auth=auth, connection_timeout=10) as driver:
            driver.verify_connectivity()
            load(driver, os.getenv("NEO4J_DATABASE") or None, directory)
    except DatasetError as error:
        sys.exit(str(error))
    except AuthError:
        sys.exit(
            f"Neo4j at {uri} rejected the credentials. Check NEO4J_USERNAME and NEO4J_PASSWORD."
        )
    except ServiceUnavailable:
        sys.exit(f"Cannot reach Neo4j at {uri}. Start it, or correct NEO4J_URI.")
    except DriverError, ValueError:
        sys.exit(f"Cannot use {uri!r}. Set NEO4J_URI to an address such as bolt://localhost:7687.")
    except Neo4jError as error:
        sys.exit(f"Neo4j rejected a statement: {' '.join(str(error.message).split())}")
    print("Loaded air routes, by Kelvin R. Lawrence (Apache-2.0).")


if __name__ == "__main__":
    main()
