"""Antialiased resize and normalise, the edge of every frozen backbone."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.ops.dispatch import Draw, Op

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def resize_normalise(images: Tensor, size: int, mode: str, mean: Tensor, std: Tensor) -> Tensor:
    """Squash [B, 3, H, W] to `size` square. `mode` is bilinear or bicubic; `mean` and `std` are [3]."""
    return (resize(images, size, size, mode) - mean[:, None, None]) / std[:, None, None]


def resize(images: Tensor, height: int, width: int, mode: str = "bilinear") -> Tensor:
    """`F.interpolate` with antialiasing, differentiable on every device."""
    if images.shape[2:] == (height, width):
        return images
    return RESIZE((mode,), images, height, width, mode)


def _definition(images: Tensor, height: int, width: int, mode: str) -> Tensor:
    if images.device.type == "cpu":
        return F.interpolate(images, (height, width), mode=mode, antialias=True)
    # PyTorch's own gradient is missing on Apple GPUs, and on CUDA it adds atomically, in any order.
    return resize_by_matrices(images, height, width, mode)


def resize_by_matrices(images: Tensor, height: int, width: int, mode: str) -> Tensor:
    rows = resize_matrix(images.shape[2], height, mode, images.device).to(images.dtype)
    columns = resize_matrix(images.shape[3], width, mode, images.device).to(images.dtype)
    return rows @ (images @ columns.T)


def resize_matrix(before: int, after: int, mode: str, device: torch.device) -> Tensor:
    """[after, before]: the weights of Pillow's and PyTorch's antialiased filters along one axis."""
    scale = before / after
    centres = (torch.arange(after, device=device) + 0.5) * scale
    gap = (torch.arange(before, device=device) + 0.5 - centres[:, None]).abs() / max(scale, 1)
    if mode == "bilinear":
        weights = (1 - gap).clamp(min=0)
    elif mode == "bicubic":  # Keys' kernel with a = −0.5
        far = gap.clamp(max=2)
        weights = torch.where(gap < 1, (1.5 * gap - 2.5) * gap * gap + 1, (1 - far) * (2 - far) ** 2 / 2)
    else:
        raise ValueError(f"unknown resize mode {mode!r}")
    return weights / weights.sum(dim=1, keepdim=True)


def _example(
    draw: Draw, mode: str, shape: tuple[int, int, int] = (2, 71, 45), size: tuple[int, int] = (23, 50)
) -> tuple[Any, ...]:
    return draw(shape[0], 3, *shape[1:]).requires_grad_(), *size, mode


RESIZE = Op("resize", "resample", _definition, _example)
