"""Reading and writing definitions as TOML."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopvec.definition import Definition, Feature, Label, Relationship
from hopvec.definition_toml import format_toml, read_toml
from hopvec.errors import InputError
from tests.unit.file_variants import FILE_VARIANTS

VALID_TOML = """\
[[labels]]
name = "Café"
key = "code"

[[labels.features]]
property = "price"
type = "number"
weight = 2

[[relationships]]
type = "SELLS"
directed = true
"""
EXPECTED_DEFINITION = Definition(
    "shop",
    (Label("Café", "code", features=(Feature("price", "number", weight=2),)),),
    (Relationship("SELLS", directed=True),),
)
NAMES = st.text(min_size=1, max_size=8)


@pytest.mark.parametrize("encode", FILE_VARIANTS.values(), ids=FILE_VARIANTS)
def test_read_toml_accepts_file_variants(tmp_path, encode):
    (tmp_path / "shop.toml").write_bytes(encode(VALID_TOML))
    assert read_toml(tmp_path / "shop.toml", "shop") == EXPECTED_DEFINITION


@pytest.mark.parametrize(
    ("content", "expected_pattern"),
    [
        (VALID_TOML.replace("weight", "wieght").encode(), "`wieght`.*Did you mean 'weight'"),
        (VALID_TOML.replace("key", "Key").encode(), "`Key`.*Did you mean 'key'"),
        (VALID_TOML.replace("[[relationships", "[[relationship").encode(), "mean 'relationships'"),
        (VALID_TOML.replace('"number"', '"numeric"').encode(), "'numeric'.*Did you mean 'number'"),
        (VALID_TOML.replace("= 2", "= 0").encode(), r"> 0.*weight"),
        (VALID_TOML.replace("true", "True").encode(), "not valid TOML.*line 12"),
        (VALID_TOML.replace('"code"', "\u201ccode\u201d").encode(), "not valid TOML.*line 3"),
        (VALID_TOML.encode("utf-16"), "not UTF-8"),
        (VALID_TOML.encode("cp1252"), "not UTF-8"),
        (b"", "missing required field `labels`"),
        (b" " * (5 << 20), "limit of 4 MiB"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_read_toml_error_names_cause(tmp_path, content, expected_pattern):
    (tmp_path / "shop.toml").write_bytes(content)
    with pytest.raises(InputError, match=expected_pattern):
        read_toml(tmp_path / "shop.toml", "shop")


@given(NAMES, st.none() | NAMES, NAMES, st.floats(0.001, 1000), st.booleans())
def test_format_toml_round_trips(tmp_path, label, key, property, weight, on):
    features = (Feature(property, "text", on=on, weight=weight, why=label),)
    definition = Definition("a", (Label(label, key, features=features),), (Relationship(label),))
    (tmp_path / "a.toml").write_bytes(format_toml(definition).encode())
    assert read_toml(tmp_path / "a.toml", "a") == definition
