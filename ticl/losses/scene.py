"""Network-free terms that hold a scene and its colours while the light changes. One value per image."""

import torch
import torch.nn.functional as F
from torch import Tensor


def shrunk(images: Tensor, side: int) -> Tensor:
    """Square pictures whose side is a power of two, averaged down to at most `side`."""
    return F.avg_pool2d(images, images.shape[-1] // side) if images.shape[-1] > side else images


def edges(images: Tensor) -> Tensor:
    """Steps in log brightness at two scales, as unit vectors [B, N]. Exposure and tint barely move them."""
    log = (F.softplus(shrunk(images, 64).mean(dim=1, keepdim=True), beta=50) + 0.05).log()
    steps = [level.diff(dim=axis).flatten(1) for level in (log, F.avg_pool2d(log, 2)) for axis in (2, 3)]
    return F.normalize(torch.cat(steps, dim=1), dim=1)


def structure_loss(images: Tensor, source_edges: Tensor) -> Tensor:
    return 1 - (edges(images) * source_edges).sum(dim=1)


def colour_loss(images: Tensor, goal: Tensor) -> Tensor:
    """The RMS gap from small pictures. Tint counts most: a slight cast shows plainly in a dark picture."""
    gap = shrunk(images, goal.shape[-1]) - goal
    brightness = gap.mean(dim=1, keepdim=True)
    return ((brightness.square() + 8 * (gap - brightness).square()).mean(dim=(1, 2, 3)) + 1e-4).sqrt()
