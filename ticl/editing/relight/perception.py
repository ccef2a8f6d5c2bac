"""What the networks see in a photo, before any choice about its light is made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.backbones.dino import load_dino
from ticl.backbones.named import DINO
from ticl.editing.guide import Guide
from ticl.generators.relight.analysis import analyse
from ticl.generators.relight.night_lights import Switches
from ticl.generators.relight.palette import measure_palette
from ticl.generators.relight.parts import PARTS, load_part_network
from ticl.generators.relight.regions import Reading, load_region_model
from ticl.generators.relight.scene import Scene
from ticl.generators.relight.setting import Setting, describe, read_light, read_setting
from ticl.generators.relight.style import Colour
from ticl.images.photo import Photo
from ticl.images.read import read_photo
from ticl.sun import Light

_WORKING_PIXELS, _SHORTEST_SIDE = 700_000, 64
_LEAST_SKY = 0.02  # of a photo, for its colour to count


def working_picture(photo: Photo) -> Tensor:
    height, width = photo.size
    picture = torch.from_numpy(
        photo.preview(round(max(photo.size) * (_WORKING_PIXELS / (height * width)) ** 0.5))
    )
    size = tuple(max(side, _SHORTEST_SIDE) for side in picture.shape[2:])
    return picture if size == picture.shape[2:] else F.interpolate(picture, size, mode="bilinear")


@dataclass(frozen=True, kw_only=True)
class Perception:
    picture: Tensor  # at the working size
    reading: Reading
    parts: Tensor
    setting: Setting
    light: Light

    def scene(self, switches: Switches) -> Scene:
        return analyse(self.picture, self.reading, self.parts, self.setting, switches)


@torch.no_grad()
def glance_at_light(picture: Tensor, device: torch.device) -> Light:
    """Of an edit's result, from a small view."""
    dino = load_dino(device, half=True)
    summary, patches = dino(dino.prepare(picture))
    return read_light(describe(picture, summary[0], patches[0]), "result")


def _is_daylit_room(picture: Tensor, parts: Tensor) -> bool:
    """Rooms look lamp-lit at any hour. A bright one, or one with bright windows, has all the way to go."""
    windows = F.interpolate(parts[:, PARTS.index("window"), None], picture.shape[2:]) > 0.5
    return bool(picture.mean() > 0.4 or (windows & (picture[:, 2:] > 0.7)).float().mean() > 0.003)


def _has_a_bright_sky(picture: Tensor, reading: Reading) -> bool:
    sky = F.interpolate(picture, reading.sky.shape)[0].mean(dim=0).numpy()[reading.sky > 0.9]
    return bool(sky.size > 0.005 * reading.sky.size and sky.mean() > 0.55)


def _has_lamps_on(picture: Tensor, reading: Reading) -> bool:
    ground = F.interpolate(picture[:, :1], reading.sky.shape)[0, 0].numpy() * (reading.sky < 0.1)
    return bool((ground > 0.7).mean() > 0.001)


def _perceive(photo: Photo, guide: Guide) -> Perception:
    picture = working_picture(photo)
    reading = load_region_model(guide.device).read(picture, load_dino(guide.device, half=True))
    description = describe(picture, reading.summary, reading.patches[0])
    setting, light = read_setting(description), read_light(description, "source")
    if guide.head.backbone != DINO:  # a head on CLIP is the user's choice of clock
        light = guide.estimate(picture).light
    parts = load_part_network(guide.device).find(picture, reading.patches).cpu()
    if setting.indoors > 0.5 and _is_daylit_room(picture, parts):
        light = Light.at(12)
    elif light.elevation < -12 and _has_a_bright_sky(picture, reading):
        light = Light.at(12)  # a street in deep shade
    elif setting.town > 0.5 and -12 < light.elevation < -1 and not _has_lamps_on(picture, reading):
        light = replace(light, elevation=-1.0)  # dim, but its lamps are still to come
    return Perception(picture=picture, reading=reading, parts=parts, setting=setting, light=light)


@torch.no_grad()
def perceive(photos: Sequence[Photo], guide: Guide) -> list[Perception]:
    return [_perceive(photo, guide) for photo in photos]


@torch.no_grad()
def colours_of(path: Path, device: torch.device) -> dict[str, Colour]:
    """A photograph's light, as the colours of a `Style`."""
    picture = working_picture(read_photo(path))
    sky = torch.from_numpy(load_region_model(device).read(picture, load_dino(device, half=True)).sky)[
        None, None
    ]
    palette = measure_palette(F.interpolate(picture, sky.shape[2:], mode="area"), sky)
    names = ("ground", "shade", "zenith", "horizon") if sky.mean() > _LEAST_SKY else ("ground", "shade")
    colours = {name: getattr(palette, name).flatten().tolist() for name in names}
    return {name: (round(r, 3), round(g, 3), round(b, 3)) for name, (r, g, b) in colours.items()}
