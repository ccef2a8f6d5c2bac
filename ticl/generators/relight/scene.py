"""Everything about a photo that does not depend on the target time. Measured once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ticl.generators.relight import lamps
from ticl.generators.relight.filters import (
    Array,
    blur,
    length_unit,
    luma,
    ramp,
    resize,
    shrink,
    snap,
)
from ticl.generators.relight.matte import find_matte
from ticl.generators.relight.regions import REGIONS, Reading
from ticl.generators.relight.surfaces import sky_mirror, surface_shares

CLOUD_CHANNELS = (0.7, 0.3, 0.0)  # red tells cloud from blue sky


@dataclass(frozen=True)
class Setting:
    """Chances, for the picture as a whole."""

    indoors: float
    inhabited: float


@dataclass(frozen=True)
class Cut:
    """Splits pixels into sky and ground. Maps are [1, C, h, w] at the working size."""

    slope: Tensor
    offset: Tensor
    spill: Tensor
    clear: Tensor  # the brightness of the sky between clouds


@dataclass(frozen=True)
class Fields:
    """Where each kind of light lands. Maps are [B, C, h, w], summaries [B, C, 1, 1]."""

    altitude: Tensor  # 0 at the horizon, 1 at the top of the sky, and mirrored below it
    sunward: Tensor  # 1 where the low sun would be
    mirror: Tensor  # how far a pixel shows the sky's colour: water and distant haze
    mirror_gain: Tensor  # scales the source's brightness there to a share of the sky's
    relief: Tensor  # log of the broad brightness over its mean: sun and shadow
    lamplight: Tensor
    lights: Tensor  # emitted by windows
    glow: Tensor
    own_lights: Tensor  # what would be lamps if the source is already dark
    ground_colour: Tensor
    veil: Tensor  # the darkest ground: daylight scattered by haze or the lens
    urban: Tensor
    indoors: Tensor


@dataclass(frozen=True)
class Scene:
    image: Tensor
    cut: Cut
    fields: Fields
    embellish: bool  # whether to add what was not there
    starry: float  # how well stars would show


def _tensor(values: Any) -> Tensor:
    array = np.asarray(values, dtype=np.float32)
    planes = array.reshape(-1, 1, 1) if array.ndim < 2 else np.atleast_3d(array).transpose(2, 0, 1)
    return torch.from_numpy(np.ascontiguousarray(planes))[None]


def _clear_sky(image: Array, sky: Array) -> Array:
    """A smooth surface under the sky's brightness, so that clouds stand out from it."""
    factor = max(1, max(sky.shape) / 96)
    values, known = shrink(image, factor) @ np.array(CLOUD_CHANNELS), shrink(sky, factor) > 0.97
    if known.sum() < 12:
        return np.full_like(sky, (luma(image) * sky).sum() / (sky.sum() + 1e-3))
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in known.shape), indexing="ij")
    y, x = (axis.clip(axis[known].min(), axis[known].max()) for axis in (y, x))
    terms = np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y, y**3])
    rows, wanted, weights = terms[known], values[known], np.ones(known.sum())
    for _ in range(6):
        weighted = rows.T * weights
        fit = np.linalg.solve(
            weighted @ rows + 1e-4 * weights.sum() * np.diag([0, 1, 1, 1, 1, 1, 1]), weighted @ wanted
        )
        error = wanted - rows @ fit
        weights = np.where(error > 0, 0.35, 0.65) / (np.abs(error) + 0.02)
    return resize((terms @ fit).clip(wanted.min(), wanted.max()), sky.shape)


