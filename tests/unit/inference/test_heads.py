"""Heads, their storage in the artifact, and the header that describes a model."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from hopvec.errors import InputError
from hopvec.inference import artifact
from hopvec.inference.artifact import Model, ModelHeader
from hopvec.inference.container import pack_artifact, unpack_artifact
from hopvec.inference.embedder import Embedder
from hopvec.inference.heads import LinearClassifierHead
from hopvec.refresh.model_cache import ModelCache
from hopvec.store import catalog
from tests.support.array_graph import ArrayGraph, train_model
from tests.support.generated_graph import generate_graph
from tests.unit.model_support import CPU

DIM = 8
CLASSES = ["1", 1, 1.0, True]


@cache
def build_model_and_graph():
    x, edges = generate_graph(2100)  # more than one batch
    model = train_model(x[:100], edges, CPU, DIM, "untrained")
    weight = np.random.default_rng(0).normal(size=(len(CLASSES), DIM))
    head = LinearClassifierHead(CLASSES, weight, np.zeros(len(CLASSES)))
    return replace(model, heads=(head,)), ArrayGraph(x, edges)


def compute_head_outputs(model, nodes):
    batches = list(Embedder(model, CPU).compute_outputs(build_model_and_graph()[1], nodes))
    assert all(tuple(batch.head_outputs) == model.output_names for batch in batches)
    return {
        name: [value for batch in batches for value in batch.head_outputs[name].tolist()]
        for name in model.output_names
    }


def test_linear_classifier_values():
    head = LinearClassifierHead(["a", "b"], np.log([[3, 1], [1, 1]]), np.log([1, 1.5]))
    outputs = head.compute_outputs(np.float32([[1, 0], [0, 1], [1e4, 0]]))
    assert outputs["prediction"].tolist() == ["a", "b", "a"]
    assert outputs["confidence"].tolist() == pytest.approx([3 / 4.5, 1.5 / 2.5, 1])


def test_head_outputs_are_plain_values_and_survive_serialization():
    model, nodes = build_model_and_graph()[0], np.arange(2100)
    expected = compute_head_outputs(model, nodes)
    actual = compute_head_outputs(Model.from_bytes(model.to_bytes()), nodes)
    assert model.output_names == ("prediction", "confidence")
    assert repr(actual) == repr(expected)  # 1, 1.0 and True are equal, but their reprs differ
    assert len(actual["prediction"]) == len(nodes)
    assert set(map(type, actual["prediction"])) == {str, int, float, bool}
    assert set(map(type, actual["confidence"])) == {float}


def test_head_outputs_are_independent_of_batch():
    model, nodes = build_model_and_graph()[0], np.array([2099, 5, 700])
    expected = compute_head_outputs(model, np.arange(2100))
    actual = compute_head_outputs(model, nodes)
    assert repr(actual["prediction"]) == repr([expected["prediction"][node] for node in nodes])
    assert actual["confidence"] == pytest.approx(np.take(expected["confidence"], nodes), abs=1e-5)


def test_model_without_heads_has_no_head_outputs():
    model = replace(build_model_and_graph()[0], heads=())
    assert compute_head_outputs(model, np.arange(3)) == {}


@pytest.mark.parametrize(
    ("classes", "weight", "bias"),
    [
        (["a"], np.ones((1, 2)), np.ones(1)),
        (["a", "b"], np.ones((3, 2)), np.ones(2)),
        (["a", "b"], np.ones(2), np.ones(2)),
        (["a", "b"], np.ones((2, 2)), np.array([0, np.inf])),
        (["a", None], np.ones((2, 2)), np.ones(2)),
        ([0.5, float("nan")], np.ones((2, 2)), np.ones(2)),
    ],
)
def test_linear_classifier_rejects_invalid_arguments(classes, weight, bias):
    with pytest.raises(ValueError, match=r"`classes=`|`weight=`"):
        LinearClassifierHead(classes, weight, bias)


def test_artifact_with_inconsistent_heads_is_rejected():
    header, arrays = unpack_artifact(build_model_and_graph()[0].to_bytes(), "m")
    (head,) = header["heads"]
    assert head == {"type": "linear_classifier", "classes": CLASSES}
    second_head = {f"heads/1/{name}": arrays[f"heads/0/{name}"] for name in ("weight", "bias")}
    for heads, changed_arrays in [
        ([head | {"type": "tree"}], {}),
        ([head], {"heads/0/weight": np.ones((len(CLASSES), DIM + 1), np.float32)}),
        ([head, head], {}),
        ([head, head], second_head),
    ]:
        with pytest.raises(InputError, match="damaged"):
            Model.from_bytes(pack_artifact(header | {"heads": heads}, arrays | changed_arrays))


def test_model_cache_reads_header_once_without_encoder(monkeypatch):
    model, requested_versions = build_model_and_graph()[0], []

    def get_artifact(db, embedding, version):
        requested_versions.append(version)
        return model.to_bytes()

    monkeypatch.setattr(catalog, "get_artifact", get_artifact)
    monkeypatch.setattr(artifact, "load_encoder", lambda *_: pytest.fail("built the encoder"))
    models, embedding = ModelCache(None, "cpu"), SimpleNamespace(uid="uid", name="m")
    expected = ModelHeader(model.definition, model.receptive_field, DIM, model.output_names)
    assert [models.get_header(embedding, version) for version in (1, 1, 2)] == [expected] * 3
    assert requested_versions == [1, 2]
