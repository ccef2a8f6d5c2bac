"""The learned relighter: where lamplight falls on a built scene, and how a far town shines.

It predicts light and never pixels, so it cannot move or redraw anything.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from ticl.generators.relight.palette import Palette
from ticl.generators.relight.regions import REGIONS
from ticl.generators.relight.tones import TYPICAL_GROUND, brightness_of

WEIGHTS_FILE = Path(__file__).with_name("relighter.safetensors")
STRIDE = 16  # a view's sides are multiples of this
WHOLE_VIEW = 288 * 192  # the pixels of a whole picture at zoom 1

# How far the colour of lamplight may vary within a picture, as logs: warm to cool, and green to magenta.
_TINTS = ((0.26, 0.0, -0.5), (-0.025, 0.025, -0.015))
# Small lights run from sodium to cool white. Given free colours, the network sprinkles confetti.
_POINT_COLOURS = ((1.5, 0.85, 0.3), (1.2, 1.35, 1.4))


@dataclass(frozen=True)
class View:
    """What the relighter sees of a picture. Maps are [B, C, H, W], the last two at an eighth of that."""

    surface: Tensor  # the ground's colours with the daylight evened out
    sky: Tensor
    lit: Tensor  # the brightness of the windows and fixtures that are switched on
    dice: Tensor  # from `throw_dice`
    height: Tensor  # -1 at the top of the picture and 1 at the bottom
    patches: Tensor  # DINOv2's
    regions: Tensor
    zoom: Tensor  # [B, 1, 1, 1]: log of the view's scale over that of `WHOLE_VIEW`


@dataclass(frozen=True)
class TownLight:
    """Maps at the view's size."""

    shade: Tensor  # gain from the sky and from stray light
    lamp: Tensor  # gain from lamps
    tone: Tensor  # extra gain on bright tones over dark ones
    points: Tensor  # light that comes straight from sources too small to be found one by one


def throw_dice(size: tuple[int, ...], random: np.random.Generator) -> Tensor:
    """Noise [1, 2, H, W] that decides which far lights are on: one by one, and along stretches of a floor."""
    single = random.standard_normal(size, np.float32)
    stretches = random.standard_normal((size[0], size[1] // 4), np.float32).repeat(4, axis=1)
    return torch.from_numpy(np.stack([single, stretches]))[None]


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2), nn.LeakyReLU(0.2, inplace=True))


def _like(values: Tensor, other: Tensor) -> Tensor:
    return F.interpolate(values, other.shape[2:], mode="bilinear")


