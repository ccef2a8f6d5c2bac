"""The 4×4 filter on channels-last tensors. It is symmetric, so its gradient is itself with more padding."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ticl.ops.kernels.launch import channels_last, empty_channels_last, launch

_SPAN, _ROWS = 1024, 8


@triton.jit
def _across(
    x: tl.tensor,
    row: tl.tensor,
    first: tl.tensor,
    height: tl.tensor,
    length: tl.tensor,
    CHANNELS: tl.constexpr,
) -> tl.tensor:
    """One row filtered along its length, where the next pixel lies `CHANNELS` elements on."""
    total = tl.zeros(first.shape, tl.float32)
    for tap in tl.static_range(4):
        at = first + tap * CHANNELS
        inside = (at >= 0) & (at < length) & (row >= 0) & (row < height)
        value = tl.load(x + row.to(tl.int64) * length + at, inside, other=0.0).to(tl.float32)
        total += value * (0.75 if tap == 1 or tap == 2 else 0.25)
    return total


@triton.jit(do_not_specialize=["height", "width", "pad"])
def _filter(
    x: tl.tensor, out: tl.tensor, height: tl.tensor, width: tl.tensor, pad: tl.tensor, CHANNELS: tl.constexpr,
    SPAN: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    image = tl.program_id(2).to(tl.int64)
    length = width * CHANNELS
    out_height, out_length = height + 2 * pad - 3, (width + 2 * pad - 3) * CHANNELS
    x += image * height * length
    at = tl.program_id(0) * SPAN + tl.arange(0, SPAN)
    first, top = at - pad * CHANNELS, tl.program_id(1) * ROWS
    # A window slides down, so that each row is read once and not four times.
    a = _across(x, top - pad, first, height, length, CHANNELS)
    b = _across(x, top - pad + 1, first, height, length, CHANNELS)
    c = _across(x, top - pad + 2, first, height, length, CHANNELS)
    for step in tl.static_range(ROWS):
        row = top + step
        d = _across(x, row - pad + 3, first, height, length, CHANNELS)
        inside = (at < out_length) & (row < out_height)
        tl.store(out + (image * out_height + row) * out_length + at, 0.25 * (a + d) + 0.75 * (b + c), inside)
        a, b, c = b, c, d


def _empty_output(x: Tensor, pad: int) -> Tensor:
    return empty_channels_last(x, (*x.shape[:2], x.shape[2] + 2 * pad - 3, x.shape[3] + 2 * pad - 3))


@torch.library.custom_op("ticl::blur", mutates_args=())
def _op(x: Tensor, pad: int) -> Tensor:
    out = _empty_output(x, pad)
    batch, channels, height, width = out.shape
    grid = (triton.cdiv(width * channels, _SPAN), triton.cdiv(height, _ROWS), batch)
    launch(_filter, grid, channels_last(x), out, *x.shape[2:], pad, channels, _SPAN, _ROWS)
    return out


def _save(ctx: Any, inputs: tuple[Tensor, int], output: Tensor) -> None:
    ctx.pad = inputs[1]


_op.register_fake(_empty_output)
_op.register_autograd(lambda ctx, d_out: (_op(d_out, 3 - ctx.pad), None), setup_context=_save)


def blur(x: Tensor) -> Tensor:
    return _op(x, 1)
