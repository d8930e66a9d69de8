"""The image's health check, against a real Neo4j."""

import runpy
import socket
from pathlib import Path

import pytest

HEALTH_CHECK_PATH = Path(__file__).parents[2] / "docker" / "healthcheck.py"
CREATE_WORKER = (
    "CREATE (:HopvecWorker {id: $host, host: $host, device: 'cpu', until: timestamp() + $ttl_ms})"
)


def test_health_check_requires_live_worker_on_same_host(graph, monkeypatch):
    for variable, value in graph.settings.to_environment().items():
        monkeypatch.setenv(variable, value)
    graph.run(CREATE_WORKER, host="another", ttl_ms=60_000)
    graph.run(CREATE_WORKER, host=socket.gethostname(), ttl_ms=-1)
    with pytest.raises(SystemExit, match="No worker on this host"):
        runpy.run_path(HEALTH_CHECK_PATH)
    graph.run(CREATE_WORKER, host=socket.gethostname(), ttl_ms=60_000)
    runpy.run_path(HEALTH_CHECK_PATH)
