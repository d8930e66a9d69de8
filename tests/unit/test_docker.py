"""The Dockerfile, and the Compose file as Compose parses it. No Docker engine is needed."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from hopvec_cli.commands.worker import worker

DOCKER_DIRECTORY = Path(__file__).parents[2] / "docker"
PASSWORDS = {"NEO4J_PASSWORD": "for-neo4j", "REDIS_PASSWORD": "for-redis"}


@pytest.fixture(scope="module")
def compose():
    """The Compose command line for docker/compose.yaml, ignoring any .env file."""
    for program, *arguments in (["docker-compose"], ["docker", "compose"]):
        command = [shutil.which(program), *arguments]
        if command[0] and not subprocess.run([*command, "version"], capture_output=True).returncode:
            return [*command, "--file", DOCKER_DIRECTORY / "compose.yaml", "--env-file", os.devnull]
    pytest.skip("Docker Compose is not installed")


def run_compose_config(compose, *options, **variables):
    environment = {name: os.environ.get(name, "") for name in ("PATH", "HOME")} | variables
    command = [*compose, *options, "config", "--format", "json"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def read_services(compose, *options, **variables):
    result = run_compose_config(compose, *options, **PASSWORDS, **variables)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("name", PASSWORDS)
def test_compose_requires_passwords(compose, name):
    result = run_compose_config(compose, **{**PASSWORDS, name: ""})
    assert result.returncode and f"{name} is missing a value" in result.stderr


def test_compose_binds_loopback_and_omits_passwords_from_commands(compose):
    services = read_services(compose, "--profile", "gpu").values()
    ports = [
        (port["host_ip"], port["target"])
        for service in services
        for port in service.get("ports", ())
    ]
    assert sorted(ports) == [("127.0.0.1", port) for port in (6379, 7474, 7687)]
    commands = json.dumps(
        [(service["command"], service.get("healthcheck")) for service in services]
    )
    assert not any(password in commands for password in PASSWORDS.values())


def test_neo4j_enables_triggers_and_disables_usage_reports(compose):
    settings = read_services(compose)["neo4j"]["environment"]
    assert json.loads(settings["NEO4J_PLUGINS"]) == ["apoc"]
    assert settings["NEO4J_apoc_trigger_enabled"] == "true"
    assert settings["NEO4J_dbms_usage__report_enabled"] == "false"


def test_worker_services_have_valid_options_and_credentials(compose):
    assert "worker-gpu" not in read_services(compose)
    services = read_services(compose, "--profile", "gpu", WORKERS="3")
    assert services["worker"]["deploy"]["replicas"] == 3
    dockerfile = (DOCKER_DIRECTORY / "Dockerfile").read_text()
    for name, device in {"worker": "cpu", "worker-gpu": "cuda"}.items():
        service = services[name]
        assert worker.make_context("worker", service["command"][1:]).params["device"] == device
        assert f"FROM runtime AS {service['build']['target']}\n" in dockerfile
        assert service["environment"] == {
            "NEO4J_URI": "bolt://neo4j:7687",
            "NEO4J_PASSWORD": services["neo4j"]["environment"]["NEO4J_AUTH"].removeprefix("neo4j/"),
            "HOPVEC_REDIS_URL": "redis://:for-redis@redis:6379/0",
        }


def test_image_creates_cache_directory_as_runtime_user():
    lines = (DOCKER_DIRECTORY / "Dockerfile").read_text().splitlines()
    assert lines.index("USER 10001") < lines.index("RUN mkdir /home/hopvec/.cache")
