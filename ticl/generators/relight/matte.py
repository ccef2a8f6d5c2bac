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
    crowns: Array  # [H/2, W/2]: so many twigs that the sky behind them has no outline
    wires: Array  # [H/2, W/2]: too thin to have a light of their own
    corrected: Array  # [H/2, W/2]: where a photographer's mask has overruled all this

    def unmixed(self, image: Array) -> Array:
        """The share of each pixel's colour that is the sky's."""
        return (_dot(self.slope, image) + self.offset).clip(0, 1)

    def outlined(self, unmixed: Array) -> Array:
        """Open sky, as one would draw it: across wires, and round a dense crown."""
        wires, crowns = (resize(part, unmixed.shape) for part in (self.wires, self.crowns))
        return np.maximum(unmixed, wires) * (1 - crowns)

    def share(self, image: Array) -> Array:
        return self.outlined(self.unmixed(image))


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


def _above_the_sea(rough: Array, water: Array) -> Array:
    """Where sky meets open sea along a straight line, there is no sky below that line."""
    rows, columns = np.arange(len(rough))[:, None], np.arange(rough.shape[1])
    skyline = ((rough > 0.5) * rows).max(axis=0)
    at_sea = (skyline > 0) & (water[np.minimum(skyline + 10, len(rough) - 1), columns] > 0.4)
    if at_sea.mean() < 0.08:
        return rough
    points = np.column_stack([columns, skyline])[at_sea].astype(np.float32)
    across, down, x, y = cv2.fitLine(points, cv2.DIST_L1, 0, 0.01, 0.01).ravel()
    tilt = down / (across + 1e-6)
    line = y + tilt * (columns - x)
    if abs(tilt) > 0.1 or np.median(np.abs(skyline - line)[at_sea]) > 1:
        return rough
    return rough * (1 - ramp(rows - line, 1, 3) * ramp(water, 0.03, 0.12))


def contrast(image: Array, side: int) -> Array:
    """The range of colours in the square round each pixel."""
    window = np.ones((side, side), np.uint8)
    return difference(cv2.dilate(image, window), cv2.erode(image, window))


def veiled(edges: Array, sky: NDArray[np.bool_]) -> Array:
    """A white wall meets a white sky without an edge too, but haze would dim its windows and eaves."""
    return ramp(blur((edges > 0.2) & ~sky, 20 * length_unit(sky)), 0.12, 0.04)


def _with_pockets(rough: Array, image: Array, dry: Array) -> Array:
    """Patches that join the sky without an edge are sky too, unless they could be a sea or a plain."""
    sky = rough > 0.6
    unlike, edges = difference(image, fill(image, sky, 2)), contrast(image, 5)
    alike = ~sky & (unlike < 0.1)
    smooth = alike & (contrast(image, 3) < 0.035)
    _, labels = cv2.connectedComponents(smooth.astype(np.uint8), connectivity=4)
    pieces = labels.astype(np.intp)
    area = np.bincount(pieces.ravel())
    # Where a piece ends without an edge, taking it in would draw one.
    around = cv2.dilate(labels.astype(np.float32), np.ones((5, 5), np.uint8)).astype(np.intp)
    rim = (around > 0) & (pieces == 0) & ~grow(sky, 2)
    sharp = np.bincount(around[rim], edges[rim], len(area))
    bounded = sharp >= 0.13 * np.bincount(around[rim], minlength=len(area))
    # A gap between towers is small and meets the sky at its mouth; a strip of far hills does so all along.
    mouth = np.bincount(pieces[grow(sky, 1)], minlength=len(area))
    gap = (mouth > 0) & (mouth**2 < 12 * area) & (area < 0.01 * sky.size)
    likely = bounded & (gap | (np.bincount(pieces.ravel(), rough.ravel()) > 0.15 * area))
    enclosed = (difference(image, blur(image, 1)) < 0.012) & (blur(sky, 14) > 0.52)
    # The network leaves holes in a blank day sky, as above a dune or a hazy town.
    blank = smooth & (unlike < 0.07) & (luma(image) > 0.35) & (veiled(edges, sky) > 0.5)
    blank[int(_horizon(sky) * len(sky)) :] = False
    candidate = blank | (alike & (dry > 0.5) & (enclosed | grow((pieces > 0) & likely[pieces], 1)))
    _, joined = cv2.connectedComponents((candidate | sky).astype(np.uint8), connectivity=4)
    pockets = candidate & np.isin(joined, np.unique(joined[sky]))
    return np.maximum(rough, pockets | grow(pockets | sky, -1))


