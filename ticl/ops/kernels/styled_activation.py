"""Demodulate, add noise and bias, activate, then style for the next layer and project to RGB.

A tile is a few pixels with all their channels. The backward pass recomputes the activation from `x`.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ticl.ops.kernels.launch import channels_last, empty_channels_last, launch

_TILE = 2048  # elements
_TILES_PER_SUM = 16


@triton.jit
def _row(table: tl.tensor, index: tl.tensor, channel: tl.tensor, CHANNELS: tl.constexpr) -> tl.tensor:
    return tl.load(table + index * CHANNELS + channel, channel < CHANNELS, other=0.0)


@triton.jit
def _store_sum(
    table: tl.tensor,
    index: tl.tensor,
    channel: tl.tensor,
    tile: tl.tensor,
    CHANNELS: tl.constexpr,
) -> None:
    tl.store(table + index * CHANNELS + channel, tl.sum(tile, 0)[None, :], channel < CHANNELS)


@triton.jit
def _activate(z: tl.tensor, clamp: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The value and its slope. Unlike min and max, `where` lets NaN through."""
    slope = tl.where(z > 0, 1.4142135623730951, 0.28284271247461906)
    y = z * slope
    outside = tl.abs(y) > clamp
    return tl.where(outside, tl.where(y > 0, clamp, -clamp), y), tl.where(outside, 0.0, slope)


@triton.jit(do_not_specialize=["pixels"])
def _forward(
    x: tl.tensor, demodulation: tl.tensor, noise: tl.tensor, bias: tl.tensor, style: tl.tensor,
    rgb_weight: tl.tensor, out: tl.tensor, rgb: tl.tensor, clamp: tl.tensor, pixels: tl.tensor,
    CHANNELS: tl.constexpr, WIDE: tl.constexpr, TALL: tl.constexpr, STYLED: tl.constexpr, RGB: tl.constexpr,
) -> None:  # fmt: skip
    image = tl.program_id(1).to(tl.int64)
    pixel = tl.program_id(0) * TALL + tl.arange(0, TALL)[:, None]
    channel = tl.arange(0, WIDE)[None, :]
    inside = (pixel < pixels) & (channel < CHANNELS)
    at = (image * pixels + pixel) * CHANNELS + channel
    z = tl.load(x + at, inside, other=0.0).to(tl.float32) * _row(demodulation, image, channel, CHANNELS)
    z += _row(bias, 0, channel, CHANNELS) + tl.load(noise + pixel, pixel < pixels, other=0.0)
    y, _ = _activate(z, clamp)
    if STYLED:
        tl.store(out + at, y * _row(style, image, channel, CHANNELS), inside)
    if RGB:
        for colour in tl.static_range(3):
            value = tl.sum(y * _row(rgb_weight, image * 3 + colour, channel, CHANNELS), 1)[:, None]
            tl.store(rgb + (image * 3 + colour) * pixels + pixel, value, pixel < pixels)


@triton.jit(do_not_specialize=["pixels"])
def _backward(
    x: tl.tensor, demodulation: tl.tensor, noise: tl.tensor, bias: tl.tensor, style: tl.tensor,
    rgb_weight: tl.tensor, d_out: tl.tensor, d_rgb: tl.tensor, d_x: tl.tensor, sums: tl.tensor,
    clamp: tl.tensor, pixels: tl.tensor, TILES: tl.constexpr, CHANNELS: tl.constexpr, WIDE: tl.constexpr,
    TALL: tl.constexpr, STYLED: tl.constexpr, RGB: tl.constexpr,
) -> None:  # fmt: skip
    image = tl.program_id(1).to(tl.int64)
    channel = tl.arange(0, WIDE)[None, :]
    scale = _row(demodulation, image, channel, CHANNELS)
    shift = _row(bias, 0, channel, CHANNELS)
    zeros = tl.zeros((TALL, WIDE), tl.float32)
    d_scale, d_style, d_red, d_green, d_blue = zeros, zeros, zeros, zeros, zeros
    for tile in range(TILES):
        pixel = (tl.program_id(0) * TILES + tile) * TALL + tl.arange(0, TALL)[:, None]
        inside = (pixel < pixels) & (channel < CHANNELS)
        at = (image * pixels + pixel) * CHANNELS + channel
        value = tl.load(x + at, inside, other=0.0).to(tl.float32)
        z = value * scale + (shift + tl.load(noise + pixel, pixel < pixels, other=0.0))
        y, slope = _activate(z, clamp)
        d_y = zeros
        if STYLED:
            incoming = tl.load(d_out + at, inside, other=0.0).to(tl.float32)
            d_style += incoming * y
            d_y = incoming * _row(style, image, channel, CHANNELS)
        if RGB:
            red = tl.load(d_rgb + image * 3 * pixels + pixel, pixel < pixels, other=0.0)
            green = tl.load(d_rgb + (image * 3 + 1) * pixels + pixel, pixel < pixels, other=0.0)
            blue = tl.load(d_rgb + (image * 3 + 2) * pixels + pixel, pixel < pixels, other=0.0)
            d_red += red * y
            d_green += green * y
            d_blue += blue * y
            d_y += red * _row(rgb_weight, image * 3, channel, CHANNELS)
            d_y += green * _row(rgb_weight, image * 3 + 1, channel, CHANNELS)
            d_y += blue * _row(rgb_weight, image * 3 + 2, channel, CHANNELS)
        d_z = d_y * slope
        d_scale += d_z * value
        tl.store(d_x + at, d_z * scale, inside)
    first = (image * tl.num_programs(0) + tl.program_id(0)) * (5 if RGB else 2)
    _store_sum(sums, first, channel, d_scale, CHANNELS)
    _store_sum(sums, first + 1, channel, d_style, CHANNELS)
    if RGB:
        _store_sum(sums, first + 2, channel, d_red, CHANNELS)
        _store_sum(sums, first + 3, channel, d_green, CHANNELS)
        _store_sum(sums, first + 4, channel, d_blue, CHANNELS)


