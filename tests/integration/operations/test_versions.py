"""Promise 4: retrain, switch, roll back and retire with no downtime."""

import itertools
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hopvec.errors import HopvecError, InputError, NotReadyError
from tests.support import synthetic_graph
from tests.support.assertions import assert_vectors_current
from tests.support.cli_runner import HOPVEC_COMMAND
from tests.support.in_process_worker import drain_queue

TRAIN_OPTIONS = {"method": "untrained", "fanouts": (3, 2)}


def get_version_states(client):
    return {info.version: info.state for info in client.versions("w")}


def test_searches_stay_consistent_during_version_switches(graph, client, workers):
    synthetic_graph.create_embedding(graph, client, 200, index=True)
    graph.run("CREATE (:Any:U {i: -1, k: 'probe', x: 1})-[:R]->(:Any:U {i: -2, k: 'twin', x: -1})")
    workers.start()
    client.wait_until_fresh("w")
    statement, stopped, scores = client.statements("w")[0], threading.Event(), []

    def run_searches():
        while not stopped.wait(0.04):
            rows = graph.run(statement, k="probe")
            assert len(rows) == 10
            scores.append(dict(rows)["twin"])

    def apply_mutations():
        generator = synthetic_graph.MutationGenerator(200, seed=1)
        mutation_names = itertools.cycle(["set", "link", "create linked", "unlink", "rekey"])
        while not stopped.wait(0.6):
            generator.apply_mutation(graph, next(mutation_names))

    def compute_score(version):
        probe, twin = (graph.read_vectors(f"w_v{version}", "k")[key] for key in ("probe", "twin"))
        return (1 + probe @ twin) / 2

    with ThreadPoolExecutor() as executor:
        futures = [executor.submit(run_searches), executor.submit(apply_mutations)]
        try:
            client.train("w", dim=24, seed=5, **TRAIN_OPTIONS)
            assert not client.backfill("w").active
            expected_scores = [compute_score(1), compute_score(2)]
            for version in (2, 1, 2):
                client.activate("w", version)
                assert dict(graph.run(statement, k="probe"))["twin"] == pytest.approx(
                    expected_scores[version - 1], abs=1e-5
                )
            client.retire("w", 1)
        finally:
            stopped.set()
        for future in futures:
            future.result()
    assert abs(expected_scores[0] - expected_scores[1]) > 1e-4
    assert np.abs(np.subtract.outer(scores, expected_scores)).min(axis=1).max() < 1e-5
    assert get_version_states(client) == {1: "trained", 2: "active"}
    client.wait_until_fresh("w")
    assert_vectors_current(client, "w")
    assert (
        graph.fetch_value("MATCH (n) WHERE any(p IN keys(n) WHERE p =~ 'w_v1.*') RETURN count(n)")
        == 0
    )
    assert graph.run("SHOW VECTOR INDEXES YIELD name RETURN name ORDER BY name") == [
        ("w_v2_U",),
        ("w_v2_V",),
    ]


def test_activate_rejects_incomplete_version(graph, client, cli):
    synthetic_graph.create_embedding(graph, client, index=True)
    client.train("w", dim=8, **TRAIN_OPTIONS)
    assert "incomplete" in cli.run_failing("activate w@2", 4)
    client.backfill("w", index=False)
    assert "index of w@2 is missing" in cli.run_failing("activate w@2", 4)
    graph.run("MATCH (n:U {i: 0}) SET n.x = 3")
    client.retire("w", 2)
    client.backfill("w", 2)
    assert "worker --once" in cli.run_failing("activate w@2", 4)
    assert "written 2 times" in cli("status w").stdout
    drain_queue(client, "w")
    assert "active version" in cli.run_failing("retire w@1", 4)
    cli("activate w@2")
    assert [row["state"] for row in cli.run_json("versions w")] == ["live", "active"]
    graph.run("DROP INDEX w_v2_U")
    assert "index of w is gone" in cli.run_failing("similar w k0", 4)
    assert "hopvec backfill w@2" in cli("status", code=1).stdout
    assert "no version 3" in cli.run_failing("activate w@3", 3)
    assert_vectors_current(client, "w")


