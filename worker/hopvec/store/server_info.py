"""The server's version and edition, and the current user's privileges."""

from collections.abc import Iterable
from dataclasses import dataclass

from hopvec.errors import ServerError, UnavailableError
from hopvec.store.database import Database
from hopvec_cypher import cypher

MIN_SERVER_VERSION = "5.26"

# Each required privilege, in the syntax of GRANT, with the sets of actions that imply it.
_REQUIRED_PRIVILEGES = {
    "MATCH {*} ON GRAPH": ["match", "traverse read", "graph_actions"],
    "WRITE ON GRAPH": [
        "write",
        "create_element delete_element set_label set_property",
        "graph_actions",
    ],
    "NAME MANAGEMENT ON DATABASE": ["token", "create_label create_propertykey", "database_actions"],
    "INDEX MANAGEMENT ON DATABASE": [
        "index",
        "create_index drop_index show_index",
        "database_actions",
    ],
    "CONSTRAINT MANAGEMENT ON DATABASE": [
        "constraint",
        "create_constraint drop_constraint",
        "database_actions",
    ],
    "SHOW TRANSACTION ON DATABASE": ["show_transaction", "transaction_management"],
}
_WHOLE_GRAPH_SEGMENTS = ("database", "NODE(*)", "RELATIONSHIP(*)")

Privilege = tuple[str, str, str]  # GRANTED or DENIED, the action, and the segment


@dataclass(frozen=True)
class ServerInfo:
    """The server's version, such as 5.26.30, and its edition: community or enterprise."""

    version: str
    edition: str


def get_server_info(db: Database) -> ServerInfo:
    """Return the server's version and edition.

    Raises:
        ServerError: If the version is below `MIN_SERVER_VERSION`.
    """
    server = ServerInfo(**db.fetch_row(cypher("server/get_version")))
    if parse_release(server.version) < parse_release(MIN_SERVER_VERSION):
        raise ServerError(
            f"This is Neo4j {server.version}, and hopvec needs {MIN_SERVER_VERSION} or later. "
            "Upgrade Neo4j."
        )
    return server


def parse_release(version: str) -> tuple[int, ...]:
    """Return the two leading numbers of a version such as 2026.08.1 or 5.27-aura."""
    return tuple(int(part) for part in version.partition("-")[0].split(".")[:2])


def is_writable(db: Database) -> bool:
    """Return whether some server hosts the database with read-write access."""
    (row,) = db.run_system_query(cypher("server/check_writable"), database=db.name)
    return bool(row["writable"])


def find_privileges(db: Database) -> list[Privilege] | None:
    """Return the current user's privileges on the database, or None if the server refuses.

    The Community edition and some Aura tiers refuse `SHOW USER PRIVILEGES`.

    Raises:
        UnavailableError: If the server is unreachable or temporarily unavailable.
    """
    database_name = db.name  # an error here is not a refusal of the command
    try:
        rows = db.run_system_query(cypher("server/list_privileges"), database=database_name)
    except UnavailableError:
        raise
    except ServerError:
        return None
    return [(row["access"], row["action"], row["segment"]) for row in rows]


def find_missing_privileges(privileges: Iterable[Privilege]) -> list[str]:
    """Return the required privileges that are not granted, or are denied on the whole graph."""
    actions: dict[str, set[str]] = {"GRANTED": set(), "DENIED": set()}
    for access, action, segment in privileges:
        if access == "GRANTED" or segment in _WHOLE_GRAPH_SEGMENTS:
            actions[access].add(action)
    return [
        requirement
        for requirement, alternatives in _REQUIRED_PRIVILEGES.items()
        if not any(
            actions["GRANTED"].issuperset(alternative.split()) for alternative in alternatives
        )
        or actions["DENIED"].intersection(" ".join(alternatives).split())
    ]
