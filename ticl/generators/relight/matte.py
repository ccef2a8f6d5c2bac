"""The sky matte: which share of each pixel is sky.

The sky network finds the skyline at a few hundred pixels. Along it and among leaves a local colour model
decides instead. That model is affine in the pixel, so it stays sharp at any resolution.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ticl.generators.relight.filters import (
    CHANNEL_WEIGHTS,
    Array,
    blur,
    difference,
    distance_from,
    fill,
    grow,
    length_unit,
    luma,
    ramp,
    resize,
)


@dataclass(frozen=True)
class Matte:
    slope: Array  # [H, W, 3]
    offset: Array  # [H, W]; the sky's share is clip(slope · pixel + offset)
    spill: Array  # [H, W, 3]: sky minus ground colour, to take out of mixed pixels
    horizon: float  # as a share of the height

    def share(self, image: Array) -> Array:
        return (_dot(self.slope, image) + self.offset).clip(0, 1)


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("hwc,hwc->hw", first, second)


def _horizon(sky: NDArray[np.bool_]) -> float:
    rows = np.cumsum(np.minimum(sky.mean(axis=1), 0.2))
    return (int(np.searchsorted(rows, 0.99 * rows[-1])) + 1) / len(rows)


def _without_strays(rough: Array) -> Array:
    """Road markings and car roofs can pass for sky, but they lie below every large piece of it."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((rough > 0.4).astype(np.uint8), connectivity=4)
    if len(stats) == 1:
        return rough
    area, top = stats[1:, cv2.CC_STAT_AREA], stats[1:, cv2.CC_STAT_TOP]
    large = area > 0.08 * area.max()
    lowest = (top + stats[1:, cv2.CC_STAT_HEIGHT])[large].max()
    stray = np.concatenate([[False], top > lowest + 0.06 * len(rough)])
    return rough * ~grow(np.take(stray, labels.astype(int)), 2)


def _without_silhouettes(rough: Array, image: Array) -> Array:
    """Black ground looks like a night sky, but is far darker than the sky above it."""
    brightness, rows = blur(luma(image), 1), np.linspace(0, 1, len(rough))[:, None]
    above = np.average(brightness, weights=rough * (rows < 0.6) + 1e-6) + 1e-3
    return rough * (1 - ramp(rows, 0.45, 0.55) * ramp(brightness / above, 0.35, 0.2))


def _with_pockets(rough: Array, image: Array) -> Array:
    """Smooth patches that join the sky without an edge, and are mostly surrounded by it, are sky too."""
    sky = rough > 0.6
    smooth = difference(image, blur(image, 1)) < 0.012
    candidate = smooth & (difference(image, fill(image, sky, 2)) < 0.1) & (blur(sky, 14) > 0.52)
    _, pieces = cv2.connectedComponents((candidate | sky).astype(np.uint8), connectivity=4)
    return np.maximum(rough, candidate & np.isin(pieces, np.unique(pieces[sky])))


def _haze(image: Array, sky: NDArray[np.bool_], plate: Array) -> Array:
    """Where the skyline crosses no edge, land fades into sky. So must the matte, or it draws one."""
    unit, smooth = length_unit(sky), blur(image, 1)
    window = np.ones((round(7 * unit) | 1,) * 2, np.uint8)
    edge = difference(cv2.dilate(smooth, window), cv2.erode(smooth, window))
    skyline = grow(sky, 1) & ~sky
    edgeless = blur(skyline * (edge < 0.035), 8 * unit) > 0.5 * blur(skyline, 8 * unit)
    near = ramp(distance_from(skyline & edgeless), 110 * unit, 15 * unit)
    daylit = ramp(luma(plate), 0.22, 0.32)  # at night everything is the colour of the sky
    return near * daylit * ramp(difference(smooth, plate), 0.22, 0.02)


def find_matte(image: Array, rough: Array, porous: Array) -> Matte:
    """`rough` is the sky network's mask, and `porous` the share per patch that the sky may show through."""
    shape = image.shape[:2]
    reach = round(shape[1] / rough.shape[1]) + 1
    small = resize(image, rough.shape)
    rough = _with_pockets(_without_strays(_without_silhouettes(rough, small)), small)
    soft = ramp(resize(rough, shape), 0.2, 0.7)
    sky = soft > 0.5
    if sky.all() or not sky.any():
        return Matte(np.zeros_like(image), sky.astype(np.float32), np.zeros_like(image), float(sky.all()))

    inner = grow(sky, -reach)
    plate = fill(image, inner + 0.02 * (soft > 0.95) + 1e-4 * sky)
    ground = (soft < 0.2) * (1e-4 + ramp(difference(image, plate), 0.03, 0.3))
    behind = fill(image, ground)
    spill = plate - behind

    # Gaps between leaves are often too small for the network, so trust colour further from the skyline.
    leafy = ramp(blur(resize(porous, shape), 3 * reach), 0.15, 0.4) * ramp(blur(soft, 6 * reach), 0.01, 0.08)
    by_colour = np.maximum(blur(grow(sky, reach), 1), leafy) * (1 - blur(inner, 1))
    by_colour *= ramp(difference(plate, behind), 0.04, 0.14)

    # Fisher's discriminant looks past the ways in which the ground varies, such as sun on leaves.
    weights = (ground * by_colour)[::3, ::3].reshape(-1, 1)
    residuals = (image - behind)[::3, ::3].reshape(-1, 3)
    scatter = residuals.T @ (weights * residuals) / (weights.sum() + 1)
    direction = cv2.transform(spill, np.linalg.inv(scatter + np.diag(0.0015 / CHANNEL_WEIGHTS)))
    low, high = 0.15, 0.85  # margins for texture and noise
    slope = direction / ((_dot(direction, spill) + 1e-3) * (high - low))[..., None]
    offset = -_dot(slope, behind) - low / (high - low)
    slope, offset = slope * by_colour[..., None], offset * by_colour + soft * (1 - by_colour)
    haze = _haze(image, sky, plate)
    return Matte(slope * (1 - haze[..., None]), offset * (1 - haze) + haze, spill, _horizon(sky))
