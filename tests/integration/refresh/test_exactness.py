"""Promises 1 and 2: a vector depends on the graph and the model alone, and follows every change."""

import pytest

from hopvec.operations import training_data
from hopvec.utils.progress import ignore_progress
from tests.support import synthetic_graph
from tests.support.assertions import assert_same_vectors, assert_vectors_current
from tests.support.in_process_worker import drain_queue

EXTERNAL_WRITES = [
    "REMOVE n.w_v1",
    "SET n.w_v1 = 'text'",
    "SET n.w_v1 = [x IN n.w_v1 | -x]",
    "SET n.w_v1 = [1.0], n.w_v1_stamp = 9000000000",
    "SET n.w_v1_stamp = 'text', n.w_v1_problem = 5, n.w_v1 = [1, 2]",
    "CREATE (copy:Any:U) SET copy = properties(n), copy.k = 'copy', copy.i = -1",
    "CREATE (copy:Any:X) SET copy = properties(n), copy.i = -1",
]


def recompute_all_vectors(graph, client):
    """Erase the vectors of `w`, backfill it, and return the new vectors by `i`."""
    graph.run_without_trigger("MATCH (n) REMOVE n.w_v1, n.w_v1_stamp, n.w_v1_problem")
    client.backfill("w", index=False)
    return graph.read_vectors("w_v1", "i")


def test_each_mutation_kind_is_refreshed(graph, client):
    synthetic_graph.create_embedding(graph, client, 120)
    generator, write_counts = synthetic_graph.MutationGenerator(120, seed=1), {}
    for kind in synthetic_graph.MUTATIONS:
        for _ in range(3):
            generator.apply_mutation(graph, kind)
        write_counts[kind] = drain_queue(client, "w")
        (result,) = client.verify("w")
        assert result.checked > 0 and result.wrong == 0, kind
    no_op_kinds = {"set unwatched", "link unwatched", "loop", "create and delete"}
    assert all(write_counts[kind] == 0 for kind in no_op_kinds)
    effective_count = sum(write_count > 0 for write_count in write_counts.values())
    assert effective_count >= len(write_counts) - len(no_op_kinds) - 3


@pytest.mark.core
@pytest.mark.slow
def test_worker_matches_full_recompute_after_random_mutations(graph, client, workers):
    synthetic_graph.create_embedding(graph, client, 400, method="auto", fanouts=None, index=True)
    workers.start()
    generator = synthetic_graph.MutationGenerator(400, seed=2)
    for _ in range(200):
        generator.apply_mutation(graph)
    client.wait_until_fresh("w")
    assert_same_vectors(graph.read_vectors("w_v1", "i"), recompute_all_vectors(graph, client))


@pytest.mark.slow
def test_accumulated_changes_are_refreshed(graph, client):
    synthetic_graph.create_embedding(graph, client, 300)
    generator = synthetic_graph.MutationGenerator(300, seed=3)
    for _ in range(4):
        for _ in range(15):
            generator.apply_mutation(graph)
        drain_queue(client, "w")
        assert_vectors_current(client, "w")


def test_multi_statement_transaction_is_refreshed(graph, client):
    synthetic_graph.create_embedding(graph, client, 100)
    generator = synthetic_graph.MutationGenerator(100, seed=4)
    for _ in range(8):
        with graph.driver.session() as session, session.begin_transaction() as transaction:
            for _ in range(8):
                transaction.run(*generator.draw_mutation()).consume()
        drain_queue(client, "w")
        assert_vectors_current(client, "w")


def test_vectors_are_independent_of_load_order(graph, client, tmp_path):
    synthetic_graph.create_embedding(graph, client, 200, method="auto", trigger=False)
    expected = graph.read_vectors("w_v1", "i")
    client.export_model("w", tmp_path / "w.safetensors")
    graph.reset_database()
    synthetic_graph.load_graph(graph, 200, shuffle_seed=9)
    client.create("w", **synthetic_graph.CREATE_OPTIONS, trigger=False)
    client.import_model("w", tmp_path / "w.safetensors", trigger=False)
    client.backfill("w", index=False)
    assert_same_vectors(graph.read_vectors("w_v1", "i"), expected)
    client.train("w", dim=16, fanouts=(3, 2))
    client.backfill("w", index=False)
    assert_same_vectors(graph.read_vectors("w_v2", "i"), expected)


