"""Where the ground changes as the sky does, and so needs no exact matte.

There a pixel keeps its ratio to the sky on either side of the skyline, so a wrong skyline cannot show.
"""

import functools
from collections.abc import Mapping

import cv2
import numpy as np

from ticl.generators.relight.filters import (
    Array,
    blur,
    brightest,
    difference,
    distance_from,
    grow,
    length_unit,
    luma,
    ramp,
    resize,
    rows_around,
    square,
)
from ticl.generators.relight.matte import Matte, contrast, veiled


def _haze(image: Array, sky: Array, unlike: Array, away: Array, wild: Array, unit: float) -> Array:
    """Pale land and sea near the sky. Where the skyline crosses no edge, all of their light is the air's."""

    def spread(values: Array) -> Array:  # haze lies in layers, and a round patch of it would show
        return blur(resize(values, (len(sky), sky.shape[1] // 6 + 1)), 24 * unit)

    edges, skyline = contrast(image, 5), grow(sky > 0.5, 1) & (sky <= 0.5)
    edgeless = spread(skyline * ramp(edges, 0.16, 0.07)) / (spread(skyline) + 0.001)
    vague = resize(ramp(spread(ramp(edgeless, 0, 0.15)), 0, 0.85), sky.shape)
    vague *= np.maximum(ramp(blur(edges, 6 * unit), 0.22, 0.08), ramp(away, 35, 8))  # haze hides detail
    vague *= blur(ramp(unlike, 0.62, 0.2), 2 * unit)
    alike = blur(ramp(unlike, 0.3, 0.08) * (1 - sky), 8 * unit) / (blur(1 - sky, 8 * unit) + 0.01)
    # Among lamps, only what can hardly be told from the sky goes without their light.
    vague *= np.maximum(wild, veiled(edges, sky > 0.5) * blur(ramp(unlike, 0.22, 0.05), 2 * unit))
    return np.maximum(vague * ramp(away, 120, 25), 0.55 * wild * alike * ramp(away, 130, 0))


def _foliage(image: Array, sky: Array, plate: Array, leaves: Array, reach: Array, unit: float) -> Array:
    """Leaves with specks of sky between them, too small for the matte."""
    # Leaves lack the sky's strongest colour, which is blue by day and red at sunset.
    through = -brightest(-image / (plate + 0.05))
    specks, gaps = (ramp(through, low, low + 0.3) * leaves * (1 - sky) for low in (0.25, 0.45))
    sparse = np.maximum(ramp(blur(specks, 18 * unit), 0.002, 0.03), ramp(blur(gaps, 4 * unit), 0, 0.03))
    dark = ramp(blur(luma(image), 6 * unit), 0.18, 0.1)  # there even the odd speck shows
    sparse = np.maximum(sparse, dark * ramp(blur(specks, 50 * unit), 0, 0.003))
    sparse *= ramp(reach, 0.7, 0.2) * ramp(blur(sky, 150 * unit), 0, 0.01)  # or lamps would light no tree
    # Sunlit leaves with no sky between them keep the ground's light.
    shaded = ramp(blur(luma(image) / (luma(plate) + 0.05) - through, 4 * unit), 0.25, 0.12)
    porous = np.maximum(shaded, blur(ramp(cv2.dilate(np.maximum(through, sky), square(3)), 0.35, 0.65), 1))
    return leaves * porous * np.maximum(sparse, ramp(blur(gaps + sky, 10 * unit), 0.05, 0.3))


def _tangles(sky: Array, unlike: Array, unit: float) -> Array:
    """Cables, cranes and aerials, and the scraps of sky that they cut off."""
    thin, wider = (cv2.morphologyEx(sky, cv2.MORPH_CLOSE, square(side * unit)) for side in (14, 34))
    around = blur(sky, 12 * unit)
    scraps = (
        wider
        * ramp(unlike, 0.35, 0.18)
        * ramp(around, 0.15, 0.3)
        * ramp(cv2.dilate(unlike, square(5)), 0.2, 0.3)
    )
    return np.maximum(cv2.erode(thin, square(3)) * ramp(around, 0.35, 0.55), scraps)


def _glare(image: Array, sky: Array, unit: float) -> Array:
    """What a low sun in the frame washes out."""
    red, _, blue = cv2.split(image)
    golden = ramp(blur(ramp(red - blue, 0.3, 0.5) * ramp(red, 0.85, 0.97), 90 * unit), 0.01, 0.14)
    if not golden.any():
        return golden
    sun = ramp(blur(sky * ramp(luma(image), 0.9, 0.97), 130 * unit), 0, 0.006)
    return sun * golden * ramp(blur(cv2.erode(red, square(5)), 3 * unit), 0.1, 0.65)


def fading(
    image: Array, regions: Mapping[str, Array], sky: Array, rough: Array, matte: Matte, reach: Array
) -> Array:
    """[H, W] in 0..1. `rough` is the sky network's mask, and `reach` how far lamps would light each pixel."""
    unit, below = length_unit(sky), np.linspace(0, 1, len(sky), dtype=np.float32)[:, None] - matte.horizon
    if not (sky > 0.5).any():
        return np.zeros_like(sky)
    faded = functools.reduce(np.maximum, [_glare(image, sky, unit), matte.crowns, matte.wires])
    solid = regions["facade"] + regions["roof"] + regions["window"] + regions["person"]
    rows = slice(0, rows_around(sky > 0.5, 135 * unit).stop)
    image, sky, rough, plate, reach, solid, plants, below = (
        part[rows]
        for part in (image, sky, resize(rough, sky.shape), matte.plate, reach, solid, regions["plant"], below)
    )
    away, unlike = distance_from(sky > 0.5) / unit, difference(image, plate)
    wild = ramp(solid, 0.7, 0.3) * (1 - reach)
    haze = _haze(image, sky, unlike, away, wild, unit)
    # The probe often takes a far line of dark trees for land.
    treeline = wild * ramp(away, 30, 15) * ramp(blur(cv2.erode(luma(image), square(5)), 1), 0.16, 0.08)
    leaves = np.maximum(ramp(plants, 0.3, 0.7), treeline)
    foliage = _foliage(image, sky, plate, leaves, reach, unit) * ramp(below, 0.07, 0)
    daylit = ramp(brightest(plate), 0.2, 0.38)  # at night everything is the colour of the sky
    doubted = (
        ramp(blur(rough, 2 * unit), 0.05, 0.25) * ramp(away, 40, 15) * ramp(blur(unlike, 0.7), 0.2, 0.08)
    )
    for cause in (daylit * np.maximum(haze, foliage), doubted, _tangles(sky, unlike, unit)):
        faded[rows] = np.maximum(faded[rows], cause)
    return faded * (1 - matte.corrected)
