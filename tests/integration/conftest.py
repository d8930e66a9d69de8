"""Real servers for the whole run, and an empty database for each test that asks for one.

HOPVEC_TEST_NEO4J chooses the release, and HOPVEC_TEST_CYPHER a 2026 server's default language.
"""

import os
from pathlib import Path

import pytest

from hopvec.api import Client
from hopvec_cli.local.server_config import COMPACT_JAVA_OPTIONS
from hopvec_cli.local.servers import LocalServers
from tests.support.cli_runner import CliRunner
from tests.support.database import GraphClient
from tests.support.worker_processes import WorkerProcesses

_SERVER_SETTINGS = {
    "apoc.trigger.refresh": "50",
    # By default Neo4j compiles a statement again for each size of list, which is most of a run.
    "internal.cypher.use_parameter_size": "false",
    # It also does so whenever a test's graph differs in size from that of the previous test.
    "dbms.cypher.min_replan_interval": "1h",
    "server.memory.pagecache.size": "256m",
}
_JAVA_OPTIONS = [
    *COMPACT_JAVA_OPTIONS,
    # The server loads only the released jars of Neo4j and APOC.
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),
]
# In a run of a few minutes, Java's optimizing compiler takes over a third of the server's CPU time.
# Less inlining halves that.
_SHORT_RUN_JAVA_OPTIONS = [
    *_JAVA_OPTIONS,
    *("-XX:MaxInlineLevel=4", "-XX:FreqInlineSize=80", "-XX:InlineSmallCode=800"),
]


@pytest.fixture(scope="session")
def servers(tmp_path_factory, pytestconfig):
    """A Neo4j and a Redis for this process."""
    overrides = dict(_SERVER_SETTINGS)
    if cypher_version := os.getenv("HOPVEC_TEST_CYPHER"):
        overrides["db.query.default_language"] = f"CYPHER_{cypher_version}"
    is_short_run = pytestconfig.option.markexpr == "core"
    servers = LocalServers(
        tmp_path_factory.mktemp("servers"),
        os.getenv("HOPVEC_TEST_NEO4J"),
        java_options=_SHORT_RUN_JAVA_OPTIONS if is_short_run else _JAVA_OPTIONS,
        overrides=overrides,
    )
    with servers.run_temporarily():
        yield servers


@pytest.fixture
def graph(servers):
    """The database as an application sees it. It starts empty."""
    with GraphClient(servers.start()) as graph:
        graph.reset_database()
        yield graph


@pytest.fixture
def client(graph):
    with Client(settings=graph.settings, device="cpu") as client:
        yield client


@pytest.fixture
def cli(graph, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return CliRunner(graph.settings)


@pytest.fixture
def workers(graph, tmp_path):
    with WorkerProcesses(graph.settings, tmp_path) as workers:
        yield workers


@pytest.fixture(scope="session")
def data():
    """The directory of the public data sets."""
    data_directory = Path(__file__).parents[3] / "shared" / "data"
    if not data_directory.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return data_directory
