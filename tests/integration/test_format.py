"""A database and a model file from a release work unchanged, and a later format is refused.

tests/formats/record.py describes the fixtures. Release 0.3.0 recorded those of format 1.
"""

import gzip
import json
from importlib.util import find_spec

import pytest

from hopvec.store import catalog
from tests.formats import jobs
from tests.formats.dump import FIXTURE_DIRECTORY, read_fixture, restore_database
from tests.support import synthetic_graph
from tests.support.assertions import (
    MAX_COSINE_DISTANCE,
    assert_same_vectors,
    assert_vectors_current,
    compute_cosine_distance,
)
from tests.support.in_process_worker import drain_queue
from tests.support.polling import wait_until

RELEASED_FORMATS = [1]
EMBEDDING_NAMES = ["encoders", "featureless", "jobs", "methods", "rescanned"]


def list_records(fixture, label):
    return [properties for _, labels, properties in fixture["nodes"] if labels == [label]]


def find_stale_cases(graph, fixture, name):
    """Return the job cases in which a vector differs from the one that the release computed."""
    vectors, expected = graph.read_vectors(f"{name}_v1", "k"), fixture["refreshed_vectors"][name]
    return {
        key.rpartition(" ")[0]
        for key, expected_vector in expected.items()
        if key not in vectors
        or compute_cosine_distance(vectors[key], expected_vector) >= MAX_COSINE_DISTANCE
    }


def assert_models_load(client, fixture):
    for name in ("encoders", "methods", "featureless"):
        assert_vectors_current(client, name)
    for name in EMBEDDING_NAMES:
        expected_reports = {
            model["version"]: json.loads(model["report"])
            for model in list_records(fixture, "HopvecModel")
            if model["embedding"] == name
        }
        versions = client.versions(name)
        assert {version.version: version.report for version in versions} == expected_reports
        assert {version.state for version in versions} <= {"live", "active"}


def assert_same_neighbors(client, fixture):
    for arguments, expected_hits in fixture["searches"]:
        hits = client.similar("encoders", **arguments)
        assert [[hit.label, hit.key] for hit in hits] == [hit[:2] for hit in expected_hits]
        expected_scores = [score for _, _, score in expected_hits]
        assert [hit.score for hit in hits] == pytest.approx(expected_scores, abs=1e-5)


def assert_model_file_imports(graph, client, format_number, path):
    compressed_path = FIXTURE_DIRECTORY / f"format_{format_number}_model.safetensors.gz"
    path.write_bytes(gzip.decompress(compressed_path.read_bytes()))
    assert client.import_model("imported", path, trigger=False).version == 1
    assert client.backfill("imported", index=False).set_aside == 1
    expected_vectors = graph.read_vectors("encoders_v1", "k")
    assert_same_vectors(graph.read_vectors("imported_v1", "k"), expected_vectors)


def assert_each_refresh_job_runs(graph, client, fixture):
    """No maintenance runs here, so no full recompute can hide a lost job."""
    for name in ("jobs", "rescanned"):
        assert find_stale_cases(graph, fixture, name) == {*jobs.OPEN_CASES, *jobs.FAILED_CASES}
    assert drain_queue(client, "jobs") > 0
    assert find_stale_cases(graph, fixture, "jobs") == set(jobs.FAILED_CASES)
    assert jobs.FAILURE_REASON in client.status("jobs").reasons

    failed_count = len(jobs.FAILED_CASES) + 1  # and the malformed job, which fails again
    assert client.retry("jobs") == failed_count
    drain_queue(client, "jobs")
    assert client.retry("jobs", discard=True) == 1
    drain_queue(client, "rescanned")
    for name in ("jobs", "rescanned"):
        assert find_stale_cases(graph, fixture, name) == set()
        assert_vectors_current(client, name)

    graph.run(jobs.SET_PROPERTY, case=jobs.UNCHANGED_CASE)  # under the release's own trigger
    assert drain_queue(client, "jobs") > 0
    assert_vectors_current(client, "jobs")


