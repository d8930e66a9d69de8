"""Read-only diagnostics of everything that hopvec depends on."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Literal

lazy import torch

from hopvec.errors import HopvecError, InputError
from hopvec.operations.status import get_status
from hopvec.settings import Settings
from hopvec.store import (
    catalog,
    indexes,
    introspection,
    leftovers,
    server_info,
    trigger,
    worker_registry,
)
from hopvec.store.application_triggers import GUARD, list_application_triggers
from hopvec.store.catalog import EmbeddingRecord
from hopvec.store.database import Database
from hopvec.utils import broker
from hopvec.utils.network import redact_url
lazy from hopvec.nn.device import choose_device

CheckState = Literal["ok", "warning", "failed", "skipped"]
_CheckResults = Iterator[tuple[CheckState, str]]


@dataclass(frozen=True)
class Check:
    """One result of a diagnostic check.

    Attributes:
        name: The subject of the check. One check may have several results.
        state: The outcome.
        message: What was observed and, for a warning or a failure, the remediation.
    """

    name: str
    state: CheckState
    message: str


def run_checks(db: Database, settings: Settings, device: str) -> list[Check]:
    """Check Neo4j, the embeddings, the workers, Redis and the torch device `device`.

    Returns:
        The results. A `HopvecError` becomes a failed result, and the checks that need Neo4j are
        skipped if the check of Neo4j itself fails.
    """
    database_checks = _DatabaseChecks(db)
    results = list(_run_check("neo4j", database_checks.check_server))
    is_server_usable = results[0].state == "ok"
    dependent_checks = {
        "privileges": database_checks.check_privileges,
        "triggers": database_checks.check_triggers,
        "key indexes": database_checks.check_key_indexes,
        "embeddings": database_checks.check_embeddings,
        "workers": database_checks.check_workers,
    }
    for name, check in dependent_checks.items():
        if is_server_usable:
            results += _run_check(name, check)
        else:
            results.append(Check(name, "skipped", "This check needs Neo4j."))
    results += _run_check("redis", lambda: _check_redis(settings.redis_url))
    results += _run_check("device", lambda: _check_device(device))
    return results


def _run_check(name: str, check: Callable[[], _CheckResults]) -> Iterator[Check]:
    try:
        yield from (Check(name, state, message) for state, message in check())
    except HopvecError as error:
        yield Check(name, "failed", str(error))


@dataclass
class _DatabaseChecks:
    """The checks that query Neo4j, and the query results that they share."""

    db: Database

    @cached_property
    def _server(self) -> server_info.ServerInfo:
        return server_info.get_server_info(self.db)

    @cached_property
    def _embeddings(self) -> list[EmbeddingRecord]:
        return catalog.list_embeddings(self.db)

    def check_server(self) -> _CheckResults:
        server = self._server
        yield "ok", f"Neo4j {server.version} {server.edition}, database {self.db.name!r}."

    def check_privileges(self) -> _CheckResults:
        name = self.db.name
        if not server_info.is_writable(self.db):
            yield "failed", f"The database {name!r} is read-only. Use a writable database."
        elif self._server.edition == "community":
            yield "ok", "The database is writable, and this edition does not restrict users."
        else:
            yield from self._check_grants()

    def _check_grants(self) -> _CheckResults:
        privileges = server_info.find_privileges(self.db)
        if privileges is None:
            yield "skipped", "The server rejects SHOW USER PRIVILEGES, so they are unknown."
            return
        missing_privileges = server_info.find_missing_privileges(privileges)
        for privilege in missing_privileges:
            yield (
                "failed",
                f"The user lacks a privilege. As an administrator, GRANT {privilege} "
                f"`{self.db.name}` TO one of the user's roles, and revoke any DENY.",
            )
        if not missing_privileges:
            yield "ok", "The user has every privilege that hopvec needs."

    def check_triggers(self) -> _CheckResults:
        """Also checks a privilege: listing triggers needs the same one as installing them."""
        names_with_trigger = [
            embedding.name for embedding in self._embeddings if embedding.definition.trigger
        ]
        try:
            if are_available := trigger.are_triggers_available(self.db):
                for name in names_with_trigger or [""]:
                    trigger.check_trigger_installable(self.db, name)
        except HopvecError as error:
            yield "warning" if self._embeddings and not names_with_trigger else "failed", str(error)
            return
        if are_available:
            yield "ok", "APOC is installed, and its triggers are enabled."
        else:
            remediation = "Create a HopvecJob in each transaction that changes the graph."
            yield "warning", f"This server's APOC has no triggers, as on Aura. {remediation}"
        for application_trigger in list_application_triggers(self.db):
            if application_trigger.is_unguarded_writer:
                yield (
                    "warning",
                    f"The trigger {application_trigger.name!r} fires on hopvec's writes. "
                    f"Make this the first line of its statement: {GUARD}",
                )

    def check_key_indexes(self) -> _CheckResults:
        key_indexes = indexes.list_key_indexes(self.db)
        labels_by_key = {
            f"{label.name}.{label.key_name}": label
            for embedding in self._embeddings
            for label in embedding.definition.embedded_labels
            if label.key
        }
        for key, label in labels_by_key.items():
            if not (index := indexes.find_key_index(key_indexes, label)):
                yield (
                    "warning",
                    f"{key} has no index, so each search scans the label. "
                    f"To add one: {introspection.format_constraint_statement(label)}",
                )
            elif index.state == "FAILED":
                yield "failed", f"The index {index.name!r} failed. Drop it and create it again."
            else:
                yield "ok", f"{key} has an index, which is {index.state.lower()}."
        if not labels_by_key:
            yield "skipped", "No embedding has a key property."

    def check_embeddings(self) -> _CheckResults:
        names = [
            *catalog.list_names(self.db),
            *leftovers.find_leftover_names(self.db, scan_nodes=True),
        ]
        names_with_text_model = {
            embedding.name
            for embedding in self._embeddings
            for label in embedding.definition.labels
            if any(feature.model for feature in label.inputs)
        }
        for name in names:
            try:
                status = get_status(self.db, name)
                error_messages = status.faults
                yield from (("warning", f"{name}: {notice}") for notice in status.notices)
            except InputError as error:  # it is stored in a newer format
                error_messages = [str(error)]
            if name in names_with_text_model and not _has_text_extra():
                error_messages.append("It uses a text model. Run: pip install 'hopvec[text]'")
            for message in error_messages:
                yield "failed", f"{name}: {message}"
            if not error_messages:
                yield "ok", f"{name} is healthy."
        if not names:
            yield "skipped", "There is no embedding yet. Create one with `hopvec create`."

    def check_workers(self) -> _CheckResults:
        if workers := worker_registry.list_workers(self.db):
            yield "ok", ", ".join(worker.get_description() for worker in workers)
        elif any(embedding.live for embedding in self._embeddings):
            yield "failed", "None is running, so vectors are going stale. Start `hopvec worker`."
        else:
            yield "skipped", "None is running, and none is needed before the first backfill."


def _has_text_extra() -> bool:
    return find_spec("sentence_transformers") is not None


def _check_redis(url: str) -> _CheckResults:
    broker.check_broker(url)
    yield "ok", f"Redis responds at {redact_url(url)}."


def _check_device(name: str) -> _CheckResults:
    device, prefix = choose_device(name), f"torch {torch.__version__} computes on"
    if device.type == "cuda":
        try:
            (torch.ones(2, 2, device=device) @ torch.ones(2, 2, device=device)).cpu()
        except RuntimeError as error:
            remediation = "Install a build of torch that supports this GPU, or use `device='cpu'`."
            yield "failed", f"{device} cannot compute ({str(error).splitlines()[0]}). {remediation}"
        else:
            yield "ok", f"{prefix} {device} ({torch.cuda.get_device_name(device)})."
    elif name == "auto" and shutil.which("nvidia-smi"):
        remediation = "To use the GPU, install a CUDA build of torch that supports its driver."
        yield "warning", f"nvidia-smi is installed, but {prefix} the CPU. {remediation}"
    else:
        yield "ok", f"{prefix} the CPU."
