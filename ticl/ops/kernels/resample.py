"""Separable resampling as a banded matrix along each axis. The gradient is the transposed band."""

import functools
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ticl.ops.kernels.launch import launch
from ticl.ops.resize import resize_matrix

_BLOCK = 512


@triton.jit(do_not_specialize=["before", "after", "inner", "taps", "count", "blocks"])
def _along(
    x: tl.tensor, out: tl.tensor, starts: tl.tensor, weights: tl.tensor, before: tl.tensor, after: tl.tensor,
    inner: tl.tensor, taps: tl.tensor, count: tl.tensor, blocks: tl.tensor, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Planes of [outer, before, inner] to [outer, after, inner], which has `count` elements."""
    plane = (tl.program_id(0) // blocks).to(tl.int64)
    at = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    position = at // inner % after
    line = plane * (count // (inner * after)) + at // (inner * after)
    source = x + (line * before + tl.load(starts + position, inside, other=0)) * inner + at % inner
    total = tl.zeros((BLOCK,), tl.float32)
    for tap in range(taps):
        weight = tl.load(weights + tap * after + position, inside, other=0.0)
        total += weight * tl.load(source + tap * inner, inside, other=0.0).to(tl.float32)
    tl.store(out + plane * count + at, total, inside)


def _fir_matrix(before: int) -> Tensor:
    """Bilinear doubling, but with zeros beyond the edge."""
    gap = (torch.arange(2 * before)[:, None] - 0.5) / 2 - torch.arange(before)
    return (1 - gap.abs()).clamp(min=0)


@functools.cache  # never evicted, as recorded graphs point into it; an entry is tens of kilobytes
def _band(
    before: int, after: int, mode: str, transposed: bool, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Each output's first input [after], and its weights [taps, after]."""
    sizes = (after, before) if transposed else (before, after)
    matrix = _fir_matrix(sizes[0]) if mode == "fir" else resize_matrix(*sizes, mode, torch.device("cpu"))
    matrix = matrix.T if transposed else matrix
    used = (matrix != 0).byte()
    starts = used.argmax(dim=1)
    taps = int((before - used.flip(1).argmax(dim=1) - starts).max())
    starts = starts.clamp(max=before - taps)
    weights = matrix.gather(1, starts[:, None] + torch.arange(taps))
    return starts.int().to(device), weights.T.contiguous().to(device)


def _resampled(x: Tensor, axis: int, after: int, mode: str, transposed: bool) -> Tensor:
    before = x.shape[axis]
    out = x.new_empty((*x.shape[:axis], after, *x.shape[axis + 1 :]))
    starts, weights = _band(before, after, mode, transposed, x.device)
    count = out.shape[2] * out.shape[3]
    blocks, inner = triton.cdiv(count, _BLOCK), out.shape[3] if axis == 2 else 1
    arguments = (out, starts, weights, before, after, inner, len(weights), count, blocks, _BLOCK)
    launch(_along, (blocks * x.shape[0] * x.shape[1],), x, *arguments)
    return out


@torch.library.custom_op("ticl::resample", mutates_args=())
def _op(x: Tensor, height: int, width: int, mode: str, transposed: bool) -> Tensor:
    # The pass along rows reads scattered memory, so it runs when the picture has the fewest rows.
    passes = [(2, height), (3, width)]
    x = x.contiguous()
    for axis, after in passes if height < x.shape[2] else reversed(passes):
        x = _resampled(x, axis, after, mode, transposed)
    return x


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, _, _, mode, transposed = inputs
    ctx.arguments = (*x.shape[2:], mode, not transposed)


_op.register_fake(lambda x, height, width, mode, transposed: x.new_empty((*x.shape[:2], height, width)))
_op.register_autograd(lambda ctx, d_out: (_op(d_out, *ctx.arguments), *[None] * 4), setup_context=_save)


def resize(images: Tensor, height: int, width: int, mode: str) -> Tensor:
    return _op(images, height, width, mode, False)


def upsample(image: Tensor) -> Tensor:
    return _op(image, 2 * image.shape[2], 2 * image.shape[3], "fir", False)
