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
    halved,
    length_unit,
    luma,
    ramp,
    resize,
    rows_around,
    weighted,
)


@dataclass(frozen=True)
class Matte:
    slope: Array  # [H, W, 3]
    offset: Array  # [H, W]; the sky's share is clip(slope · pixel + offset)
    spill: Array  # [H, W, 3]: sky minus ground colour, to take out of mixed pixels
    plate: Array  # [H/2, W/2, 3]: the colour of the nearest sky
    horizon: float  # as a share of the height

    def share(self, image: Array) -> Array:
        return (_dot(self.slope, image) + self.offset).clip(0, 1)


def _dot(first: Array, second: Array) -> Array:
    return cv2.transform(first * second, np.ones((1, 3), np.float32))


def _horizon(sky: NDArray[np.bool_]) -> float:
    rows = np.cumsum(np.minimum(sky.mean(axis=1), 0.2))
    return (int(np.searchsorted(rows, 0.99 * rows[-1])) + 1) / len(rows)


def _without_silhouettes(rough: Array, image: Array) -> Array:
    """Black ground looks like a night sky, but is far darker than the sky above it."""
    brightness, rows = blur(luma(image), 1), np.linspace(0, 1, len(rough))[:, None]
    above = np.average(brightness, weights=rough * (rows < 0.6) + 1e-6) + 1e-3
    return rough * (1 - ramp(rows, 0.45, 0.55) * ramp(brightness / above, 0.35, 0.2))


def _contrast(image: Array, side: int) -> Array:
    """The range of colours in the square round each pixel."""
    window = np.ones((side, side), np.uint8)
    return difference(cv2.dilate(image, window), cv2.erode(image, window))


def _with_pockets(rough: Array, image: Array) -> Array:
    """Patches that join the sky without an edge are sky too, unless they could be a sea or a plain."""
    sky = rough > 0.6
    alike = ~sky & (difference(image, fill(image, sky, 2)) < 0.1)
    _, labels = cv2.connectedComponents(
        (alike & (_contrast(image, 3) < 0.035)).astype(np.uint8), connectivity=4
    )
    pieces = labels.astype(np.intp)
    area = np.bincount(pieces.ravel())
    # Where a piece ends without an edge, taking it in would draw one.
    around = cv2.dilate(labels.astype(np.float32), np.ones((5, 5), np.uint8)).astype(np.intp)
    rim = (around > 0) & (pieces == 0) & ~grow(sky, 2)
    sharp = np.bincount(around[rim], _contrast(image, 5)[rim], len(area))
    bounded = sharp >= 0.13 * np.bincount(around[rim], minlength=len(area))
    # A gap between towers is small and meets the sky at its mouth; a strip of far hills does so all along.
    mouth = np.bincount(pieces[grow(sky, 1)], minlength=len(area))
    gap = (mouth > 0) & (mouth**2 < 12 * area) & (area < 0.01 * sky.size)
    likely = bounded & (gap | (np.bincount(pieces.ravel(), rough.ravel()) > 0.15 * area))
    enclosed = (difference(image, blur(image, 1)) < 0.012) & (blur(sky, 14) > 0.52)
    candidate = alike & (enclosed | grow((pieces > 0) & likely[pieces], 1))
    _, joined = cv2.connectedComponents((candidate | sky).astype(np.uint8), connectivity=4)
    pockets = candidate & np.isin(joined, np.unique(joined[sky]))
    return np.maximum(rough, pockets | grow(pockets | sky, -1))


def _slits(image: Array, sky: NDArray[np.bool_], plate: Array, unit: float) -> NDArray[np.bool_]:
    """Gaps between towers that are too narrow for the network: the sky runs down them without an edge."""
    brightness, reach = luma(image), np.ones((1, round(22 * unit) | 1), np.uint8)
    smooth = np.abs(np.diff(brightness, axis=0, prepend=brightness[:1])) < 0.035
    open_ = sky | (smooth & (np.abs(brightness - luma(plate)) < 0.16))
    rows = np.arange(len(sky), dtype=np.int16)[:, None]
    below_sky = np.maximum.accumulate(rows * sky, axis=0) > np.maximum.accumulate(rows * ~open_, axis=0)
    narrow = cv2.morphologyEx(brightness, cv2.MORPH_TOPHAT, reach) > 0.15
    return below_sky & narrow


