"""Free text encoded by a sentence-transformers model, which needs the `text` extra."""

from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np

from hopvec.errors import InputError
from hopvec.features.encoders.base import EncodedFeatures, PropertyEncoder
from hopvec.features.text import parse_texts
from hopvec.features.text_model import load_text_model
from hopvec.graph.arrays import Float32Array

_MAX_FINGERPRINT_DISTANCE = 1e-2


class SentenceTransformerEncoder(PropertyEncoder, frozen=True, tag="sentences", omit_defaults=True):
    """Encodes each text as the unit vector that a pretrained model gives it.

    Attributes:
        model_name: A model on the Hugging Face Hub, or a directory.
        fingerprint: The vector of a fixed sentence, which detects a replaced model.
        prompt: The prefix of each text. None, in format 1 artifacts, leaves it to the library.
        revision: The commit on the Hub. None for a directory, and in format 1 artifacts.
    """

    model_name: str = msgspec.field(name="model")
    fingerprint: Float32Array = msgspec.field(name="probe")
    prompt: str | None = None
    revision: str | None = None

    @classmethod
    def fit(cls, model_name: str, prompt: str | None = None) -> Self:
        """Load the model, and return an encoder that is pinned to its revision and prompt.

        Args:
            prompt: None selects `TextModel.default_prompt`.

        Raises:
            InputError, UnavailableError: As `load_text_model` does.
        """
        model = load_text_model(model_name)
        if prompt is None:
            prompt = model.default_prompt
        return cls(model_name, model.get_fingerprint(prompt), prompt, model.revision)

    @property
    def width(self) -> int:
        return len(self.fingerprint)

    def encode(self, values: Sequence[Any]) -> EncodedFeatures:
        """See `PropertyEncoder.encode`. The first call loads the model.

        Raises:
            InputError: If the model differs from the fitted one, or can never be loaded.
            UnavailableError: If the model cannot be loaded because of a transient error.
        """
        model = load_text_model(self.model_name, self.revision)
        self._check_fingerprint(model.get_fingerprint(self.prompt))
        texts, errors = parse_texts(values)
        x = np.full((len(values), self.width), np.nan, np.float32)
        if rows := [row for row, text in enumerate(texts) if text]:
            x[rows] = model.embed_texts([texts[row] for row in rows], self.prompt)
        return EncodedFeatures(x, errors)

    def _check_fingerprint(self, fingerprint: Float32Array) -> None:
        if (
            len(fingerprint) != self.width
            or np.linalg.norm(fingerprint - self.fingerprint) > _MAX_FINGERPRINT_DISTANCE
        ):
            raise InputError(
                f"The text model {self.model_name!r} is not the one that this version was trained "
                "with. Restore that model, or train a new version."
            )
