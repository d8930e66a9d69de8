"""The planner and the embedder against full recomputation, under forced races."""

import os
from functools import partial

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from hopvec.store import job_queue
from tests.support import stepper, synthetic_graph
from tests.support.assertions import assert_vectors_current
from tests.support.in_process_worker import drain_queue
from tests.support.polling import wait_until

NODE_COUNT = 14
COUNT_WRITTEN_NODES = "MATCH (n) WHERE n.w_v1_stamp >= $token RETURN count(n)"
REKEY = "MATCH (b:U {i: $i}) SET b.k = 'moved' + $i"


def get_fencing_token(client):
    return job_queue.next_fencing_token(client.db, client.get_embedding("w")).fencing_token


@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    "policy", [stepper.DEFAULT_POLICY, stepper.SNAPSHOT_POLICY], ids=["on_demand", "snapshot"]
)
def test_any_interleaving_ends_exact(graph, client, policy):
    synthetic_graph.create_embedding(graph, client, 60, fanouts=(2, 2))

    class Interleavings(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.tasks = []

        @initialize(seed=st.integers(0, 50))
        def load_graph(self, seed):
            graph.run_without_trigger("MATCH (n) WHERE n:Any OR n:HopvecJob DETACH DELETE n")
            synthetic_graph.load_graph(graph, NODE_COUNT, seed=seed)
            stepper.start_backfill(graph, client, "w").finish()
            self.generator = synthetic_graph.MutationGenerator(NODE_COUNT, seed)

        @rule(
            kinds=st.lists(st.sampled_from(list(synthetic_graph.MUTATIONS)), min_size=1, max_size=3)
        )
        def apply_mutations(self, kinds):
            for kind in kinds:
                self.generator.apply_mutation(graph, kind)

        @rule(
            start=st.sampled_from(
                [partial(stepper.start_refresh, policy=policy)] * 4
                + [stepper.start_new_node_refresh, stepper.start_backfill]
            ),
            steps=st.integers(0, 9),
        )
        def start_task(self, start, steps):
            if task := start(graph, client, "w"):
                task.step(steps)
                self.tasks.append(task)

        @precondition(lambda self: self.tasks)
        @rule(task_index=st.integers(0, 9), steps=st.integers(1, 6))
        def advance_task(self, task_index, steps):
            self.tasks[task_index % len(self.tasks)].step(steps)
            self.tasks = [task for task in self.tasks if task.next_statement]

        @precondition(lambda self: self.tasks)
        @rule(task_index=st.integers(0, 9), crash=st.booleans())
        def crash_or_stall(self, task_index, crash):
            if crash:
                self.tasks.pop(task_index % len(self.tasks)).kill()
            stepper.expire_leases(graph)

        def teardown(self):
            # The oldest task resumes last, which is the worst order for the fencing token.
            while self.tasks:
                self.tasks.pop().finish()
            stepper.expire_leases(graph)
            drain_queue(client, "w", policy)
            assert_vectors_current(client, "w")

    examples = int(os.getenv("HOPVEC_TEST_RACES", "8"))
    run_state_machine_as_test(
        Interleavings, settings=settings(max_examples=examples, stateful_step_count=20)
    )


@pytest.mark.slow
def test_planner_marks_few_unchanged_nodes(graph, client):
    synthetic_graph.create_embedding(graph, client, 1500, fanouts=(5, 3))
    generator, dirty_count, changed_count = synthetic_graph.MutationGenerator(1500, seed=8), 0, 0
    for _ in range(30):
        token = get_fencing_token(client)
        generator.apply_mutation(graph)
        changed_count += drain_queue(client, "w")
        dirty_count += graph.fetch_value(COUNT_WRITTEN_NODES, token=token)
    assert 30 < changed_count <= dirty_count * 1.1 < 2.5 * changed_count
    assert dirty_count < 30 * 1500 / 20


def test_new_neighbor_of_hub_rarely_refreshes_hub(graph, client):
    synthetic_graph.create_embedding(graph, client, 60)
    link = "MATCH (hub:U {i: 0}) UNWIND $keys AS key CREATE (hub)-[:R]->(:U {k: 'spoke' + key})"
    graph.run(link, keys=list(range(600)))
    drain_queue(client, "w")
    written_counts = []
    for key in range(600, 612):
        token = get_fencing_token(client)
        graph.run(link, keys=[key])
        drain_queue(client, "w")
        written_counts.append(graph.fetch_value(COUNT_WRITTEN_NODES, token=token))
    assert written_counts.count(1) >= 10
    assert_vectors_current(client, "w")


def test_late_task_does_not_overwrite_newer_vector(graph, client):
    synthetic_graph.create_embedding(graph, client)
    graph.run("MATCH (n:U {i: 7}) SET n.x = 2.5")
    late_task = stepper.start_refresh(graph, client, "w")
    late_task.run_until_write()
    graph.run("MATCH (n:U {i: 7}) SET n.x = -2.5")
    stepper.start_refresh(graph, client, "w").finish()
    late_task.finish()
    assert_vectors_current(client, "w")


def test_unchanged_vector_advances_fencing_token(graph, client):
    synthetic_graph.create_embedding(graph, client)
    original = graph.fetch_value("MATCH (n:U {i: 7}) RETURN n.x")
    graph.run("MATCH (n:U {i: 7}) SET n.x = 2.5")
    late_task = stepper.start_refresh(graph, client, "w")
    late_task.run_until_write()
    graph.run("MATCH (n:U {i: 7}) SET n.x = $x", x=original)
    stepper.start_refresh(graph, client, "w").finish()  # changes no vector
    late_task.finish()
    assert_vectors_current(client, "w")


def test_write_skips_node_with_different_key(graph, client):
    synthetic_graph.create_embedding(graph, client)
    graph.run("MATCH (n:U {i: 7}) SET n.x = 2.5")
    late_task = stepper.start_refresh(graph, client, "w")
    late_task.run_until_write()
    # To the task, this is the same as another node that reuses the id.
    graph.run_without_trigger("MATCH (n:U {i: 7}) SET n = {i: 7, k: 'someone else'}")
    late_task.finish()
    assert graph.fetch_value("MATCH (n:U {i: 7}) RETURN n.w_v1") is None


def test_jobs_with_reused_node_ids_end_exact(graph, client):
    synthetic_graph.create_embedding(graph, client, 80)
    list_ids = "MATCH (n:Any) RETURN collect(id(n))"
    initial_ids = set(graph.fetch_value(list_ids))
    graph.run("MATCH (n:Any) WHERE n.i % 2 = 1 DETACH DELETE n")
    freed_ids = list(initial_ids - set(graph.fetch_value(list_ids)))

    def reuse_ids():  # while the job of the deletion is still queued
        graph.run_without_trigger("UNWIND range(1, 2000) AS i CREATE (:Filler)")
        return graph.fetch_value(
            "MATCH (n:Filler) WHERE id(n) IN $ids RETURN count(n)", ids=freed_ids
        )

    wait_until(reuse_ids)
    graph.run_without_trigger("MATCH (n:Filler) WHERE NOT id(n) IN $ids DELETE n", ids=freed_ids)
    graph.run(
        "MATCH (n:Filler), (hub:U {i: 0}) SET n:Any:U, n.k = elementId(n) CREATE (n)-[:R]->(hub)"
    )
    drain_queue(client, "w")
    assert_vectors_current(client, "w")


@pytest.mark.parametrize("move", ["SET b.k = 'moved'", "REMOVE b:U SET b:V", "DETACH DELETE b"])
def test_deleted_relationship_is_planned_with_former_key(graph, client, move):
    """Each neighbor leaves the hub's sample, and then can no longer be looked up."""
    synthetic_graph.create_embedding(graph, client)
    neighbors = graph.fetch_value("MATCH (:U {i: 0})-[:R|S]-(b:U) RETURN collect(DISTINCT b.i)")
    for i in set(neighbors) - {0}:
        graph.run("MATCH (:U {i: 0})-[r]-(:U {i: $i}) DELETE r", i=i)
        graph.run(f"MATCH (b:U {{i: $i}}) {move}", i=i)
        drain_queue(client, "w")
        assert_vectors_current(client, "w")


def test_rekey_that_commits_during_refresh_ends_exact(graph, client):
    synthetic_graph.create_embedding(graph, client)
    for i in (1, 2, 7, 8, 9, 14, 15, 16):
        with graph.hold_transaction(REKEY, i=i):
            graph.run("MATCH (a:U {i: 21}) SET a.x = $i", i=i)
            task = stepper.start_refresh(graph, client, "w")
            task.run_until_write()
        task.finish()
        drain_queue(client, "w")
        assert_vectors_current(client, "w")


def test_rekey_that_overlaps_creation_of_relationship_ends_exact(graph, client):
    """Two commits overlap, so that neither trigger sees the other transaction's change."""
    synthetic_graph.create_embedding(graph, client)
    link = "MATCH (a:U {i: 0}), (b:U {i: $i}) CREATE (a)-[:R {overlap: $i}]->(b)"
    for i in (1, 2, 7, 8, 9, 14, 15, 16):
        graph.run(link, i=i)  # its job has the former key
        graph.run_without_trigger("MATCH ()-[r {overlap: $i}]->() DELETE r", i=i)
        graph.run(REKEY, i=i)  # its job lacks the new relationship
        graph.run_without_trigger(link, i=i)
        assert len(graph.list_jobs()) == 2
        drain_queue(client, "w")
        assert_vectors_current(client, "w")


@pytest.mark.parametrize("steps", range(1, 9))
def test_changes_at_each_step_of_backfill_end_exact(graph, client, steps):
    synthetic_graph.create_embedding(graph, client, 40)
    task = stepper.start_backfill(graph, client, "w")
    task.step(steps)
    generator = synthetic_graph.MutationGenerator(40, steps)
    for kind in ("rekey", "link", "set", "delete", "unlabel", "create linked"):
        generator.apply_mutation(graph, kind)
        drain_queue(client, "w")
    task.finish()
    drain_queue(client, "w")
    assert_vectors_current(client, "w")
