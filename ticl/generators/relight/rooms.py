"""Rooms after dark: the view outside goes dark, and the room's own lamps take over."""

import cv2
import numpy as np
from scipy import ndimage

from ticl.generators.relight.filters import Array, blur, length_unit, luma, ramp

_LAMP_COLOUR = np.array([0.82, 0.66, 0.46], np.float32)
_BULB_COLOUR = np.array([0.9, 0.7, 0.42], np.float32)


def outside_view(image: Array, panes: Array, sky: Array) -> Array:
    """Each pixel's share of window. `panes` is the part network's chance of one."""
    unit, brightness = length_unit(image), luma(image)
    labels, _ = ndimage.label(blur(np.maximum(panes, sky), 2 * unit) > 0.3)
    whole = np.zeros(labels.shape, np.uint8)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        inside = labels[box] == label
        if inside.sum() > (30 * unit) ** 2 and panes[box][inside].max() > 0.7:
            points = (np.argwhere(inside)[:, ::-1] + (box[1].start, box[0].start)).astype(np.int32)
            # The network rounds a window's corners off, and leaves out what furniture hides.
            outline = cv2.approxPolyN(cv2.convexHull(points), 4)
            cv2.fillConvexPoly(whole, outline.reshape(-1, 2).astype(np.int32), 1)
    # Furniture and curtains in front of it are darker or warmer than daylight.
    daylit = ramp(brightness, 0.25, 0.45) * ramp(
        (image[..., 0] - image[..., 2]) / (brightness + 0.1), 0.22, 0.1
    )
    return blur(whole, 1.5 * unit) * np.maximum(ramp(panes, 0.6, 0.9), blur(daylit, unit))


def room_lamps(image: Array, outside: Array) -> tuple[Array, Array]:
    """The lamps that are on, as what they emit, and the gain that they give the room. Both [H, W, 3]."""
    unit, brightness = length_unit(image), luma(image) * (1 - outside)
    around = cv2.morphologyEx(brightness, cv2.MORPH_OPEN, np.ones((int(60 * unit) | 1,) * 2, np.uint8))
    bulbs = ramp(blur(brightness, unit), 0.92, 0.99) * ramp(brightness - around, 0.04, 0.14)
    # Lower down, what is burnt out is a sheet or a table top.
    bulbs *= (
        ramp(blur(outside, 20 * unit), 0.1, 0.01) * ramp(np.linspace(0, 1, len(image)), 0.36, 0.28)[:, None]
    )
    bulbs = blur(bulbs, 2.5 * unit)
    pool = (
        blur(bulbs, 40 * unit)
        + 5 * blur(bulbs, 130 * unit)
        + 14 * blur(np.roll(bulbs, len(image) // 4, 0), 200 * unit)
    )
    # Without a lamp in view, there is one just above the picture.
    middle = np.outer(*(np.hanning(side + 2)[1:-1] for side in brightness.shape)).astype(np.float32) ** 0.5
    gain = (0.42 + 0.4 * middle + 0.6 * pool / (pool.max() + 2e-3)) * (1 - 0.84 * outside)
    return bulbs[..., None] * _BULB_COLOUR, gain[..., None] * _LAMP_COLOUR
