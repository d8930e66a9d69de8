"""Isolate the commands under test from the developer's settings and servers."""

from unittest.mock import Mock

import pytest

from hopvec.settings import VARIABLES


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hopvec.api.Database", Mock())
    for variable in VARIABLES.values():
        monkeypatch.delenv(variable, raising=False)
