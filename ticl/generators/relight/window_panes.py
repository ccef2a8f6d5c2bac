"""From the part network's soft blobs to whole windows, each with its own label, outline and glass."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ticl.generators.relight.close_ups import Blob, Glazing, blobs_in, glaze
from ticl.generators.relight.filters import Array, grow, length_unit, luma, ramp, resize

_DOUBTFUL, _SURE = 0.72, 0.85  # the chance of a window's best part
_SMALLEST_AREA = 14  # in pixels of a 0.7-megapixel picture
_LEAST_BELIEF = 0.3  # of the glazing network, which looks more closely than the part network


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


def find_panes(window: Array, shop: Array, image: Array) -> Panes:
    """`window` and `shop` are chances of any size that cover `image`, which is [H, W, 3] in 0..1."""
    shop = resize(shop, image.shape)
    chance = np.maximum(resize(window, image.shape), shop)
    unit = max(length_unit(image), 0.7)
    pieces = _pieces(chance, unit)
    blobs, labels = list(blobs_in(pieces)), np.zeros_like(pieces)
    alpha, glass, slope = np.zeros((3, *chance.shape), np.float32)
    is_shop, certainty = [False], [0.0]
    glazings = glaze(blobs, image)
    for blob, found, belief in zip(blobs, glazings, _beliefs(blobs, glazings, image), strict=True):
        near, inside = blob.near, blob.inside
        reach = grow(inside, round(1 + 0.12 * min(inside.shape))) & (inside | (pieces[near] == 0))
        own = reach & (found.alpha > 0) & (labels[near] == 0)
        if belief > _LEAST_BELIEF and own.any():
            labels[near][own] = len(is_shop)
            for whole, part in ((alpha, found.alpha), (glass, found.glass), (slope, found.slope)):
                whole[near][own] = part[own]
            is_shop.append(bool(shop[near][inside].mean() > 0.5))
            likely = ramp(np.quantile(chance[near][inside], 0.8), _DOUBTFUL - 0.1, _SURE)
            # A large sheet of glass that could not be made out would glow as a smear.
            smeared = found.doubt * ramp(inside.sum() / unit**2, 1000, 3000)
            certainty.append(float(likely * (1 - 0.45 * smeared) * ramp(belief, 0.1, 0.55)))
    return Panes(labels, alpha, glass, slope, np.array(is_shop), np.array(certainty, np.float32))


def _beliefs(blobs: Sequence[Blob], glazings: Sequence[Glazing], image: Array) -> Array:
    """How likely each blob is a window, now that it has been looked at closely."""
    belief, doubt = np.array([(found.belief, found.doubt) for found in glazings]).reshape(-1, 2).T
    walled = [_shows_the_wall(image[blob.near], found) for blob, found in zip(blobs, glazings, strict=True)]
    # On a house whose few windows are plain to see, what cannot be made out is more likely a vent.
    sizes = np.array([blob.inside.sum() for blob in blobs])
    plain = ramp(doubt @ sizes / (sizes.sum() + 1), 0.5, 0.35) * ramp(len(blobs), 20, 12)
    vent = plain * ramp(doubt, 0.7, 0.92) * ramp(belief, 0.98, 0.75)
    return belief * (1 - np.maximum(ramp(doubt, 0.5, 0.75) * walled, vent))


def _shows_the_wall(pixels: Array, found: Glazing) -> float:
    """1 if the supposed glass has the colour of a pale wall around it, as a trellis or a meter box does."""
    glass, wall = (
        np.average(pixels, axis=(0, 1), weights=weights + 1e-4) + 0.02
        for weights in (found.glass, 1 - found.alpha)
    )
    return float(ramp(np.abs(np.log(glass / wall)).max(), 0.28, 0.18) * ramp(luma(wall), 0.2, 0.3))


def _pieces(chance: Array, unit: float) -> NDArray[np.int32]:
    """A label for each likely window. No light is better than a wrong one."""
    blobs, _ = ndimage.label(chance > 0.5)
    pieces, count = np.zeros(chance.shape, np.int32), 0
    for number, box in enumerate(ndimage.find_objects(blobs), 1):
        blob = blobs[box] == number
        if blob.sum() >= _SMALLEST_AREA * unit**2 and np.quantile(chance[box][blob], 0.8) > _DOUBTFUL:
            for piece in _split(blob, chance[box], unit):
                *_, width, height = cv2.boundingRect(piece.astype(np.uint8))
                if piece.sum() > 0.3 * width * height:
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
