"""`hopvec doctor` detects each failure, gives its remediation, and prints no password."""

import socket
from dataclasses import replace
from unittest.mock import Mock

import pytest

from hopvec.errors import UnavailableError
from hopvec.store import server_info
from tests.support.polling import wait_until


def run_doctor(cli, exit_code, options="", **environment):
    """Return the state and the message of each check's last result, by the check's name."""
    checks = cli.run_json(f"doctor --device cpu {options}", code=exit_code, **environment)
    return {check["name"]: (check["state"], check["message"]) for check in checks}


def get_non_ok_states(results):
    return {name: state for name, (state, _) in results.items() if state != "ok"}


@pytest.fixture
def closed_port():
    """A port that refuses connections. It is bound, so that no other process can listen on it."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


def test_new_server_passes_and_is_unchanged(graph, cli):
    initial_contents = graph.dump_contents()
    results = run_doctor(cli, 0)
    assert get_non_ok_states(results) == dict.fromkeys(
        ["key indexes", "embeddings", "workers"], "skipped"
    )
    (version,) = graph.fetch_value("CALL dbms.components() YIELD versions RETURN versions LIMIT 1")
    assert results["neo4j"][1] == f"Neo4j {version} community, database 'neo4j'."
    assert graph.dump_contents() == initial_contents


def test_remediations_clear_failures(graph, client, cli, workers):
    graph.run_without_trigger("UNWIND range(0, 9) AS i CREATE (:Town {k: i, size: i * 1.5})")
    client.create("towns", "Town", keys="k")
    client.train("towns", method="untrained", dim=2)
    client.backfill("towns", index=False)
    graph.run_system_query("CALL apoc.trigger.stop('neo4j', 'hopvec_towns')")
    wait_until(lambda: graph.list_triggers()["hopvec_towns"])
    results = run_doctor(cli, 1)
    assert get_non_ok_states(results) == {
        "key indexes": "warning",
        "embeddings": "failed",
        "workers": "failed",
    }
    assert "The trigger is paused. Start `hopvec worker`" in results["embeddings"][1]
    assert "FAILED   workers      None is running" in cli("doctor", code=1).stdout

    graph.run(results["key indexes"][1].partition("To add one: ")[2])
    workers.start("--device", "cpu")
    wait_until(lambda: not client.status("towns").faults)
    results = run_doctor(cli, 0)
    assert get_non_ok_states(results) == {}
    assert results["workers"][1].endswith("(cpu)")


def test_independent_checks_run_without_neo4j(cli, closed_port):
    results = run_doctor(cli, 1, NEO4J_URI=f"bolt://127.0.0.1:{closed_port}")
    assert results["neo4j"][1].startswith(f"Cannot reach Neo4j at 127.0.0.1:{closed_port}. Check")
    assert [results[name][0] for name in ("triggers", "redis", "device")] == ["skipped", "ok", "ok"]


def test_invalid_settings_fail_without_leaking_password(graph, cli, closed_port):
    redis_url, password = graph.settings.redis_url, graph.settings.password
    cases = [
        ({"NEO4J_PASSWORD": "hunter2"}, "Check NEO4J_USERNAME and NEO4J_PASSWORD"),
        ({"NEO4J_DATABASE": "other"}, "Neo4j has no database 'other'"),
        ({"HOPVEC_REDIS_URL": redis_url.replace(password, "hunter2")}, "refused the password"),
        ({"HOPVEC_REDIS_URL": f"redis://:hunter2@127.0.0.1:{closed_port}"}, "Cannot reach Redis"),
        ({"HOPVEC_REDIS_URL": "hunter2"}, "is not a Redis address"),
    ]
    for environment, message in cases:
        output = cli("doctor --device cpu", code=1, **environment).output
        assert message in output
        assert "hunter2" not in output and password not in output


def test_missing_device_fails_check(cli):
    lines = cli("doctor --device cuda:99", code=1).stdout.splitlines()
    assert lines[-1].split()[:2] == ["FAILED", "device"]
    assert lines[-1].endswith("Use --device auto.")


@pytest.fixture
def enterprise_edition(monkeypatch):
    """Make the Community server appear to be an Enterprise one, whose privileges are checked."""
    get_server_info = server_info.get_server_info
    monkeypatch.setattr(
        server_info,
        "get_server_info",
        lambda database: replace(get_server_info(database), edition="enterprise"),
    )


def test_rejected_privilege_query_skips_check(cli, enterprise_edition):
    """A Community server rejects SHOW USER PRIVILEGES, as some Aura tiers do."""
    state, message = run_doctor(cli, 0)["privileges"]
    assert state == "skipped"
    assert "SHOW USER PRIVILEGES" in message


def test_outage_during_privilege_query_fails_check(cli, enterprise_edition, monkeypatch):
    monkeypatch.setattr(server_info, "find_privileges", Mock(side_effect=UnavailableError("Down.")))
    assert run_doctor(cli, 1)["privileges"] == ("failed", "Down.")


def test_unsupported_server_version_fails_check(cli, monkeypatch):
    monkeypatch.setattr(server_info, "MIN_SERVER_VERSION", "2099.1")
    assert run_doctor(cli, 1)["neo4j"][1].endswith("needs 2099.1 or later. Upgrade Neo4j.")