def _haze(image: Array, sky: NDArray[np.bool_], plate: Array, unit: float) -> Array:
    """Where the skyline crosses no edge, land fades into sky. So must the matte, or it draws one."""
    smooth = blur(image, 0.5)
    edge = _contrast(smooth, max(3, round(7 * unit) | 1))
    skyline = grow(sky, 1) & ~sky
    # A white wall meets a white sky without an edge too, but haze would have dimmed its windows and eaves.
    veiled = ramp(blur((edge > 0.2) & ~sky, 20 * unit), 0.12, 0.04)
    edgeless = blur(skyline * (edge < 0.035), 16 * unit) > 0.5 * blur(skyline, 16 * unit)
    near = veiled * ramp(distance_from(skyline & edgeless & (veiled > 0.9)), 110 * unit, 15 * unit)
    daylit = ramp(luma(plate), 0.22, 0.32)  # at night everything is the colour of the sky
    return near * daylit * ramp(difference(smooth, plate), 0.22, 0.02)


def find_matte(image: Array, rough: Array, porous: Array, water: Array) -> Matte:
    """`rough` is the sky network's mask. Per patch, `porous` is what the sky may show through."""
    shape, small = image.shape[:2], resize(image, rough.shape)
    rough = _without_silhouettes(rough, small)
    # A pale sea has the sky's colour, and meets it without much of an edge.
    dry = ramp(resize(blur(water, 0.8), rough.shape), 0.35, 0.2)
    soft = ramp(resize(rough + dry * (_with_pockets(rough, small) - rough), shape), 0.2, 0.7)
    sky, nothing = soft > 0.5, np.zeros_like(image)
    if sky.all() or not sky.any():
        return Matte(nothing, sky.astype(np.float32), nothing, halved(image), float(sky.all()))
    # Well below the lowest sky there is nothing to work out.
    unit, reach = length_unit(sky), round(shape[1] / rough.shape[1]) + 1
    rows = slice(0, rows_around(soft > 0.01, 130 * unit).stop)
    slope, offset, spill = nothing.copy(), np.zeros_like(soft), nothing
    leaves = resize(blur(resize(porous, rough.shape), 3 * reach * len(rough) / len(sky)) * dry, shape)
    slope[rows], offset[rows], spill[rows] = _colour_model(image[rows], soft[rows], leaves[rows], reach, unit)
    return Matte(slope, offset, spill, fill(halved(image), grow(halved(soft) > 0.9, -2)), _horizon(sky))


def _colour_model(
    image: Array, soft: Array, leaves: Array, reach: int, unit: float
) -> tuple[Array, Array, Array]:
    """A matte's slope, offset and spill. `reach` is how far off the skyline of `soft` may be, in pixels."""
    sky = soft > 0.5
    inner = grow(sky, -reach)
    plate = fill(image, inner + 0.02 * (soft > 0.95) + 1e-4 * sky)
    soft = np.maximum(soft, _slits(image, sky, plate, unit))
    sky = soft > 0.5
    ground = (soft < 0.2) * (1e-4 + ramp(difference(image, plate), 0.03, 0.3))
    behind = fill(image, ground)
    spill = plate - behind

    # Gaps between leaves are often too small for the network, so trust colour further from the skyline.
    leafy = ramp(leaves, 0.35, 0.65) * ramp(blur(soft, 6 * reach), 0.01, 0.08)
    by_colour = np.maximum(blur(grow(sky, reach), 1), leafy) * (1 - blur(inner, 1))
    by_colour *= ramp(difference(plate, behind), 0.04, 0.14)
    # Snow is brighter than the sky above it, and the model knows only sky and what is darker.
    by_colour *= 1 - blur(ramp(luma(image) - luma(plate), 0.06, 0.14) * ramp(soft, 0.5, 0.2), 1)

    # Fisher's discriminant looks past the ways in which the ground varies, such as sun on leaves.
    weights = (ground * by_colour)[::3, ::3].reshape(-1, 1)
    residuals = (image - behind)[::3, ::3].reshape(-1, 3)
    scatter = residuals.T @ (weights * residuals) / (weights.sum() + 1)
    direction = cv2.transform(spill, np.linalg.inv(scatter + np.diag(0.0015 / CHANNEL_WEIGHTS)))
    low, high = 0.15, 0.85  # margins for texture and noise
    slope = weighted(direction, 1 / ((_dot(direction, spill) + 1e-3) * (high - low)))
    offset = -_dot(slope, behind) - low / (high - low)
    offset = offset * by_colour + soft * (1 - by_colour)
    haze = resize(_haze(halved(image), halved(soft) > 0.5, halved(plate), unit / 2), soft.shape)
    return weighted(slope, by_colour * (1 - haze)), offset * (1 - haze) + haze, spill
