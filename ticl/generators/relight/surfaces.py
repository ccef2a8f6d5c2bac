"""The ground's regions pixel by pixel, and where water mirrors the sky."""

from collections.abc import Mapping

import cv2
import numpy as np

from ticl.generators.relight.filters import (
    Array,
    blur,
    difference,
    distance_from,
    fill,
    length_unit,
    luma,
    ramp,
    resize,
    snap,
)
from ticl.generators.relight.regions import REGIONS


def surface_shares(image: Array, shares: Array, sky: Array, unit: float) -> dict[str, Array]:
    """Shares of the ground's regions per pixel, continued under the sky so that light reaches the skyline."""
    ground = np.stack([cv2.medianBlur(share, 3) for share in shares[1:]], axis=-1) + 1e-3
    ground[..., REGIONS.index("roof") - 1] *= 3  # the probe takes most roofs for part of the facade
    weight = (1 - resize(sky, shares.shape[1:]))[..., None] + 1e-3
    ground = ground * weight + 0.05 * blur(ground * weight, 1.5)
    ground /= ground.sum(axis=-1, keepdims=True)
    present = ground.max(axis=(0, 1)) > 0.08  # half of the regions are in no given photo
    snapped = snap(ground[..., present], image, 16 * unit)
    snapped *= np.sqrt(snapped)
    planes = np.zeros((len(present), *sky.shape), np.float32)
    planes[present] = snapped / (snapped.sum(axis=0) + 1e-4)
    regions = dict(zip(REGIONS[1:], planes, strict=True))
    _flood(regions, image, sky, unit)
    return regions


def _flood(regions: dict[str, Array], image: Array, sky: Array, unit: float) -> None:
    """The probe draws objects a patch too fat. Give their rim back to the water, or lamps would light it."""
    wet = (regions["water"] > 0.7) & (sky < 0.1)
    if not wet.any():
        return
    calm = ramp(blur(difference(image, blur(image, 2 * unit)), unit), 0.06, 0.025)
    alike = ramp(difference(image, fill(image, wet)), 0.2, 0.08)
    rim = calm * alike * ramp(distance_from(wet), 110 * unit, 60 * unit)
    for name in ("facade", "roof", "window", "thing", "plant"):
        regions["water"] += rim * regions[name]
        regions[name] *= 1 - rim


def open_water(ground: Array, regions: Mapping[str, Array]) -> tuple[Array, float]:
    """Where water reflects the sky, and what scales its brightness to a share of the sky's."""
    water = ramp(regions["water"], 0.2, 0.8)
    if water.any():  # where the photo has no shore, a sudden change of light would draw one
        water = snap(1.1 * water, ground, 70 * length_unit(ground), 0.04)[0]
    wet = luma(ground[::2, ::2])[water[::2, ::2] > 0.5]
    return 0.9 * water, 0.75 / max(0.35, float(np.quantile(wet, 0.9))) if wet.size else 1.0
