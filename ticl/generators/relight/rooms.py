"""Rooms after dark: the view outside goes dark, and the room's own lamps take over."""

import cv2
import numpy as np
from scipy import ndimage

from ticl.generators.relight.close_ups import Glazing, blobs_in, glaze
from ticl.generators.relight.filters import (
    Array,
    blur,
    difference,
    fill,
    grow,
    length_unit,
    luma,
    ramp,
    square,
)

_LAMP_COLOUR = np.array([0.76, 0.64, 0.49], np.float32)
_BULB_COLOUR = np.array([0.9, 0.7, 0.42], np.float32)


def outside_view(image: Array, panes: Array, sky: Array) -> Array:
    """Each pixel's share of window. `panes` is the part network's chance of one."""
    unit, brightness = length_unit(image), luma(image)
    labels, _ = ndimage.label(blur(np.maximum(panes, sky), 2 * unit) > 0.35)
    blobs = [
        blob
        for blob in blobs_in(labels)
        # Lower down, it is a gleam on the floor.
        if blob.near[0].start + blob.inside.any(axis=1).argmax() < 0.55 * len(image)
        and blob.inside.sum() > (30 * unit) ** 2
        and np.quantile(panes[blob.near][blob.inside], 0.9) > 0.6
    ]
    outside, usual = np.zeros_like(brightness), np.median(brightness)
    for blob, found in zip(blobs, glaze(blobs, image), strict=True):
        # What is no brighter than the room may be a mirror or a painting, unless its panes are plain to see.
        if np.quantile(brightness[blob.near][blob.inside], 0.9) > 1.25 * usual or found.doubt < 0.55:
            view = _whole_view(found, panes[blob.near], image[blob.near])
            outside[blob.near] = np.maximum(outside[blob.near], view)
    return outside


def _whole_view(found: Glazing, chance: Array, image: Array) -> Array:
    """A sunlit balcony can pass for part of the room. Between panes, only what is thin is a frame."""
    glass, hull = found.glass, np.zeros_like(found.glass)
    if (points := cv2.findNonZero((glass > 0.7).astype(np.uint8))) is not None:
        cv2.fillConvexPoly(hull, cv2.convexHull(points), 1)
    size = int(0.09 * min(glass.shape)) | 1
    broad = cv2.morphologyEx(1 - glass, cv2.MORPH_OPEN, square(size))
    between = blur(grow(hull, -size // 2), 1 + size / 6) * ramp(chance, 0.25, 0.5)
    # Where the glass ends without an edge, the view goes on to the end of the opening.
    view, wall = fill(image, glass > 0.9), fill(image, found.alpha < 0.1)
    alike = ramp(difference(image, view), 0.06, 0.025) * ramp(difference(wall, view), 0.12, 0.22)
    alike *= ramp(found.alpha, 0, 0.4)
    return (glass + broad * np.maximum(between, alike)).clip(0, 1)


def room_lamps(image: Array, outside: Array) -> tuple[Array, Array]:
    """The lamps that are on, as what they emit, and the gain that they give the room. Both [H, W, 3]."""
    unit, brightness = length_unit(image), luma(image) * (1 - outside)
    around = cv2.morphologyEx(brightness, cv2.MORPH_OPEN, square(60 * unit))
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
