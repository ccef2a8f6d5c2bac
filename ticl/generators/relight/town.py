"""Running the relighter on a photo, and saying how far a town's light reaches."""

import math
from collections.abc import Mapping

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.generators.relight.filters import (
    Array,
    blur,
    brightest,
    distance_from,
    length_unit,
    luma,
    ramp,
    resize,
    snap,
    tinted,
    weighted,
)
from ticl.generators.relight.relighter import STRIDE, WHOLE_VIEW, View, throw_dice

Regions = Mapping[str, Array]

_FLOODLIGHT = np.array([1.3, 0.8, 0.3], np.float32)


def view_of(
    surface: Array, sky: Array, lit: Array, patches: Tensor, shares: Array, zoom: float = 1, seed: int = 0
) -> View:
    """`patches` [1, 384, h, w] and `shares` [regions, h, w] cover the same picture as the other maps."""
    scale = zoom * math.sqrt(WHOLE_VIEW / sky.size)
    size = tuple(STRIDE * max(2, round(side * scale / STRIDE)) for side in sky.shape)

    def pixels(values: Array) -> Tensor:
        return torch.from_numpy(np.atleast_3d(resize(values, size))).permute(2, 0, 1)[None]

    def cells(values: Tensor) -> Tensor:
        return F.interpolate(values.float().cpu(), [side // 8 for side in size], mode="bilinear")

    return View(
        surface=pixels(surface),
        sky=pixels(sky),
        lit=pixels(lit),
        dice=throw_dice(size, np.random.default_rng(seed)),
        height=torch.linspace(-1, 1, size[0])[:, None].expand(1, 1, *size),
        patches=cells(patches),
        regions=cells(torch.from_numpy(shares)[None]),
        zoom=torch.full((1, 1, 1, 1), math.log(zoom)),
    )


def built_share(regions: Regions) -> Array:
    return regions["facade"] + regions["window"] + regions["roof"] + regions["town"]


def distance_of(regions: Regions, sky: Array) -> float:
    """1 for a town seen from afar, and 0 from within it."""
    return float(ramp(np.average(regions["town"], weights=1.001 - sky), 0.04, 0.25))


def lamp_reach(ground: Array, regions: Regions, sky: Array, inhabited: float, urban: float) -> Array:
    """How far lamps rule each pixel: buildings, streets and what is near them, but not the hills."""
    unit = length_unit(sky)
    built = built_share(regions) * (1 - sky)
    near = ramp(blur(built, 45 * unit), 0.03, 0.3)
    paved = (regions["street"] + regions["thing"] + regions["person"]) * (1 - sky)
    # Lamps light what lies in front of a building, which is lower in the picture.
    in_front = ramp(blur(np.maximum.accumulate(blur(built + paved, 30 * unit), axis=0), 60 * unit), 0.05, 0.4)
    reach = np.maximum(
        ramp(built, 0.2, 0.7), np.maximum(0.85 * near, urban * np.maximum(paved, 0.8 * in_front))
    )
    # In open country, a building large enough to be the picture's subject is floodlit.
    reach *= inhabited
    if inhabited < 1 and (landmark := ramp(np.mean(built > 0.8), 0.015, 0.035)):
        outline = snap(ramp(built, 0.6, 0.95), ground, 40 * unit)[0]
        reach = np.maximum(reach, landmark * ramp(outline, 0.25, 0.7) * ramp(built, 0.2, 0.6))
    return reach * (1 - ramp(regions["water"], 0.2, 0.7))


def lamp_exposure(regions: Regions, sky: Array, vehicles: Array, distant: float) -> Array:
    """[H, W]: street lamps stand below roofs and treetops, and a car's paint mirrors the dark above it."""
    unit = length_unit(sky)
    depth = distance_from(sky > 0.5) / unit
    high = np.maximum(0.55 * np.exp(-blur(depth, 6 * unit) / 55), 0.7 * ramp(regions["roof"], 0.1, 0.5))
    glossy = 0.45 * np.maximum(ramp(blur(vehicles, 8 * unit), 0.2, 0.7), ramp(regions["thing"], 0.4, 0.9))
    # Whatever has sky beside it rises above the town, out of its street lamps' reach.
    towering = 0.47 * ramp(blur(sky.mean(axis=1, keepdims=True) + 0 * sky, 20 * unit), 0.03, 0.3)
    # Leaves that catch as much as a wall does look sunlit.
    leafy = 0.3 * ramp(regions["plant"], 0.2, 0.7) * (1 - distant)
    return (1 - high * (1 - distant) - towering * distant) * (1 - np.maximum(glossy, leafy))


def treetops(regions: Regions, sky: Array) -> Array:
    """[H, W]: twigs and leaves that the day sky shone through, which turn to silhouettes."""
    return ramp(blur(sky, 14 * length_unit(sky)), 0.02, 0.3) * ramp(regions["plant"], 0.2, 0.6)


def lit_air(regions: Regions, sky: Array, altitude: Array) -> Array:
    """[H, W]: haze that a town's lamps light. It hangs over a far town, and is thickest along the horizon."""
    unit = length_unit(sky)
    town = (regions["town"] + 0.1 * regions["facade"]) * (1 - sky)
    return ramp(blur(town, 110 * unit), -0.03, 0.45) * (0.3 + 0.7 * np.exp(-altitude / 0.22))


def mirrored(values: Array, water: Array) -> Array:
    """`values` [H, W, 3] of the land, where the water below it shows them."""
    height, width = water.shape
    unit, wet = length_unit(water), water > 0.5
    # A building stands back from the bank, and a jetty must not bend its reflection.
    bank = np.where(wet.any(axis=0), wet.argmax(axis=0), height).astype(np.float32)[None]
    bank = blur(cv2.erode(bank, np.ones((1, int(120 * unit) | 1), np.uint8)), 5)
    y, x = np.mgrid[:height, :width].astype(np.float32)
    source = np.where(y > bank, bank - 0.9 * (y - bank), -9)
    return cv2.remap(weighted(values, 1 - water), x, source, cv2.INTER_LINEAR)


def reflected_floodlight(reach: Array, regions: Regions, sky: Array) -> Array:
    """[H, W, 3]: gain on water, which by day already showed the buildings that are now lit."""
    water = ramp(regions["water"], 0.3, 0.8)
    lit = tinted(reach * (regions["facade"] + regions["roof"]) * (1 - sky), _FLOODLIGHT)
    if not (water.any() and lit.any()):
        return np.zeros_like(lit)
    return weighted(blur(mirrored(lit, water), 12 * length_unit(sky)), water**2)


def reflections(lights: Array, water: Array, image: Array) -> Array:
    """`lights` as long streaks on the water below them, broken by the ripples of `image`, and at its size."""
    unit = length_unit(water)
    if water.mean(axis=1).max() < 0.15:
        return np.zeros_like(image)
    streaks = cv2.GaussianBlur(mirrored(lights, water), (0, 0), 2.2 * unit, sigmaY=26 * unit)
    brightness, unit = luma(image), length_unit(image)
    waves = brightness - blur(brightness, 5 * unit)
    waves /= np.sqrt(blur(waves**2, 25 * unit)) + 0.008
    return weighted(
        resize(streaks, waves.shape), resize(water, waves.shape) * (1 + 0.45 * waves).clip(0.1, 2.2)
    )


def bloom(lights: Array) -> Array:
    """What the air and the lens scatter around bright lights."""
    unit = length_unit(lights)
    strong = weighted(lights, ramp(brightest(lights), 0.2, 1.6))
    return 0.12 * blur(lights, 1.8 * unit) + 0.5 * blur(strong, 5 * unit) + 0.6 * blur(strong, 20 * unit)
