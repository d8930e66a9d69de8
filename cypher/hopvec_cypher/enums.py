"""The values that `HopvecJob` nodes store. Templates print them as string literals."""

from enum import StrEnum


class JobType(StrEnum):
    """The stored `kind` of a job. store/jobs.py has the fields of each."""

    CHANGE = "change"  # refresh what some changes affect, reading samples on demand
    SNAPSHOT = "sweep"  # the same, from one snapshot of all relationships
    EMBED = "embed"  # refresh the given nodes
    RECOMPUTE = "rescan"  # refresh every node
    TRAIN = "train"


class JobState(StrEnum):
    """The stored `state` of a job. docs/how-it-works.md has the state diagram."""

    NEW = "new"  # also a job without a state
    WAITING = "waiting"
    RUNNING = "running"
    FAILED = "failed"  # dead-lettered


class QueueName(StrEnum):
    """The Celery queue whose workers run a job."""

    REFRESH = "refresh"
    BACKFILL = "backfill"
    TRAIN = "train"
