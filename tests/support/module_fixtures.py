"""One graph and one client for all the tests of a module, where the set-up dominates the time."""

from contextlib import contextmanager
from dataclasses import dataclass

from hopvec.api import Client
from tests.support.cli_runner import CliRunner
from tests.support.database import GraphClient


@dataclass
class ModuleContext:
    graph: GraphClient
    client: Client
    cli: CliRunner


@contextmanager
def open_module_context(servers):
    """Reset the database, and yield a `ModuleContext` on it.

    The module cannot also use the `graph` fixture, which would reset the database again.
    """
    with (
        GraphClient(servers.start()) as graph,
        Client(settings=graph.settings, device="cpu") as client,
    ):
        graph.reset_database()
        yield ModuleContext(graph, client, CliRunner(graph.settings))
