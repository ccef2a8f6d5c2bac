"""Channels-last GroupNorm and SiLU. PyTorch's own converts to channels-first and back.

Each direction is two passes: one sums two quantities over every group, and one uses the sums.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ticl.ops.kernels.launch import channels_last, empty_channels_last, launch

_TALL, _WIDE, _TILES = 32, 64, 8


@triton.jit(do_not_specialize=["pixels", "groups"])
def _pass(
    x: tl.tensor, weight: tl.tensor, bias: tl.tensor, moments: tl.tensor, d_out: tl.tensor,
    d_moments: tl.tensor, out: tl.tensor, eps: tl.tensor, pixels: tl.tensor, channels: tl.tensor,
    groups: tl.tensor, BACKWARD: tl.constexpr, SUMS: tl.constexpr, TALL: tl.constexpr, WIDE: tl.constexpr,
    TILES: tl.constexpr,
) -> None:  # fmt: skip
    image = tl.program_id(2).to(tl.int64)
    channel = tl.program_id(1) * WIDE + tl.arange(0, WIDE)[None, :]
    real = channel < channels
    size = channels // groups
    group, count = image * 2 * groups + channel // size, pixels.to(tl.float32) * size
    # The group's first value is subtracted first, or a large mean would round the variance away.
    centre = tl.load(x + image * pixels * channels + channel // size * size, real, other=0.0).to(tl.float32)
    if BACKWARD or not SUMS:
        mean = tl.load(moments + group, real, other=0.0) / count
        variance = tl.load(moments + group + groups, real, other=0.0) / count - mean * mean
        centre += mean
        inverse = tl.rsqrt(tl.maximum(variance, 0.0) + eps)
        gain = tl.load(weight + channel, real, other=0.0).to(tl.float32)
        shift = tl.load(bias + channel, real, other=0.0).to(tl.float32)
    if BACKWARD and not SUMS:
        d_mean = tl.load(d_moments + group, real, other=0.0) / count
        d_spread = tl.load(d_moments + group + groups, real, other=0.0) / count
    first, second = tl.zeros((TALL, WIDE), tl.float32), tl.zeros((TALL, WIDE), tl.float32)
    for tile in range(TILES):
        pixel = (tl.program_id(0) * TILES + tile) * TALL + tl.arange(0, TALL)[:, None]
        inside = (pixel < pixels) & real
        at = (image * pixels + pixel) * channels + channel
        centred = tl.where(inside, tl.load(x + at, inside, other=0.0).to(tl.float32) - centre, 0.0)
        if SUMS and not BACKWARD:
            first += centred
            second += centred * centred
        else:
            unit = centred * inverse
            z = unit * gain + shift
            gate = tl.sigmoid(z)
            if BACKWARD:
                incoming = tl.load(d_out + at, inside, other=0.0).to(tl.float32)
                d_unit = incoming * gate * (1 + z * (1 - gate)) * gain
                if SUMS:
                    first += d_unit
                    second += d_unit * unit
                else:
                    tl.store(out + at, inverse * (d_unit - d_mean - unit * d_spread), inside)
            else:
                tl.store(out + at, z * gate, inside)
    if SUMS:
        share = (image * tl.num_programs(0) + tl.program_id(0)) * 2 * channels + channel
        tl.store(out + share, tl.sum(first, 0)[None, :], real)
        tl.store(out + share + channels, tl.sum(second, 0)[None, :], real)


def _both_passes(
    x: Tensor, weight: Tensor, bias: Tensor, moments: Tensor | None, d_out: Tensor | None,
    groups: int, eps: float,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """The result and its sums [B, 2, groups]. It is the gradient when `moments` and `d_out` are given."""
    x, weight, bias = channels_last(x), weight.contiguous(), bias.contiguous()
    batch, channels, height, width = x.shape
    shares = triton.cdiv(height * width, _TALL * _TILES)
    grid = (shares, triton.cdiv(channels, _WIDE), batch)
    sizes = (eps, height * width, channels, groups, d_out is not None)
    tile = (_TALL, _WIDE, _TILES)
    partial = x.new_empty((batch, shares, 2, groups, channels // groups), dtype=torch.float32)
    launch(_pass, grid, x, weight, bias, moments, d_out, None, partial, *sizes, True, *tile, num_warps=8)
    sums, out = partial.sum(dim=(1, 4)), empty_channels_last(x)
    tables = (sums, None, None) if d_out is None else (moments, d_out, sums)
    launch(_pass, grid, x, weight, bias, *tables, out, *sizes, False, *tile, num_warps=8)
    return out, sums


@torch.library.custom_op("ticl::group_norm_silu", mutates_args=())
def _op(x: Tensor, weight: Tensor, bias: Tensor, groups: int, eps: float) -> tuple[Tensor, Tensor]:
    return _both_passes(x, weight, bias, None, None, groups, eps)


@torch.library.custom_op("ticl::group_norm_silu_backward", mutates_args=())
def _backward_op(
    x: Tensor, weight: Tensor, bias: Tensor, moments: Tensor, d_out: Tensor, groups: int, eps: float
) -> Tensor:
    return _both_passes(x, weight, bias, moments.contiguous(), channels_last(d_out), groups, eps)[0]


@_op.register_fake
def _(x: Tensor, weight: Tensor, bias: Tensor, groups: int, eps: float) -> tuple[Tensor, Tensor]:
    return empty_channels_last(x), x.new_empty((len(x), 2, groups), dtype=torch.float32)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:3], output[1])
    ctx.settings = inputs[3:]


def _gradients(ctx: Any, d_out: Tensor, d_moments: Tensor) -> tuple[Tensor | None, ...]:
    return _backward_op(*ctx.saved_tensors, d_out, *ctx.settings), None, None, None, None


_backward_op.register_fake(lambda x, *rest: empty_channels_last(x))
_op.register_autograd(_gradients, setup_context=_save)


def group_norm_silu(x: Tensor, groups: int, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    return _op(channels_last(x), weight, bias, groups, eps)[0]
