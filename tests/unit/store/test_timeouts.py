"""Every wait of the store ends, with an error that names what it waited for."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from hopvec.definition import Label
from hopvec.errors import NotReadyError, UnavailableError
from hopvec.store import indexes, transactions, trigger
from hopvec.store.database import Database
from hopvec.utils.progress import ignore_progress

EMBEDDING = SimpleNamespace(
    name="items", definition=SimpleNamespace(embedded_labels=(Label("Item", "id"),))
)


def build_index(monkeypatch, population_percents):
    """Build an index that reports each of `population_percents` in turn, and is then online."""
    states = [*(("POPULATING", percent) for percent in population_percents), ("ONLINE", 100)]
    results = [
        [indexes.Index("items_v1_Item", "VECTOR", "Item", "items_v1", state, percent, 8)]
        for state, percent in states
    ]
    monkeypatch.setattr(indexes, "list_indexes", Mock(side_effect=results))
    monkeypatch.setattr(indexes, "STALL_TIMEOUT_SECONDS", 0.15)
    progress = Mock()
    indexes.build_indexes(Mock(Database), EMBEDDING, 1, 8, progress)
    return progress


def test_index_build_outlasts_timeout_while_progressing(monkeypatch):
    progress = build_index(monkeypatch, [0, 0.1, 0.2, 0.3, 100])
    assert [call.args[1] for call in progress.call_args_list] == [0, 0, 0, 100, 100]


@pytest.mark.parametrize("population_percent", [40, 100])
def test_stalled_index_build_times_out(monkeypatch, population_percent):
    with pytest.raises(NotReadyError, match=r"items_v1 made no progress.*backfill items@1"):
        build_index(monkeypatch, [population_percent] * 20)


def test_trigger_change_is_repeated_until_visible(monkeypatch):
    monkeypatch.setattr(trigger, "_INITIAL_BACKOFF_SECONDS", 0.01)
    apply_change = Mock()
    trigger._apply_until_visible(
        "hopvec_items", apply_change, lambda: apply_change.call_count == 3, ignore_progress
    )
    assert apply_change.call_count == 3


def test_invisible_trigger_change_times_out(monkeypatch):
    monkeypatch.setattr(trigger, "TRIGGER_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(UnavailableError, match=r"after 0\.1 s .* reload 'hopvec_items'"):
        trigger._apply_until_visible("hopvec_items", Mock(), lambda: False, ignore_progress)


def test_blocked_schema_change_backs_off_exponentially(monkeypatch):
    attempt = Mock(side_effect=[transactions.LockTimeoutError(Mock())] * 7 + [None])
    monkeypatch.setattr(transactions, "_attempt_schema_change", attempt)
    transactions.run_schema_change(Mock(Database), "DROP INDEX example")
    assert [call.args[2] for call in attempt.call_args_list] == [0.25, 0.5, 1, 2, 4, 8, 16, 16]


def test_blocked_schema_change_times_out(monkeypatch):
    error = transactions.LockTimeoutError(Mock(get_description=lambda: "neo4j-transaction-7"))
    monkeypatch.setattr(transactions, "_attempt_schema_change", Mock(side_effect=error))
    monkeypatch.setattr(transactions, "COMMAND_TIMEOUT_SECONDS", 0)
    with pytest.raises(NotReadyError, match="waiting for neo4j-transaction-7"):
        transactions.run_schema_change(Mock(Database), "DROP INDEX example")
