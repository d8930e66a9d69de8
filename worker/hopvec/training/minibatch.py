"""Run an encoder on rows of a training graph."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from hopvec.graph.arrays import Int64Array, split_into_batches
from hopvec.inference.layerwise import propagate_layerwise
from hopvec.nn.base import Encoder
from hopvec.nn.device import to_device
from hopvec.training.neighbor_sampler import NeighborSampler

_INPUT_BATCH_ELEMENTS = 1 << 20


def iterate_inputs(
    encoder: Encoder, sampler: NeighborSampler, rows: Int64Array
) -> Iterator[tuple[Tensor, Tensor | None]]:
    """Yield the arguments of `encoder.project` in batches, so no device holds all features."""
    graph, config, device = sampler.graph, encoder.config, encoder.device
    for batch_rows in split_into_batches(rows, _INPUT_BATCH_ELEMENTS // config.in_channels + 1):
        x = graph.x[batch_rows]
        if config.identity_labels:
            x = np.hstack([x, graph.encode_identities(batch_rows, config.identity_labels)])
        degrees = None
        if encoder.degree_cap:
            degrees = to_device(np.minimum(sampler.degrees[batch_rows], encoder.degree_cap), device)
        yield to_device(x, device), degrees


def project_rows(encoder: Encoder, sampler: NeighborSampler, rows: Int64Array) -> Tensor:
    """Return the input of the first layer for `rows`."""
    return torch.cat(
        [encoder.project(*inputs) for inputs in iterate_inputs(encoder, sampler, rows)]
    )


@torch.no_grad()
def embed_rows(
    encoder: Encoder, sampler: NeighborSampler, rows: Int64Array, projected: Tensor | None = None
) -> Tensor:
    """Return the vectors [rows, dim] on the CPU, from a new sample. Sets eval mode.

    Args:
        projected: The result of `project_rows` for all rows of the graph, if it is at hand.
    """
    batch = sampler.sample_batch(rows, encoder.eval().fanouts)
    if projected is None:
        h = project_rows(encoder, sampler, batch.input_rows)
    else:
        h = projected[batch.input_rows]
    vector_batches = propagate_layerwise(encoder, h, batch.blocks, encoder.device)
    return torch.from_numpy(np.concatenate(list(vector_batches)))
