"""The checksum of a model artifact, and damage to format 1 artifacts, which have none."""

import base64
import gzip
import json
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from hopvec.definition import Definition, Feature, Label
from hopvec.errors import InputError
from hopvec.inference.artifact import Model
from hopvec.inference.container import pack_artifact, unpack_artifact
from hopvec.train_options import METHODS
from tests.unit.model_support import build_encoded_graph, save_without_checksum, train_on_cpu

DAMAGE_MESSAGE = r"^The file m is damaged: .+\. Import an intact copy .+ train a new version\.$"


@cache
def read_format_1_artifacts():
    path = Path(__file__).parents[2] / "formats" / "format_1.json.gz"
    nodes = json.loads(gzip.decompress(path.read_bytes()))["nodes"]
    return [base64.b64decode(row["artifact"]["bytes"]) for _, _, row in nodes if "artifact" in row]


@cache
def build_small_artifact():
    return Model.from_bytes(min(read_format_1_artifacts(), key=len)).to_bytes()


@cache
def train_model(method, property_name):
    """Train on four components. `flag` has one column, and most columns of `note` are constant."""
    rng = np.random.default_rng(0)
    groups = np.arange(300) % 4
    feature_type, values = {
        "flag": ("boolean", (groups > 1).tolist()),
        "note": ("text", [f"group{group} word{rng.integers(9)}" for group in groups]),
        "vector": ("numbers", (np.eye(4, 200)[groups] * 9 + rng.normal(size=(300, 200))).tolist()),
    }[property_name]
    definition = Definition("m", (Label("N", features=(Feature(property_name, feature_type),)),))
    sources = np.repeat(np.arange(300), 3)
    edges = sources, rng.integers(75, size=len(sources)) * 4 + groups[sources]
    graph, features = build_encoded_graph(
        definition, [0] * 300, [[value] for value in values], edges
    )
    encoder = train_on_cpu(graph, method=method, steps=1, dim=128, fanouts=(3, 2)).encoder
    return Model(definition, features, encoder, 0)


@st.composite
def damage_bytes(draw, get_data):
    """Overwrite, zero, delete or insert up to three byte ranges, or truncate."""
    data = get_data()  # as an argument, Hypothesis would format these bytes for each example
    damaged = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(damaged)))
        replacement = draw(st.binary(max_size=16) | st.integers(1, 4096).map(bytes))
        length = draw(st.sampled_from([len(replacement), len(replacement), 0, 1, len(data)]))
        damaged[start : start + length] = replacement
    assume(damaged != data)
    return bytes(damaged)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.data())
def test_any_damage_raises_input_error(data):
    with pytest.raises(InputError, match=DAMAGE_MESSAGE):
        Model.from_bytes(data.draw(damage_bytes(build_small_artifact)), "The file m")


def test_checksum_covers_every_byte():
    data = build_small_artifact()
    for index, byte in enumerate(data):
        for new_byte in {byte ^ 1, ord("\n")} - {byte}:  # a newline is valid as JSON padding
            with pytest.raises(InputError, match=DAMAGE_MESSAGE):
                Model.from_bytes(data[:index] + bytes([new_byte]) + data[index + 1 :], "The file m")


def test_damage_cannot_downgrade_an_artifact_to_format_1():
    data = build_small_artifact()
    downgraded = data.replace(b'"format":2', b'"format":1')
    for damaged, expected_reason in [
        (downgraded, "checksum does not match"),
        (downgraded.replace(b"sha256", b"sha257"), "checksum is missing"),
        (downgraded.replace(b"sha256", b"sha257").replace(b"__meta", b"__beta"), "be parsed"),
        (save_without_checksum(data, 2), "checksum is missing"),
    ]:
        with pytest.raises(InputError, match=expected_reason):
            Model.from_bytes(damaged)


def test_later_format_asks_for_upgrade():
    with pytest.raises(InputError, match=r"format 3.*Upgrade hopvec"):
        Model.from_bytes(save_without_checksum(build_small_artifact(), 3))


def test_format_1_upgrade_keeps_contents():
    assert len(read_format_1_artifacts()) > len(METHODS)
    for data in read_format_1_artifacts():
        expected_header, expected_arrays = unpack_artifact(data, "The file m")
        assert expected_header.pop("format") == 1
        for upgraded in (
            Model.from_bytes(data).to_bytes(),
            pack_artifact(expected_header, expected_arrays),
        ):
            header, arrays = unpack_artifact(upgraded, "The file m")
            assert header["format"] == 2
            header["encoder"] = {
                name: header["encoder"][name] for name in expected_header["encoder"]
            }
            assert {name: header[name] for name in expected_header} == expected_header
            np.testing.assert_equal(arrays, expected_arrays)


@pytest.mark.parametrize("property_name", ["flag", "note", "vector"])
@pytest.mark.parametrize("method", METHODS)
def test_intact_format_1_models_are_accepted(method, property_name):
    data = train_model(method, property_name).to_bytes()
    assert Model.from_bytes(save_without_checksum(data, 1)).to_bytes() == data


@pytest.mark.parametrize(
    ("method", "property_name", "array_name"),
    [
        ("auto", "vector", "encoder/basis"),
        ("auto", "vector", "encoder/correction.inner.weight"),
        ("auto", "vector", "encoder/correction.outer.weight"),
        ("auto", "note", "features/array_0"),
        ("sage-mean", "note", "encoder/weights.0.first.weight"),
        ("sage-lstm", "flag", "encoder/weights.1.lstm.weight_hh_l0"),
        ("dgi", "vector", "encoder/weights.0.first.weight"),
    ],
)
def test_zeroed_block_in_format_1_is_rejected(method, property_name, array_name):
    data = save_without_checksum(train_model(method, property_name).to_bytes(), 1)
    start = data.index(safetensors.numpy.load(data)[array_name].tobytes()) + 1001
    with pytest.raises(InputError, match=f"{array_name}' has a block of zeros"):
        Model.from_bytes(data[:start] + bytes(4096) + data[start + 4096 :])


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.data())
def test_damage_to_format_1_raises_no_other_exception(data):
    original = data.draw(st.sampled_from(sorted(read_format_1_artifacts(), key=len)[:-1]))
    damaged = data.draw(damage_bytes(lambda: original))
    with suppress(InputError):
        Model.from_bytes(damaged)
        assert len(damaged) == len(original), "a truncated or extended artifact was accepted"
