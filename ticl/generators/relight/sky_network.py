"""A small U-Net that turns DINOv2's patches and the pixels into a sky mask."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from ticl.generators.relight.filters import Array, fill, resize
from ticl.generators.relight.layers import conv_layer

CELL = 12  # the network's pixels per patch


def sure_sky(chance: Array) -> NDArray[np.bool_]:
    """Patches that are surely sky. DINOv2 keeps global notes in stray patches; the median drops those."""
    return np.minimum(cv2.medianBlur(chance, 3), chance) > 0.6


def network_input(image: Array, chance: Array) -> Tensor:
    """[6, H, W]: the picture, and how it differs from the nearest sure sky."""
    plate = fill(image, resize(sure_sky(chance), image.shape) > 0.8, CELL / 2)
    return torch.from_numpy(np.dstack([2 * image - 1, 4 * (image - plate)])).permute(2, 0, 1)


class SkyNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                conv_layer(6, 8),
                nn.Sequential(conv_layer(8, 16, 2, 2), conv_layer(16, 16)),
                nn.Sequential(conv_layer(16, 24, 2, 2), conv_layer(24, 24)),
                conv_layer(24, 32, 3, 3),
            ]
        )
        self.meaning = nn.Sequential(nn.Dropout(0.2), conv_layer(384, 16, 1))
        self.middle = nn.Sequential(conv_layer(48, 32), conv_layer(32, 32), conv_layer(32, 24))
        self.up = nn.ModuleList(
            [
                nn.Sequential(conv_layer(48, 24), conv_layer(24, 16)),
                nn.Sequential(conv_layer(32, 16, 1), conv_layer(16, 8)),
                nn.Sequential(conv_layer(16, 8, 1), nn.Conv2d(8, 1, 1)),
            ]
        )

    def forward(self, pixels: Tensor, patches: Tensor) -> Tensor:
        """[B, 6, 12h, 12w] and [B, 384, h, w] to logits [B, 1, 12h, 12w]."""
        skips, state = [], pixels.contiguous(memory_format=torch.channels_last)
        for level in self.down:
            state = level(state)
            skips.append(state)
        state = self.middle(torch.cat([skips.pop(), self.meaning(patches)], dim=1))
        for level in self.up:
            skip = skips.pop()
            state = level(torch.cat([skip, F.interpolate(state, skip.shape[2:], mode="bilinear")], dim=1))
        return state
