"""Showing each window to the glazing network, and laying its answer back on the picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ticl.generators.relight.filters import Array, blur, luma, ramp, resize
from ticl.generators.relight.glazing import SIDES, close_up, load_glazing_network

_SLANTS = (0, -0.06, 0.06, -0.13, 0.13, -0.22, 0.22, -0.33, 0.33)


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
    belief: float  # that it is a window at all
    doubt: float  # the share of the blob in which glass and frames could not be told apart


def blobs_in(labels: NDArray) -> Iterator[Blob]:
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box is not None:
            near = close_up(box, labels.shape)
            yield Blob(near, labels[near] == label)


def glaze(blobs: Sequence[Blob], image: Array) -> list[Glazing]:
    close_ups = [_padded(image[blob.near], blob.inside) for blob in blobs]
    shown = [_shown(pixels, inside) for pixels, inside, _ in close_ups]
    glazings = []
    for chances, seen, (pixels, _, own) in zip(
        load_glazing_network().read(shown), shown, close_ups, strict=True
    ):
        opening, glass, belief = cv2.split(chances)
        doubt, weights, brightness = _doubt(glass), seen[..., 3] + 1e-6, luma(pixels)
        sharp, slope = _fitted(ramp(glass + doubt * (_straightened(glass) - glass), 0.1, 0.88), brightness)
        alpha = np.maximum(ramp(resize(opening, brightness.shape), 0.3, 0.6), ramp(sharp, 0.1, 0.4))
        doubted = float(np.average(doubt, weights=weights))
        glazings.append(
            Glazing(
                alpha=alpha[own],
                glass=sharp[own],
                slope=slope[own],
                belief=float(belief[0, 0]),
                doubt=doubted,
            )
        )
    return glazings


def _padded(pixels: Array, inside: Array) -> tuple[Array, Array, tuple[slice, slice]]:
    """A window that the picture's edge cuts off gets some wall there. Also gives where the close-up lies."""
    (height, width), edges = inside.shape, (inside[0], inside[-1], inside[:, 0], inside[:, -1])
    sides = (height, height, width, width)
    top, bottom, left, right = (
        round(0.2 * side) * bool(edge.any()) for side, edge in zip(sides, edges, strict=True)
    )
    if top or bottom or left or right:
        wall = [0.6] * 3 if inside.all() else np.median(pixels[~inside], axis=0).tolist()
        pixels = cv2.copyMakeBorder(pixels, top, bottom, left, right, cv2.BORDER_CONSTANT, value=wall)
        inside = np.pad(inside, [(top, bottom), (left, right)])
    return pixels, inside, np.s_[top : top + height, left : left + width]


def _shown(pixels: Array, inside: Array) -> Array:
    side = next((side for side in SIDES if inside.size < 1.1 * side**2), SIDES[-1])
    pixels, inside = resize(pixels, (side, side)), resize(inside, (side, side))
    # Dark frames on dark glass show only when the shadows are lifted.
    lift = np.interp(np.average(luma(pixels), weights=inside + 1e-6), (0.06, 0.2), (0.5, 1))
    return np.dstack([pixels.clip(0) ** np.float32(lift), inside])


def _straightened(glass: Array) -> Array:
    """Panes in rows and columns, for where the network is unsure and draws blobs."""
    side = len(glass)

    def sheared(values: Array, slant: float) -> Array:
        move = np.array([[1, 0, 0], [slant, 1, -slant * side / 2]])
        return cv2.warpAffine(values, move, (side, side))

    slant, level = max(
        ((slant, sheared(glass, slant)) for slant in _SLANTS),
        key=lambda pair: np.square(pair[1].sum(axis=1)).sum(),
    )
    rows, columns = level.sum(axis=1), level.sum(axis=0)
    grid = np.outer(*(ramp(line / (np.quantile(line, 0.85) + 1e-3), 0.35, 0.85) for line in (rows, columns)))
    return sheared(grid, -slant) * ramp(blur(glass, side / 16), 0.05, 0.3)


def _doubt(glass: Array) -> Array:
    """Along a sharp edge the chances are middling too, but only in a thin line."""
    broad = cv2.erode(glass * (1 - glass), np.ones((3 + len(glass) // 48,) * 2, np.uint8))
    return ramp(blur(broad, len(glass) / 12), 0.02, 0.065)


def _fitted(glass: Array, brightness: Array) -> tuple[Array, Array]:
    """The glass, moved to the pixels of a close-up of any size, and how it changes with their brightness."""
    seen = tuple(min(side, len(glass)) for side in brightness.shape)
    tone = resize(brightness, seen)
    glass, slope = _guided(resize(glass, seen), tone, 3)
    glass, tone, slope = (resize(values, brightness.shape) for values in (glass, tone, slope))
    reach = 1 + min(brightness.shape) // 40
    return _guided((glass + slope * (brightness - tone)).clip(0, 1), brightness, 2 * reach + 1)


def _guided(glass: Array, tone: Array, side: int) -> tuple[Array, Array]:
    """A guided filter and its slope. Where the brightness explains the glass, it has the sharper edge."""

    def mean(values: Array) -> Array:
        return cv2.blur(values, (side, side))

    usual_glass, usual_tone = mean(glass), mean(tone)
    together = mean(glass * tone) - usual_glass * usual_tone
    slope = together / (mean(tone * tone) - usual_tone**2 + 0.03**2)
    explained = ramp(slope * together / (mean(glass * glass) - usual_glass**2 + 0.01), 0.1, 0.7)
    return (glass + explained * (usual_glass + 1.3 * slope * (tone - usual_tone) - glass)).clip(0, 1), slope
