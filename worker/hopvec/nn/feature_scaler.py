"""The first step of the default encoder: scale a node's features, and rate their completeness."""

import torch
from torch import Tensor, nn

from hopvec.nn.functional import DEGREE_CHANNELS, NORM_FLOOR, append_degree_encoding

# Only format 1 models have identities among these columns.
_CONFIDENCE_WITHOUT_IDENTITY = 1 / 16
_MIN_CONFIDENCE = 0.1


class FeatureScaler(nn.Module):
    """Scales columns, then rows. `hopvec.training.initialization` fits the buffers."""

    scale: Tensor  # [out_channels]
    shift: Tensor  # [out_channels]
    # [out_channels, 3]: what a column adds to a row's variance, completeness and identity count
    column_statistics: Tensor
    total_variance: Tensor  # []

    def __init__(self, in_channels: int, uses_degrees: bool, has_identity: bool) -> None:
        super().__init__()
        self.uses_degrees, self.has_identity = uses_degrees, has_identity
        self.out_channels = in_channels + DEGREE_CHANNELS * uses_degrees
        self.register_buffer("scale", torch.zeros(self.out_channels))
        self.register_buffer("shift", torch.zeros(self.out_channels))
        self.register_buffer("column_statistics", torch.zeros(self.out_channels, 3))
        self.register_buffer("total_variance", torch.zeros(()))

    def forward(self, x: Tensor, degrees: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return uncentered rows [nodes, out_channels] of about unit norm, and their confidence.

        The unit norm gives a long text the weight of a short one. A missing value is an exact zero
        in `x`. It adds its expected variance to the norm, and lowers the confidence [nodes, 1],
        which is between 0 and 1.
        """
        if self.uses_degrees and degrees is not None:
            x = append_degree_encoding(x, degrees)
        row_statistics = x.sign().abs_() @ self.column_statistics
        present_variance, completeness, identity_count = torch.split(row_statistics, 1, dim=1)
        scaled = torch.addcmul(self.shift, x, self.scale)
        squared_norms = torch.linalg.vector_norm(scaled, dim=1, keepdim=True).square()
        missing_variance = (self.total_variance - present_variance).clamp(min=0)
        scaled *= (squared_norms + missing_variance + NORM_FLOOR**2).rsqrt()
        confidence = completeness.clamp(_MIN_CONFIDENCE, 1)
        if self.has_identity:
            confidence = torch.where(
                identity_count > 0, 1, confidence * _CONFIDENCE_WITHOUT_IDENTITY
            )
        return scaled, confidence
