"""Antialiased resize and normalise, the edge of every frozen backbone."""

import torch.nn.functional as F
from torch import Tensor


def resize_normalise(images: Tensor, size: int, mode: str, mean: Tensor, std: Tensor) -> Tensor:
    """Squash [B, 3, H, W] to `size` square. `mode` is bilinear or bicubic; `mean` and `std` are [3]."""
    resized = F.interpolate(images, (size, size), mode=mode, antialias=True)
    return (resized - mean[:, None, None]) / std[:, None, None]
