"""From the part network's soft blobs to whole windows, each with its own label and a crisp outline."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ticl.generators.relight.filters import Array, grow, length_unit, ramp, resize
from ticl.generators.relight.window_shapes import coverage, fit_outline, overlap

_SURE = 0.8  # the chance that a window's best part must reach
_POOR_FIT = 0.65  # overlap of a blob with its outline
_SMALLEST_AREA, _LARGE_AREA = 14, 12_000  # in pixels of a 0.7-megapixel picture


@dataclass(frozen=True)
class Panes:
    labels: NDArray[np.int32]  # [H, W]: 0 where `alpha` is 0, and 1 to n for the windows
    alpha: Array  # [H, W] in 0..1
    is_shop: NDArray[np.bool_]  # [n + 1], by label


def find_panes(window: Array, shop: Array, image: Array) -> Panes:
    """`window` and `shop` are chances of any size that cover `image`, which is [H, W, 3] in 0..1."""
    shop = resize(shop, image.shape)
    chance = np.maximum(resize(window, image.shape), shop)
    unit = max(length_unit(image), 0.7)
    labels, alpha, is_shop = np.zeros(chance.shape, np.int32), np.zeros_like(chance), [False]
    blobs, _ = ndimage.label(chance > 0.5)
    for number, box in enumerate(ndimage.find_objects(blobs), 1):
        margin = round(6 * unit + 0.15 * min(side.stop - side.start for side in box))
        near = tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in box)
        for cover in _covers(blobs[near] == number, chance[near], image[near], unit):
            cover = cover * (labels[near] == 0)
            if cover.any():
                labels[near][cover > 0] = len(is_shop)
                alpha[near] += cover
                is_shop.append(np.average(shop[near], weights=cover) > 0.5)
    return Panes(labels, alpha, np.array(is_shop))


def _covers(blob: NDArray[np.bool_], chance: Array, image: Array, unit: float) -> list[Array]:
    """The alpha of each window in `blob`. A doubtful blob has none: no light is better than a wrong one."""
    area = blob.sum() / unit**2
    if area < _SMALLEST_AREA or np.quantile(chance[blob], 0.8) < _SURE:
        return []
    # Neighbours that the network joined meet at a dip in the chance.
    pieces = _split(blob, chance, unit)
    return [cover for piece in pieces if (cover := _cover(piece, chance, image, unit)) is not None]


def _split(blob: NDArray[np.bool_], chance: Array, unit: float) -> list[NDArray[np.bool_]]:
    cores, count = ndimage.label(blob & (chance > _SURE))
    sizes = np.bincount(cores.ravel())
    kept = [core for core in range(1, count + 1) if sizes[core] > max(6 * unit**2, 0.06 * blob.sum())]
    if len(kept) < 2:
        return [blob]
    nearest = ndimage.distance_transform_edt(~np.isin(cores, kept), return_indices=True)[1]
    return [blob & (cores[tuple(nearest)] == core) for core in kept]


def _cover(blob: NDArray[np.bool_], chance: Array, image: Array, unit: float) -> Array | None:
    blob = ndimage.binary_fill_holes(blob)
    others = grow((chance > 0.5) & ~blob, 1)
    own = np.where(blob, np.maximum(chance, 0.6), chance * ~others).astype(np.float32)
    cover = coverage(fit_outline(own, image, unit), blob.shape)
    if overlap(cover, blob) < _POOR_FIT:
        # Only a wall of glass is large enough to be believed in any shape.
        return ramp(own, 0.4, 0.6) if blob.sum() > _LARGE_AREA * unit**2 else None
    # A bush or a chair in front stays in front. Thinner gaps are only the blob's round corners.
    in_front = grow((cover > 0.5) & (own < 0.3), -round(4 * unit))
    return np.where(grow(in_front, round(12 * unit)), cover * ramp(own, 0.2, 0.4), cover)
