"""A small network that looks closely at one window, and tells its glass from its frames and the wall."""

import functools
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn

from ticl.generators.relight.layers import conv_layer
from ticl.generators.relight.tones import brightness_of
from ticl.ops.precision import quick_precision

WEIGHTS_FILE = Path(__file__).with_name("glazing.safetensors")
SIDES = (32, 64, 96)  # a close-up is squashed to one of these
_MARGIN = 0.22  # of a blob's size, on each side


def close_up(blob: tuple[slice, ...], shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The part of a picture of `shape` that the network is shown, given the box of a window's blob."""

    def widened(side: slice, limit: int) -> slice:
        margin = round(1 + _MARGIN * (side.stop - side.start))
        return slice(max(0, side.start - margin), min(limit, side.stop + margin))

    return widened(blob[0], shape[0]), widened(blob[1], shape[1])


class GlazingNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                conv_layer(5, 16),
                nn.Sequential(conv_layer(16, 32, 2, 2), conv_layer(32, 32)),
                nn.Sequential(conv_layer(32, 48, 2, 2), conv_layer(48, 48)),
                nn.Sequential(conv_layer(48, 64, 2, 2), conv_layer(64, 64), conv_layer(64, 64, dilation=2)),
            ]
        )
        self.whole = nn.Sequential(nn.Conv2d(64, 64, 1), nn.ReLU(), nn.Conv2d(64, 64, 1))
        self.narrow = nn.ModuleList([nn.Conv2d(64, 48, 1), nn.Conv2d(48, 32, 1), nn.Conv2d(32, 16, 1)])
        self.up = nn.ModuleList([conv_layer(48, 48), conv_layer(32, 32), conv_layer(16, 16)])
        self.last = nn.Conv2d(16, 2, 1)
        self.belief = nn.Sequential(
            nn.AdaptiveAvgPool2d(3), nn.Conv2d(64, 32, 3), nn.ReLU(), nn.Conv2d(32, 1, 1)
        )

    def forward(self, close_ups: Tensor) -> Tensor:
        """[B, 4, S, S], pixels and blob in 0..1, to logits [B, 3, S, S].

        They are of the opening, of its glass and, alike in every pixel, of this being a window at all.
        """
        pixels, blob = close_ups.split([3, 1], dim=1)
        spread, mean = torch.std_mean(pixels, dim=(1, 2, 3), keepdim=True)
        pattern = (pixels - mean) / (spread + 0.06)
        state = torch.cat([pattern, 3 * brightness_of(pixels) - 1.3, 2 * blob - 1], 1)
        skips, state = [], state.contiguous(memory_format=torch.channels_last)
        for level in self.down:
            state = level(state)
            skips.append(state)
        belief = self.belief(state)
        state = skips.pop() + self.whole(state.mean(dim=(2, 3), keepdim=True))
        for narrow, level in zip(self.narrow, self.up, strict=True):
            state = level(skips.pop() + F.interpolate(narrow(state), scale_factor=2, mode="bilinear"))
        return torch.cat([self.last(state), belief.expand_as(blob)], dim=1)

    @torch.no_grad()
    def read(self, close_ups: list[NDArray]) -> list[NDArray]:
        """Each [S, S, 4] of any of the `SIDES`, to chances [S, S, 3]."""
        found = list(close_ups)
        for side in SIDES:
            if chosen := [index for index, one in enumerate(close_ups) if len(one) == side]:
                batch = torch.from_numpy(np.stack([close_ups[index] for index in chosen])).permute(0, 3, 1, 2)
                with quick_precision(batch.device):
                    logits = self(batch)
                for index, chances in zip(chosen, logits.float().sigmoid().permute(0, 2, 3, 1), strict=True):
                    found[index] = chances.contiguous().numpy()
        return found


@functools.cache
def load_glazing_network() -> GlazingNetwork:
    network = GlazingNetwork()
    network.load_state_dict(load_file(WEIGHTS_FILE))
    return network.eval()
