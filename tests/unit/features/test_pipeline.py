"""The feature matrix: scaling, labels, determinism and serialization."""

import json
import os
import subprocess
import sys
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load, save

from hopvec.definition import Definition, Feature, FeatureType, Label
from hopvec.errors import InputError
from hopvec.features.pipeline import FeatureEncoder
from hopvec.graph.types import NOT_A_MEMBER
from tests.unit.features.strategies import EXAMPLES, property_values
from tests.unit.features.support import (
    ColumnEncoder,
    compute_cosine,
    compute_total_variance,
    make_definition,
    make_nodes,
)

ALL_TYPES_DEFINITION = Definition(
    "things",
    (
        Label(
            "Thing",
            "id",
            features=tuple(Feature(name, feature_type) for name, feature_type, _ in EXAMPLES),
        ),
        Label("Tag", "id", identity=True),
    ),
)
ROWS = list(zip(*(values for _, _, values in EXAMPLES), strict=True))
ENCODER = FeatureEncoder.fit(ALL_TYPES_DEFINITION, make_nodes(ROWS))


def test_examples_cover_every_feature_type():
    assert {feature_type for _, feature_type, _ in EXAMPLES} == set(get_args(FeatureType))


@pytest.mark.parametrize("weight", [1, 4])
@pytest.mark.parametrize(
    ("name", "feature_type", "values"), EXAMPLES, ids=[row[0] for row in EXAMPLES]
)
def test_block_is_centered_with_variance_equal_to_weight(name, feature_type, values, weight):
    x = ColumnEncoder.fit(feature_type, [*values, None], weight=weight)(*values, None)
    assert_allclose(x.mean(axis=0), 0, atol=1e-5)
    assert compute_total_variance(x[:-1]) == pytest.approx(weight, rel=1e-3)
    assert not x[-1].any()


def test_properties_of_different_scales_weigh_equally():
    rows = np.random.default_rng(0).normal((180, 1e9), (10, 1e8), (500, 2)).tolist()
    definition = make_definition(Feature("height", "number"), Feature("worth", "number"))
    encoder = FeatureEncoder.fit(definition, make_nodes(rows))
    base, taller, richer = encoder.encode(make_nodes([[170, 9e8], [190, 9e8], [170, 1.1e9]])).x
    assert compute_cosine(base, taller) == pytest.approx(compute_cosine(base, richer), abs=0.15)
    assert compute_cosine(base, taller) < 0.3


@pytest.mark.parametrize(
    ("feature_type", "value"),
    [("number", 0), ("number", 0.1), ("numbers", [0] * 50), ("category", "a"), ("text", None)],
)
@pytest.mark.parametrize("count", [0, 1, 30])
def test_constant_or_missing_property_encodes_as_zero(feature_type, value, count):
    column = ColumnEncoder.fit(feature_type, [value] * count)
    assert column.encoder.width >= 1
    assert not column(value, 5, "other").any()


def test_no_properties_give_one_zero_column():
    nodes = make_nodes([[], []])
    assert FeatureEncoder.fit(make_definition(), nodes).encode(nodes).x.tolist() == [[0], [0]]


def test_no_nodes_give_no_rows():
    assert ENCODER.encode(make_nodes([])).x.shape == (0, ENCODER.width)


def test_labels_have_separate_columns():
    flags = tuple(Feature(name, "boolean") for name in "abcd")
    labels = Label("Four", features=flags), Label("None"), Label("One", features=flags[:1])
    nodes = make_nodes(
        [[True] * 4, [True], [], [False], [False] * 4, []], labels=[0, 2, 1, 2, 0, NOT_A_MEMBER]
    )
    encoder = FeatureEncoder.fit(Definition("mixed", labels), nodes)
    x = encoder.encode(nodes).x
    assert x[:, :5].tolist() == [
        [1, 1, 1, 1, 0],
        [0, 0, 0, 0, 1],
        [0, 0, 0, 0, 0],
        [0, 0, 0, 0, -1],
        [-1, -1, -1, -1, 0],
        [0, 0, 0, 0, 0],
    ]
    assert_allclose((x + encoder.center)[:5, 5:], np.eye(3)[[0, 2, 1, 2, 0]], atol=1e-6)
    assert not x[5].any()


def test_label_absent_from_training_is_distinguishable():
    flag = (Feature("a", "boolean"),)
    definition = Definition("mixed", (Label("Old", features=flag), Label("New", features=flag)))
    encoder = FeatureEncoder.fit(definition, make_nodes([[True], [False]]))
    old, new = encoder.encode(make_nodes([[None], [True]], labels=[0, 1])).x
    assert np.linalg.norm(old - new) == pytest.approx(2**0.5)


def test_encoding_error_has_batch_row_index():
    definition = Definition("mixed", (Label("A"), Label("B", features=(Feature("v", "numbers"),))))
    nodes = make_nodes([[], [[1, 2]], [], [[3, 4]], [[5]]], labels=[0, 1, 0, 1, 1])
    errors = FeatureEncoder.fit(definition, nodes).encode(nodes).encoding_errors
    assert errors == {4: "'v' should be a list of 2 numbers, but has 1"}


