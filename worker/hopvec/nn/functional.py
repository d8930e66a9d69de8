"""Stateless operations on rows of features."""

import math

import torch
from torch import Tensor

DEGREE_CAP = 100
DEGREE_CHANNELS = 16
NORM_FLOOR = 0.2  # for `soft_normalize`, where a typical row has a norm of about 1


def append_degree_encoding(x: Tensor, degrees: Tensor) -> Tensor:
    """Return `x` followed by `DEGREE_CHANNELS` radial basis functions of the log of `degrees`."""
    log_degrees = degrees.clamp(max=DEGREE_CAP).log1p()
    positions = log_degrees * (DEGREE_CHANNELS - 1) / math.log1p(DEGREE_CAP)
    distances = positions[:, None] - torch.arange(DEGREE_CHANNELS, device=x.device)
    return torch.cat([x, torch.exp(-distances.square() / 4)], dim=1)


def soft_normalize(h: Tensor, floor: float) -> Tensor:
    """Return `h / sqrt(norm² + floor²)` for each row, so that a nearly zero row stays small."""
    norms: Tensor = torch.linalg.vector_norm(h, dim=1, keepdim=True)
    return h * (norms.square() + floor**2).rsqrt()
