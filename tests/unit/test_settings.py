"""Loading settings from arguments, the environment and .env."""

import pytest

from hopvec.errors import InputError
from hopvec.settings import VARIABLES, Settings
from tests.unit.file_variants import FILE_VARIANTS


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in VARIABLES.values():
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.parametrize("encode", FILE_VARIANTS.values(), ids=FILE_VARIANTS)
def test_load_accepts_file_variants(tmp_path, encode):
    text = "NEO4J_URI=bolt://db:1\nexport NEO4J_PASSWORD='é$x #'\n"
    (tmp_path / ".env").write_bytes(encode(text))
    assert Settings.load() == Settings(uri="bolt://db:1", password="é$x #")


def test_load_prefers_argument_then_environment_then_file(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("NEO4J_URI=file\nNEO4J_USERNAME=file\nNEO4J_DATABASE=file\n")
    monkeypatch.setenv("NEO4J_URI", "environment")
    monkeypatch.setenv("NEO4J_USERNAME", "environment")
    assert Settings.load(uri="flag") == Settings("flag", "environment", database="file")


@pytest.mark.parametrize(
    ("line", "expected_pattern"),
    [
        ("NEO4J_URL=x", "NEO4J_URL.*NEO4J_URI"),
        ("NEO4J_USER=x", "NEO4J_USER,.*NEO4J_USERNAME"),
        ("neo4j_password=x", "neo4j_password.*NEO4J_PASSWORD"),
        ("NEO4J_PASSWORD: hunter2", "line 1"),
        ("NEO4J_PASSWORD='hunter2", "line 1"),
    ],
)
def test_load_error_names_invalid_variable(tmp_path, line, expected_pattern):
    (tmp_path / ".env").write_text(f"{line}\nREDIS_URL=mine\nNEO4J_AUTH=mine\n")
    with pytest.raises(InputError, match=expected_pattern) as error_info:
        Settings.load()
    assert "hunter2" not in str(error_info.value)


def test_repr_omits_passwords():
    assert "hunter2" not in repr(Settings(password="hunter2", redis_url="redis://:hunter2@host"))
