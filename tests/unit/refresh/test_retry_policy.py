"""The splitting of failed jobs."""

from hypothesis import given
from hypothesis import strategies as st

from hopvec.refresh.policy import RefreshPolicy
from hopvec.refresh.retry_policy import split_job
from hopvec.store.job_queue import Claim
from hopvec.store.jobs import NODES_PER_JOB, EmbedJob, encode_jobs
from hopvec_cypher.enums import QueueName


@given(node_count=st.integers(1, 5000), queue=st.sampled_from(QueueName), data=st.data())
def test_failing_node_is_isolated_before_attempts_run_out(node_count, queue, data):
    policy, failing_id = RefreshPolicy(), data.draw(st.integers(0, node_count - 1))
    job = EmbedJob(3, list(range(node_count)), queue, attempts=0)
    while True:
        (properties,) = encode_jobs([job])
        claim = Claim(None, "lease", [properties | {"attempts": job.attempts + 1}])
        if not (parts := split_job(claim, policy)):
            break
        assert [node_id for part in parts for node_id in part.node_ids] == job.node_ids
        assert all((part.version, part.queue) == (3, queue) for part in parts)
        assert max(len(part.node_ids) for part in parts) <= NODES_PER_JOB
        (job,) = [part for part in parts if failing_id in part.node_ids]
    assert job.node_ids == [failing_id]
    assert job.attempts < policy.max_attempts
