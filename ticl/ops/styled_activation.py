"""Everything between two StyleGAN2 convolutions, in one pass."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def styled_activation(
    x: Tensor,
    demodulation: Tensor,
    noise: Tensor | None,
    bias: Tensor,
    clamp: float | None,
    next_style: Tensor | None = None,
) -> Tensor:
    """clamp(√2·leaky_relu(x·demodulation + noise + bias, 0.2))·next_style, in `x`'s dtype.

    `x` is [B, O, H, W], `demodulation` and `next_style` [B, O], `bias` [O], and `noise` [H, W], already
    times its strength.
    """
    y = torch.addcmul(bias[:, None, None], x, demodulation[:, :, None, None])
    if noise is not None:
        y = y + noise
    y = F.leaky_relu(y, 0.2) * math.sqrt(2)
    if clamp is not None:
        y = y.clamp(-clamp, clamp)
    if next_style is not None:
        y = y * next_style[:, :, None, None]
    return y.to(x.dtype)
