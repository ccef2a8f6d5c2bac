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
    difference,
    halved,
    length_unit,
    luma,
    ramp,
    rows_around,
    snap,
    square,
    tinted,
    weighted,
)

_LANTERN_COLOUR = np.array([1.9, 1.45, 0.85], np.float32)
_POOL_COLOUR = np.array([1.0, 0.76, 0.44], np.float32)
_TAIL_COLOUR = np.array([1.5, 0.16, 0.08], np.float32)
_HEAD_COLOUR = np.array([1.6, 1.5, 1.3], np.float32)
_LAMP_HEIGHT = 10  # in widths of its head, which holds for a porch's lantern and a motorway's lamp alike


@dataclass(frozen=True)
class Fixtures:
    kept: Array  # [H, W]: what shines by itself, and so keeps its colour and brightness
    light: Array  # [H, W, 3]: emitted on top of that
    pools: Array  # [H/2, W/2, 3]: gain on the surfaces around
    beneath: Array  # [H/2, W/2, 3]: gain on the ground under the lamps, wherever there is ground


@dataclass(frozen=True)
class _Blob:
    box: tuple[slice, slice]
    inside: Array
    row: float
    column: float
    strength: float  # rises with the network's belief, so that no light switches at a threshold


def _blobs(chance: Array, doubtful: float, sure: float) -> Iterator[_Blob]:
    if chance.max() <= doubtful:
        return
    labels, _ = ndimage.label(chance > 0.6 * doubtful)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        own = np.where(labels[box] == label, chance[box], 0)
        strength = float(ramp(np.quantile(own[own > 0], 0.9), doubtful, sure) * ramp(own.sum(), 2, 10))
        if strength > 0:
            row, column = ndimage.center_of_mass(own**2)
            yield _Blob(box, ramp(own, 0.3, 0.6), box[0].start + row, box[1].start + column, strength)


def _falloff(shape: tuple[int, ...], row: float, column: float, height: float, width: float) -> Array:
    """Inverse-square light, as gamma-encoded values."""
    y, x = (np.arange(side, dtype=np.float32) for side in shape[:2])
    down, across = np.square((y - float(row)) / float(height)), np.square((x - float(column)) / float(width))
    return 1 / (1 + down[:, None] + across)


def _around(
    values: Array, row: float, column: float, height: float, width: float
) -> tuple[Array, float, float]:
    """A view of what lies within `height` and `width` of a place, and that place's row and column in it."""
    top, left = max(int(row - height), 0), max(int(column - width), 0)
    return values[top : int(row + height) + 2, left : int(column + width) + 2], row - top, column - left


def _add_spot(
    light: Array, row: float, column: float, height: float, width: float, peak: Array | float
) -> None:
    near, row, column = _around(light, row, column, 6 * height, 6 * width)
    near += np.multiply.outer(_falloff(near.shape, row, column, height, width) ** 2, peak)


def _add_bulb(light: Array, blob: _Blob, brightness: Array, colour: Array) -> None:
    """The glass glows, less so behind the fixture's dark metal, around a core that burns out."""
    top, left = (side.start for side in blob.box)
    height, width = blob.inside.shape
    glow = _falloff(blob.inside.shape, blob.row - top, blob.column - left, 0.3 * height, 0.3 * width) ** 2
    tone = brightness[blob.box] / (np.quantile(brightness[blob.box], 0.7) + 0.02)
    glow *= blob.inside * (0.5 + 0.5 * ramp(tone, 0.3, 0.9))
    light[blob.box] += tinted(blob.strength * glow, colour)
    core = 1.8 * length_unit(light) + 0.1 * min(height, width)
    _add_spot(light, blob.row, blob.column, core, core, 2.2 * blob.strength * colour)


def _add_star(light: Array, blob: _Blob, reach: float) -> None:
    """The rays that a lens's blades draw from a small, bright lamp."""
    near, row, column = _around(light, blob.row, blob.column, 2 * reach, 2 * reach)
    y, x = np.ogrid[: near.shape[0], : near.shape[1]]
    distance, angle = np.hypot(y - row, x - column), np.arctan2(y - row, x - column)
    aside = distance * np.sin(4 * angle + 1.2) / 4 / length_unit(light)
    rays = np.exp(-np.square(aside / 1.1)) * (1 - distance / (2 * reach)).clip(0) ** 3
    near += tinted((0.2 * blob.strength * rays).astype(np.float32), _LANTERN_COLOUR)


