"""Lanterns, vehicle lights, signals and signs. No light appears where there is no fixture."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from ticl.generators.relight.filters import (
    Array,
    blur,
    brightest,
    halved,
    length_unit,
    luma,
    ramp,
    rows_around,
    tinted,
    weighted,
)

_LANTERN_COLOUR = np.array([1.9, 1.45, 0.85], np.float32)
_POOL_COLOUR = np.array([1.0, 0.76, 0.44], np.float32)
_TAIL_COLOUR = np.array([1.5, 0.16, 0.08], np.float32)
_HEAD_COLOUR = np.array([1.6, 1.5, 1.3], np.float32)


@dataclass(frozen=True)
class Fixtures:
    kept: Array  # [H, W]: what shines by itself, and so keeps its colour and brightness
    light: Array  # [H, W, 3]: emitted on top of that
    pools: Array  # [H/2, W/2, 3]: gain on the surfaces around


@dataclass(frozen=True)
class _Blob:
    box: tuple[slice, slice]
    inside: Array
    row: float
    column: float
    radius: float


def _blobs(chance: Array, sure: float) -> Iterator[_Blob]:
    if chance.max() <= sure:
        return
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
    peak, least = brightest(image), -brightest(-image)
    square = np.ones((int(25 * unit) | 1,) * 2, np.uint8)
    vivid = (peak - least) * ramp(peak, 0.45, 0.8)
    stands_out = ramp(cv2.morphologyEx(vivid, cv2.MORPH_TOPHAT, square), 0.15, 0.35)
    red = ramp(_redness(image), 0.3, 0.5)
    lamp = np.maximum(chances["signal"], np.maximum(chances["taillight"], chances["headlight"]))
    near_lamp = ramp(cv2.dilate(lamp, np.ones((int(5 * unit) | 1,) * 2, np.uint8)), 0.1, 0.4)
    on_vehicle = ramp(chances["vehicle"], 0.3, 0.6)
    return np.maximum(
        near_lamp * np.maximum(stands_out, ramp(peak, 0.85, 0.97)), on_vehicle * red * stands_out
    )


def _redness(image: Array) -> Array:
    """Orange and yellow paint have none."""
    red, green, blue = image.transpose(2, 0, 1)
    return red - np.maximum(green, blue) - (green - blue).clip(0)


def _far_tail_lights(vehicles: Array, lamps: Array, unit: float) -> Array:
    """A small vehicle that stands alone and is seen end on has two, even if they are too small to find."""
    found = np.zeros_like(vehicles)
    for blob in _blobs(vehicles, 0.7):
        height, width = blob.inside.shape
        end_on = 0.9 < width / height < 1.9 and blob.inside.mean() > 0.65
        if end_on and 14 * unit < width < 75 * unit and lamps[blob.box].max() < 0.3:
            for column in (0.2 * width, 0.8 * width):
                found[blob.box] += (
                    _falloff((height, width), 0.45 * height, column, 0.08 * width, 0.11 * width) ** 3
                )
    return found


def glare(light: Array) -> Array:
    """The halo of lights that face the lens. A small lamp is far brighter than its few pixels can say."""
    unit = length_unit(light)
    near, wide = blur(light, 4 * unit), blur(light, 18 * unit)
    return weighted(near, 0.3 / (0.25 + brightest(near))) + weighted(wide, 0.14 / (0.04 + brightest(wide)))


def light_fixtures(image: Array, chances: Mapping[str, Array], sky: Array, switch_on: bool) -> Fixtures:
    """`chances` are the part network's, at the size of `image`. What is off stays off unless `switch_on`."""
    unit, brightness = length_unit(image), luma(image)
    lamps = np.maximum(chances["taillight"], chances["headlight"])
    band = rows_around((chances["vehicle"] > 0.3) | (lamps > 0.08) | (chances["signal"] > 0.1), 16 * unit)
    traffic, nearby = image[band], {part: chance[band] for part, chance in chances.items()}
    shining, light, pool = np.zeros_like(sky), np.zeros_like(image), np.zeros_like(halved(sky))
    shining[band] = _shining(traffic, nearby, unit) * (1 - sky[band])
    light[band] = weighted(traffic * traffic, 0.8 * shining[band])
    if not switch_on:
        return Fixtures(kept=shining, light=light, pools=tinted(pool, _POOL_COLOUR))

    for blob in _blobs(chances["lantern"], 0.6):
        light[blob.box] += _bulb(blob, brightness)[..., None] * _LANTERN_COLOUR
        reach = min(7 * blob.radius + 8 * unit, 90 * unit) / 2
        pool += _falloff(pool.shape, blob.row / 2 + 0.3 * reach, blob.column / 2, 1.2 * reach, reach) ** 2

    redness = ramp(_redness(traffic) / (traffic[..., 0] + 0.1), 0.1, 0.35)
    tails = redness * ramp(cv2.dilate(nearby["taillight"], np.ones((int(5 * unit) | 1,) * 2)), 0.08, 0.3)
    tails *= (0.35 + 0.65 * ramp(traffic[..., 0], 0.2, 0.8)) * ramp(
        blur(nearby["vehicle"], 10 * unit), 0.02, 0.1
    )
    light[band] += tinted(tails + 1.6 * _far_tail_lights(nearby["vehicle"], lamps[band], unit), _TAIL_COLOUR)
    for blob in _blobs(nearby["headlight"] * ramp(nearby["vehicle"], 0.2, 0.5), 0.6):
        light[band][blob.box] += _bulb(blob, brightness[band])[..., None] * _HEAD_COLOUR
    signs = ramp(blur(chances["sign"] * (1 - sky) ** 4, 8 * unit), 0.4, 0.95)
    return Fixtures(
        kept=np.maximum(shining, 0.68 * signs), light=light, pools=tinted(np.minimum(pool, 1.1), _POOL_COLOUR)
    )
