"""Tone curves that the renderer and the relighter's training share. Values are gamma-encoded."""

import torch
from torch import Tensor

from ticl.generators.relight.filters import LUMA

TYPICAL_GROUND = 0.42  # the mean of a well-exposed daytime ground
LAMPLIT_SATURATION = 0.85


def brightness_of(image: Tensor, weights: tuple[float, float, float] = LUMA) -> Tensor:
    red, green, blue = image.split(1, dim=1)
    return (red * weights[0]).add_(green, alpha=weights[1]).add_(blue, alpha=weights[2])


def contrast_gain(brightness: Tensor, tone: Tensor) -> Tensor:
    """1 at middle grey. A positive `tone` favours what is brighter."""
    return torch.addcmul(1 - tone / 2, tone, brightness)


def shoulder(values: Tensor, knee: Tensor | float = 0.7) -> Tensor:
    """Rolls bright values off towards 1, each channel alone, so that a strong light whitens as on film."""
    below = values.clamp(max=knee)
    return below + (1 - knee) * ((values - below) * (1 / (1 - knee))).tanh()
