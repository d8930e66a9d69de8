"""Version comparison and the evaluation of privileges."""

from unittest.mock import Mock

import pytest

from hopvec.errors import ServerError, UnavailableError
from hopvec.store import search, server_info
from hopvec.store.database import Database

ADMIN_ACTIONS = [
    "access",
    "match",
    "write",
    "token",
    "index",
    "constraint",
    "transaction_management",
]


@pytest.fixture
def database():
    return Mock(Database)


@pytest.mark.parametrize(
    ("version", "is_supported"),
    [("5.26.30", False), ("5.27-aura", False), ("2026.05.0", False), ("2026.10.2", True)],
)
def test_server_versions_are_compared_as_numbers(version, is_supported):
    release = server_info.parse_release(version)
    assert (release >= search._MIN_IN_INDEX_FILTER_RELEASE) == is_supported


def test_server_below_minimum_version_is_rejected(database):
    database.fetch_row.return_value = {"version": "5.9.0", "edition": "community"}
    with pytest.raises(ServerError, match=r"Neo4j 5\.9\.0, and hopvec needs 5\.26 or later"):
        server_info.get_server_info(database)


@pytest.mark.parametrize(
    ("granted", "denied", "expected_missing"),
    [
        (ADMIN_ACTIONS, [], []),
        (["graph_actions", "database_actions"], [], ["SHOW"]),
        (["match"], [], ["WRITE", "NAME", "INDEX", "CONSTRAINT", "SHOW"]),
        (
            ["traverse", "read", "write", "token", "create_index", "constraint"],
            [],
            ["INDEX", "SHOW"],
        ),
        (ADMIN_ACTIONS, [("set_property", "NODE(*)")], ["WRITE"]),
        (ADMIN_ACTIONS, [("read", "NODE(Salary)")], []),
    ],
)
def test_missing_privileges_follow_grants_and_denials(granted, denied, expected_missing):
    privileges = [("GRANTED", action, "database") for action in granted]
    privileges += [("DENIED", action, segment) for action, segment in denied]
    missing = server_info.find_missing_privileges(privileges)
    assert [requirement.split()[0] for requirement in missing] == expected_missing


def test_find_privileges_returns_listed_privileges(database):
    row = {"access": "GRANTED", "action": "match", "segment": "NODE(*)"}
    database.run_system_query.return_value = [row]
    assert server_info.find_privileges(database) == [("GRANTED", "match", "NODE(*)")]


def test_find_privileges_returns_none_if_server_refuses(database):
    database.run_system_query.side_effect = ServerError("Unsupported administration command")
    assert server_info.find_privileges(database) is None


def test_find_privileges_raises_during_outage(database):
    database.run_system_query.side_effect = UnavailableError("Cannot reach Neo4j")
    with pytest.raises(UnavailableError):
        server_info.find_privileges(database)
