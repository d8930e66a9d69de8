"""Exit with 0 if a worker on this host is alive and can serve every embedding. Needs no torch."""

import socket
import sys

from hopvec.errors import HopvecError
from hopvec.settings import Settings
from hopvec.store.database import Database
from hopvec.store.worker_registry import list_workers

try:
    with Database(Settings.load()) as db:
        workers = [worker for worker in list_workers(db) if worker.host == socket.gethostname()]
except HopvecError as error:
    sys.exit(str(error))
if not workers:
    sys.exit("No worker on this host has reported to Neo4j lately. See the container's log.")
if errors := [error for worker in workers for error in worker.errors]:
    sys.exit(f"The worker cannot serve {errors[0]}")