def test_identity_depends_on_label_and_key():
    definition = Definition("shop", (Label("A", identity=True), Label("B", identity=True)))
    nodes = make_nodes([[]] * 4, labels=[0, 0, 0, 1], keys=["x", "x", "y", "x"])
    encoder = FeatureEncoder.fit(definition, make_nodes([])).with_identities(definition)
    x = encoder.encode(nodes).x[:, encoder.without_identities().width :]
    assert_array_equal(x[0], x[1])
    assert abs(compute_cosine(x[0], x[2])) < 0.3
    assert abs(compute_cosine(x[0, :512], x[3, 512:])) < 0.3


def test_identity_outweighs_noise_properties():
    random = np.random.default_rng(0)
    noise = tuple(Feature(f"noise{number}", "number") for number in range(20))
    definition = Definition("shop", (Label("User", features=noise), Label("Item", identity=True)))
    nodes = make_nodes(random.random((300, 20)).tolist() + [[]] * 300, labels=[0] * 300 + [1] * 300)
    x = FeatureEncoder.fit(definition, nodes).with_identities(definition).encode(nodes).x
    clusters = np.arange(300) % 10
    purchases = [300 + cluster + 10 * random.choice(30, 15, replace=False) for cluster in clusters]
    users = x[:300] + x[np.array(purchases)].mean(axis=1)
    users /= np.linalg.norm(users, axis=1, keepdims=True)
    nearest = np.argsort(-users @ users.T, axis=1)[:, 1:6]
    assert (clusters[nearest] == clusters[:, None]).mean() > 0.95


def test_rows_are_independent_of_batch_order():
    labels = np.arange(len(ROWS)) % 3 - 1
    rows = [row if label == 0 else [] for row, label in zip(ROWS, labels, strict=True)]
    expected = ENCODER.encode(make_nodes(rows, labels)).x
    order = np.random.default_rng(0).integers(len(rows), size=4000)
    shuffled = make_nodes([rows[row] for row in order], labels[order], list(map(str, order)))
    assert_array_equal(ENCODER.encode(shuffled).x, expected[order])


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(property_values, min_size=1, max_size=6))
def test_arbitrary_values_give_finite_batch_independent_rows(values):
    rows = [[value] * len(EXAMPLES) for value in values]
    batch_result = ENCODER.encode(make_nodes(rows))
    assert np.isfinite(batch_result.x).all()
    for row_index, row in enumerate(rows):
        single_result = ENCODER.encode(make_nodes([row]))
        assert_array_equal(single_result.x[0], batch_result.x[row_index])
        assert single_result.encoding_errors.get(0) == batch_result.encoding_errors.get(row_index)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(property_values, max_size=6), st.lists(property_values, max_size=3))
def test_arbitrary_values_fit_as_every_type(training_values, unseen_values):
    rows = [[value] * len(EXAMPLES) for value in training_values + unseen_values]
    encoder = FeatureEncoder.fit(ALL_TYPES_DEFINITION, make_nodes(rows[: len(training_values)]))
    assert np.isfinite(encoder.center).all()
    assert np.abs(encoder.encode(make_nodes(rows)).x).max(initial=0) < 5.001


def test_saved_encoder_gives_same_rows():
    config, arrays = ENCODER.save()
    stored = json.loads(json.dumps(config, allow_nan=False)), load(save(arrays))
    loaded = FeatureEncoder.load(ALL_TYPES_DEFINITION, *stored)
    assert_array_equal(loaded.encode(make_nodes(ROWS)).x, ENCODER.encode(make_nodes(ROWS)).x)
    assert_array_equal(loaded.center, ENCODER.center)


def test_new_process_gives_same_rows_without_heavy_imports(request):
    script = """
import sys
from hopvec.features.type_inference import infer_feature
from tests.unit.features.support import ColumnEncoder
values = [1, 2.5, "3", True, None, [1, 2], b"4"]
infer_feature("value", values)
for feature_type in "number", "numbers", "category", "date", "time", "duration", "point", "text":
    ColumnEncoder.fit(feature_type, values)(*values)
assert not {"torch", "sklearn", "scipy", "neo4j", "huggingface_hub"} & set(sys.modules)
from tests.unit.features.test_pipeline import ENCODER, ROWS, make_nodes
sys.stdout.buffer.write(ENCODER.encode(make_nodes(ROWS)).x.tobytes())
"""
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=request.config.rootpath,
        env=os.environ | {"PYTHONHASHSEED": "1", "TZ": "Asia/Tokyo"},
    )
    assert output == ENCODER.encode(make_nodes(ROWS)).x.tobytes()


def test_newer_format_is_rejected():
    with pytest.raises(InputError, match=r"format 2.*Upgrade hopvec"):
        FeatureEncoder.load(ALL_TYPES_DEFINITION, {"format": 2}, {})


def test_width_over_limit_is_rejected():
    definition = make_definition(*(Feature(name, "numbers") for name in "abc"))
    with pytest.raises(InputError, match="need 45,000 columns, and the limit is 32,768"):
        FeatureEncoder.fit(definition, make_nodes([[[1.0] * 15_000] * 3]))


def test_options_invalid_for_type_are_rejected():
    with pytest.raises(InputError, match="'value' of Thing is on but has no type"):
        ColumnEncoder.fit(None, [1])
    with pytest.raises(InputError, match="has a model but is not text"):
        Feature("value", "number", model="some/model")
    with pytest.raises(InputError, match="cannot have the format 'dd/mm/yyyy'"):
        Feature("value", "date", format="dd/mm/yyyy")
