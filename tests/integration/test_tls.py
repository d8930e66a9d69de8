"""Servers with TLS and without APOC. The tests share them, because each start is slow.

Maven's APOC jars keep Neo4j from starting with TLS, so the two conditions coincide.
"""

import re
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from hopvec.api import Client
from hopvec.settings import Settings
from hopvec_cli.local import downloads
from hopvec_cli.local.servers import LocalServers
from tests.support import synthetic_graph
from tests.support.assertions import assert_vectors_current
from tests.support.cli_runner import CliRunner
from tests.support.database import GraphClient
from tests.support.worker_processes import WorkerProcesses


@dataclass
class TlsServers:
    plaintext_settings: Settings
    tls_settings: Settings
    certificate_path: Path


def create_certificate(directory):
    """Create a self-signed certificate for localhost, and return its path and that of its key."""
    certificate_path, key_path = directory / "public.crt", directory / "private.key"
    command = [
        downloads.fetch_programs(print) / "bin" / "openssl",
        *("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"),
        *("-addext", "subjectAltName=DNS:localhost", "-keyout", key_path, "-out", certificate_path),
    ]
    subprocess.run(command, check=True, capture_output=True)
    return certificate_path, key_path


@contextmanager
def run_tls_redis(certificate_path, key_path):
    """Run a Redis that accepts only TLS, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as server_socket:
        port = server_socket.getsockname()[1]
    options = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no --requirepass pw"
    command = [downloads.fetch_programs(print) / "bin" / "redis-server", *options.split()]
    command += ["--tls-cert-file", certificate_path, "--tls-key-file", key_path]
    with subprocess.Popen(command, cwd=key_path.parent, stdout=subprocess.DEVNULL) as process:
        try:
            yield f"rediss://:pw@localhost:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def tls_servers(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tls")
    certificate_path, key_path = create_certificate(directory)
    overrides = {
        "server.bolt.tls_level": "OPTIONAL",
        "dbms.ssl.policy.bolt.enabled": "true",
        "dbms.ssl.policy.bolt.base_directory": str(directory),
    }
    servers = LocalServers(
        directory / "servers", plugins=(), overrides=overrides, fast_startup=True
    )
    with (
        run_tls_redis(certificate_path, key_path) as redis_url,
        servers.run_temporarily() as settings,
    ):
        with GraphClient(settings) as graph:
            synthetic_graph.load_graph(graph, 60)
        uri = settings.uri.replace("bolt://127.0.0.1", "bolt+s://localhost")
        tls_settings = replace(settings, uri=uri, redis_url=redis_url)
        yield TlsServers(settings, tls_settings, certificate_path)


def test_untrusted_certificates_are_rejected(tls_servers):
    assert "certificate" in CliRunner(tls_servers.tls_settings).run_failing("status", 5)
    redis_tls_settings = replace(tls_servers.tls_settings, uri=tls_servers.plaintext_settings.uri)
    assert "certificate" in CliRunner(redis_tls_settings).run_failing("worker", 5)


def test_create_with_trigger_fails_without_apoc(tls_servers):
    cli = CliRunner(tls_servers.plaintext_settings)
    assert re.search("no APOC.*--no-trigger", cli.run_failing("create w --label U --key k", 5))
    assert cli.run_json("status") == []


def test_worker_refreshes_over_tls_without_apoc(tls_servers, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tls_servers.certificate_path))
    with (
        GraphClient(tls_servers.plaintext_settings) as graph,
        Client(settings=tls_servers.tls_settings) as client,
        WorkerProcesses(tls_servers.tls_settings, tmp_path) as workers,
    ):
        client.create("w", **synthetic_graph.CREATE_OPTIONS, trigger=False)
        client.train("w", method="untrained", dim=16, fanouts=(3, 2))
        client.backfill("w", index=False)
        graph.run("MATCH (n:U {k: 'k0'}) SET n.x = 4")
        graph.run(client.statements("w")[1], k="k0")
        assert client.verify("w")[0].wrong > 0
        assert "jobs_done" in workers.run_once()
        assert_vectors_current(client, "w")
        assert client.status("w").trigger == "off"
        client.drop("w")
