"""Translation of the driver's errors."""

from unittest.mock import MagicMock

import pytest
from neo4j.exceptions import Neo4jError

from hopvec.errors import ServerError, UnavailableError
from hopvec.settings import Settings
from hopvec.store.database import Database, MissingIndexError, TriggersDisabledError

PROCEDURE_FAILED = "Neo.ClientError.Procedure.ProcedureCallFailed"


def create_database(code, message):
    """Return a database whose first statement fails with `code`, and whose second succeeds."""
    driver = MagicMock()
    error = Neo4jError._hydrate_neo4j(code=code, message=message)
    driver.session.return_value.__enter__.return_value.run.side_effect = [error, ["row"]]
    return Database(Settings(), driver)


@pytest.mark.parametrize(
    ("code", "message", "expected_type"),
    [
        (PROCEDURE_FAILED, "There is no such vector schema index: w_v1_U", MissingIndexError),
        (PROCEDURE_FAILED, "Triggers have not been enabled.", TriggersDisabledError),
        (PROCEDURE_FAILED, "Failed to invoke procedure", ServerError),
        ("Neo.ClientError.Security.Forbidden", "Write is not allowed.", ServerError),
        ("Neo.ClientError.Transaction.Terminated", "Terminated", UnavailableError),
        ("Neo.TransientError.General.DatabaseUnavailable", "Unavailable", UnavailableError),
        ("Neo.TransientError.General.MemoryPoolOutOfMemoryError", "Out of memory", ServerError),
    ],
)
def test_server_error_is_translated(code, message, expected_type):
    with pytest.raises(ServerError, match=message) as raised:
        create_database(code, message).run("RETURN 1")
    assert raised.type is expected_type


def test_deadlock_is_retried():
    database = create_database("Neo.TransientError.Transaction.DeadlockDetected", "Deadlock")
    assert database.run("RETURN 1") == ["row"]
