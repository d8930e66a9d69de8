"""Heads compute further outputs of a node, such as a predicted class, from its final vector.

A head reads nothing but the vector, so whatever refreshes a vector also refreshes these outputs.
To add a head, subclass `Head` and `HeadConfig`, and add the configuration to `AnyHeadConfig`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from hopvec.graph.arrays import Float32Array

ClassValue = str | bool | int | float


class HeadConfig(msgspec.Struct, frozen=True):
    """The part of a head that an artifact stores in its JSON header."""

    output_names: ClassVar[tuple[str, ...]]

    def create_head(self, arrays: Mapping[str, NDArray[Any]]) -> Head:
        """Return the head with this configuration and the `arrays` of `Head.get_arrays`."""
        raise NotImplementedError


class Head(ABC):
    """A function from a node's final vector to one value for each of `output_names`."""

    config: HeadConfig
    dim: int  # of the vectors that it accepts

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.config.output_names

    @abstractmethod
    def compute_outputs(self, vectors: Float32Array) -> dict[str, NDArray[Any]]:
        """Return an array [nodes] for each of `output_names`, from `vectors` [nodes, dim].

        After `tolist()`, each value is a str, bool, int or float. A row's values do not depend on
        the other rows.
        """

    @abstractmethod
    def get_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the numeric arrays that an artifact stores, by name."""


class LinearClassifierConfig(HeadConfig, frozen=True, tag="linear_classifier"):
    output_names = ("prediction", "confidence")

    classes: tuple[ClassValue, ...]

    def create_head(self, arrays: Mapping[str, NDArray[Any]]) -> Head:
        return LinearClassifierHead(self.classes, arrays["weight"], arrays["bias"])


class LinearClassifierHead(Head):
    """Multinomial logistic regression.

    The output "prediction" is the most probable class, and "confidence" is its probability.

    Args:
        classes: Two or more class values. Predictions keep their Python types.
        weight: [classes, dim].
        bias: [classes].

    Raises:
        ValueError: If the shapes disagree, or a value is not finite.
    """

    def __init__(
        self, classes: Sequence[ClassValue], weight: NDArray[Any], bias: NDArray[Any]
    ) -> None:
        self.weight = np.array(weight, np.float32, order="C")
        self.bias = np.array(bias, np.float32)
        class_count = len(classes)
        expected_shape = (class_count,)
        if class_count < 2 or not self.weight.shape[:-1] == self.bias.shape == expected_shape:
            raise ValueError(
                f"`classes=` has {class_count} values, `weight=` has shape {self.weight.shape} and "
                f"`bias=` has shape {self.bias.shape}. Pass two or more classes, each with one row."
            )
        if not (np.isfinite(self.weight).all() and np.isfinite(self.bias).all()):
            raise ValueError("`weight=` and `bias=` must be finite.")
        if not all(map(_is_storable, classes)):
            raise ValueError("Each of `classes=` must be a str, bool, int or finite float.")
        self.config = LinearClassifierConfig(tuple(classes))
        self.dim = self.weight.shape[1]
        self._classes = np.array(classes, object)

    def compute_outputs(self, vectors: Float32Array) -> dict[str, NDArray[Any]]:
        # In float64, so that the batch size, which selects the BLAS kernel, adds no visible error.
        logits = vectors.astype(np.float64) @ self.weight.T + self.bias
        confidence = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
        return {"prediction": self._classes[logits.argmax(axis=1)], "confidence": confidence}

    def get_arrays(self) -> dict[str, NDArray[Any]]:
        return {"weight": self.weight, "bias": self.bias}


AnyHeadConfig = LinearClassifierConfig


def _is_storable(value: object) -> bool:
    return type(value) in (str, bool, int) or (type(value) is float and math.isfinite(value))
