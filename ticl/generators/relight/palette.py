"""The five colours that sum up a photograph's light after dark."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ticl.generators.relight.tones import brightness_of

_HIGHLIGHT_SHARE = 0.015


@dataclass(frozen=True)
class Palette:
    """Each colour is [B, 3, 1, 1]."""

    zenith: Tensor
    horizon: Tensor
    ground: Tensor  # its mean
    highlights: Tensor  # the ground's brightest pixels
    shade: Tensor  # the ground that is darker than its mean


def _average(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(dim=(2, 3), keepdim=True) / weights.sum(dim=(2, 3), keepdim=True)


def measure_palette(image: Tensor, sky: Tensor) -> Palette:
    """Differentiable in `image` [B, 3, H, W]. `sky` is each pixel's share of sky."""
    depth = torch.linspace(0, 1, image.shape[2], device=image.device)[:, None]
    brightness, ground = brightness_of(image.detach()), (1 - sky).square() + 1e-6
    dark = ground * (brightness <= _average(brightness, ground)) + 1e-9
    rank = round((1 - _HIGHLIGHT_SHARE) * brightness[0].numel())
    bright = brightness >= (brightness * ground).flatten(1).kthvalue(rank).values.view(-1, 1, 1, 1)
    above = sky.square() + 1e-3 * dark  # with no sky in view, the shade stands in for it
    return Palette(
        zenith=_average(image, above * (-6 * depth).exp()),
        horizon=_average(image, above * (4 * depth).exp()),
        ground=_average(image, ground),
        highlights=_average(image, ground * bright + 1e-9),
        shade=_average(image, dark),
    )
