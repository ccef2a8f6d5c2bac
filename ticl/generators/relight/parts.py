"""A small network that finds windows and light fixtures from the pixels and DINOv2's patches."""

import functools
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from ticl.generators.relight.layers import conv_layer
from ticl.ops.precision import quick_precision

PARTS = ("window", "shop", "door", "lantern", "vehicle", "headlight", "taillight", "signal", "sign")
WEIGHTS_FILE = Path(__file__).with_name("parts.safetensors")
STRIDE = 16  # pixels per cell of the coarsest level, where the patches join
PIXELS_PER_PATCH = 20


class PartNetwork(nn.Module):
    """A U-Net. Its strided filters overlap, so that a shift of a few pixels changes little."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(conv_layer(3, 16, 4, 2), conv_layer(16, 32, 4, 2), conv_layer(32, 32)),
                nn.Sequential(conv_layer(32, 64, 4, 2), conv_layer(64, 64)),
            ]
        )
        self.looks = nn.Sequential(nn.AvgPool2d(2), conv_layer(64, 96, 1))
        self.meaning = nn.Sequential(nn.Dropout2d(0.15), conv_layer(384, 160, 1), conv_layer(160, 96, 1))
        self.context = nn.ModuleList([conv_layer(96, 96), conv_layer(96, 96, dilation=2)])
        self.narrow = nn.ModuleList([nn.Conv2d(96, 64, 1), nn.Conv2d(64, 32, 1)])
        self.up = nn.ModuleList(
            [
                nn.Sequential(conv_layer(64, 64), conv_layer(64, 64, dilation=2)),
                nn.Sequential(conv_layer(32, 32), conv_layer(32, 32)),
            ]
        )
        # The finest level is too narrow to carry every part, so it only corrects the one before it.
        self.coarse = nn.Conv2d(64, len(PARTS), 1)
        self.fine = nn.Sequential(nn.Conv2d(32, 4 * len(PARTS), 1), nn.PixelShuffle(2))

    def forward(self, pixels: Tensor, patches: Tensor) -> Tensor:
        """[B, 3, 16h, 16w] in 0..1 and [B, 384, h, w] to logits [B, len(PARTS), 8h, 8w]."""
        skips, state = [], (4 * pixels - 2).contiguous(memory_format=torch.channels_last)
        for level in self.down:
            state = level(state)
            skips.append(state)
        state = self.looks(state) + self.meaning(patches)
        for level in self.context:
            state = state + level(state)
        for narrow, level in zip(self.narrow, self.up, strict=True):
            coarser = state
            state = level(skips.pop() + F.interpolate(narrow(state), scale_factor=2, mode="bilinear"))
        return self.fine(state) + F.interpolate(self.coarse(coarser), scale_factor=4, mode="bilinear")

    @torch.no_grad()
    def find(self, image: Tensor, patches: Tensor) -> Tensor:
        """Independent chances [B, len(PARTS), H', W'] at about `PIXELS_PER_PATCH`, on the patches' device.

        `image` is [B, 3, H, W] in 0..1, and `patches` [B, 384, h, w] covers the same view.
        """
        cells = [round(side * PIXELS_PER_PATCH / STRIDE) for side in patches.shape[2:]]
        size = [STRIDE * side for side in cells]
        pixels = F.interpolate(image, size, mode="bilinear", antialias=True).to(patches.device)
        patches = F.interpolate(patches.float(), cells, mode="bilinear")
        with quick_precision(patches.device):
            logits = self(pixels, patches)
        return F.interpolate(logits.float().contiguous(), size, mode="bilinear").sigmoid()


@functools.cache
def load_part_network(device: torch.device) -> PartNetwork:
    network = PartNetwork()
    network.load_state_dict(load_file(WEIGHTS_FILE))
    return network.to(device).eval()