def test_interrupted_backfill_resumes(graph, client):
    synthetic_graph.load_graph(graph, 9000)
    client.create("w", ["U", "V"], keys=["U.k", "V.name"], features=["x"])
    client.train("w", dim=8, **TRAIN_OPTIONS)

    def interrupt_backfill(phase, done, total):
        if phase == "Writing vectors":
            raise KeyboardInterrupt

    progress, client.progress = client.progress, interrupt_backfill
    with pytest.raises(KeyboardInterrupt):
        client.backfill("w", index=False)
    client.progress = progress
    read_tokens = "MATCH (n:Any) WHERE n.w_v1_stamp IS NOT NULL RETURN n.i, n.w_v1_stamp"
    initial_tokens = dict(graph.run(read_tokens))
    assert get_version_states(client) == {1: "backfilling"}
    resumed = client.backfill("w", index=False)
    assert 0 < resumed.written == resumed.nodes - len(initial_tokens)
    assert initial_tokens.items() <= dict(graph.run(read_tokens)).items()
    assert_vectors_current(client, "w")


def test_repeated_backfill_writes_only_missing_or_stale_vectors(graph, client):
    synthetic_graph.create_embedding(graph, client)
    assert client.backfill("w", index=False).written == 0
    graph.run_without_trigger(
        "MATCH (a:U {i: 1}), (b:U {i: 2}) REMOVE a.w_v1 SET b.w_v1 = [x IN b.w_v1 | -x]"
    )
    assert client.backfill("w", index=False).written == 2
    assert_vectors_current(client, "w")


@pytest.mark.slow
def test_backfill_lowers_priority_once_version_is_active(graph, client):
    def measure_nice_increment():
        environment = os.environ | graph.settings.to_environment()
        with subprocess.Popen([*HOPVEC_COMMAND, "backfill", "w"], env=environment) as process:
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            return os.getpriority(os.PRIO_PROCESS, process.pid) - os.nice(0)

    synthetic_graph.create_embedding(graph, client)
    assert measure_nice_increment() == 0
    assert measure_nice_increment() == min(10, 19 - os.nice(0))


def test_application_property_is_never_overwritten(graph, client):
    synthetic_graph.load_graph(graph, 40)
    graph.run("MATCH (n:X {i: 6}) SET n.w_v1 = 'mine'")
    client.create("w", **synthetic_graph.CREATE_OPTIONS)
    client.train("w", dim=8, **TRAIN_OPTIONS)
    with pytest.raises(InputError, match="'w_v1'"):
        client.backfill("w")
    client.train("w", dim=8, **TRAIN_OPTIONS)
    client.backfill("w", index=False)
    client.retire("w", 1)
    client.drop("w")
    assert graph.run("MATCH (n) WHERE n.w_v1 IS NOT NULL RETURN n.w_v1") == [("mine",)]


@pytest.mark.core
def test_drop_restores_database_contents(graph, client, cli):
    graph.run("DROP CONSTRAINT hopvec_embedding_name IF EXISTS")
    synthetic_graph.load_graph(graph, 60)
    graph.run("MATCH (n:U {i: 1}) SET n.pair = [1.0, 2.0, 3.0]")
    before_create = graph.dump_contents()
    client.create("w", **synthetic_graph.CREATE_OPTIONS)
    for _ in range(2):
        client.train("w", dim=8, **TRAIN_OPTIONS)
        client.backfill("w")
    graph.run("CREATE (:HopvecJob {embedding: 'w', nodes: []})")
    before_drop = graph.dump_contents()
    footprint = cli.run_json("drop w --dry-run")
    assert footprint["indexes"] == ["w_v1_U", "w_v1_V", "w_v2_U", "w_v2_V"]
    assert (footprint["models"], footprint["jobs"], footprint["trigger"]) == (2, 1, "hopvec_w")
    assert "--yes" in cli("drop w", code=2).stderr
    assert graph.dump_contents() == before_drop
    cli("drop w --yes")
    assert graph.dump_contents() == before_create


