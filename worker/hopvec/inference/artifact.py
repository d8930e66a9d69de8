"""A model and its artifact: one safetensors file, with a JSON header and named arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import msgspec
from numpy.typing import NDArray

from hopvec.definition import Definition
from hopvec.features.pipeline import FeatureEncoder
from hopvec.inference.container import (
    PARSE_ERRORS,
    make_damage_error,
    pack_artifact,
    unpack_artifact,
)
from hopvec.inference.heads import AnyHeadConfig, Head
from hopvec.nn.base import Encoder
from hopvec.nn.serialization import load_encoder, parse_encoder_config, save_encoder
from hopvec.sampling.invalidation import ReceptiveField
from hopvec.train_options import TrainOptions

_INVALID_HEADER_REASON = "its header does not describe a model"


class _StoredHeader(msgspec.Struct):
    """The JSON header. Format 1 lacks the fields that have defaults."""

    definition: Definition
    seed: int
    features: dict[str, Any]
    encoder: dict[str, Any]
    inherited_split_seed: int | None = None
    heads: tuple[AnyHeadConfig, ...] = ()
    options: TrainOptions | None = None


@dataclass(frozen=True)
class ModelHeader:
    """What planning and storage need to know about a model, without its weights."""

    definition: Definition
    receptive_field: ReceptiveField
    dim: int
    output_names: tuple[str, ...]  # of the heads; the vector itself is not listed

    @classmethod
    def from_bytes(cls, data: bytes, source: str = "This model") -> Self:
        """Verify an artifact and read its header. No encoder is constructed.

        Raises:
            InputError: If `data` is damaged, is not a model, or is in a later format. The message
                begins with `source`.
        """
        fields, _ = unpack_artifact(data, source)
        try:
            header = msgspec.convert(fields, _StoredHeader)
        except PARSE_ERRORS as error:
            raise make_damage_error(source, _INVALID_HEADER_REASON) from error
        config = parse_encoder_config(header.encoder)
        return cls(
            header.definition,
            ReceptiveField(config.fanouts, config.degree_cap, header.seed),
            config.dim,
            tuple(name for head in header.heads for name in head.output_names),
        )


@dataclass(frozen=True)
class Model:
    """All that determines the outputs of a version.

    Raises:
        ValueError: If a head expects another `dim`, or two heads share an output name.
    """

    definition: Definition
    features: FeatureEncoder
    encoder: Encoder
    seed: int  # of the neighbor samples
    inherited_split_seed: int | None = None  # `split_seed` of the version that training continued
    heads: tuple[Head, ...] = ()
    options: TrainOptions | None = None  # with which `retrain` trains its successor

    def __post_init__(self) -> None:
        for head in self.heads:
            if head.dim != self.encoder.dim:
                raise ValueError(f"A head has dim {head.dim}, and the encoder {self.encoder.dim}.")
        if len(set(self.output_names)) < len(self.output_names):
            raise ValueError(f"The heads have duplicate output names: {self.output_names}.")

    @property
    def receptive_field(self) -> ReceptiveField:
        return ReceptiveField(self.encoder.fanouts, self.encoder.degree_cap, self.seed)

    @property
    def output_names(self) -> tuple[str, ...]:
        """The keys of `NodeOutputs.head_outputs`, in the order of `heads`."""
        return tuple(name for head in self.heads for name in head.output_names)

    @property
    def split_seed(self) -> int:
        """The seed that selects the training sample, and its validation and test splits."""
        return self.seed if self.inherited_split_seed is None else self.inherited_split_seed

    def to_bytes(self) -> bytes:
        """Serialize the model in the current artifact format, with a checksum."""
        feature_config, feature_arrays = self.features.save()
        encoder_config, encoder_arrays = save_encoder(self.encoder)
        header = {
            "definition": self.definition,
            "seed": self.seed,
            "features": feature_config,
            "encoder": encoder_config,
            "inherited_split_seed": self.inherited_split_seed,
            "heads": [head.config for head in self.heads],
            "options": self.options,
        }
        array_groups = {"features": feature_arrays, "encoder": encoder_arrays} | {
            f"heads/{index}": head.get_arrays() for index, head in enumerate(self.heads)
        }
        arrays = {
            f"{group}/{name}": array
            for group, group_arrays in array_groups.items()
            for name, array in group_arrays.items()
        }
        return pack_artifact(header, arrays)

    @classmethod
    def from_bytes(cls, data: bytes, source: str = "This model") -> Self:
        """Verify and load an artifact. `source` names its file or version in error messages.

        Raises:
            InputError: If `data` is damaged, is not a model, or is in a later format.
        """
        fields, arrays = unpack_artifact(data, source)
        try:
            header = msgspec.convert(fields, _StoredHeader)
            definition, seed = header.definition, header.seed
            feature_arrays = _select_group(arrays, "features")
            features = FeatureEncoder.load(definition, header.features, feature_arrays)
            encoder = load_encoder(header.encoder, _select_group(arrays, "encoder"))
            heads = tuple(
                config.create_head(_select_group(arrays, f"heads/{index}"))
                for index, config in enumerate(header.heads)
            )
            return cls(
                definition,
                features,
                encoder,
                seed,
                header.inherited_split_seed,
                heads,
                header.options,
            )
        except PARSE_ERRORS as error:
            raise make_damage_error(source, _INVALID_HEADER_REASON) from error


def _select_group(arrays: Mapping[str, NDArray[Any]], group: str) -> dict[str, NDArray[Any]]:
    prefix = f"{group}/"
    return {
        name.removeprefix(prefix): array
        for name, array in arrays.items()
        if name.startswith(prefix)
    }
