"""Photos of towns as the relighter is trained on them: small crops at several zooms."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.backbones.dino import Dino
from ticl.generators.relight.daylight import measure_daylight
from ticl.generators.relight.filters import blur, grow, resize
from ticl.generators.relight.night_lights import Switches, near_lights, part_chances
from ticl.generators.relight.parts import load_part_network
from ticl.generators.relight.regions import REGIONS, load_region_model
from ticl.generators.relight.relighter import WHOLE_VIEW, View, throw_dice
from ticl.generators.relight.sky_network import CELL, network_input
from ticl.generators.relight.towers import far_share, tower_windows
from ticl.generators.relight.training.patches import cached_patches
from ticl.generators.relight.training.photos import PATCH_COUNT
from ticl.images.read import read_photo

CROP = (128, 192)


@dataclass(frozen=True)
class Town:
    """One photo. Maps are [1, C, h, w] in float16."""

    pixels: Tensor  # the picture (3), its evened surface (3), sky (1) and lights that are on (3)
    patches: Tensor
    regions: Tensor


@dataclass(frozen=True)
class Crop:
    image: Tensor
    lights: Tensor
    view: View


@torch.no_grad()
def read_town(file: Path, dino: Dino, cache: Path, by_day: bool) -> Town:
    photo, model = read_photo(file), load_region_model(torch.device("cpu"))
    picture = photo.preview(min(640, max(photo.size)))
    image = np.ascontiguousarray(picture[0].transpose(1, 2, 0))
    patches = cached_patches(file, PATCH_COUNT, dino, cache)[None].float()
    shares = model.shares(patches[0])
    small = resize(image, tuple(CELL * side for side in shares.shape[1:]))
    sky = resize(
        model.sky(network_input(small, shares[0])[None], patches)[0, 0].sigmoid().numpy(), image.shape
    )
    surface, lights = image, np.zeros_like(image)
    if by_day:
        surface = measure_daylight(image, sky).surface(image)
        parts = load_part_network(torch.device("cpu")).find(torch.from_numpy(picture), patches)
        near = near_lights(image, sky, part_chances(parts, sky.shape), Switches(), np.zeros(2))
        regions = {name: resize(share, sky.shape) for name, share in zip(REGIONS, shares, strict=True)}
        far = far_share(regions, sky)[..., None] * tower_windows(surface, sky, np.random.default_rng(0))
        lights = 0.85 * near.windows.light + near.fixtures.light + far
    else:  # the mask eats into unlit buildings, which would teach that every skyline has a bright rim
        sky = blur(grow(sky > 0.8, -5), 3)
    pixels = torch.from_numpy(np.dstack([image, surface, sky, lights])).permute(2, 0, 1)[None]
    return Town(pixels=pixels.half(), patches=patches.half(), regions=torch.from_numpy(shares)[None].half())


def random_crop(town: Town, close: bool, random: np.random.Generator) -> Crop:
    """Far crops teach the light on a whole scene, and `close` ones the small lights within it."""
    height, width = town.pixels.shape[2:]
    whole = math.sqrt(WHOLE_VIEW / (height * width))
    wanted = whole * (random.uniform(1.7, 2.3) if close else random.uniform(0.8, 1.2))
    scale = max(min(wanted, 1.0), CROP[0] / height, CROP[1] / width)
    rows, columns = min(height, round(CROP[0] / scale)), min(width, round(CROP[1] / scale))
    places = random.integers([height - rows + 1, width - columns + 1], size=(3, 2)).tolist()

    def window(place: list[int]) -> Tensor:
        return town.pixels[..., place[0] : place[0] + rows, place[1] : place[1] + columns]

    # A crop of bare sky teaches nothing.
    top, left = min(places, key=lambda place: max(0.35, float(window(place)[:, 6, ::8, ::8].mean())))
    pixels = F.interpolate(window([top, left]).float(), CROP, mode="bilinear", antialias=True)
    mirror = int(random.choice([-1, 1]))
    image, surface, sky, lights = (pixels.flip(3) if mirror < 0 else pixels).split([3, 3, 1, 3], dim=1)
    placing = [
        [mirror * columns / width, 0, (2 * left + columns) / width - 1],
        [0, rows / height, (2 * top + rows) / height - 1],
    ]
    grid = F.affine_grid(torch.tensor([placing]).float(), [1, 1, CROP[0] // 8, CROP[1] // 8], False)
    patches, regions = (
        F.grid_sample(values.float(), grid, padding_mode="border", align_corners=False)
        for values in (town.patches, town.regions)
    )
    view = View(
        surface=surface,
        sky=sky,
        lit=lights.amax(dim=1, keepdim=True),
        dice=throw_dice(CROP, random),
        height=F.interpolate(grid[None, ..., 1], CROP, mode="bilinear"),
        patches=patches,
        regions=regions,
        zoom=torch.full((1, 1, 1, 1), math.log(scale / whole)),
    )
    return Crop(image=image, lights=lights, view=view)