def test_embeddings_with_overlapping_labels_are_independent(graph, client):
    synthetic_graph.create_embedding(graph, client, 100)
    created = client.create("w2", ["V", "U"], keys=["k"])
    assert not [
        feature
        for label in created.definition.labels
        for feature in label.features
        if "w_v" in feature.property
    ]
    client.train("w2", dim=8, **TRAIN_OPTIONS)
    client.backfill("w2", index=False)
    assert graph.list_jobs() == []
    generator = synthetic_graph.MutationGenerator(100, seed=2)
    for _ in range(20):
        generator.apply_mutation(graph)
    drain_queue(client, "w")
    assert {job["embedding"] for job in graph.list_jobs()} == {"w2"}
    drain_queue(client, "w2")
    assert_vectors_current(client, "w2")
    client.drop("w2")
    assert graph.list_triggers() == {"hopvec_w": False}
    assert_vectors_current(client, "w")


def test_concurrent_commands_succeed(graph, client):
    graph.run("DROP CONSTRAINT hopvec_embedding_name IF EXISTS")
    synthetic_graph.load_graph(graph, 100)

    def run_twice_concurrently(call):
        with ThreadPoolExecutor() as executor:
            return [future.result() for future in [executor.submit(call), executor.submit(call)]]

    created = run_twice_concurrently(lambda: client.create("w", **synthetic_graph.CREATE_OPTIONS))
    assert sorted(result.outcome for result in created) == ["created", "unchanged"]
    trained = run_twice_concurrently(lambda: client.train("w", dim=8, **TRAIN_OPTIONS))
    assert sorted(result.version for result in trained) == [1, 2]
    assert all(result.active for result in run_twice_concurrently(lambda: client.backfill("w")))
    assert get_version_states(client) == {1: "trained", 2: "active"}
    assert_vectors_current(client, "w")


def test_older_versions_stay_fresh_after_definition_change(graph, client, cli, tmp_path):
    synthetic_graph.load_graph(graph, 60)
    client.create("w", ["U"], keys=["k"], features=["x"])
    client.train("w", dim=8, **TRAIN_OPTIONS)
    client.backfill("w", index=False)
    edited_toml = cli("show w").stdout.replace('"x"\ntype = "number"\non = true', '"x"\non = false')
    edited_toml = edited_toml.replace(
        '"colour"\ntype = "category"\non = false', '"colour"\non = true'
    )
    (tmp_path / "w.toml").write_text(edited_toml.replace('type = "R"', 'type = "R"\nweight = "w"'))
    assert "Changed w" in cli("create w --config w.toml").stdout
    client.train("w", dim=8, **TRAIN_OPTIONS)
    client.backfill("w", index=False)
    drain_queue(client, "w")
    for assignment, version in [
        ("n.x = 2", 1),
        ("n.colour = CASE n.colour WHEN 'NA' THEN 'red' ELSE 'NA' END", 2),
        ("r.w = 9 * rand()", 2),
    ]:
        graph.run(f"MATCH (n:U {{i: 0}})-[r:R]-(:U) SET {assignment}")
        assert [result.version for result in client.verify("w") if result.wrong] == [version], (
            assignment
        )
        drain_queue(client, "w")
        assert_vectors_current(client, "w")
    (tmp_path / "w.toml").write_text(edited_toml.replace('key = "k"', 'key = "name"'))
    assert "are fixed" in cli.run_failing("create w --config w.toml", 2)


def test_distributed_train_and_backfill_succeed(graph, client, workers):
    synthetic_graph.load_graph(graph, 3000)
    client.create("w", **synthetic_graph.CREATE_OPTIONS)
    with pytest.raises(NotReadyError, match="No worker"):
        client.train("w", distributed=True)
    workers.start()
    with pytest.raises(HopvecError, match="nowhere"):
        client.train("w", distributed=True, target="nowhere")
    assert client.train("w", distributed=True, dim=8, **TRAIN_OPTIONS).version == 1
    result = client.backfill("w", distributed=True, index=False)
    assert result.nodes == len(graph.read_vectors("w_v1", "i")) > 2000
    assert client.backfill("w", index=False).written == 0
    assert graph.list_jobs() == []
