"""Encode nodes as one feature matrix, with statistics that are fitted once and then frozen.

Each property of each label is a block of columns, which is centered and then scaled as `weighting`
describes. Zero is therefore the mean: it imputes a missing value, and fills other labels' blocks.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from hopvec.definition import Definition, Label
from hopvec.errors import InputError
from hopvec.features.encoders.base import EncodedFeatures, EncodingErrors
from hopvec.features.encoders.categorical import KeyHashEncoder
from hopvec.features.feature_block import (
    FeatureBlock,
    build_identity_block,
    fit_label_block,
    fit_property_block,
    is_content_block,
    split_into_chunks,
)
from hopvec.features.formats.reader import apply_format
from hopvec.features.weighting import weigh_blocks
from hopvec.graph.arrays import BoolArray, Float32Array, Int64Array
from hopvec.graph.types import NodeBatch

MAX_COLUMN_COUNT = 32_768

_FORMAT = 1


class _StoredPipeline(msgspec.Struct, frozen=True):
    format: int
    blocks: tuple[FeatureBlock, ...]


class FeatureEncoder:
    """Maps nodes to feature rows. A row depends only on its node's label, key and values.

    Attributes:
        width: The number of columns, at least 1.
        center: [width]. Adding it to a row reverses the centering.
        content_columns: [width]. True for the columns of texts and long vectors.
        column_blocks: [width]. The index of the block to which each column belongs.
    """

    def __init__(self, definition: Definition, blocks: Sequence[FeatureBlock]) -> None:
        self._definition = definition
        self.blocks = tuple(blocks)
        offsets = list(accumulate((block.encoder.width for block in blocks), initial=0))
        self._layout = list(zip(blocks, starmap(slice, pairwise(offsets)), strict=True))
        self.width = max(offsets[-1], 1)
        self.center: Float32Array = np.zeros(self.width, np.float32)
        self.content_columns: BoolArray = np.zeros(self.width, bool)
        self.column_blocks: Int64Array = np.zeros(self.width, np.int64)
        for block_index, (block, columns) in enumerate(self._layout):
            self.content_columns[columns] = is_content_block(block)
            self.column_blocks[columns] = block_index
            self.center[columns] = block.mean * block.scale

    @classmethod
    def fit(cls, definition: Definition, nodes: NodeBatch) -> Self:
        """Return an encoder for the inputs of `definition`, with the statistics of `nodes`.

        It has no columns for identities until `with_identities` adds them.

        Raises:
            InputError: If a feature is invalid, or the width exceeds MAX_COLUMN_COUNT.
            UnavailableError: If a text model cannot be loaded because of a transient error.
        """
        blocks = []
        for label_index, label in enumerate(definition.labels):
            columns = nodes.get_columns(label_index) or [()] * len(label.inputs)
            blocks += _fit_label_properties(label, columns)
        if len(definition.labels) > 1:
            blocks.append(fit_label_block(definition, nodes))
        elif not blocks:  # a column of zeros, which keeps its index when identities are added
            blocks.append(fit_label_block(definition, nodes).scale_variance(0))
        encoder = cls(definition, blocks)
        if encoder.width > MAX_COLUMN_COUNT:
            raise InputError(
                f"The properties need {encoder.width:,} columns, and the limit is "
                f"{MAX_COLUMN_COUNT:,}. Set on = false for some of the lists or texts."
            )
        return encoder

    def with_identities(self, definition: Definition) -> Self:
        """Return an encoder that ends with a block for each of `definition.identity_labels`."""
        blocks = list(self.without_identities().blocks)
        encoded_labels = {block.label for block in blocks if block.source == "key"}  # in format 1
        blocks += [
            build_identity_block(label)
            for label in definition.labels
            if label.identity and label.name not in encoded_labels
        ]
        return type(self)(definition, blocks)

    def without_identities(self) -> Self:
        """Return the encoder from which `with_identities` made this one."""
        blocks = [block for block in self.blocks if not isinstance(block.encoder, KeyHashEncoder)]
        return type(self)(self._definition, blocks)

    def encode(self, nodes: NodeBatch) -> EncodedFeatures:
        """Return the finite matrix [nodes, width], and the first error of each invalid node.

        The row of a node that is outside the definition is zero.

        Raises:
            InputError: If a text model was replaced, or can never be loaded.
            UnavailableError: If a text model cannot be loaded because of a transient error.
        """
        x = np.zeros((len(nodes.ids), self.width), np.float32)
        errors: EncodingErrors = {}
        for label_index, label in enumerate(self._definition.labels):
            layout = [entry for entry in self._layout if entry[0].label in (label.name, None)]
            label_rows = np.flatnonzero(nodes.labels == label_index)
            max_width = max((block.encoder.width for block, _ in layout), default=1)
            for chunk in split_into_chunks(len(label_rows), max_width):
                rows, row_index = label_rows[chunk].tolist(), _simplify_index(label_rows[chunk])
                inputs = _gather_inputs(label, nodes, rows)
                for block, columns in layout:
                    encoded = block.encode(inputs[block.source, block.property])
                    x[row_index, columns] = encoded.x
                    for chunk_row, message in encoded.encoding_errors.items():
                        errors.setdefault(rows[chunk_row], f"{block.property!r} {message}")
        return EncodedFeatures(x, errors)

    def save(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return a JSON-compatible configuration, and the arrays that it refers to by name."""
        arrays: dict[str, NDArray[Any]] = {}

        def register_array(array: NDArray[Any]) -> str:
            name = f"array_{len(arrays)}"
            arrays[name] = np.ascontiguousarray(array)
            return name

        pipeline = _StoredPipeline(_FORMAT, self.blocks)
        return msgspec.to_builtins(pipeline, enc_hook=register_array), arrays

    @classmethod
    def load(
        cls, definition: Definition, config: dict[str, Any], arrays: dict[str, NDArray[Any]]
    ) -> Self:
        """Rebuild an encoder from the result of `save`.

        Raises:
            InputError: If `config` is in another format.
            msgspec.ValidationError, KeyError: If `config` is malformed, or an array is missing.
        """
        if config.get("format") != _FORMAT:
            raise InputError(
                f"This model's features are in format {config.get('format')}, and this hopvec "
                f"reads format {_FORMAT}. Upgrade hopvec, or train a new version."
            )
        pipeline = msgspec.convert(config, _StoredPipeline, dec_hook=lambda _, name: arrays[name])
        return cls(definition, pipeline.blocks)


