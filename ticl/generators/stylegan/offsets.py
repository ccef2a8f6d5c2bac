"""W+ moved in units of the generator's own spread, so that one learning rate suits any checkpoint."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.generators.stylegan.network import StyleGan


def spread_of(network: StyleGan) -> Tensor:
    """The square root of w's covariance, [w_dim, w_dim]."""
    variances, axes = torch.linalg.eigh(network.mapping.population().cpu().double().T.cov())
    return ((axes * variances.clamp(min=0).sqrt()) @ axes.T).float().to(network.device)


def fine_rows(network: StyleGan) -> int:
    """How many of the last rows of W+ set colour and light. The rows before them lay out the scene."""
    return network.rows - min(network.rows // 2, 8)


@dataclass(frozen=True)
class BoundOffsets:
    """Parameters [B, k, w_dim] move the last k rows of `origin`, in standard deviations."""

    network: StyleGan
    spread: Tensor
    origin: Tensor  # [B, rows, w_dim]
    start: Tensor

    def latents(self, parameters: Tensor) -> Tensor:
        return self.origin + F.pad(
            parameters @ self.spread, (0, 0, self.network.rows - parameters.shape[1], 0)
        )

    def render(self, parameters: Tensor) -> Tensor:
        return self.network(self.latents(parameters))
