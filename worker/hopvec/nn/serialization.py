"""Convert an encoder to and from a JSON configuration and NumPy arrays."""

import importlib
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from hopvec.errors import InputError
from hopvec.nn.base import Encoder
from hopvec.nn.gnn_encoder import GNNEncoder, GNNEncoderConfig
from hopvec.nn.propagation_encoder import PropagationEncoder, PropagationEncoderConfig
from hopvec.train_options import TrainOptions

# The stored name of each component of a `state_dict` key. "" omits the component.
_STORED_KEY_COMPONENTS = {
    # PropagationEncoder
    "scaler": "scaling",
    "column_statistics": "tallies",
    "total_variance": "variance",
    "mlp": "correction",
    "hidden_layer": "inner",
    "output_layer": "outer",
    "edge_type_encoder": "kinds",
    "embeddings": "table",
    "output_weight": "share",
    # GNNEncoder
    "center": "centre",
    "convs": "weights",
    "lin": "first",
    "lin_neighbor": "second",
    "lin_skip": "skip",
    "conv": "",
    "aggr_module": "",
}
_INVALID_ENCODER_MESSAGE = (
    "This model's encoder is damaged, or from a newer hopvec. Upgrade, or train it again."
)


def save_encoder(encoder: Encoder) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Return the configuration of `encoder` as JSON values, and its arrays by stored key."""
    arrays = {
        _get_stored_key(key): tensor.cpu().contiguous().numpy()
        for key, tensor in encoder.state_dict().items()
    }
    return msgspec.to_builtins(encoder.config), arrays


def parse_encoder_config(fields: Mapping[str, Any]) -> PropagationEncoderConfig | GNNEncoderConfig:
    """Return the configuration that `save_encoder` encoded as `fields`.

    Raises:
        InputError: If `fields` is malformed, or exceeds the limits of `TrainOptions`.
    """
    try:
        config: PropagationEncoderConfig | GNNEncoderConfig = msgspec.convert(
            fields, PropagationEncoderConfig | GNNEncoderConfig
        )
        TrainOptions(method=config.method, dim=config.dim, fanouts=config.fanouts)
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(_INVALID_ENCODER_MESSAGE) from error
    return config


def load_encoder(fields: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Encoder:
    """Return the encoder that `save_encoder` saved, on the CPU and in eval mode.

    Raises:
        InputError: If `fields` is invalid, or `arrays` does not match it or is not finite.
    """
    config = parse_encoder_config(fields)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(_INVALID_ENCODER_MESSAGE)
    if isinstance(config, GNNEncoderConfig):
        # Resolve the lazy import now, or PyG's modules would be executed on the meta device.
        importlib.import_module("hopvec.nn.conv")
    try:
        with torch.device("meta"):  # allocates nothing, and draws no random numbers
            encoder = (
                GNNEncoder(config)
                if isinstance(config, GNNEncoderConfig)
                else PropagationEncoder(config)
            )
        keys = {_get_stored_key(key): key for key in encoder.state_dict()}
        state = {
            keys[stored_key]: torch.tensor(array, dtype=torch.float32)
            for stored_key, array in arrays.items()
        }
        encoder.load_state_dict(state, assign=True)
    except (KeyError, RuntimeError, ZeroDivisionError) as error:
        raise InputError(_INVALID_ENCODER_MESSAGE) from error
    return encoder.eval()


def _get_stored_key(key: str) -> str:
    components = (_STORED_KEY_COMPONENTS.get(name, name) for name in key.split("."))
    return ".".join(filter(None, components))