def _slits(image: Array, sky: NDArray[np.bool_], plate: Array, unit: float) -> NDArray[np.bool_]:
    """Gaps between towers that are too narrow for the network: the sky runs down them without an edge."""
    brightness, reach = luma(image), np.ones((1, round(22 * unit) | 1), np.uint8)
    smooth = np.abs(np.diff(brightness, axis=0, prepend=brightness[:1])) < 0.035
    open_ = sky | (smooth & (np.abs(brightness - luma(plate)) < 0.16))
    narrow = cv2.morphologyEx(brightness, cv2.MORPH_TOPHAT, reach) > 0.15
    slits, fed = np.zeros_like(sky), sky[0]
    for row in range(1, len(sky)):
        fed = sky[row] | (fed & open_[row])
        slit = fed & narrow[row]
        # A slit may lean, or widen where a tower steps in.
        slit[1:] |= slit[:-1] & open_[row, 1:] & narrow[row, 1:]
        slit[:-1] |= slit[1:] & open_[row, :-1] & narrow[row, :-1]
        slits[row], fed = slit, fed | slit
    return slits


def find_matte(image: Array, rough: Array, porous: Array, water: Array) -> Matte:
    """`rough` is the sky network's mask. Per patch, `porous` is what the sky may show through."""
    shape, small = image.shape[:2], resize(image, rough.shape)
    rough = _without_silhouettes(rough, small)
    # A pale sea has the sky's colour, and meets it without much of an edge.
    wet = resize(blur(water, 0.8), rough.shape)
    rough, dry = _above_the_sea(rough, wet), ramp(wet, 0.35, 0.2)
    soft = ramp(resize(_with_pockets(rough, small, dry), shape), 0.2, 0.7)
    sky, nothing, half = soft > 0.5, np.zeros_like(image), halved(image)
    crowns, wires, corrected = np.zeros((3, *half.shape[:2]), np.float32)
    if sky.all() or not sky.any():
        return Matte(
            nothing, sky.astype(np.float32), nothing, half, float(sky.all()), crowns, wires, corrected
        )
    unit, reach = length_unit(sky), round(shape[1] / rough.shape[1]) + 1
    inner = grow(sky, -reach)
    coarse = halved(soft)
    plate = fill(half, halved(inner) + np.float32(0.02) * (coarse > 0.95) + 1e-4 * coarse, 2)
    leaves = blur(resize(porous, rough.shape), 3 * reach * len(rough) / len(sky)) * dry
    # Above the highest ground and well below the lowest sky there is nothing to work out.
    top, bottom = (
        rows_around(soft < 0.99, 12 * unit).start // 2,
        rows_around(soft > 0.01, 90 * unit).stop // 2,
    )
    rows, half_rows = slice(2 * top, 2 * bottom), slice(top, bottom)
    slope, offset, spill = nothing.copy(), soft.copy(), nothing
    band, leaves = image[rows], resize(leaves, shape)[rows]
    slope[rows], offset[rows], spill[rows] = _colour_model(
        band, soft[rows], inner[rows], resize(plate[half_rows], band.shape), leaves, reach, unit
    )
    found = halved((_dot(slope[rows], band) + offset[rows]).clip(0, 1))
    crowns[half_rows], wires[half_rows] = _crowns(band, halved(leaves), found, unit), _wires(found, unit)
    return Matte(slope, offset, spill, plate, _horizon(sky), crowns, wires, corrected)


def _crowns(image: Array, leaves: Array, sky: Array, unit: float) -> Array:
    """`leaves` and `sky` are at half the size of `image`, as is the result."""
    brightness = luma(image)
    between = cv2.morphologyEx(brightness, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    twigs = halved(ramp((between - brightness) / (between + 0.05), 0.02, 0.12))
    return ramp(blur(twigs, 4 * unit), 0.48, 0.58) * ramp(leaves, 0.15, 0.35) * blur(grow(sky > 0.3, 2), 1)


def _wires(sky: Array, unit: float) -> Array:
    closed = cv2.morphologyEx(sky, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    return closed * grow(closed - sky > 0.1, 1) * ramp(blur(sky, 4 * unit), 0.35, 0.55)


def _colour_model(
    image: Array, soft: Array, inner: Array, plate: Array, leaves: Array, reach: int, unit: float
) -> tuple[Array, Array, Array]:
    """A matte's slope, offset and spill. The skyline of `soft` may be `reach` pixels off; `inner` is sure."""
    soft = np.maximum(soft, _slits(image, soft > 0.5, plate, unit))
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
    return weighted(slope, by_colour), offset, spill
