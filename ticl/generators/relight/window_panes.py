"""From the part network's soft blobs to whole windows, each with its own label, outline and glass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ticl.generators.relight.filters import Array, grow, length_unit, luma, ramp, resize
from ticl.generators.relight.glazing import SIDES, close_up, load_glazing_network

_DOUBTFUL, _SURE = 0.72, 0.85  # the chance of a window's best part
_SMALLEST_AREA = 14  # in pixels of a 0.7-megapixel picture
_LEAST_GLASS = 0.1  # of a blob


@dataclass(frozen=True)
class Panes:
    """Maps are [H, W]. The other arrays go by label, and label 0 is no window."""

    labels: NDArray[np.int32]  # 0 where `alpha` is 0
    alpha: Array  # each pixel's share of a window, frames included
    glass: Array  # and of glass
    slope: Array  # how that share changes with brightness, which keeps frames sharp in a larger picture
    is_shop: NDArray[np.bool_]
    certainty: Array  # a doubtful window is lit dimly

    @classmethod
    def plain(cls, alpha: Array) -> "Panes":
        """One sheet of glass."""
        labels = (alpha > 0).astype(np.int32)
        return cls(labels, alpha, alpha, np.zeros_like(alpha), np.zeros(2, np.bool_), np.ones(2, np.float32))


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
    def shown(blob: Blob) -> Array:
        side = next((side for side in SIDES if blob.inside.size < 1.1 * side**2), SIDES[-1])
        return resize(np.dstack([image[blob.near], blob.inside.astype(np.float32)]), (side, side))

    found = load_glazing_network().read(list(map(shown, blobs)))
    return [_fitted(chances, luma(image[blob.near])) for blob, chances in zip(blobs, found, strict=True)]


def _fitted(chances: Array, brightness: Array) -> Glazing:
    """The network's answer, moved to the pixels of a close-up of any size by a guided filter."""

    def mean(values: Array) -> Array:
        return cv2.blur(values, (3, 3))

    seen = np.minimum(brightness.shape, len(chances))
    glass, tone = resize(ramp(chances[..., 1], 0.05, 0.85), seen), resize(brightness, seen)
    slope = (mean(glass * tone) - mean(glass) * mean(tone)) / (mean(tone * tone) - mean(tone) ** 2 + 0.03**2)
    glass, tone, slope = (resize(values, brightness.shape) for values in (glass, tone, slope))
    glass = (glass + slope * (brightness - tone)).clip(0, 1)
    alpha = ramp(resize(chances[..., 0], brightness.shape), 0.3, 0.6)
    return Glazing(np.maximum(alpha, ramp(glass, 0.1, 0.4)), glass, slope)


def find_panes(window: Array, shop: Array, image: Array) -> Panes:
    """`window` and `shop` are chances of any size that cover `image`, which is [H, W, 3] in 0..1."""
    shop = resize(shop, image.shape)
    chance = np.maximum(resize(window, image.shape), shop)
    unit = max(length_unit(image), 0.7)
    pieces = _pieces(chance, unit)
    blobs, labels = list(blobs_in(pieces)), np.zeros_like(pieces)
    alpha, glass, slope = np.zeros((3, *chance.shape), np.float32)
    is_shop, certainty = [False], [0.0]
    for blob, found in zip(blobs, glaze(blobs, image), strict=True):
        near, inside = blob.near, blob.inside
        reach = grow(inside, round(1 + 0.12 * min(inside.shape))) & (inside | (pieces[near] == 0))
        own = reach & (found.alpha > 0) & (labels[near] == 0)
        # Looked at closely, an ornament or a trellis has no glass.
        if found.glass[own].sum() > _LEAST_GLASS * inside.sum():
            labels[near][own] = len(is_shop)
            for whole, part in ((alpha, found.alpha), (glass, found.glass), (slope, found.slope)):
                whole[near][own] = part[own]
            is_shop.append(bool(shop[near][inside].mean() > 0.5))
            certainty.append(float(ramp(np.quantile(chance[near][inside], 0.8), _DOUBTFUL - 0.1, _SURE)))
    return Panes(labels, alpha, glass, slope, np.array(is_shop), np.array(certainty, np.float32))


def _pieces(chance: Array, unit: float) -> NDArray[np.int32]:
    """A label for each likely window. No light is better than a wrong one."""
    blobs, _ = ndimage.label(chance > 0.5)
    pieces, count = np.zeros(chance.shape, np.int32), 0
    for number, box in enumerate(ndimage.find_objects(blobs), 1):
        blob = blobs[box] == number
        if blob.sum() >= _SMALLEST_AREA * unit**2 and np.quantile(chance[box][blob], 0.8) > _DOUBTFUL:
            for piece in _split(blob, chance[box], unit):
                pieces[box][piece] = count = count + 1
    return pieces


def _split(blob: NDArray[np.bool_], chance: Array, unit: float) -> list[NDArray[np.bool_]]:
    """Neighbours that the network joined meet at a dip in the chance."""
    cores, count = ndimage.label(blob & (chance > 0.8))
    sizes = np.bincount(cores.ravel())
    kept = [core for core in range(1, count + 1) if sizes[core] > max(6 * unit**2, 0.06 * blob.sum())]
    if len(kept) < 2:
        return [blob]
    nearest = ndimage.distance_transform_edt(~np.isin(cores, kept), return_indices=True)[1]
    return [blob & (cores[tuple(nearest)] == core) for core in kept]
