"""StyleGAN2's [1, 3, 3, 1] filter, with the gain of 4 that doubling the size needs."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.ops.dispatch import Draw, Op


def blur(x: Tensor) -> Tensor:
    """After a transposed convolution: [B, C, 2H+1, 2W+1] to [B, C, 2H, 2W]."""
    return BLUR((x.shape[1],), x)


def upsample(image: Tensor) -> Tensor:
    """[B, C, H, W] to [B, C, 2H, 2W]."""
    return UPSAMPLE((), image)


def _filter(x: Tensor) -> Tensor:
    taps = x.new_full((4,), 0.25)  # filled on the device: a copy from the host cannot be recorded
    taps[1:3].fill_(0.75)
    return torch.outer(taps, taps).repeat(x.shape[1], 1, 1, 1)


def _blur(x: Tensor) -> Tensor:
    return F.conv2d(x, _filter(x), padding=1, groups=x.shape[1])


def _upsample(image: Tensor) -> Tensor:
    return F.conv_transpose2d(image, _filter(image), stride=2, padding=1, groups=image.shape[1])


def _example(draw: Draw, channels: int = 3, shape: tuple[int, int, int] | None = None) -> tuple[Tensor]:
    batch, height, width = shape or (2, 11, min(35, 1024 // channels + 3))
    return (draw(batch, channels, height, width).requires_grad_(),)


BLUR = Op("blur", "blur", _blur, _example)
UPSAMPLE = Op("upsample", "resample", _upsample, _example)