def _sun_column(clear: Array, sky: Array, horizon: float) -> float:
    """The sun sets where the skyline is low and the sky is already brightest."""
    band = slice(int(0.5 * horizon * len(sky)), int(horizon * len(sky)) + 1)
    score = blur((sky[band] * clear[band] ** 2).mean(axis=0, keepdims=True), 6)[0]
    columns = np.linspace(0, 1, len(score))
    weights = (score / (score.max() + 1e-6)) ** 8 + 1e-6
    peak = columns[(np.convolve(weights, np.hanning(len(score) // 3 + 3), "same")).argmax()]
    return float(np.clip(peak, 0.12, 0.88))


def analyse(picture: Tensor, reading: Reading, setting: Setting, lights: bool, seed: int) -> Scene:
    """`picture` is [1, 3, h, w] on the CPU. Without `lights`, nothing is added that was not there."""
    image = np.ascontiguousarray(picture[0].permute(1, 2, 0).numpy())
    shape = height, width = image.shape[:2]
    unit = length_unit(image)
    shares = dict(zip(REGIONS, reading.shares, strict=True))
    indoors = setting.indoors > 0.5
    # In a room, a scrap of sky is more likely a lamp or a white wall.
    rough_sky = reading.sky * (not indoors or reading.sky.mean() > 0.02)
    matte = find_matte(image, rough_sky, shares["plant"])
    sky = matte.share(image)
    ground = (image - sky[..., None] * matte.spill).clip(0, 1)
    brightness, clear = luma(ground), _clear_sky(image, sky)
    regions = surface_shares(ground, reading.shares, sky, unit)
    colour = np.einsum("hwc,hw->c", ground, 1.001 - sky) / (1.001 - sky).sum()

    y, x = np.linspace(0, 1, height, dtype=np.float32)[:, None], np.linspace(0, 1, width, dtype=np.float32)
    altitude = np.abs(y - matte.horizon) / max(matte.horizon, 0.45) + 0 * x
    sunward = np.exp(-(((x - _sun_column(clear, sky, matte.horizon)) / 0.4) ** 2) - altitude / 0.36)
    water = ramp(regions["water"], 0.2, 0.8)
    mirror, mirror_gain = sky_mirror(
        brightness, water, regions["land"] + regions["water"] + regions["town"], sky, clear, unit
    )
    broad = snap(brightness, ground, 24 * unit, 0.1)[0]

    built = regions["facade"] + regions["window"] + regions["roof"] + regions["town"]
    built_share = np.average(built + regions["street"] / 2, weights=1.001 - sky)
    inhabited = float(max(ramp(setting.inhabited, 0.2, 0.6), ramp(built_share, 0.25, 0.4)))
    urban = inhabited * float(ramp(built_share, 0.04, 0.4))
    artificial = lamps.Artificial(*np.zeros((3, *image.shape), np.float32))
    if indoors:
        view = sum(regions[name] for name in ("window", "plant", "land", "water", "town", "street"))
        outside = np.maximum(sky, ramp(view, 0.25, 0.6) * ramp(broad, 0.3, 0.55))
        outside *= ramp(blur(outside, 30 * unit), 0.25, 0.45)  # a window is never a speck
        artificial = replace(artificial, lamplight=lamps.room_light(image, outside, unit))
        mirror = mirror * outside
    elif lights and inhabited:
        glazing = resize(shares["window"], shape)
        artificial = lamps.light_town(ground, regions, glazing, sky, water, inhabited, urban, unit, seed)

    fields = (
        altitude,
        sunward,
        mirror,
        mirror_gain,
        np.log((broad + 0.05) / (luma(colour) + 0.05)),
        artificial.lamplight * (1 - 1.7 * mirror).clip(0)[..., None],
        artificial.emitted,
        artificial.glow,
        ramp(blur(brightness, 2 * unit), 0.2, 0.6)
        * blur(built + regions["street"] + regions["thing"], 8 * unit),
        colour,
        min(np.quantile(brightness[::4, ::4], 0.01), 0.7 * luma(colour)),
        inhabited * lights * ramp(built_share, 0.12, 0.5),
        indoors,
    )
    return Scene(
        picture,
        Cut(*map(_tensor, (matte.slope, matte.offset, matte.spill, clear))),
        Fields(*map(_tensor, fields)),
        embellish=lights,
        starry=(1 - urban) * (not indoors),
    )