def _add_post(light: Array, blob: _Blob, brightness: Array, sky: Array, height: float) -> None:
    """A thin post is taken for sky. Unless its lamp lit it, the lamp would hang in the air."""
    place, unit = (blob.row + 0.3 * height, blob.column, height, 0.6 * height), length_unit(light)
    near, row, column = _around(light, *place)
    tones, air = (_around(values, *place)[0] for values in (brightness, sky))
    kernel = square(7 * unit)
    thin = ramp(cv2.morphologyEx(tones, cv2.MORPH_BLACKHAT, kernel), 0.02, 0.2)
    lit = ramp(_falloff(near.shape, row, column, 0.8 * height, 0.4 * height), 0.35, 1.2)
    near += tinted(0.2 * blob.strength * thin * lit * ramp(blur(air, 8 * unit), 0.6, 0.85), _POOL_COLOUR)


def _lanterns(light: Array, chance: Array, brightness: Array, sky: Array) -> tuple[Array, Array]:
    """Adds their bulbs to `light`. Returns their gain around them and on the ground, at half the size."""
    unit = length_unit(light)
    around, beneath = np.zeros((2, *halved(chance).shape), np.float32)
    for blob in _blobs(chance, 0.58, 0.92):
        _add_bulb(light, blob, brightness, _LANTERN_COLOUR)
        width, row, column = blob.inside.max(axis=0).sum(), blob.row / 2, blob.column / 2
        reach = min(3.5 * width + 8 * unit, 90 * unit) / 2
        _add_spot(around, row + 0.3 * reach, column, 1.2 * reach, reach, blob.strength)
        drop = min(_LAMP_HEIGHT * width / 2, 0.8 * (len(beneath) - row)) + 1
        _add_post(light, blob, brightness, sky, 2 * drop)
        _add_star(light, blob, min(8 * unit + 0.7 * width, 24 * unit))
        _add_spot(beneath, row + drop, column, 0.4 * drop, 0.9 * drop, blob.strength)
    return tinted(np.minimum(around, 1.1), _POOL_COLOUR), tinted(np.minimum(beneath, 1.1), _POOL_COLOUR)


def _near(chance: Array, unit: float) -> Array:
    return ramp(cv2.dilate(chance, square(5 * unit)), 0.05, 0.35)


def _unpainted(image: Array, chances: Mapping[str, Array], unit: float) -> Array:
    """0 on a red vehicle, whose paint would all pass for a tail light, except where that is certain."""
    vehicles = chances["vehicle"]
    red = ramp(_redness(image) / (image[..., 0] + 0.1), 0.1, 0.25) * vehicles
    share = blur(red, 50 * unit) / (blur(vehicles, 50 * unit) + 1e-3) * (vehicles > 0.5)
    nearby = cv2.dilate(share, square(120 * unit))
    return np.maximum(ramp(nearby, 0.32, 0.2), ramp(chances["taillight"], 0.75, 0.95))


def _shining(image: Array, chances: Mapping[str, Array], unpainted: Array, unit: float) -> Array:
    """Lights that are on in the photo: on a vehicle or a signal, small, and vivid or burnt out."""
    peak, least = brightest(image), -brightest(-image)
    kernel = square(25 * unit)

    def stands_out(values: Array) -> Array:
        return ramp(cv2.morphologyEx(values, cv2.MORPH_TOPHAT, kernel), 0.15, 0.35)

    vivid = stands_out((peak - least) * ramp(peak, 0.45, 0.8))
    burnt_out = ramp(luma(image), 0.8, 0.95) * stands_out(peak)
    red, green = ramp(_redness(image), 0.3, 0.5), ramp(image[..., 1] - image[..., 0], 0.15, 0.35)
    signal_colour = np.maximum(np.maximum(red, green), ramp(peak, 0.93, 1))  # a yellow case is no amber light
    on_vehicle = np.maximum(ramp(chances["vehicle"], 0.3, 0.6), _near(chances["taillight"], unit))
    orange = ramp(image[..., 0] - image[..., 1], 0.25, 0.4) * ramp(
        peak, 0.7, 0.9
    )  # a brake light, overexposed
    # Yellow does not count on a vehicle, or the paint around a taxi's lamps would shine too.
    return np.maximum.reduce(
        [
            _near(chances["signal"], unit) * signal_colour * vivid,
            ramp(np.maximum(chances["headlight"], chances["taillight"]), 0.5, 0.95) * burnt_out,
            on_vehicle * red * vivid * unpainted,
            ramp(chances["taillight"], 0.3, 0.8) * orange * vivid * unpainted,
        ]
    )


