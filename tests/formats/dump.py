"""Dump a database to JSON, and restore such a dump."""

import base64
import gzip
import json
from pathlib import Path

from neo4j import spatial, time

FIXTURE_DIRECTORY = Path(__file__).parent

_TEMPORAL_TYPES = {
    "date": time.Date,
    "datetime": time.DateTime,
    "time": time.Time,
    "duration": time.Duration,
}
_POINT_TYPES = {"point": spatial.WGS84Point, "cartesian": spatial.CartesianPoint}
_NODE_ID_PROPERTIES = {"changed", "sources", "targets", "formerIds", "ends", "embed"}
_TIMESTAMP_PROPERTIES = {"at", "until"}
_DELETED_NODE_ID = 10**6
# A restored dump is this old, whatever the clock says, so every lease in it has expired.
_DUMP_AGE_MS = 3_600_000


def encode_value(value):
    """Return a property value in a form that JSON can hold."""
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    for tag, temporal_type in _TEMPORAL_TYPES.items():
        if isinstance(value, temporal_type):
            return {tag: value.iso_format()}
    for tag, point_type in _POINT_TYPES.items():
        if isinstance(value, point_type):
            return {tag: list(value)}
    return value


def decode_value(value):
    """Invert `encode_value`."""
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "bytes":
        return base64.b64decode(content)
    if tag in _POINT_TYPES:
        return _POINT_TYPES[tag](content)
    return _TEMPORAL_TYPES[tag].from_iso_format(content)


def read_fixture(name):
    return json.loads(gzip.decompress((FIXTURE_DIRECTORY / f"{name}.json.gz").read_bytes()))


def write_fixture(path, contents):
    path.write_bytes(gzip.compress(json.dumps(contents).encode(), mtime=0))


def dump_database(graph):
    """Return the nodes, relationships, vector indexes and triggers, and the server's time."""
    nodes = graph.run("MATCH (n) RETURN id(n), labels(n), properties(n)")
    return {
        "nodes": [
            (node_id, labels, {name: encode_value(value) for name, value in properties.items()})
            for node_id, labels, properties in nodes
        ],
        "relationships": graph.run(
            "MATCH (a)-[r]->(b) RETURN id(a), id(b), type(r), properties(r)"
        ),
        "indexes": graph.run("SHOW VECTOR INDEXES YIELD createStatement RETURN createStatement"),
        "triggers": graph.run(
            "CALL apoc.trigger.list() YIELD name, query, selector, params "
            "RETURN name, query, selector.phase, params"
        ),
        "timestamp": graph.fetch_value("RETURN timestamp()"),
    }


def restore_database(graph, dump):
    """Restore `dump` into an empty database.

    Unlike a backup, this gives the nodes new ids, so the ids in jobs are translated.
    """
    for (statement,) in dump.get("indexes", ()):
        graph.run(statement)
    old_ids = [node_id for node_id, _, _ in dump["nodes"]]
    created = graph.run("UNWIND $ids AS _ CREATE (n) RETURN id(n), elementId(n)", ids=old_ids)
    node_ids = dict(zip(old_ids, (node_id for node_id, _ in created), strict=True))
    element_ids = dict(created)
    now = graph.fetch_value("RETURN timestamp()")
    time_offset = now - _DUMP_AGE_MS - dump["timestamp"] if "timestamp" in dump else 0
    rows = []
    for node_id, labels, encoded in dump["nodes"]:
        properties = {name: decode_value(value) for name, value in encoded.items()}
        if labels in (["HopvecJob"], ["HopvecWorker"]):
            properties = _translate_record(properties, node_ids, element_ids, time_offset)
        rows.append([node_ids[node_id], labels, properties])
    graph.run(
        "UNWIND $rows AS row MATCH (n) WHERE id(n) = row[0] SET n:$(row[1]), n = row[2]", rows=rows
    )
    graph.run(
        "UNWIND $rows AS row MATCH (a), (b) WHERE id(a) = row[0] AND id(b) = row[1] "
        "CREATE (a)-[r:$(row[2])]->(b) SET r = row[3]",
        rows=[
            [node_ids[start], node_ids[end], *rest] for start, end, *rest in dump["relationships"]
        ],
    )
    for trigger in dump.get("triggers", ()):
        graph.install_trigger(*trigger)
    if dump.get("indexes"):
        graph.run("CALL db.awaitIndexes(60)")


def _translate_record(properties, node_ids, element_ids, time_offset):
    """Return the properties of a job or a worker with the restored nodes' ids and shifted times."""
    translated = dict(properties)
    for name in properties.keys() & _NODE_ID_PROPERTIES:
        translated[name] = [node_ids.get(old_id, _DELETED_NODE_ID) for old_id in properties[name]]
    for name in properties.keys() & _TIMESTAMP_PROPERTIES:
        translated[name] += time_offset
    if isinstance(properties.get("nodes"), list):
        old_ids = (int(element_id.rpartition(":")[2]) for element_id in properties["nodes"])
        translated["nodes"] = [element_ids[node_ids[old_id]] for old_id in old_ids]
    return translated