def _prepared(x: Tensor, *small: Tensor | None) -> tuple[list[Tensor | None], dict[str, int]]:
    """The kernels' first six arguments, and their constants."""
    wide = triton.next_power_of_2(x.shape[1])
    constants = {"CHANNELS": x.shape[1], "WIDE": wide, "TALL": max(1, _TILE // wide)}
    constants |= {"STYLED": small[-2] is not None, "RGB": small[-1] is not None}
    return [None if tensor is None else tensor.float().contiguous() for tensor in small], constants


def _empty_outputs(
    x: Tensor, demodulation: Tensor, noise: Tensor, bias: Tensor, style: Tensor | None,
    rgb_weight: Tensor | None, clamp: float,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """A custom op cannot return None, so an output that is not wanted has no elements."""
    out = x.new_empty(0) if style is None else empty_channels_last(x)
    return out, x.new_empty(0 if rgb_weight is None else (len(x), 3, *x.shape[2:]), dtype=torch.float32)


@torch.library.custom_op("ticl::styled_activation", mutates_args=())
def _op(
    x: Tensor, demodulation: Tensor, noise: Tensor, bias: Tensor, style: Tensor | None,
    rgb_weight: Tensor | None, clamp: float,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    out, rgb = _empty_outputs(x, demodulation, noise, bias, style, rgb_weight, clamp)
    small, constants = _prepared(x, demodulation, noise, bias, style, rgb_weight)
    pixels = x.shape[2] * x.shape[3]
    grid = (triton.cdiv(pixels, constants["TALL"]), len(x))
    launch(_forward, grid, channels_last(x), *small, out, rgb, clamp, pixels, **constants)
    return out, rgb


@torch.library.custom_op("ticl::styled_activation_backward", mutates_args=())
def _backward_op(
    x: Tensor, demodulation: Tensor, noise: Tensor, bias: Tensor, style: Tensor | None,
    rgb_weight: Tensor | None, d_out: Tensor, d_rgb: Tensor, clamp: float,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """The gradient of `x`, and [B, 2 or 5, C] of the demodulation, the style and the three colours."""
    small, constants = _prepared(x, demodulation, noise, bias, style, rgb_weight)
    pixels = x.shape[2] * x.shape[3]
    shares = triton.cdiv(pixels, constants["TALL"] * _TILES_PER_SUM)
    d_x = empty_channels_last(x)
    sums = x.new_empty((len(x), shares, 2 if rgb_weight is None else 5, x.shape[1]), dtype=torch.float32)
    incoming = (d_out if style is None else channels_last(d_out), d_rgb.contiguous())
    arguments = (*small, *incoming, d_x, sums, clamp, pixels, _TILES_PER_SUM)
    launch(_backward, (shares, len(x)), channels_last(x), *arguments, **constants, num_warps=8)
    return d_x, sums.sum(dim=1)


@_backward_op.register_fake
def _(
    x: Tensor, demodulation: Tensor, noise: Tensor, bias: Tensor, style: Tensor | None,
    rgb_weight: Tensor | None, d_out: Tensor, d_rgb: Tensor, clamp: float,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    sums = x.new_empty((len(x), 2 if rgb_weight is None else 5, x.shape[1]), dtype=torch.float32)
    return empty_channels_last(x), sums


def _save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    ctx.save_for_backward(*inputs[:-1])
    ctx.clamp = inputs[-1]


def _gradients(ctx: Any, d_out: Tensor, d_rgb: Tensor) -> tuple[Tensor | None, ...]:
    saved = ctx.saved_tensors
    d_x, sums = _backward_op(*saved, d_out, d_rgb, ctx.clamp)
    d_style = None if saved[4] is None else sums[:, 1]
    return d_x, sums[:, 0], None, None, d_style, None if saved[5] is None else sums[:, 2:], None


_op.register_fake(_empty_outputs)
_op.register_autograd(_gradients, setup_context=_save)


def styled_activation(
    x: Tensor, demodulation: Tensor, noise: Tensor | None, bias: Tensor, clamp: float | None,
    next_style: Tensor | None, rgb_weight: Tensor | None,
) -> tuple[Tensor | None, Tensor | None]:  # fmt: skip
    if noise is None:
        noise = x.new_zeros(x.shape[2:], dtype=torch.float32)
    if next_style is None and rgb_weight is None:
        next_style = torch.ones_like(demodulation)
    limit = math.inf if clamp is None else float(clamp)
    out, rgb = _op(channels_last(x), demodulation, noise, bias, next_style, rgb_weight, limit)
    return None if next_style is None else out, None if rgb_weight is None else rgb
