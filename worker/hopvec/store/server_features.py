"""Detect the server's optional procedures and whether it is part of a cluster."""

import threading
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache, cached

from hopvec.errors import ServerError, UnavailableError
from hopvec.store.database import TRANSACTION_MARKER, Database
from hopvec_cypher import cypher

_CACHE_SIZE = 16


@dataclass(frozen=True)
class ServerFeatures:
    """The optional procedures that statements may use."""

    has_apoc: bool  # apoc.cypher.run and apoc.util.sleep
    has_triggers: bool  # apoc.trigger.list


def _get_cache_key(db: Database) -> tuple[Database, int]:
    """Return a key that changes with each outage, during which the server may be replaced."""
    return db, db.outage_count


@cached(LRUCache(_CACHE_SIZE), key=_get_cache_key, lock=threading.Lock())
def get_server_features(db: Database) -> ServerFeatures:
    """Return the server's features. They are cached until the next outage."""
    activity_statement = cypher("transactions/list_activity", marker=TRANSACTION_MARKER)
    return ServerFeatures(
        has_apoc=_can_run(db, "server/probe_apoc", statement=activity_statement),
        has_triggers=_can_run(db, "trigger/list_triggers"),
    )


@cached(LRUCache(_CACHE_SIZE), key=_get_cache_key, lock=threading.Lock())
def is_cluster(db: Database) -> bool:
    """Return whether several servers host the database. This is cached until the next outage."""
    (row,) = db.run_system_query(cypher("server/count_hosts"), database=db.name)
    return bool(row["count"] > 1)


def _can_run(db: Database, file: str, **parameters: Any) -> bool:
    try:
        db.run(cypher(file), **parameters)
    except UnavailableError:
        raise
    except ServerError:
        return False
    return True
