"""Two small networks that find windows and light fixtures from the pixels and DINOv2's patches."""

import functools
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

PARTS = ("window", "shop", "door", "lantern", "vehicle", "headlight", "taillight", "signal", "sign")
LAMPS = ("lantern", "headlight", "taillight", "signal")
LARGE_PARTS = tuple(part for part in PARTS if part not in LAMPS)
WEIGHTS_FILE = Path(__file__).with_name("parts.safetensors")
STRIDE = 16  # pixels per cell of the coarsest level, where the patches join
PIXELS_PER_PATCH = 20


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    padding = 0 if size == stride else dilation * (size - 1) // 2
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class PartUNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                _layer(3, 16, 4, 2),
                nn.Sequential(_layer(16, 32, 2, 2), _layer(32, 32)),
                nn.Sequential(_layer(32, 48, 2, 2), _layer(48, 48)),
                _layer(48, 96, 2, 2),
            ]
        )
        self.meaning = nn.Sequential(nn.Dropout2d(0.1), _layer(384, 96, 1))
        self.context = nn.ModuleList([_layer(96, 96), _layer(96, 96, dilation=2)])
        self.narrow = nn.ModuleList([nn.Conv2d(96, 48, 1), nn.Conv2d(48, 32, 1), nn.Conv2d(32, 16, 1)])
        self.up = nn.ModuleList(
            [
                nn.Sequential(_layer(48, 48), _layer(48, 48, dilation=2)),
                nn.Sequential(_layer(32, 32), _layer(32, 32)),
                _layer(16, 16),
            ]
        )
        # The finest level is too narrow to carry every part, so it only corrects the one before it.
        self.coarse = nn.Conv2d(32, len(LARGE_PARTS), 1)
        self.fine = nn.Conv2d(16, len(LARGE_PARTS), 1)

    def forward(self, pixels: Tensor, patches: Tensor) -> Tensor:
        """[B, 3, 16h, 16w] in 0..1 and [B, 384, h, w] to logits [B, len(LARGE_PARTS), 8h, 8w]."""
        skips, state = [], (4 * pixels - 2).contiguous(memory_format=torch.channels_last)
        for level in self.down:
            state = level(state)
            skips.append(state)
        state = skips.pop() + self.meaning(patches)
        for level in self.context:
            state = state + level(state)
        for narrow, level in zip(self.narrow, self.up, strict=True):
            coarser = state
            state = level(skips.pop() + F.interpolate(narrow(state), scale_factor=2, mode="bilinear"))
        return self.fine(state) + F.interpolate(self.coarse(coarser), scale_factor=2, mode="bilinear")


class LampNetwork(nn.Module):
    """Lamps are so small and rare that the U-Net would neglect them for the windows."""

    def __init__(self) -> None:
        super().__init__()
        self.looks = nn.Sequential(_layer(3, 24, 4, 4), _layer(24, 24))
        self.meaning = nn.Sequential(nn.Dropout2d(0.2), _layer(384, 64, 1), _layer(64, 24, 1))
        self.both = nn.Sequential(_layer(24, 24), nn.Conv2d(24, len(LAMPS), 1))
        self.coarse = nn.Conv2d(24, len(LAMPS), 1)

    def forward(self, pixels: Tensor, patches: Tensor) -> Tensor:
        """As the U-Net, for `LAMPS` alone."""
        looks = self.looks((4 * pixels - 2).contiguous(memory_format=torch.channels_last))
        meaning = F.interpolate(self.meaning(patches), scale_factor=4, mode="bilinear")
        logits = self.both(looks + meaning) + self.coarse(meaning)
        return F.interpolate(logits, scale_factor=2, mode="bilinear")


class PartNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.unet = PartUNet()
        self.lamps = LampNetwork()

    @torch.no_grad()
    def find(self, image: Tensor, patches: Tensor) -> Tensor:
        """Independent chances [B, len(PARTS), H', W'] at about `PIXELS_PER_PATCH`, on the patches' device.

        `image` is [B, 3, H, W] in 0..1, and `patches` [B, 384, h, w] covers the same view.
        """
        cells = [round(side * PIXELS_PER_PATCH / STRIDE) for side in patches.shape[2:]]
        size = [STRIDE * side for side in cells]
        pixels = F.interpolate(image, size, mode="bilinear", antialias=True).to(patches.device)
        patches = F.interpolate(patches.float(), cells, mode="bilinear")
        logits = torch.cat([self.unet(pixels, patches), self.lamps(pixels, patches)], dim=1)
        logits = logits[:, [(LARGE_PARTS + LAMPS).index(part) for part in PARTS]]
        return F.interpolate(logits.contiguous(), size, mode="bilinear").sigmoid()


@functools.cache
def load_part_network(device: torch.device) -> PartNetwork:
    network = PartNetwork()
    network.load_state_dict(load_file(WEIGHTS_FILE))
    return network.to(device).eval()
