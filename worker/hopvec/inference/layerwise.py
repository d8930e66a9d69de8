"""Layer-wise inference in bounded memory: the one batched forward loop.

Refreshes, backfills and the evaluation during training all run it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hopvec.graph.arrays import Float32Array
from hopvec.nn.base import Encoder
from hopvec.nn.device import copy_to_host, get_free_bytes
from hopvec.sampling.blocks import Block
from hopvec.utils.memmap import allocate_array

_CPU_BATCH_SIZE = 2000  # targets
_GPU_BATCH_ELEMENTS = 1 << 28  # 1 GiB, for a layer that holds a message for each sampled edge
# A layer stays on a GPU only if the next layer and the intermediate results fit too.
_GPU_HEADROOM_FACTOR = 3


@dataclass
class AdaptiveBatchSize:
    """A batch size that halves permanently whenever device memory runs out."""

    size: int

    def map_batches(
        self, compute: Callable[[int, int], Tensor], row_count: int
    ) -> Iterator[Tensor]:
        """Yield `compute(start, stop)` for consecutive ranges that cover `row_count` rows.

        Raises:
            torch.OutOfMemoryError: If a single row does not fit.
        """
        start = 0
        while start < row_count:
            stop = min(start + self.size, row_count)
            try:
                batch = compute(start, stop)
            except torch.OutOfMemoryError:
                self.size = (stop - start) // 2
                if not self.size:
                    raise
            else:
                yield batch
                start = stop


class LayerBuffer:
    """Collects the `row_count` rows of one layer, on `device` if they fit and else on the host."""

    def __init__(self, row_count: int, device: torch.device) -> None:
        self.tensor = torch.empty(0)
        self._row_count, self._device = row_count, device
        self._filled_count = 0

    def extend(self, batches: Iterable[Tensor]) -> Tensor:
        """Append the rows of `batches`, and return `tensor`, in which later rows are undefined."""
        for batch in batches:
            if not self._filled_count:
                self.tensor = _allocate_buffer((self._row_count, batch.shape[1]), self._device)
            self.tensor[self._filled_count : self._filled_count + len(batch)] = batch
            self._filled_count += len(batch)
        return self.tensor


def get_layer_batch_size(encoder: Encoder, layer_index: int, device: torch.device) -> int:
    """Return the initial number of targets that one call of a layer computes."""
    if device.type != "cuda":
        return _CPU_BATCH_SIZE
    return _GPU_BATCH_ELEMENTS // (encoder.fanouts[layer_index] * encoder.dim)


def propagate_layerwise(
    encoder: Encoder, h: Tensor, blocks: Sequence[Block], device: torch.device
) -> Iterator[Float32Array]:
    """Yield the final vectors [batch, dim] of the targets of `blocks[-1]`, in order.

    Args:
        h: The result of `encoder.project`, on `device` or on the host. It is released after the
            first layer, unless the caller keeps a reference.
        device: The device of `encoder`.
    """
    for layer_index, block in enumerate(blocks[:-1]):
        h = LayerBuffer(len(block.root_index), device).extend(
            _compute_layer(encoder, layer_index, h, block, device)
        )
    yield from copy_to_host(_compute_layer(encoder, len(blocks) - 1, h, blocks[-1], device), device)


def _compute_layer(
    encoder: Encoder, layer_index: int, h: Tensor, block: Block, device: torch.device
) -> Iterator[Tensor]:
    """Yield one layer in batches. Those of the last layer are normalized."""

    @torch.no_grad()
    def compute_batch(start: int, stop: int) -> Tensor:
        inputs, batch_block = h, block.slice_rows(start, stop)
        if h.device != device:
            input_index, batch_block = batch_block.compact_inputs()
            inputs = h[torch.from_numpy(input_index)].to(device)
        out = encoder.apply_layer(layer_index, inputs, batch_block)
        return encoder.normalize_output(out) if layer_index == len(encoder.fanouts) - 1 else out

    batch_size = AdaptiveBatchSize(get_layer_batch_size(encoder, layer_index, device))
    yield from batch_size.map_batches(compute_batch, len(block.root_index))


def _allocate_buffer(shape: tuple[int, int], device: torch.device) -> Tensor:
    if device.type == "cuda":
        with suppress(torch.OutOfMemoryError):
            size_bytes = math.prod(shape) * torch.float32.itemsize
            if _GPU_HEADROOM_FACTOR * size_bytes < get_free_bytes(device):
                return torch.empty(shape, device=device)
    return torch.from_numpy(allocate_array(shape, np.float32))
