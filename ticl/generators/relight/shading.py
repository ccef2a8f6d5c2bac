"""The renderer: splits pixels into sky and ground, lights each, and puts them together again.

It works on gamma-encoded values, where edges that were mixed in either space come apart without a bright rim.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from ticl.generators.relight.scene import Cut
from ticl.generators.relight.sky_shape import CLOUD_CHANNELS
from ticl.generators.relight.tones import brightness_of, shoulder

_BANDING = (
    0.008  # JPEG steps by this much in a clear sky, which must not become clouds. A dark sky is noisier
)
_DARKEST_SKY = 0.2  # a ratio to a darker one would be mostly noise


@dataclass(frozen=True)
class Layers:
    image: Tensor
    sky: Tensor  # the share of each pixel that changes as the sky does
    ground: Tensor  # with the old sky's colour taken out
    cloud: Tensor  # 0..1 where the sky is brighter than clear sky
    shade: Tensor  # a gain: below 1 on storm clouds, far hills and twigs, and above it on the whitest cloud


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
    glass: Tensor  # each pixel's share of glass, if its brightness is `tone`
    slope: Tensor  # how that share changes with its brightness
    tone: Tensor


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
    matte = (cut.slope * image).sum(dim=1, keepdim=True).add_(cut.offset).clamp_(0, 1)
    sky = torch.addcmul(matte, 1 - matte, cut.faded)
    ground = torch.addcmul(image, matte, cut.spill, value=-1).clamp_(0, 1)
    unmixed = brightness_of(image, CLOUD_CHANNELS)
    unmixed.addcmul_((1 - sky).mul_(matte).div_(sky + 1e-4), brightness_of(cut.spill, CLOUD_CHANNELS))
    return _layers(image, sky, ground, unmixed, cut.clear)


def separate_off_skyline(image: Tensor, offset: Tensor, faded: Tensor, clear: Tensor) -> Layers:
    """The same for rows in which no pixel mixes sky and ground, at half the cost."""
    return _layers(image, torch.maximum(offset, faded), image, brightness_of(image, CLOUD_CHANNELS), clear)


def _layers(image: Tensor, sky: Tensor, ground: Tensor, brightness: Tensor, clear: Tensor) -> Layers:
    above, noise = brightness.sub_(clear), (0.06 - 0.16 * clear).clamp_(min=_BANDING)
    above -= above.clamp(-noise, noise)
    above *= (image[:, :1] - image[:, 2:]).mul_(6).add_(3.8).clamp_(0, 1)  # a deep blue's red is mostly noise
    lit = above.clamp(min=0)
    # As a ratio to the old sky, whatever the matte wrongly holds keeps its outline.
    ratio = above.div_(clear.clamp(min=_DARKEST_SKY).sub_(noise)).clamp_(-1, 0).add_(1)
    shade = (0.45 * ratio).add_(0.55).mul_(ratio).addcmul_(lit, lit + 0.4, value=0.65)
    return Layers(image=image, sky=sky, ground=ground, cloud=lit.mul_(2.1).tanh_(), shade=shade)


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
    detail = brightness - windows.tone
    glass = torch.addcmul(windows.glass, windows.slope, detail).clamp(0, 1)
    folds = 1 + 0.25 * (8 * detail).tanh() * (1 - windows.slope.abs()).clamp(min=0)
    return torch.addcmul(ground * (1 - windows.share * (0.4 + 0.6 * glass)), windows.light, glass * folds)


def under_sky(ground: Tensor, layers: Layers, light: SkyLight) -> Tensor:
    sky = light.clear.lerp(light.cloud, layers.cloud) * layers.shade
    return ground.lerp(layers.image.lerp(sky, light.twilight), layers.sky)


def expose(image: Tensor, relit: Tensor, lighting: Lighting) -> Tensor:
    """`relit` includes what is emitted."""
    return image.lerp(shoulder(relit, lighting.knee).clamp(min=0), lighting.amount)


def compose(layers: Layers, lighting: Lighting) -> Tensor:
    """For maps of the picture's own size."""
    ground = shade_ground(layers.ground, lighting.ground, lighting.windows)
    return expose(layers.image, under_sky(ground, layers, lighting.sky) + lighting.emitted, lighting)
