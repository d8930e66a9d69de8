"""Changes that affect much of the graph are planned and embedded from one snapshot."""

from dataclasses import replace

import pytest

from hopvec.store import job_queue
from hopvec_cypher.enums import JobType
from tests.support import stepper, synthetic_graph
from tests.support.assertions import assert_vectors_current
from tests.support.in_process_worker import drain_queue
from tests.support.stepper import SNAPSHOT_POLICY, claim_jobs, run_claim

DEBOUNCED_POLICY = replace(SNAPSHOT_POLICY, debounce_ms_per_node=1000)


def queue_snapshot_job(graph, client, i=0, policy=SNAPSHOT_POLICY):
    graph.run("MATCH (n:U {i: $i}) SET n.x = 0.25 - coalesce(n.x, 0)", i=i)
    run_claim(client.db, claim_jobs(client, "w"), policy)


def list_job_types(properties):
    return [JobType(job["kind"]) for job in properties]


def is_any_job_due(client):
    (backlog,) = job_queue.get_backlog(client.db)
    return backlog.is_due


def test_snapshot_refresh_is_exact_for_each_mutation(graph, client):
    synthetic_graph.create_embedding(graph, client, 120)
    generator, snapshot_count = synthetic_graph.MutationGenerator(120, seed=11), 0
    for kind in synthetic_graph.MUTATIONS:
        generator.apply_mutation(graph, kind)
        while claim := claim_jobs(client, "w"):
            snapshot_count += claim.job_type == JobType.SNAPSHOT
            run_claim(client.db, claim, SNAPSHOT_POLICY)
        assert client.verify("w")[0].wrong == 0, kind
    assert snapshot_count > len(synthetic_graph.MUTATIONS) / 2


@pytest.mark.core
def test_snapshot_refresh_skips_unaffected_nodes(graph, client):
    synthetic_graph.create_embedding(graph, client, 6000, fanouts=(5, 5))
    token = job_queue.next_fencing_token(client.db, client.get_embedding("w")).fencing_token
    graph.run("MATCH (n:U) WHERE n.i % 15 = 0 SET n.x = n.i / 1000.0")
    run_claim(client.db, claim_jobs(client, "w"))
    assert list_job_types(graph.list_jobs()) == [JobType.SNAPSHOT]
    changed_count = drain_queue(client, "w")
    ((dirty_count, vector_count),) = graph.run(
        "MATCH (n:Any) RETURN sum(toInteger(n.w_v1_stamp > $token)), count(n.w_v1)", token=token
    )
    assert 1000 < changed_count <= dirty_count < min(1.1 * changed_count, 0.8 * vector_count)
    assert_vectors_current(client, "w")


def test_snapshot_jobs_run_serially_and_coalesce(graph, client):
    synthetic_graph.create_embedding(graph, client)
    queue_snapshot_job(graph, client)
    first_claim = claim_jobs(client, "w")
    for i in (1, 2, 7):
        queue_snapshot_job(graph, client, i)
    assert claim_jobs(client, "w") is None
    assert not is_any_job_due(client)
    run_claim(client.db, first_claim)
    second_claim = claim_jobs(client, "w")
    assert list_job_types(second_claim.properties) == [JobType.SNAPSHOT] * 3
    run_claim(client.db, second_claim)
    assert graph.list_jobs() == []
    assert_vectors_current(client, "w")


def test_snapshot_job_waits_until_earlier_changes_are_planned(graph, client):
    synthetic_graph.create_embedding(graph, client)
    graph.run("MATCH (n:U {i: 7}) SET n.x = 2.5")
    earlier_claim = claim_jobs(client, "w")
    queue_snapshot_job(graph, client)
    assert claim_jobs(client, "w") is None
    assert not is_any_job_due(client)
    run_claim(client.db, earlier_claim, SNAPSHOT_POLICY)
    assert is_any_job_due(client)
    assert list_job_types(claim_jobs(client, "w").properties) == [JobType.SNAPSHOT] * 2


def test_small_change_joins_pending_snapshot_job(graph, client):
    synthetic_graph.create_embedding(graph, client)
    queue_snapshot_job(graph, client, policy=DEBOUNCED_POLICY)
    graph.run("MATCH (n:U {i: 7}) SET n.x = 2.5")
    assert run_claim(client.db, claim_jobs(client, "w")) == 0
    graph.run_without_trigger("MATCH (j:HopvecJob) SET j.until = 0")
    snapshot_claim = claim_jobs(client, "w")
    assert list_job_types(snapshot_claim.properties) == [JobType.SNAPSHOT] * 2
    graph.run("MATCH (n:U {i: 8}) SET n.x = 2.5")  # too late to join
    assert run_claim(client.db, claim_jobs(client, "w")) > 0
    run_claim(client.db, snapshot_claim)
    assert_vectors_current(client, "w")


@pytest.mark.parametrize(("age_ms", "is_due"), [(0, False), (100_000, True)])
def test_snapshot_job_is_debounced_only_for_recent_changes(graph, client, age_ms, is_due):
    synthetic_graph.create_embedding(graph, client)
    graph.run("MATCH (n:U {i: 7}) SET n.x = 2.5")
    graph.run_without_trigger("MATCH (j:HopvecJob) SET j.at = j.at - $age", age=age_ms)
    run_claim(client.db, claim_jobs(client, "w"), DEBOUNCED_POLICY)
    assert (claim_jobs(client, "w") is not None) == is_due


@pytest.mark.parametrize(
    ("traversal_limit", "successor_type"), [(2000, JobType.EMBED), (1, JobType.RECOMPUTE)]
)
def test_snapshot_job_is_replaced_after_repeated_lease_expiry(
    graph, client, traversal_limit, successor_type
):
    synthetic_graph.create_embedding(graph, client)
    queue_snapshot_job(graph, client)
    for _ in range(2):
        assert claim_jobs(client, "w").job_type == JobType.SNAPSHOT
        graph.run_without_trigger("MATCH (j:HopvecJob) SET j.until = 0")
    policy = replace(SNAPSHOT_POLICY, min_traversal_node_count=traversal_limit)
    run_claim(client.db, claim_jobs(client, "w"), policy)
    assert list_job_types(graph.list_jobs()) == [successor_type]
    drain_queue(client, "w")
    assert_vectors_current(client, "w")


@pytest.mark.parametrize("step_count", range(1, 7))
def test_changes_at_each_step_of_snapshot_refresh_end_exact(graph, client, step_count):
    synthetic_graph.create_embedding(graph, client, 40)
    queue_snapshot_job(graph, client)
    task = stepper.start_refresh(graph, client, "w")
    task.step(step_count)
    generator = synthetic_graph.MutationGenerator(40, step_count)
    for kind in ("rekey", "link", "set", "delete", "unlabel", "create linked", "swap keys"):
        generator.apply_mutation(graph, kind)
        while claim := claim_jobs(client, "w"):
            run_claim(client.db, claim)
    task.finish()
    drain_queue(client, "w")
    assert_vectors_current(client, "w")
