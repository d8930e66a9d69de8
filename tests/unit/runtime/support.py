"""Test doubles for the worker's loops."""

from unittest.mock import create_autospec

import msgspec

from hopvec.definition import Definition, Label
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.job_queue import Claim, WriteContext


class FakeClock:
    def __init__(self):
        self.seconds = 1000.0

    def __call__(self):
        return self.seconds


def create_mock(cls):
    """Return a mock instance that rejects calls which do not match the signatures of `cls`."""
    return create_autospec(cls, instance=True)


def create_embedding(name="items", *, live=(1,), trigger=True):
    definition = Definition(name, (Label("Item", "id"),), trigger=trigger)
    return EmbeddingRecord(name, f"{name}-uid", msgspec.json.encode(definition).decode(), "", live)


def create_claim(embedding, job_ids=(1,), job_type="change"):
    jobs = [{"id": job_id, "kind": job_type, "attempts": 1} for job_id in job_ids]
    return Claim(WriteContext(embedding, 1, embedding.live), f"lease-{job_ids[0]}", jobs)