def _redness(image: Array) -> Array:
    """Orange and yellow paint have none."""
    red, green, blue = image.transpose(2, 0, 1)
    return red - np.maximum(green, blue) - (green - blue).clip(0)


def _tail_lights(
    image: Array, chances: Mapping[str, Array], unpainted: Array, unit: float, moving: bool
) -> Array:
    redness = ramp(_redness(image) / (image[..., 0] + 0.1), 0.1, 0.35)
    on_vehicle = ramp(blur(chances["vehicle"], 10 * unit), 0.02, 0.1)
    lit = (
        redness
        * _near(chances["taillight"], unit)
        * on_vehicle
        * unpainted
        * (0.35 + 0.65 * ramp(image[..., 0], 0.2, 0.8))
    )
    # A small vehicle that stands alone and is seen end on has two, even if they are too small to find.
    for blob in _blobs(chances["vehicle"], 0.6, 0.85) if moving else ():
        height, width = blob.inside.shape
        end_on = (
            ramp(width / height, 0.7, 0.9)
            * ramp(width / height, 2.3, 1.9)
            * ramp(blob.inside.mean(), 0.45, 0.6)
        )
        found = max(lit[blob.box].max(), chances["headlight"][blob.box].max())
        if peak := blob.strength * end_on * ramp(width / unit, 80, 55) * ramp(found, 0.6, 0.3):
            for column in (blob.column - 0.26 * width, blob.column + 0.26 * width):
                _add_spot(lit, blob.row, column, 0.05 * width, 0.07 * width, 1.8 * peak)
    return lit


def _signs(image: Array, chance: Array, sky: Array, unit: float) -> Array:
    """The network's outline is loose. Beyond a billboard's own edge, twigs would keep the day's sky."""
    signs, margin = np.zeros_like(sky), int(12 * unit)
    for blob in _blobs(chance, 0.6, 0.9):
        near = tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in blob.box)
        sure = ramp(chance[near], 0.5, 0.9) * ramp(blur(sky[near], 2 * unit), 0.3, 0.05)
        if sky[near].mean() > 0.05:
            sky_colour = weighted(image[near], sky[near]).sum(axis=(0, 1)) / sky[near].sum()
            sure *= ramp(difference(image[near], sky_colour), 0.08, 0.2)
        fitted = ramp(snap(sure, image[near], 8 * unit, 0.06)[0], 0.35, 0.9) * (1 - sky[near])
        signs[near] = np.maximum(signs[near], blob.strength * fitted)
    return signs


def glare(light: Array) -> Array:
    """The halo of lights that face the lens. A small lamp is far brighter than its few pixels can say."""
    unit = length_unit(light)
    halo = np.zeros_like(light)
    for sigma, most, half_at in [(4, 0.3, 0.3), (12, 0.14, 0.1), (36, 0.07, 0.025)]:
        spread = blur(light, sigma * unit)
        halo += weighted(spread, most / (half_at + brightest(spread)))
    return halo


def light_fixtures(
    image: Array, chances: Mapping[str, Array], sky: Array, switch_on: bool, moving: bool = True
) -> Fixtures:
    """`chances` are the part network's, at the size of `image`. What is off stays off unless `switch_on`."""
    unit, brightness = length_unit(image), luma(image)
    lamps = np.maximum(chances["taillight"], chances["headlight"])
    band = rows_around((chances["vehicle"] > 0.3) | (lamps > 0.08) | (chances["signal"] > 0.1), 16 * unit)
    traffic, nearby = image[band], {part: chance[band] for part, chance in chances.items()}
    shining, light = np.zeros_like(sky), np.zeros_like(image)
    unpainted = _unpainted(traffic, nearby, unit)
    shining[band] = _shining(traffic, nearby, unpainted, unit) * (1 - sky[band])
    light[band] = weighted(traffic * traffic, 0.8 * shining[band])
    if not switch_on:
        dark = np.zeros((*halved(sky).shape, 3), np.float32)
        return Fixtures(kept=shining, light=light, pools=dark, beneath=dark)

    pools, beneath = _lanterns(light, chances["lantern"], brightness, sky)
    light[band] += tinted(_tail_lights(traffic, nearby, unpainted, unit, moving), _TAIL_COLOUR)
    for blob in _blobs(chances["headlight"] * ramp(chances["vehicle"], 0.2, 0.5), 0.5, 0.85):
        _add_bulb(light, blob, brightness, _HEAD_COLOUR)
    kept = np.maximum(shining, 0.68 * _signs(image, chances["sign"], sky, unit))
    return Fixtures(kept=kept, light=light, pools=pools, beneath=beneath)
