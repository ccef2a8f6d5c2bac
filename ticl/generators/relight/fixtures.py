"""Lanterns, vehicle lights, signals and signs. No light appears where there is no fixture."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from ticl.generators.relight.filters import Array, blur, length_unit, luma, ramp

_LANTERN_COLOUR = np.array([1.9, 1.45, 0.85], np.float32)
_POOL_COLOUR = np.array([1.0, 0.76, 0.44], np.float32)
_TAIL_COLOUR = np.array([1.5, 0.16, 0.08], np.float32)
_HEAD_COLOUR = np.array([1.6, 1.5, 1.3], np.float32)


@dataclass(frozen=True)
class Fixtures:
    """Maps at the working size."""

    kept: Array  # [H, W]: what shines by itself, and so keeps its colour and brightness
    light: Array  # [H, W, 3]: emitted on top of that
    pools: Array  # [H, W, 3]: gain on the surfaces around
    glare: Array  # [H, W, 3]: the halo of a light that faces the lens


@dataclass(frozen=True)
class _Blob:
    box: tuple[slice, slice]
    inside: Array
    row: float
    column: float
    radius: float


def _blobs(chance: Array, sure: float) -> Iterator[_Blob]:
    labels, _ = ndimage.label(chance > 0.6 * sure)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        inside = labels[box] == label
        if chance[box][inside].max() > sure and inside.sum() >= 4:
            row, column = ndimage.center_of_mass(inside)
            radius = float(np.sqrt(inside.sum() / np.pi))
            yield _Blob(box, inside, row=box[0].start + row, column=box[1].start + column, radius=radius)


def _falloff(shape: tuple[int, ...], row: float, column: float, height: float, width: float) -> Array:
    """Inverse-square light, as gamma-encoded values."""
    y, x = (np.arange(side, dtype=np.float32) for side in shape[:2])
    return 1 / (1 + np.square((y[:, None] - row) / height) + np.square((x - column) / width))


def _bulb(blob: _Blob, brightness: Array) -> Array:
    """Brightest in the middle, and dimmer on the fixture's dark metal."""
    top, left = (side.start for side in blob.box)
    height, width = blob.inside.shape
    core = _falloff(blob.inside.shape, blob.row - top, blob.column - left, 0.3 * height, 0.3 * width) ** 2
    tone = brightness[blob.box] / (np.quantile(brightness[blob.box][blob.inside], 0.7) + 0.02)
    return 1.3 * core * blob.inside * (0.55 + 0.45 * ramp(tone, 0.3, 0.9))


def _shining(image: Array, chances: Mapping[str, Array], unit: float) -> Array:
    """Lights that are on in the photo: on a vehicle or a signal, small, and vivid or burnt out."""
    peak, least = image.max(axis=2), image.min(axis=2)
    square = np.ones((int(25 * unit) | 1,) * 2, np.uint8)
    vivid = (peak - least) * ramp(peak, 0.45, 0.8)
    stands_out = ramp(cv2.morphologyEx(vivid, cv2.MORPH_TOPHAT, square), 0.15, 0.35)
    red = ramp(image[..., 0] - image[..., 1:].max(axis=2), 0.3, 0.5)
    lamp = np.maximum(chances["signal"], np.maximum(chances["taillight"], chances["headlight"]))
    near_lamp = ramp(cv2.dilate(lamp, np.ones((int(5 * unit) | 1,) * 2, np.uint8)), 0.1, 0.4)
    on_vehicle = ramp(chances["vehicle"], 0.3, 0.6)
    return np.maximum(
        near_lamp * np.maximum(stands_out, ramp(peak, 0.85, 0.97)), on_vehicle * red * stands_out
    )


def _glare(light: Array, unit: float) -> Array:
    """A small lamp is far brighter than its few pixels can say, so its halo hardly shrinks with it."""
    near, wide = blur(light, 4 * unit), blur(light, 18 * unit)
    return 0.3 * near / (0.25 + near.max(axis=2, keepdims=True)) + 0.14 * wide / (
        0.04 + wide.max(axis=2, keepdims=True)
    )


def light_fixtures(image: Array, chances: Mapping[str, Array], sky: Array, switch_on: bool) -> Fixtures:
    """`chances` are the part network's, at the size of `image`. What is off stays off unless `switch_on`."""
    unit, brightness = length_unit(image), luma(image)
    shining = _shining(image, chances, unit) * (1 - sky)
    signs = ramp(chances["sign"], 0.45, 0.75) * (1 - sky)
    light, pools = 0.8 * shining[..., None] * image**2, np.zeros_like(image)
    if not switch_on:
        return Fixtures(kept=shining, light=light, pools=pools, glare=_glare(light, unit))

    pool = np.zeros((len(image) // 4 + 1, image.shape[1] // 4 + 1), np.float32)
    for blob in _blobs(chances["lantern"], 0.6):
        light[blob.box] += _bulb(blob, brightness)[..., None] * _LANTERN_COLOUR
        reach = min(7 * blob.radius + 8 * unit, 90 * unit) / 4
        pool += _falloff(pool.shape, blob.row / 4 + 0.3 * reach, blob.column / 4, 1.2 * reach, reach) ** 2
    pools += cv2.resize(np.minimum(pool, 1.1), image.shape[1::-1])[..., None] * _POOL_COLOUR

    redness = ramp((image[..., 0] - image[..., 1:].max(axis=2)) / (image[..., 0] + 0.1), 0.1, 0.35)
    tails = redness * ramp(cv2.dilate(chances["taillight"], np.ones((int(5 * unit) | 1,) * 2)), 0.08, 0.3)
    light += (tails * (0.35 + 0.65 * ramp(image[..., 0], 0.2, 0.8)))[..., None] * _TAIL_COLOUR
    for blob in _blobs(chances["headlight"] * ramp(chances["vehicle"], 0.2, 0.5), 0.6):
        light[blob.box] += _bulb(blob, brightness)[..., None] * _HEAD_COLOUR
    return Fixtures(
        kept=np.maximum(shining, 0.75 * signs), light=light, pools=pools, glare=_glare(light, unit)
    )
