"""Select a torch device, and copy arrays between it and the host."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from hopvec.errors import InputError


def choose_device(name: str) -> torch.device:
    """Return the device for "cpu", "cuda", "cuda:N", or "auto", which prefers a GPU.

    Raises:
        InputError: If `name` is malformed, or names a GPU that torch does not find.
    """
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,3})?", name):
        raise InputError(f"There is no device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index, gpu_count = int(name.partition(":")[2] or 0), torch.cuda.device_count()
    if index >= gpu_count:
        raise InputError(
            f"There is no device {name}: torch finds {gpu_count} GPUs. Use `device=` auto."
        )
    return torch.device("cuda", index)


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Return `array` as a tensor on `device`. On the CPU, both share their memory.

    A copy to a GPU is asynchronous, from pinned memory, so the host can prepare the next batch.
    """
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def copy_to_host(batches: Iterable[Tensor], device: torch.device) -> Iterator[NDArray[Any]]:
    """Yield each of `batches` as an array. A GPU computes one batch ahead of the caller."""
    if device.type != "cuda":
        yield from (batch.numpy() for batch in batches)
        return
    stream = torch.cuda.current_stream(device)
    copies = ((batch.to("cpu", non_blocking=True), stream.record_event()) for batch in batches)
    next_copy = next(copies, None)
    while next_copy:
        (host_batch, copied_event), next_copy = next_copy, next(copies, None)
        copied_event.synchronize()
        yield host_batch.numpy()


def get_free_bytes(gpu: torch.device) -> int:
    """Return the free memory of `gpu`, including what torch's allocator has cached."""
    cached_bytes = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    return torch.cuda.mem_get_info(gpu)[0] + cached_bytes
