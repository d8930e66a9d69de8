"""The tags and JSON keys of stored feature pipelines. Changing one breaks existing artifacts."""

from typing import get_args

import numpy as np
import pytest

from hopvec.definition import Definition, Label
from hopvec.features.feature_block import AnyPropertyEncoder
from hopvec.features.pipeline import FeatureEncoder

DEFINITION = Definition("things", (Label("Thing"),))
STORED_ENCODERS = [
    {
        "codec": "ranked",
        "quantity": "date",
        "knots": "array_0",
        "places": "array_1",
        "format": "%Y",
    },
    {"codec": "clock"},
    {"codec": "flag"},
    {"codec": "vector", "length": 2, "limit": 8.0},
    {"codec": "category", "vocabulary": ("a", "b")},
    {"codec": "categories", "vocabulary": None},
    {"codec": "identity", "label": "Thing"},
    {"codec": "categories", "vocabulary": None, "ignores_case": True},
    {"codec": "key_hash", "label": "Thing"},
    {"codec": "characters", "columns": 2, "weights": "array_0"},
    {"codec": "words", "columns": 2, "weights": "array_0"},
    {"codec": "sentences", "model": "some/model", "probe": "array_0"},
    {"codec": "sentences", "model": "m", "probe": "array_0", "prompt": "", "revision": "0123abc"},
]


def test_stored_encoders_cover_every_tag():
    tags = {encoder_type.__struct_config__.tag for encoder_type in get_args(AnyPropertyEncoder)}
    assert tags == {stored_encoder["codec"] for stored_encoder in STORED_ENCODERS}


@pytest.mark.parametrize("stored_encoder", STORED_ENCODERS, ids=lambda stored: stored["codec"])
def test_stored_tags_and_keys_round_trip(stored_encoder):
    array_count = sum(str(value).startswith("array_") for value in stored_encoder.values())
    arrays = {f"array_{index}": np.full(1, index, np.float32) for index in range(array_count + 1)}
    block = {
        "source": "property",
        "label": "Thing",
        "property": "value",
        "codec": stored_encoder,
        "mean": f"array_{array_count}",
        "scale": 0.5,
        "radius": 5.0,
    }
    config = {"format": 1, "blocks": (block,)}
    assert FeatureEncoder.load(DEFINITION, config, arrays).save() == (config, arrays)