@pytest.mark.core
def test_unwatched_changes_and_own_writes_queue_no_job(graph, client):
    synthetic_graph.create_embedding(graph, client)
    graph.run("MATCH (n:U) SET n.unwatched = 1, n:Other")
    graph.run("MATCH (n:X) SET n.x = 5, n.k = 'other'")
    graph.run("MATCH (a:U {i: 0}), (b:U {i: 1}), (x:X) CREATE (a)-[:T]->(b), (a)-[:R]->(x)")
    graph.run("MATCH ()-[r:R]->() SET r.unwatched = 1")
    graph.run("CREATE (:X {k: 'new', x: 1})")
    recompute_all_vectors(graph, client)
    assert graph.list_jobs() == []
    graph.run("MATCH (n:U {i: 0}) SET n.x = 9")
    assert drain_queue(client, "w") > 0
    assert graph.list_jobs() == []


def test_external_write_to_outputs_is_reverted(graph, client):
    synthetic_graph.create_embedding(graph, client)
    for clause in EXTERNAL_WRITES:
        graph.run(f"MATCH (n:U {{i: 7}}) {clause}")
        assert client.verify("w")[0].wrong == 1, clause
        drain_queue(client, "w")
        assert_vectors_current(client, "w")


def test_manual_job_refreshes_without_trigger(graph, client):
    synthetic_graph.create_embedding(graph, client, 150, trigger=False)
    assert graph.list_triggers() == {}
    generator = synthetic_graph.MutationGenerator(150, seed=5)
    list_touched_ids = "MATCH (n:Any) WHERE n.i IN [$a, $b, $node.i] OPTIONAL MATCH (n)--(m) "
    list_touched_ids += "RETURN collect(elementId(n)) + collect(elementId(m))"
    for _ in range(30):
        statement, parameters = generator.draw_mutation()
        ids_before = graph.fetch_value(list_touched_ids, **parameters)
        graph.run(statement, **parameters)
        nodes = ids_before + graph.fetch_value(list_touched_ids, **parameters)
        graph.run("CREATE (:HopvecJob {embedding: 'w', nodes: $nodes})", nodes=nodes)
        drain_queue(client, "w")
        assert client.verify("w")[0].wrong == 0, statement


def test_element_ids_serve_as_keys(graph, client):
    synthetic_graph.load_graph(graph, 80)
    client.create("w", ["U", "V"], features=["x", "colour"])
    client.train("w", method="untrained", dim=8, fanouts=(3, 2))
    client.backfill("w", index=False)
    generator = synthetic_graph.MutationGenerator(80, seed=6)
    for _ in range(40):
        generator.apply_mutation(graph)
        drain_queue(client, "w")
        assert_vectors_current(client, "w")


def test_featureless_vectors_follow_degree_changes(graph, client):
    synthetic_graph.load_graph(graph, 100)
    graph.run_without_trigger("MATCH (n) SET n = {i: n.i, k: n.k}")
    client.create("w", ["U"], keys=["k"], features=[])
    client.train("w", dim=8, fanouts=(3, 2))
    client.backfill("w", index=False)
    generator = synthetic_graph.MutationGenerator(100, seed=7)
    for kind in ["link", "unlink", "delete", "rekey", "unlabel", "label U"] * 6:
        generator.apply_mutation(graph, kind)
        drain_queue(client, "w")
        assert_vectors_current(client, "w")


def test_training_sample_is_connected_and_deterministic(graph, client, monkeypatch):
    monkeypatch.setattr(training_data, "MAX_NODE_COUNT", 200)
    training_graphs = []
    for shuffle_seed in (None, 5):
        graph.reset_database()
        synthetic_graph.load_graph(graph, 1500, shuffle_seed=shuffle_seed)
        definition = client.create("w", **synthetic_graph.CREATE_OPTIONS, trigger=False).definition
        sample = training_data.TrainingSample(client.db, definition, 0, ignore_progress)
        training_graphs.append(sample.read_training_graph(None, ignore_progress))
    first, second = training_graphs
    assert len(first.x) == 200
    assert len(first.neighbor_index) > 1.5 * 200  # 200 random nodes would have about 110
    for field_name in ("x", "indptr", "neighbor_index", "hashes"):
        assert (getattr(first, field_name) == getattr(second, field_name)).all()