def assert_worker_trains_and_migrates(graph, client, workers):
    workers.start()
    wait_until(lambda: all(job["kind"] != "train" for job in graph.list_jobs()))
    _, trained = client.versions("rescanned")
    options = jobs.TRAIN_OPTIONS
    assert (trained.dim, trained.report["method"]) == (options["dim"], options["method"])
    request_id = "MATCH (m:HopvecModel {embedding: 'rescanned', version: 2}) RETURN m.ticket"
    assert graph.fetch_value(request_id) == jobs.TRAIN_REQUEST_ID

    formats = "MATCH (e:HopvecEmbedding) RETURN collect(DISTINCT e.format)"
    wait_until(lambda: graph.fetch_value(formats) == [catalog.FORMAT])
    wait_until(lambda: client.status("jobs").trigger == "running")
    graph.run(jobs.SET_PROPERTY, case=jobs.UNCHANGED_CASE)
    client.wait_until_fresh("jobs")
    assert_vectors_current(client, "jobs")

    model_count = "MATCH (m:HopvecModel) RETURN count(m)"
    expected_count = graph.fetch_value(model_count)
    graph.run("MATCH (n) WHERE NOT (n)--() DELETE n")
    assert graph.fetch_value(model_count) == expected_count
    assert set(client.names()) >= set(EMBEDDING_NAMES)


@pytest.mark.parametrize("format_number", RELEASED_FORMATS)
def test_released_database_works_unchanged(graph, client, workers, tmp_path, format_number):
    """The steps share one restore, because compiling their statements is most of the time."""
    fixture = read_fixture(f"format_{format_number}_complete")
    restore_database(graph, fixture)
    assert_models_load(client, fixture)
    assert_same_neighbors(client, fixture)
    assert_each_refresh_job_runs(graph, client, fixture)
    assert_model_file_imports(graph, client, format_number, tmp_path / "model.safetensors")
    assert_worker_trains_and_migrates(graph, client, workers)
    assert_same_neighbors(client, fixture)


def test_format_1_synthetic_graph_is_refreshed_and_retrained(graph, client):
    """In this fixture, the changes overlap on a graph with hubs and several labels."""
    restore_database(graph, read_fixture("format_1"))
    results = client.verify("m")
    assert len(results) >= 10
    assert [result.wrong for result in results] == [0] * len(results)
    assert 0 < client.verify("w")[0].wrong <= drain_queue(client, "w")
    assert_vectors_current(client, "w")

    assert client.create("w", **synthetic_graph.CREATE_OPTIONS).outcome == "unchanged"
    client.backfill("w")
    drain_queue(client, "w")
    assert client.retrain("w", if_drifted=True).outcome == "not_drifted"
    result = client.retrain("w")
    assert (result.outcome, result.version) == ("activated", 2)
    assert_vectors_current(client, "w")


@pytest.mark.skipif(not find_spec("sentence_transformers"), reason="no text extra is installed")
@pytest.mark.parametrize("format_number", RELEASED_FORMATS)
def test_released_sentence_transformer_gives_same_vectors(graph, client, format_number):
    restore_database(graph, read_fixture(f"format_{format_number}_text"))
    assert_vectors_current(client, "text")


def test_later_format_is_refused_and_keeps_jobs(graph, client, cli, workers):
    synthetic_graph.create_embedding(graph, client)
    graph.run("MATCH (n:U {i: 0}) SET n.x = 4")
    graph.run("MATCH (m:HopvecModel) SET m.format = 99")
    assert "format 99" in cli.run_failing("verify w", 2)
    worker = workers.launch("--once")
    assert worker.wait(60) == 2
    assert "Upgrade hopvec" in workers.read_log(worker)
    assert [job.get("attempts") for job in graph.list_jobs()] == [None]
    graph.run("MATCH (e:HopvecEmbedding) SET e.format = 99")
    for command in ("status", "similar w k0", "backfill w", "drop w --yes"):
        assert "Upgrade hopvec" in cli.run_failing(command, 2)
