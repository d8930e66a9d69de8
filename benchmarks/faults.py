"""Run the chaos test with many more faults and changes than the test suite does.

python -m benchmarks.faults --faults 100 --changes 20000
"""

from collections import Counter
from random import Random

import click

from benchmarks.environment import open_environment
from tests.support.chaos import INCREMENTAL_FAULTS, RECOMPUTING_FAULTS, FaultInjector

_RECOMPUTE_ROUND_PROBABILITY = 0.5


@click.command()
@click.option("--faults", "min_fault_count", default=100, show_default=True)
@click.option("--changes", "min_change_count", default=20_000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(min_fault_count: int, min_change_count: int, seed: int) -> None:
    """Verify every vector after each round of faults. A mismatch ends the run with an error."""
    random, fault_counts = Random(seed), Counter[str]()
    with open_environment() as environment:
        injector = FaultInjector(
            environment.servers,
            environment.graph,
            environment.client,
            environment.workers,
            seed,
            min_change_count // min_fault_count,
        )
        while injector.fault_count < min_fault_count or injector.change_count < min_change_count:
            faults = _draw_faults(random)
            injector.run_round(faults)
            fault_counts.update(faults)
            print(
                f"{injector.fault_count} faults, {injector.change_count:,} changes: verified",
                flush=True,
            )
    print(", ".join(f"{fault} {count}" for fault, count in fault_counts.most_common()))
    print(f"Longest time to reassign a killed worker's job: {injector.max_recovery_seconds:.1f} s")


def _draw_faults(random: Random) -> list[str]:
    """Return a round's faults: each worker and Redis fault, and two more of the Redis faults.

    Some rounds end with two faults that cause a full recompute.
    """
    redis_faults = [fault for fault in INCREMENTAL_FAULTS if "redis" in fault]
    faults = random.sample(INCREMENTAL_FAULTS, len(INCREMENTAL_FAULTS)) + random.choices(
        redis_faults, k=2
    )
    if random.random() < _RECOMPUTE_ROUND_PROBABILITY:
        faults += random.sample(RECOMPUTING_FAULTS, 2)
    return faults


if __name__ == "__main__":
    main()