def _fit_label_properties(label: Label, columns: Sequence[Sequence[Any]]) -> list[FeatureBlock]:
    blocks, block_columns = [], []
    for feature, stored_values in zip(label.inputs, columns, strict=True):
        values = apply_format(feature, stored_values)
        if block := fit_property_block(label, feature, values):
            blocks.append(block)
            block_columns.append(values)
    return weigh_blocks(blocks, block_columns)


def _gather_inputs(
    label: Label, nodes: NodeBatch, rows: list[int]
) -> dict[tuple[str, str | None], Sequence[Any]]:
    """Return the values of `rows` for each block of `label`, by the block's source and property."""
    columns = zip(*map(nodes.values.__getitem__, rows), strict=True)
    inputs: dict[tuple[str, str | None], Sequence[Any]] = {
        ("property", feature.property): apply_format(feature, values)
        for feature, values in zip(label.inputs, columns, strict=True)
    }
    inputs["label", None] = [label.name] * len(rows)
    if label.identity:
        inputs["key", None] = [nodes.keys[row] for row in rows]
    return inputs


def _simplify_index(sorted_rows: Int64Array) -> Int64Array | slice:
    """Return a slice for contiguous rows, which is several times as fast to assign through."""
    first_row, last_row = int(sorted_rows[0]), int(sorted_rows[-1])
    return (
        slice(first_row, last_row + 1) if last_row - first_row < len(sorted_rows) else sorted_rows
    )
