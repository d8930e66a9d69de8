"""Every method through the database, and `train`, `evaluate`, `export-model` and `import-model`."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from hopvec.api import Client
from hopvec.errors import InputError
from hopvec.inference.artifact import Model
from hopvec.inference.container import unpack_artifact
from hopvec.inference.heads import LinearClassifierHead
from hopvec.store import catalog
from hopvec.train_options import METHODS
from tests.support import synthetic_graph
from tests.support.assertions import assert_same_vectors, assert_vectors_current
from tests.support.in_process_worker import drain_queue
from tests.unit.model_support import save_without_checksum


def load_clubs(graph, node_count=200, reverse=False):
    """Load four disconnected clubs. One node in five lacks the property `club`."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4, 12))[np.arange(node_count) % 4] * 0.5 + rng.normal(
        size=(node_count, 12)
    )
    rows = [
        {"id": i, "x": x[i].tolist(), "club": f"club {i % 4}" if i % 5 else None}
        for i in range(node_count)
    ]
    pairs = [
        [i % node_count, int(rng.integers(node_count // 4)) * 4 + i % 4]
        for i in range(3 * node_count)
    ]
    graph.run("UNWIND $rows AS row CREATE (n:P) SET n = row", rows=rows[:: -1 if reverse else 1])
    graph.run(
        "MATCH (n:P) WITH n ORDER BY n.id WITH collect(n) AS nodes UNWIND $pairs AS pair "
        "WITH nodes[pair[0]] AS a, nodes[pair[1]] AS b CREATE (a)-[:KNOWS]->(b)",
        pairs=pairs,
    )


@pytest.fixture
def clubs(graph, cli):
    load_clubs(graph)
    cli("create p --label P --key id --feature x --no-trigger")


def test_all_methods_stay_current_after_mutations(graph, client):
    synthetic_graph.load_graph(graph, 80)
    graph.run_without_trigger(  # dgi-many needs separate graphs
        "UNWIND range(1, 10) AS i CREATE (:U {k: 'a' + i, x: i})-[:S]->(:U {k: 'b' + i, x: -i})"
    )
    client.create("w", **synthetic_graph.CREATE_OPTIONS)
    for method in METHODS:
        client.train("w", method=method, dim=16, fanouts=(3, 2), steps=3)
        client.backfill("w", index=False)
    mutations = synthetic_graph.MutationGenerator(80, seed=5)
    for _ in range(4):
        for _ in range(3):
            mutations.apply_mutation(graph)
        drain_queue(client, "w")
        assert_vectors_current(client, "w")
    assert len(client.verify("w")) == len(METHODS)


def test_evaluate_reproduces_training_scores(clubs, cli, graph):
    output = cli("train p --dim 32").stdout
    assert all(row in output for row in ("Properties alone", "Untrained", "This model", "p@1"))
    report = cli.run_json("train p --dim 32")["report"]
    before = graph.dump_contents()
    evaluation = cli.run_json("evaluate p --target club")
    assert graph.dump_contents() == before
    raw, model = evaluation["scores"]["raw"], evaluation["scores"]["model"]
    assert model["links"] == pytest.approx(report["scores"][report["chosen"]]["links"])
    assert all(model[metric] > raw[metric] for metric in ("links", "precision", "probe"))
    assert (evaluation["version"], evaluation["against"], evaluation["agreement"]) == (2, 1, 1.0)
    for example in evaluation["examples"]:
        assert {int(key) % 4 for key in example["nearest"]} == {int(example["key"]) % 4}
    cli("train p --method sage-gcn --dim 8 --samples 3 --steps 1")
    assert 0.1 < cli.run_json("evaluate p@3 --against 1")["agreement"] < 0.8
    assert "Version 2 returns" in cli("evaluate p").stdout


def test_target_is_excluded_from_features(graph, cli, client):
    load_clubs(graph)
    cli("create p --label P --key id")
    cli("train p --method untrained")
    assert "inflates" in cli("evaluate p --target club").stderr
    assert "P@10" in cli("train p --target club --dim 32").stdout
    client.backfill("p", index=False)
    graph.run("MATCH (n:P) WHERE n.id < 20 SET n.club = 'club 0'")
    assert drain_queue(client, "p") == 0


def test_continued_training_keeps_feature_statistics(clubs, cli, client, graph):
    cli("train p --method sage-mean --dim 16 --steps 20")
    graph.run("MATCH (n:P) SET n.x = [value IN n.x | value + 3]")
    assert cli.run_json("train p --from 1 --steps 1 --rate 1e-6")["report"]["method"] == "sage-mean"
    for version in 1, 2:
        client.backfill("p", version, index=False)
    assert_same_vectors(graph.read_vectors("p_v2", "id"), graph.read_vectors("p_v1", "id"))


def test_continued_training_inherits_splits(clubs, client, tmp_path):
    options = {"steps": 1, "rate": 1e-9, "target": "club"}  # the weights stay as they are
    first = client.train("p", method="sage-mean", dim=16, steps=30, seed=5, target="club").report
    second = client.train("p", start=1, seed=1, **options).report
    client.export_model("p", tmp_path / "p.safetensors")
    client.import_model("p", tmp_path / "p.safetensors")
    fourth = client.train("p", start=3, **options).report
    for report in second, fourth:
        for name in "raw", "trained":
            assert report["scores"][name] == pytest.approx(first["scores"][name], abs=1e-3)
    scores = client.evaluate("p", 4, target="club").scores["model"]
    assert scores["links"] == pytest.approx(first["scores"]["trained"]["links"], abs=1e-3)


def test_damaged_model_is_rejected_by_all_readers(clubs, cli, client, graph, tmp_path):
    client.train("p", method="untrained")
    client.export_model("p", "p.safetensors")
    intact = (tmp_path / "p.safetensors").read_bytes()
    middle = len(intact) // 2
    damaged = intact[:middle] + bytes(4096) + intact[middle + 4096 :]
    (tmp_path / "bad.safetensors").write_bytes(damaged)
    graph.run("MATCH (m:HopvecModel) SET m.artifact = $damaged", damaged=damaged)
    before = graph.dump_contents()
    for command, expected_source in [
        ("import-model q bad.safetensors", "bad.safetensors"),
        ("export-model p --out p.safetensors", "p@1"),
        ("evaluate p", ""),
        ("train p --from 1", ""),
    ]:
        assert f"{expected_source} is damaged: its SHA-256" in cli.run_failing(command, 2), command
    assert graph.dump_contents() == before
    assert (tmp_path / "p.safetensors").read_bytes() == intact
    with Client(settings=graph.settings) as new_client, pytest.raises(InputError, match="damaged"):
        new_client.backfill("p")
    assert graph.read_vectors("p_v1", "id") == {}


def test_import_and_export_add_checksum_to_format_1(clubs, client, graph, tmp_path):
    client.train("p", method="untrained")
    embedding = client.get_embedding("p")
    format_1 = save_without_checksum(catalog.get_artifact(client.db, embedding, 1), 1)
    graph.run("MATCH (m:HopvecModel) SET m.artifact = $artifact", artifact=format_1)
    (tmp_path / "old.safetensors").write_bytes(format_1)
    client.import_model("p", tmp_path / "old.safetensors")
    code = (
        "import hopvec, sys; hopvec.Client().export_model('p', 'new.safetensors', 1); "
        "print('torch' in sys.modules)"
    )
    environment = os.environ | graph.settings.to_environment()
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"False\n"
    exported = (tmp_path / "new.safetensors").read_bytes()
    for artifact in exported, catalog.get_artifact(client.db, embedding, 2):
        assert unpack_artifact(artifact, "p")[0]["format"] == 2
    for version in 1, 2:
        client.backfill("p", version, index=False)
    assert_same_vectors(graph.read_vectors("p_v2", "id"), graph.read_vectors("p_v1", "id"))


def test_import_and_export_keep_heads(clubs, client, tmp_path):
    client.train("p", method="untrained", dim=8)
    embedding, path = client.get_embedding("p"), tmp_path / "p.safetensors"
    head = LinearClassifierHead(["a", 2], np.eye(2, 8), np.array([0.5, 0]))
    model = replace(client.models.get_embedder(embedding, 1).model, heads=(head,))
    path.write_bytes(model.to_bytes())
    client.import_model("p", path)
    assert client.models.get_header(embedding, 2).output_names == ("prediction", "confidence")
    path.unlink()
    client.export_model("p", path)
    (exported_head,) = Model.from_bytes(path.read_bytes()).heads
    assert exported_head.config == head.config
    np.testing.assert_equal(exported_head.get_arrays(), head.get_arrays())


def test_imported_model_gives_same_vectors(clubs, cli, client, graph):
    cli("train p --dim 32")
    client.backfill("p", index=False)
    expected = graph.read_vectors("p_v1", "id")
    cli("export-model p --out p.safetensors")
    graph.reset_database()
    load_clubs(graph, reverse=True)
    cli("import-model people p.safetensors --no-trigger")
    client.backfill("people", index=False)
    assert_same_vectors(graph.read_vectors("people_v1", "id"), expected)

    cli("create clubs --label P --key id --feature club")
    assert "other properties" in cli("import-model clubs p.safetensors").stderr
    client.backfill("clubs", index=False)
    graph.run("MATCH (n:P {id: 1}) SET n.x = [value IN n.x | -value]")
    assert drain_queue(client, "clubs") > 0
    assert_vectors_current(client, "clubs")


def test_invalid_commands_fail_without_writes(clubs, cli, graph, tmp_path):
    assert "hopvec train p" in cli.run_failing("evaluate p", 4)
    cli("train p --method untrained")
    cli("export-model p --out p.safetensors")
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "p.safetensors").read_bytes()[:-9])
    graph.run("CREATE (:Q {id: 1}), (:Q {id: 2})")
    cli("create q --label Q --key id --no-trigger")
    before = graph.dump_contents()
    for command, code, expected_text in [
        ("train p --target clubb", 2, "'clubb'"),
        ("train p --samples 100,100,100", 2, "limit"),
        ("train p --from 9", 3, "no version 9"),
        ("train p --from 1 --method dgi", 2, "--from"),
        ("train q", 6, "--identity"),
        ("evaluate p --against 9", 3, "no version 9"),
        ("export-model p --out p.txt", 2, ".safetensors"),
        ("import-model p missing.safetensors", 2, "Cannot read"),
        ("import-model p cut.safetensors", 2, "damaged"),
        ("import-model q p.safetensors", 2, "new name"),
    ]:
        assert expected_text in cli.run_failing(command, code), command
    assert graph.dump_contents() == before
