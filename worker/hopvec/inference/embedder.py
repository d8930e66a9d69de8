"""Compute a model's outputs for any set of nodes, from one node to the whole graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hopvec.graph.arrays import Float32Array, Int64Array, split_into_batches
from hopvec.graph.protocol import Graph
from hopvec.graph.types import NodeOutputs
from hopvec.inference.artifact import Model
from hopvec.inference.layerwise import AdaptiveBatchSize, LayerBuffer, propagate_layerwise
from hopvec.nn.device import to_device
from hopvec.sampling.blocks import sample_blocks
from hopvec.utils.progress import Progress, ignore_progress

_READ_BATCH_ELEMENTS = 1 << 17  # small enough for the CPU cache
_MIN_READ_BATCH_SIZE = 250
_MAX_READ_BATCH_SIZE = 10_000


class _InputLayer(NamedTuple):
    h: Tensor  # [nodes, channels]: the result of `Encoder.project`
    keys: list[str | None]  # None for a node that gets no vector
    encoding_errors: dict[int, str]  # by row


@dataclass(frozen=True)
class Embedder:
    """Runs `model` on `device`, to which it moves the encoder. Thread-safe."""

    model: Model
    device: torch.device

    def __post_init__(self) -> None:
        self.model.encoder.to(self.device)

    def compute_outputs(
        self, graph: Graph, nodes: Int64Array, progress: Progress = ignore_progress
    ) -> Iterator[NodeOutputs]:
        """Yield the vectors and head outputs of the distinct node ids `nodes`, in order.

        Every read of `graph`, and every call of `progress`, precedes the first batch. Rows for
        which `NodeOutputs.has_vector` is False have arbitrary vectors and head outputs.

        Raises:
            torch.OutOfMemoryError: If a single row does not fit on the device.
        """
        if not len(nodes):
            return
        encoder = self.model.encoder
        input_ids, blocks = sample_blocks(graph, nodes, encoder.fanouts, self.model.seed)
        h, keys, encoding_errors = self._compute_input_layer(graph, input_ids, progress)
        vector_batches = propagate_layerwise(encoder, h, blocks, self.device)
        del h  # so that it is freed after the first layer
        input_rows, start = np.searchsorted(input_ids, nodes), 0
        for vectors in vector_batches:
            batch_rows = input_rows[start : start + len(vectors)]
            start += len(vectors)
            rows = batch_rows.tolist()
            batch_errors = {
                index: encoding_errors[row]
                for index, row in enumerate(rows)
                if row in encoding_errors and keys[row]
            }
            head_outputs = {
                name: values
                for head in self.model.heads
                for name, values in head.compute_outputs(vectors).items()
            }
            batch_keys = [keys[row] for row in rows]
            yield NodeOutputs(
                input_ids[batch_rows], batch_keys, vectors, batch_errors, head_outputs
            )

    def _compute_input_layer(
        self, graph: Graph, node_ids: Int64Array, progress: Progress
    ) -> _InputLayer:
        """Read, encode and project the properties of `node_ids`."""
        features, degree_cap = self.model.features, self.model.encoder.degree_cap
        embedded_label_count = len(self.model.definition.embedded_labels)
        read_size = _READ_BATCH_ELEMENTS // features.width
        read_size = min(max(read_size, _MIN_READ_BATCH_SIZE), _MAX_READ_BATCH_SIZE)
        batch_size, buffer = AdaptiveBatchSize(read_size), LayerBuffer(len(node_ids), self.device)
        keys: list[str | None] = []
        encoding_errors: dict[int, str] = {}
        for batch in graph.read_nodes(split_into_batches(node_ids, read_size)):
            encoded = features.encode(batch)
            for row, message in encoded.encoding_errors.items():
                encoding_errors[len(keys) + row] = message
            keys += [
                key if 0 <= label < embedded_label_count else None
                for key, label in zip(batch.keys, batch.labels.tolist(), strict=True)
            ]
            degrees = graph.get_degrees(batch.ids, degree_cap) if degree_cap else None
            project_rows = partial(self._project_rows, encoded.x, degrees)
            buffer.extend(batch_size.map_batches(project_rows, len(encoded.x)))
            progress("Reading properties", len(keys), len(node_ids))
        return _InputLayer(buffer.tensor, keys, encoding_errors)

    @torch.no_grad()
    def _project_rows(
        self, x: Float32Array, degrees: Int64Array | None, start: int, stop: int
    ) -> Tensor:
        batch_degrees = None if degrees is None else to_device(degrees[start:stop], self.device)
        return self.model.encoder.project(to_device(x[start:stop], self.device), batch_degrees)
