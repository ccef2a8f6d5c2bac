"""Rooms after dark: the view outside goes dark, and the room's own lamps take over."""

import cv2
import numpy as np
from scipy import ndimage

from ticl.generators.relight.filters import Array, blur, grow, halved, length_unit, luma, ramp, snap

_LAMP_COLOUR = np.array([0.76, 0.64, 0.49], np.float32)
_BULB_COLOUR = np.array([0.9, 0.7, 0.42], np.float32)


def outside_view(image: Array, panes: Array, sky: Array) -> Array:
    """Each pixel's share of window. `panes` is the part network's chance of one."""
    unit, brightness = length_unit(image), luma(image)
    labels, _ = ndimage.label(blur(np.maximum(panes, sky), 2 * unit) > 0.28)
    outside = np.zeros_like(brightness)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        inside = labels[box] == label
        # Lower down, or dimmer than the room, it is a gleam on the floor, a screen or a painting.
        high = box[0].start < 0.55 * len(image)
        bright = np.quantile(brightness[box][inside], 0.9) > 1.25 * np.median(brightness)
        if high and bright and inside.sum() > (30 * unit) ** 2 and panes[box][inside].max() > 0.7:
            margin = round(30 * unit)
            near = tuple(slice(max(0, side.start - margin), side.stop + margin) for side in box)
            outside[near] = np.maximum(outside[near], _cut_out(image[near], labels[near] == label, unit))
    # Frames and slats are in the room, and catch some of its light.
    thin = cv2.morphologyEx(brightness, cv2.MORPH_TOPHAT, np.ones((int(14 * unit) | 1,) * 2, np.uint8))
    return blur(outside, 2 * unit) * (1 - 0.4 * ramp(thin, 0.04, 0.22) * ramp(brightness, 0.6, 0.85))


def _cut_out(image: Array, blob: Array, unit: float) -> Array:
    """The network's blob, moved to the window's own edges by the colours on each side (GrabCut)."""
    small, reach = (255 * halved(image)).astype(np.uint8), max(1, round(6 * unit))
    blob = halved(blob) > 0.5
    # It rounds a window's corners off, and leaves out what furniture hides.
    outline = cv2.convexHull(cv2.findNonZero(blob.astype(np.uint8)))
    hull = cv2.fillConvexPoly(np.zeros(blob.shape, np.uint8), outline, 1)
    zones = np.select(
        [grow(blob, -2 * reach), hull > 0, grow(hull, 2 * reach)],
        [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD],
        cv2.GC_BGD,
    ).astype(np.uint8)
    if 20 < (zones & 1).sum() < zones.size - 20:
        cv2.setRNGSeed(0)
        cv2.grabCut(small, zones, None, None, None, 2, cv2.GC_INIT_WITH_MASK)  # type: ignore[call-overload]
    return ramp(snap((zones & 1).astype(np.float32), image, 5 * unit, 0.05)[0], 0.25, 0.65)


def room_lamps(image: Array, outside: Array) -> tuple[Array, Array]:
    """The lamps that are on, as what they emit, and the gain that they give the room. Both [H, W, 3]."""
    unit, brightness = length_unit(image), luma(image) * (1 - outside)
    around = cv2.morphologyEx(brightness, cv2.MORPH_OPEN, np.ones((int(60 * unit) | 1,) * 2, np.uint8))
    bulbs = ramp(blur(brightness, unit), 0.92, 0.99) * ramp(brightness - around, 0.04, 0.14)
    # Lower down, what is burnt out is a sheet or a table top.
    bulbs *= (
        ramp(blur(outside, 20 * unit), 0.1, 0.01) * ramp(np.linspace(0, 1, len(image)), 0.32, 0.26)[:, None]
    )
    bulbs = blur(bulbs, 2.5 * unit)
    pool = (
        blur(bulbs, 40 * unit)
        + 5 * blur(bulbs, 130 * unit)
        + 14 * blur(np.roll(bulbs, len(image) // 4, 0), 200 * unit)
    )
    # Without a lamp in view, there is one just above the picture.
    middle = np.outer(*(np.hanning(side + 2)[1:-1] for side in brightness.shape)).astype(np.float32) ** 0.5
    gain = (0.42 + 0.33 * middle + 0.33 * pool / (pool.max() + 2e-3)) * (1 - 0.84 * outside)
    return 0.6 * blur(bulbs, 5 * unit)[..., None] * _BULB_COLOUR, gain[..., None] * _LAMP_COLOUR
