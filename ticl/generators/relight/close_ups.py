"""Showing each window to the glazing network, and laying its answer back on the picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ticl.generators.relight.filters import Array, luma, ramp, resize
from ticl.generators.relight.glazing import SIDES, close_up, load_glazing_network


@dataclass(frozen=True)
class Blob:
    near: tuple[slice, slice]  # its close-up
    inside: NDArray[np.bool_]


@dataclass(frozen=True)
class Glazing:
    """As in `Panes`, within one blob's close-up."""

    alpha: Array
    glass: Array
    slope: Array


def blobs_in(labels: NDArray) -> Iterator[Blob]:
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box is not None:
            near = close_up(box, labels.shape)
            yield Blob(near, labels[near] == label)


def glaze(blobs: Sequence[Blob], image: Array) -> list[Glazing]:
    close_ups = [_padded(image[blob.near], blob.inside) for blob in blobs]
    found = load_glazing_network().read([_shown(pixels, inside) for pixels, inside, _ in close_ups])
    return [
        Glazing(*(values[own] for values in _fitted(chances, luma(pixels))))
        for chances, (pixels, _, own) in zip(found, close_ups, strict=True)
    ]


def _padded(pixels: Array, inside: Array) -> tuple[Array, Array, tuple[slice, slice]]:
    """A window that the picture's edge cuts off gets some wall there. Also gives where the close-up lies."""
    (height, width), cut_off = inside.shape, [inside[0], inside[-1], inside[:, 0], inside[:, -1]]
    margins = [
        round(0.2 * side) * edge.any()
        for side, edge in zip((height, height, width, width), cut_off, strict=True)
    ]
    if any(margins):
        wall = np.median(pixels[~inside], axis=0).tolist() if not inside.all() else [0.6] * 3
        pixels = cv2.copyMakeBorder(pixels, *map(int, margins), cv2.BORDER_CONSTANT, value=wall)
        inside = np.pad(inside, [margins[:2], margins[2:]])
    return pixels, inside, np.s_[margins[0] : margins[0] + height, margins[2] : margins[2] + width]


def _shown(pixels: Array, inside: Array) -> Array:
    side = next((side for side in SIDES if inside.size < 1.1 * side**2), SIDES[-1])
    pixels, inside = resize(pixels, (side, side)), resize(inside, (side, side))
    # Dark frames on dark glass show only when the shadows are lifted.
    lift = np.interp(np.average(luma(pixels), weights=inside + 1e-6), (0.06, 0.2), (0.5, 1))
    return np.dstack([pixels.clip(0) ** np.float32(lift), inside])


def _fitted(chances: Array, brightness: Array) -> tuple[Array, Array, Array]:
    """The network's answer, moved to the pixels of a close-up of any size by a guided filter."""

    def mean(values: Array) -> Array:
        return cv2.blur(values, (3, 3))

    seen = np.minimum(brightness.shape, len(chances))
    glass, tone = resize(ramp(chances[..., 1], 0.1, 0.8), seen), resize(brightness, seen)
    usual_glass, usual_tone = mean(glass), mean(tone)
    together = mean(glass * tone) - usual_glass * usual_tone
    slope = together / (mean(tone * tone) - usual_tone**2 + 0.03**2)
    # Where the brightness explains the answer, it also has the sharper edge.
    explained = (slope * together / (mean(glass * glass) - usual_glass**2 + 0.01)).clip(0, 1)
    glass += explained * (usual_glass + 1.2 * slope * (tone - usual_tone) - glass)
    glass, tone, slope = (resize(values, brightness.shape) for values in (glass, tone, slope))
    glass = (glass + slope * (brightness - tone)).clip(0, 1)
    alpha = ramp(resize(chances[..., 0], brightness.shape), 0.3, 0.6)
    return np.maximum(alpha, ramp(glass, 0.1, 0.4)), glass, slope
