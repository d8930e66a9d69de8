"""Encoders that commit d147005 saved keep their stored keys and their vectors."""

import gzip
import json
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch

from hopvec.errors import InputError
from hopvec.nn.serialization import load_encoder, save_encoder
from hopvec.train_options import METHODS
from tests.unit.model_support import build_block, embed_block

# One input and one block, and for each encoder its configuration, its arrays and its vectors.
RECORDING = json.loads(
    gzip.decompress(Path(__file__).with_name("format_1_encoders.json.gz").read_bytes())
)
parametrize_recorded_encoders = pytest.mark.parametrize(
    "name", dict.fromkeys([*METHODS, *RECORDING["encoders"]])
)


def read_encoder(name):
    recorded = RECORDING["encoders"][name]
    arrays = {key: np.array(values, np.float32) for key, values in recorded["arrays"].items()}
    if "kinds.table" in arrays:  # JSON loses the shape of an empty array
        arrays["kinds.table"] = arrays["kinds.table"].reshape(recorded["config"]["kind_count"], -1)
    return recorded["config"], arrays


@parametrize_recorded_encoders
def test_format_1_encoder_gives_recorded_vectors(name):
    block = build_block(RECORDING["samples"], RECORDING["weights"], RECORDING["edge_types"])
    vectors = embed_block(load_encoder(*read_encoder(name)), torch.tensor(RECORDING["x"]), block)
    np.testing.assert_allclose(vectors, RECORDING["encoders"][name]["vectors"], atol=1e-6)


@parametrize_recorded_encoders
def test_saved_encoder_has_format_1_keys(name):
    expected_config, expected_arrays = read_encoder(name)
    random_state = torch.get_rng_state()
    config, arrays = save_encoder(load_encoder(expected_config, expected_arrays))
    assert msgspec.json.decode(msgspec.json.encode(config)).items() >= expected_config.items()
    np.testing.assert_equal(arrays, expected_arrays)
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("name", ["untrained", "sage-lstm"])
@pytest.mark.parametrize(
    "changes", [{"dim": 17}, {"dim": 2, "width": -1}, {"type": "new"}, {"fanouts": [10**6]}]
)
def test_load_rejects_invalid_config(name, changes):
    config, arrays = read_encoder(name)
    with pytest.raises(InputError, match="damaged"):
        load_encoder(config | changes, arrays)


def test_load_rejects_unknown_architecture_and_mismatched_keys():
    config, arrays = read_encoder("sage-mean")
    for arguments in [
        (config | {"method": "auto"}, arrays),
        (config, arrays | {"extra": arrays["scale"]}),
        (config, {"scale": arrays["scale"]}),
    ]:
        with pytest.raises(InputError, match="damaged"):
            load_encoder(*arguments)