class Relighter(nn.Module):
    """A U-Net over the pixels, joined by DINOv2's patches and steered by a palette."""

    tints: Tensor
    point_colours: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.down2 = _layer(6, 16, stride=2)
        self.down4 = nn.Sequential(_layer(16, 32, stride=2), _layer(32, 32))
        self.down8 = _layer(32, 48, stride=2)
        self.meaning = _layer(384 + len(REGIONS) + 1, 48, 1)
        self.down16 = nn.Sequential(_layer(96, 80, stride=2), _layer(80, 80), _layer(80, 80))
        self.up8 = nn.Sequential(_layer(176, 64, 1), _layer(64, 64))
        self.up4 = nn.Sequential(_layer(96, 32, 1), _layer(32, 32))
        self.up2 = nn.Sequential(_layer(48, 16, 1), _layer(16, 16))
        self.steer = nn.Sequential(nn.Linear(13, 96), nn.GELU(), nn.Linear(96, 2 * (80 + 64 + 32)))
        self.broad = nn.Conv2d(64, 7, 3, padding=1, padding_mode="replicate")
        self.near = nn.Conv2d(32, 2, 1)
        self.fine = nn.Conv2d(16, 5, 3, padding=1, padding_mode="replicate")
        self.chance = nn.Conv2d(32, 2, 1)
        self.register_buffer("tints", torch.tensor(_TINTS).T[..., None, None], persistent=False)
        self.register_buffer("point_colours", torch.tensor(_POINT_COLOURS)[..., None, None], persistent=False)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.kaiming_normal_(layer.weight, 0.2)
                nn.init.zeros_(layer.bias)
        for output in (self.broad, self.near, self.fine, self.chance):
            output.weight.data *= 0.05

    def forward(self, view: View, palette: Palette) -> TownLight:
        brightness = brightness_of(view.surface)
        around = F.avg_pool2d(brightness, 5, 1, 2, count_include_pad=False)
        detail = (5 * (brightness - around) / (around + 0.2)).tanh()
        pixels = torch.cat([view.surface / TYPICAL_GROUND - 1, 2 * detail, view.sky, 2 * view.lit], dim=1)
        colours = torch.cat([palette.horizon, palette.ground, palette.highlights - 0.3, palette.shade], dim=1)
        steering = self.steer(torch.cat([3 * colours.clamp(min=1e-3).sqrt() - 1.4, view.zoom], 1).flatten(1))
        scale16, shift16, scale8, shift8, scale4, shift4 = steering[..., None, None].split(
            [80, 80, 64, 64, 32, 32], dim=1
        )

        half = self.down2(pixels.contiguous(memory_format=torch.channels_last))
        quarter = self.down4(half)
        height = F.avg_pool2d(view.height, 8)
        meaning = self.meaning(torch.cat([0.4 * view.patches, 3 * view.regions, 3 * height], dim=1))
        eighth = torch.cat([self.down8(quarter), meaning], dim=1)
        state = self.down16(eighth) * (1 + scale16) + shift16
        state8 = self.up8(torch.cat([_like(state, eighth), eighth], dim=1)) * (1 + scale8) + shift8
        state4 = self.up4(torch.cat([_like(state8, quarter), quarter], dim=1)) * (1 + scale4) + shift4
        state2 = self.up2(torch.cat([_like(state4, half), half], dim=1))

        broad, near, fine = self.broad(state8).float(), self.near(state4).float(), self.fine(state2).float()
        # Fine structure in the light on leaves or lawns shows as hot spots.
        built = sum(view.regions[:, REGIONS.index(name), None] for name in ("facade", "window", "town"))
        strength = _like(2.2 * broad[:, :1].tanh() - 0.7, state4)
        strength = strength + _like(0.15 + 0.65 * torch.as_tensor(built), state4) * near[:, :1].tanh()
        # A lamp colours a whole wall, and tints that change any faster show as stains. From afar, each
        # street has its own lamps.
        tints, far = broad[:, 3:].tanh(), view.regions[:, REGIONS.index("town"), None]
        even = F.avg_pool2d(tints, 5, 1, 2, count_include_pad=False)
        warmth, green = even[:, :2].lerp(2 * tints[:, :2], far).split(1, dim=1)
        # The warmest lamps are amber and the coolest teal. On a straight line they would be pink and lilac.
        tint = F.conv2d(torch.cat([warmth, green + 1.1 * warmth.square()], dim=1), self.tints)
        lamp = palette.ground / TYPICAL_GROUND * (strength + _like(tint.float(), state4)).exp()
        shade = 0.6 * broad[:, 1:2].tanh() - 0.3 + F.conv2d(even[:, 2:] * (0.15 + 0.6 * far), self.tints)
        shade = palette.shade / TYPICAL_GROUND * shade.exp()
        # Each point is a pixel's own choice, and leans on the photo's highlights or its dark windows.
        lean = _like(2 * fine[:, 4:].tanh(), brightness) * detail
        luck = (_like(0.3 + self.chance(state4).float().sigmoid(), brightness) * view.dice).sum(
            dim=1, keepdim=True
        )
        gate = (2 * (F.pixel_shuffle(fine[:, :4], 2) + lean + luck) - 4.5).sigmoid()
        colour = _like(self.point_colours[0].lerp(self.point_colours[1], near[:, 1:].sigmoid()), brightness)
        return TownLight(
            shade=_like(shade, brightness),
            lamp=_like(lamp, brightness),
            tone=_like(0.75 + 0.6 * broad[:, 2:3].tanh(), brightness),
            points=gate * colour * (1 - view.sky),
        )


@functools.cache
def load_relighter(device: torch.device) -> Relighter:
    network = Relighter()
    network.load_state_dict(load_file(WEIGHTS_FILE))
    return network.to(device).eval().requires_grad_(False)
