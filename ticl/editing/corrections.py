"""Correcting a photo's masks with a pointer. Points are shares of the picture's width and height."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ticl.errors import TiclError
from ticl.generators.relight.masks import UNLIT

Point = tuple[float, float]
_REACH = 0.012  # of the longest side: how far a click may miss its window


def _pixels(points: Sequence[Point], mask: NDArray) -> NDArray[np.int32]:
    last = np.array(mask.shape[::-1]) - 1
    return (np.array(points).clip(0, 1) * last).round().astype(np.int32)


def with_window_switched(windows: NDArray, point: Point) -> NDArray:
    """The nearest window, lit if it was dark and dark if it was lit."""
    ((x, y),) = _pixels([point], windows)
    rows, columns = np.nonzero(windows > UNLIT / 4)
    distances = np.hypot(rows - y, columns - x)
    if not (distances <= _REACH * max(windows.shape)).any():
        raise TiclError("no window was found there; drag a box over it to add one")
    labels, _ = ndimage.label(windows > 0)
    window = labels == labels[rows[distances.argmin()], columns[distances.argmin()]]
    is_lit = windows[window].max() > 1.1 * UNLIT
    return np.where(window, (windows * (UNLIT if is_lit else 1 / UNLIT)).clip(0, 1), windows)


def with_window_added(windows: NDArray, corner: Point, opposite: Point) -> NDArray:
    first, second = _pixels([corner, opposite], windows).tolist()
    return cv2.rectangle(windows.copy(), first, second, (1,), cv2.FILLED)


def brushed(mask: NDArray, stroke: Sequence[Point], width: float, value: float) -> NDArray:
    """`width` is a share of the longest side."""
    line, thickness = _pixels([stroke[0], *stroke], mask), max(1, round(width * max(mask.shape)))
    ink = cv2.polylines(np.zeros(mask.shape, np.uint8), [line], False, (255,), thickness, cv2.LINE_AA)
    return mask + (value - mask) * (ink / np.float32(255))
