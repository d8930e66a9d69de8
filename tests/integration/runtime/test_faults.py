"""Promises 2 and 3 on real processes. benchmarks/faults.py injects the same faults for longer."""

import pytest

from tests.support.chaos import INCREMENTAL_FAULTS, FaultInjector


def test_vectors_are_current_after_process_failures(servers, graph, client, workers):
    injector = FaultInjector(servers, graph, client, workers, seed=1, changes_per_fault=15)
    injector.run_round(INCREMENTAL_FAULTS)
    assert injector.max_recovery_seconds > 0  # the killed worker did hold a job
    assert client.status("w").failed == 0


@pytest.mark.slow
def test_vectors_are_current_after_missed_writes(servers, graph, client, workers):
    injector = FaultInjector(servers, graph, client, workers, seed=2, changes_per_fault=15)
    injector.run_round(["drop_trigger"])
    injector.run_round(["pause_trigger", "kill_backfill"])
    injector.run_round(["restart_neo4j"])
    assert client.status("w").failed == 0
