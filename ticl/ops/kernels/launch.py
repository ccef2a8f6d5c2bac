"""What the kernels' launchers share."""

from typing import Any

import torch
from torch import Tensor


def launch(kernel: Any, grid: tuple[int, ...], x: Tensor, *arguments: Any, **constants: Any) -> None:
    with torch.cuda.device_of(x):  # Triton launches on the current device, wherever the tensors are
        kernel[grid](x, *arguments, **constants)


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def empty_channels_last(like: Tensor, shape: tuple[int, ...] | None = None) -> Tensor:
    return torch.empty(
        shape or like.shape, dtype=like.dtype, device=like.device, memory_format=torch.channels_last
    )
