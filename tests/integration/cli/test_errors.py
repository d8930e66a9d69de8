"""Each user error gives one line with a remediation and an exit code, and no partial change."""

import socket

import pytest

from hopvec.store import trigger
from hopvec_cli.local.servers import LocalServers
from tests.support import synthetic_graph
from tests.support.cli_runner import CliRunner
from tests.support.database import GraphClient
from tests.support.polling import wait_until


@pytest.fixture
def closed_port():
    """A port that refuses connections. It is bound, so that no other process can listen on it."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield bound_socket.getsockname()[1]


def test_invalid_neo4j_settings_fail_without_leaking_password(graph, cli, closed_port):
    for command in ("status", "create w --label U", "worker"):
        line = cli.run_failing(command, 5, NEO4J_URI=f"bolt://127.0.0.1:{closed_port}")
        assert f"Cannot reach Neo4j at 127.0.0.1:{closed_port}" in line
    line = cli.run_failing("status", 5, NEO4J_PASSWORD="hunter2")
    assert "NEO4J_PASSWORD" in line
    assert "hunter2" not in line
    assert "NEO4J_DATABASE" in cli.run_failing("status --database nowhere", 5)
    for uri in ("http://127.0.0.1:1", "bolt://me:hunter2@127.0.0.1", "bolt://127.0.0.1:port"):
        line = cli.run_failing(f"status --uri {uri}", 2)
        assert "bolt://localhost:7687" in line
        assert "hunter2" not in line


def test_invalid_redis_url_fails_without_leaking_password(graph, cli, closed_port):
    wrong_password_url = graph.settings.redis_url.replace(graph.settings.password, "hunter2")
    for url, exit_code, expected_text in [
        (f"redis://:hunter2@127.0.0.1:{closed_port}", 5, "Cannot reach Redis at 127.0.0.1"),
        (wrong_password_url, 5, "refused the password"),
        ("hunter2", 2, "not a Redis address"),
        ("redis://:hunter2/x@127.0.0.1:1", 2, "%-escaped"),
    ]:
        line = cli.run_failing("worker --once", exit_code, HOPVEC_REDIS_URL=url)
        assert expected_text in line
        assert "hunter2" not in line


def test_empty_graph_fails_create_and_train(graph, cli):
    assert "is empty" in cli.run_failing("create w --label U", 2)
    assert "hopvec create" in cli.run_failing("train w", 3)
    assert cli.run_json("status") == []


def test_invalid_definition_leaves_database_unchanged(graph, cli):
    synthetic_graph.load_graph(graph, 40)
    graph.run("MATCH (n:U {i: 1}) SET n.name = 'name 0', n.blob = $blob", blob=b"\0\1")
    initial_contents = graph.dump_contents()
    for options, expected_text in [
        ("w", "--label"),
        ("w --label u", "Did you mean 'U'?"),
        ("w --label HopvecJob", "No node has this label"),
        ("w --label U --context U", "given twice"),
        ("w --label U --key kk", "Did you mean 'k'?"),
        ("w --label U --key name", "share the name 'name 0'"),
        ("w --label U --feature color", "Did you mean 'colour'?"),
        ("w --label U --feature blob", "binary data"),
        ("w --label U --identity V", "--identity needs a label"),
        ("w --label U --relationship Q", "There are: R, S, T"),
        ("w --label U --directed Q", "No relationship between those labels"),
        ("w --label U --weight R.heft", "positive number in 'R.heft'"),
        ("w --config nowhere.toml", "Cannot read nowhere.toml"),
        ("w --config w.toml --label U", "whole definition"),
        ("'no good' --label U", "letters, digits and underscores"),
    ]:
        assert expected_text in cli.run_failing(f"create {options}", 2), options
    assert graph.dump_contents() == initial_contents


def test_missing_prerequisites_and_invalid_options_fail(graph, cli):
    synthetic_graph.load_graph(graph, 40)
    assert "has no index" in cli("create w --label U --key k").stderr
    assert "Nothing to change" in cli("create w --label U --key k").stdout
    for command, exit_code, expected_text in [
        ("create w --label V", 2, "exists already"),
        ("status ww", 3, "There are: w."),
        ("backfill w", 4, "hopvec train w"),
        ("verify w", 4, "hopvec backfill w"),
        ("similar w k0", 4, "no active version"),
        ("similar w k0 -k 0", 2, "Use 1 to"),
        ("similar w k0 --among V", 2, "no vectors for the label 'V'"),
        ("similar w k0 --where colour", 2, "country=US"),
        ("train w --dim 5000", 2, "Use 2 to 4096"),
        ("train w --device tpu", 2, "no device"),
        ("train w --device cuda:99", 2, "--device auto"),
        ("retire w", 2, "w@1"),
    ]:
        assert expected_text in cli.run_failing(command, exit_code), command


def test_interrupted_create_removes_trigger(graph, client, monkeypatch):
    synthetic_graph.load_graph(graph, 40)
    ensure_trigger = trigger.ensure_trigger

    def ensure_trigger_and_interrupt(*arguments, **options):
        ensure_trigger(*arguments, **options)
        raise KeyboardInterrupt

    monkeypatch.setattr(trigger, "ensure_trigger", ensure_trigger_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        client.create("w", ["U"])
    assert (client.names(), graph.list_triggers()) == ([], {})


def test_create_preserves_foreign_trigger_with_same_name(graph, cli):
    synthetic_graph.load_graph(graph, 40)
    graph.run_system_query("CALL apoc.trigger.install('neo4j', 'hopvec_w', 'RETURN 1', {})")
    wait_until(graph.list_triggers)
    assert "another trigger" in cli.run_failing("create w --label U", 2)
    assert graph.fetch_value("CALL apoc.trigger.list() YIELD query RETURN query") == "RETURN 1"


@pytest.mark.parametrize(
    ("overrides", "exit_code", "expected_text"),
    [
        ({"apoc.trigger.enabled": "false"}, 5, "apoc.trigger.enabled=true"),
        ({"dbms.security.procedures.allowlist": "apoc.util.*,apoc.lock.*"}, 0, "as on Aura"),
    ],
)
def test_create_reports_disabled_or_unavailable_triggers(
    tmp_path, overrides, exit_code, expected_text
):
    with LocalServers(
        tmp_path, overrides=overrides, fast_startup=True
    ).run_temporarily() as settings:
        with GraphClient(settings) as graph:
            graph.run("CREATE (:U {k: 1})")
        cli = CliRunner(settings)
        result = cli("create w --label U --key k", code=exit_code)
        assert expected_text in result.stderr
        assert ("CREATE (:HopvecJob" in result.stdout) == (exit_code == 0)
        trigger_states = [status["trigger"] for status in cli.run_json("status")]
        assert trigger_states == (["off"] if exit_code == 0 else [])
