"""GroupNorm then SiLU, which comes before nearly every convolution of Stable Diffusion."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor

from ticl.ops.dispatch import Draw, Op


def group_norm_silu(x: Tensor, groups: int, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """`x` is [B, C, H, W]; `weight` and `bias` are [C]. The kernel's result is channels-last."""
    if weight.requires_grad or bias.requires_grad or x.ndim != 4:
        return _definition(x, groups, weight, bias, eps)
    return GROUP_NORM_SILU((x.shape[1], groups), x, groups, weight, bias, eps)


def _definition(x: Tensor, groups: int, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return F.silu(F.group_norm(x, groups, weight.to(x.dtype), bias.to(x.dtype), eps))


def _example(
    draw: Draw, channels: int, groups: int, shape: tuple[int, int, int] = (2, 13, 21)
) -> tuple[Any, ...]:
    x = draw(shape[0], channels, *shape[1:]) + draw(shape[0], channels, 1, 1)
    return x.requires_grad_(), groups, draw(channels), draw(channels), 1e-5


GROUP_NORM_SILU = Op("group_norm_silu", "group_norm", _definition, _example)
