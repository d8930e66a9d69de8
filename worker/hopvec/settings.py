"""The connection settings for Neo4j and Redis."""

import io
import os
import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Self

from dotenv.parser import parse_stream

from hopvec.errors import InputError

# The environment variable of each field of `Settings`.
VARIABLES = {
    "uri": "NEO4J_URI",
    "username": "NEO4J_USERNAME",
    "password": "NEO4J_PASSWORD",
    "database": "NEO4J_DATABASE",
    "redis_url": "HOPVEC_REDIS_URL",
}
_MIN_MISSPELLING_SIMILARITY = 0.8


@dataclass(frozen=True)
class Settings:
    """The addresses and credentials of the servers. `repr` omits the passwords.

    Attributes:
        uri: The Bolt URI of Neo4j.
        username: The Neo4j user.
        password: The password of that user.
        database: The Neo4j database. None selects the user's home database.
        redis_url: The URL of the Celery broker, including its password.
    """

    uri: str = "bolt://localhost:7687"
    username: str = "neo4j"
    password: str = field(default="", repr=False)
    database: str | None = None
    redis_url: str = field(default="redis://localhost:6379/0", repr=False)

    @classmethod
    def load(cls, **overrides: str | None) -> Self:
        """Read each setting from `overrides`, else the environment, else `./.env`.

        An empty value counts as unset. Every value but the password is stripped of whitespace.

        Raises:
            InputError: If `.env` is unreadable, has a malformed line for hopvec, or misspells a
                variable that is not set elsewhere.
        """
        dotenv_values, field_values = _read_dotenv(), {}
        misspellings = {
            variable: key
            for key in dotenv_values
            if (variable := _find_intended_variable(key)) not in (None, key)
        }
        for name, variable in VARIABLES.items():
            value = overrides.get(name) or os.environ.get(variable) or dotenv_values.get(variable)
            if value:
                field_values[name] = value if name == "password" else value.strip()
            elif variable in misspellings and variable not in dotenv_values:
                raise InputError(
                    f".env sets {misspellings[variable]}, which hopvec does not read. "
                    f"Set {variable}."
                )
        return cls(**field_values)

    def to_environment(self) -> dict[str, str]:
        """Return the environment variables from which `load` reads these settings."""
        values = {variable: getattr(self, name) for name, variable in VARIABLES.items()}
        return {variable: value for variable, value in values.items() if value is not None}


def _find_intended_variable(key: str) -> str | None:
    """Return the variable that `key` resembles, preferring one of which `key` is a prefix.

    So NEO4J_USER gives NEO4J_USERNAME, although it also resembles NEO4J_URI.
    """
    matches = get_close_matches(key.upper(), VARIABLES.values(), cutoff=_MIN_MISSPELLING_SIMILARITY)
    return max(matches, key=lambda variable: variable.startswith(key.upper()), default=None)


def _read_dotenv() -> dict[str, str | None]:
    path = Path(".env")
    try:
        text = path.read_text("utf-8-sig") if path.is_file() else ""
    except (OSError, UnicodeDecodeError) as error:
        raise InputError("Cannot read .env. Save it as readable UTF-8 text.") from error
    bindings = list(parse_stream(io.StringIO(text)))
    for binding in bindings:
        # Other programs share the file, so a parse error counts only on a line for hopvec.
        if binding.error and re.search("NEO4J|HOPVEC", binding.original.string.partition("=")[0]):
            raise InputError(
                f"Cannot parse .env at line {binding.original.line}. Write each setting as "
                "NAME=value, and close any quotes."
            )
    return {binding.key: binding.value for binding in bindings if binding.key}
