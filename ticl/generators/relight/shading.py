"""The renderer: splits pixels into sky and ground, lights each, and puts them together again.

It works on gamma-encoded values, where edges that were mixed in either space come apart without a bright rim.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.generators.relight.scene import Cut
from ticl.generators.relight.sky_shape import CLOUD_CHANNELS
from ticl.generators.relight.tones import brightness_of, shoulder

_BANDING = 0.008  # JPEG steps by this much in a clear sky, which must not become clouds


@dataclass(frozen=True)
class Layers:
    image: Tensor
    sky: Tensor  # share of each pixel
    ground: Tensor  # with the old sky's colour taken out
    cloud: Tensor  # 0..1 where the sky is brighter than clear sky
    gloom: Tensor  # 0..1 where it is darker: storm clouds, birds, wires


@dataclass(frozen=True)
class GroundLight:
    gain: Tensor  # on black
    slope: Tensor  # what the gain rises by from there to white
    saturation: Tensor
    black: Tensor
    rolloff: Tensor
    toe: Tensor  # below this brightness, shadows sink towards black
    kept: Tensor  # shines by itself, and stays as it is
    dimmed: Tensor  # glass that no longer mirrors a bright day


@dataclass(frozen=True)
class SkyLight:
    clear: Tensor
    cloud: Tensor
    twilight: Tensor  # how far these replace the source's sky


@dataclass(frozen=True)
class WindowLight:
    light: Tensor
    share: Tensor
    glass: Tensor
    frames: Tensor


@dataclass(frozen=True)
class Lighting:
    """Maps of any size that cover the picture, and summaries that are 1 × 1."""

    ground: GroundLight
    sky: SkyLight
    windows: WindowLight
    emitted: Tensor
    knee: Tensor  # where highlights begin to roll off
    amount: Tensor


def separate(image: Tensor, cut: Cut) -> Layers:
    sky = (cut.slope * image).sum(dim=1, keepdim=True).add_(cut.offset).clamp_(0, 1)
    ground = torch.addcmul(image, sky, cut.spill, value=-1).clamp_(0, 1)
    unmixed = brightness_of(image, CLOUD_CHANNELS).addcmul_(1 - sky, brightness_of(cut.spill, CLOUD_CHANNELS))
    above = unmixed.sub_(cut.clear).mul_(sky)
    above = F.softshrink(above, _BANDING)
    cloud = 1 - (above * -2.4).clamp_(max=0).exp_()
    grey = (2.2 - 5 * (image[:, 2:] - image[:, :1])).clamp_(0, 1)  # a deeper blue is no cloud
    gloom = above.mul_(grey).div_(cut.clear + 0.15).clamp_(-0.9, 0).neg_()
    return Layers(image=image, sky=sky, ground=ground, cloud=cloud, gloom=gloom)


def shade_ground(ground: Tensor, light: GroundLight, windows: WindowLight | None) -> Tensor:
    brightness = brightness_of(ground)
    exposure = (1 - light.kept) * (1 - light.dimmed) / (1 + light.rolloff * brightness)
    gain = torch.addcmul(light.gain, light.slope, brightness) * exposure
    shaded = (brightness.lerp(ground, light.saturation) - light.black) * gain
    level = brightness_of(shaded).clamp(min=0) + 0.02
    shaded = torch.addcmul(shaded * (level * (1 + 2.5 * light.toe) / (level + light.toe)), ground, light.kept)
    return shaded if windows is None else _through_windows(shaded, brightness, windows)


def _through_windows(ground: Tensor, brightness: Tensor, windows: WindowLight) -> Tensor:
    """Glass lets the room's light out. Frames block it, and faint folds and slats shade it."""
    detail = brightness - windows.glass
    glass = 1 - (detail * windows.frames).clamp(0, 1) * 0.8
    shading = 1 + 0.3 * (4 * detail).tanh() * (1 - windows.frames.abs()).clamp(min=0)
    return torch.addcmul(ground * (1 - windows.share * (0.7 + 0.3 * glass)), windows.light, glass * shading)


def under_sky(ground: Tensor, layers: Layers, light: SkyLight) -> Tensor:
    sky = light.clear.lerp(light.cloud, layers.cloud) * (1 - layers.gloom)
    return ground.lerp(layers.image.lerp(sky, light.twilight), layers.sky)


def expose(image: Tensor, relit: Tensor, lighting: Lighting) -> Tensor:
    """`relit` includes what is emitted."""
    return image.lerp(shoulder(relit, lighting.knee).clamp(min=0), lighting.amount)


def compose(layers: Layers, lighting: Lighting) -> Tensor:
    """For maps of the picture's own size."""
    ground = shade_ground(layers.ground, lighting.ground, lighting.windows)
    return expose(layers.image, under_sky(ground, layers, lighting.sky) + lighting.emitted, lighting)
