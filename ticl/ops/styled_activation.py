"""Everything between two StyleGAN2 convolutions, in one pass."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.ops.dispatch import Draw, Op


def styled_activation(
    x: Tensor,
    demodulation: Tensor,
    noise: Tensor | None,
    bias: Tensor,
    clamp: float | None,
    next_style: Tensor | None = None,
    rgb_weight: Tensor | None = None,
) -> Any:
    """clamp(√2·leaky_relu(x·demodulation + noise + bias, 0.2))·next_style in `x`'s dtype, and the colours.

    `x` is [B, O, H, W], `demodulation` and `next_style` [B, O], `bias` [O], and `noise` [H, W], already
    times its strength. `rgb_weight` [B, 3, O] projects the activation, before `next_style`, to colours
    [B, 3, H, W] in its own dtype. With it and no next style no layer follows, and the first result is None.
    """
    arguments = x, demodulation, noise, bias, clamp, next_style, rgb_weight
    training = bias.requires_grad or (noise is not None and noise.requires_grad)
    if training or (noise is not None and noise.shape != x.shape[2:]):
        return _definition(*arguments)
    return STYLED_ACTIVATION((x.shape[1], next_style is not None, rgb_weight is not None), *arguments)


def _definition(
    x: Tensor,
    demodulation: Tensor,
    noise: Tensor | None,
    bias: Tensor,
    clamp: float | None,
    next_style: Tensor | None,
    rgb_weight: Tensor | None,
) -> tuple[Tensor | None, Tensor | None]:
    y = (x * demodulation[:, :, None, None]).add_(bias[:, None, None])
    if noise is not None:
        y = y.add_(noise)
    y = F.leaky_relu_(y, 0.2) * math.sqrt(2)
    if clamp is not None:
        y = y.clamp(-clamp, clamp)
    rgb = None if rgb_weight is None else torch.bmm(rgb_weight, y.flatten(2)).unflatten(2, y.shape[2:])
    if next_style is not None:
        return (y * next_style[:, :, None, None]).to(x.dtype), rgb
    return (y.to(x.dtype) if rgb is None else None), rgb


def _example(
    draw: Draw, channels: int, styled: bool, rgb: bool, shape: tuple[int, int, int] | None = None
) -> tuple[Any, ...]:
    batch, height, width = shape or (2, 7, 5000 // channels + 1)  # more than one program's share
    return (
        draw(batch, channels, height, width).requires_grad_(),
        draw(batch, channels).requires_grad_(),
        draw(height, width),
        draw(channels),
        2.0,
        draw(batch, channels).requires_grad_() if styled else None,
        draw(batch, 3, channels).requires_grad_() if rgb else None,
    )


STYLED_ACTIVATION = Op("styled_activation", "styled_activation", _definition, _example)
