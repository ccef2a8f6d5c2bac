"""Switching windows on: which are lit, in what colour, and what light they throw on their surroundings."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ticl.generators.relight.filters import Array, blur, grow, halved, length_unit, luma, ramp, weighted
from ticl.generators.relight.style import LitWindows
from ticl.generators.relight.window_panes import Panes

# Rooms seen from the street. Values above 1 whiten towards the lamp, as they do in a camera.
_ROOM_COLOURS = np.array(
    [[1.12, 0.74, 0.37], [1.08, 0.8, 0.47], [1.12, 0.66, 0.28], [1.02, 0.84, 0.58], [0.86, 0.86, 0.76]],
    np.float32,
)
_ROOM_ODDS = (0.36, 0.3, 0.14, 0.14, 0.06)
_SHOP_COLOUR = np.array([1.1, 0.82, 0.52], np.float32)
_DEEPENING = np.array([0.85, 1.1, 1.4], np.float32)  # light that has bounced round a room is redder


@dataclass(frozen=True)
class Windows:
    """Maps at the working size. The renderer reads frames and curtains from the full-size pixels."""

    light: Array  # [H, W, 3]: what the lit glass emits
    lit: Array  # [H, W]: each pixel's share of a lit window
    glass: Array  # [H, W]: the source's brightness there, without the frames
    frames: Array  # [H, W]: where a frame may run, over the signed contrast that makes one
    spill: Array  # [H/2, W/2, 3]: gain on the surfaces around

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Windows":
        plane, colours = np.zeros(shape[:2], np.float32), np.zeros((*shape[:2], 3), np.float32)
        return cls(light=colours, lit=plane, glass=plane, frames=plane, spill=halved(colours))


def _odd(length: float) -> int:
    return max(3, int(length) | 1)


def _line(length: int, slope: float) -> NDArray[np.uint8]:
    rise = round(abs(slope) * (length // 2))
    start, end = (0, 2 * rise * (slope < 0)), (length - 1, 2 * rise * (slope >= 0))
    return cv2.line(np.zeros((2 * rise + 1, length), np.uint8), start, end, 1)  # type: ignore[return-value]


def _bars(brightness: Array) -> Array:
    """The contrast of what is brighter than the glass on both sides, and runs straight for a good way."""
    found = []
    for picture, slopes in ((brightness, (-0.3, -0.15, 0, 0.15, 0.3)), (brightness.T, (-0.05, 0, 0.05))):
        across = np.ones((min(_odd(0.2 * min(picture.shape)), 15) + 2, 1), np.uint8)
        thin = cv2.morphologyEx(np.ascontiguousarray(picture), cv2.MORPH_TOPHAT, across)
        thin = cv2.dilate(thin, np.ones((2, 3), np.uint8))  # bridges the crossings
        length = min(_odd(0.3 * picture.shape[1]), 25)
        found.append(
            np.max([cv2.morphologyEx(thin, cv2.MORPH_OPEN, _line(length, s)) for s in slopes], axis=0)
        )
    return np.maximum(found[0], found[1].T)


def _depth(inside: Array) -> Array:
    return cv2.distanceTransform(np.pad(inside, 1).astype(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]


def _glass_and_frames(brightness: Array, inside: Array) -> tuple[Array, Array]:
    """Frames are straight and thin. Reflections of trees are neither, and must not show as bars."""
    filled = np.where(inside, brightness, np.median(brightness[inside]))
    size = min(_odd(0.45 * min(brightness.shape)), 41)
    glass = cv2.medianBlur((255 * filled).astype(np.uint8), size).astype(np.float32) / 255
    # The outer frame is thick enough to pass for glass, so glass is held near the window's usual tone.
    usual = np.quantile(glass[inside], 0.4)
    glass = glass.clip(usual - 0.2, usual + 0.2)
    # A window's frames are all paler than its glass, or all darker. Taking both would look solarised.
    pale, dark = _bars(brightness), _bars(1 - brightness)
    paler = (pale * (brightness - glass))[inside].sum() > 0.7 * (dark * (glass - brightness))[inside].sum()
    bars, sign = (pale, 1) if paler else (dark, -1)
    full_contrast = np.clip(0.8 * np.quantile(bars[inside], 0.85), 0.07, 0.25)
    zone = np.maximum(
        ramp(bars, 0.25 * full_contrast, 0.6 * full_contrast), ramp(_depth(inside) / size, 0.2, 0.1)
    )
    frames = sign * zone / full_contrast
    # In a small or blurred window, frames would cover much of the glass, and show as blotches.
    covered = ((brightness - glass) * frames).clip(0, 1)[inside].mean()
    legible = np.interp(min(inside.shape), (14, 34), (0.1, 1)) * ramp(covered, 0.26, 0.12)
    return glass, frames * np.maximum(legible, ramp(min(inside.shape), 32, 50))


def _room_shading(shape: tuple[int, ...], lamp: Array) -> Array:
    """Brightest towards a lamp in the upper part of the room, and dimmer on its furniture and curtains."""
    y, x = np.linspace(0, 1, shape[0])[:, None], np.linspace(0, 1, shape[1])
    glow = np.exp(-(((y - 0.1 - 0.4 * lamp[0]) / 0.5) ** 2) - ((x - lamp[1]) / 0.6) ** 2)
    random = np.random.default_rng(int(1e6 * lamp[0]))
    things = cv2.resize(random.random((4, 5), np.float32), shape[::-1], interpolation=cv2.INTER_NEAREST)
    furniture = 1 - blur(things, 0.03 * min(shape) + 0.3) * (0.12 + 0.26 * ramp(y, 0.4, 0.8))
    folds = np.interp(x, np.linspace(0, 1, 26), random.random(26))
    drawn = ramp(np.abs(x - 0.5) + 0.04 * y, 0.3, 0.34) * (random.random() < 0.6)
    room = (0.68 + 0.46 * glow + 0.15 * glow**8) * furniture
    return room + drawn * ((0.62 + 0.25 * glow) * (0.8 + 0.25 * folds) - room)


def without_wall(panes: Panes, image: Array) -> Panes:
    """Outlines take in lintels, reveals and tracery. Their colour, which is the wall's, gives them away."""
    alpha = panes.alpha.copy()
    for label, box in enumerate(ndimage.find_objects(panes.labels), 1):
        if box is None or panes.is_shop[label] or min(side.stop - side.start for side in box) < 12:
            continue
        near = tuple(slice(max(0, side.start - 8), side.stop + 8) for side in box)
        inside, around = panes.labels[near] == label, panes.labels[near] == 0
        if not around.any():
            continue
        hue = image[near] / (image[near].sum(axis=2, keepdims=True) + 0.12)
        tint = hue - hue.mean(axis=2, keepdims=True)
        glass = np.median(tint[inside], axis=0)
        to_wall = np.median(tint[around], axis=0) - glass
        if (gap := float(np.linalg.norm(to_wall))) > 0.04:
            wall = ramp(blur((tint - glass) @ to_wall / gap**2, 0.7), 0.45, 0.8)
            alpha[near] *= 1 - 0.9 * wall * inside
    return replace(panes, alpha=alpha)


def _rooms(panes: Panes, seed: int) -> Array:
    """Five random numbers per label. Panes that touch share them, and a new window changes no other's."""
    rooms, _ = ndimage.label(grow(panes.labels > 0, max(1, round(2 * length_unit(panes.labels)))))
    corners = [(box[0].start, box[1].start) for box in ndimage.find_objects(rooms)]
    draws = np.array([np.random.default_rng([seed, *corner]).random(5) for corner in [(0, 0), *corners]])
    room_of = np.zeros(len(panes.is_shop), np.int64)
    room_of[panes.labels] = rooms
    return draws[room_of]


def choose_lit(panes: Panes, which: LitWindows, seed: int) -> NDArray[np.bool_]:
    """By label. With "some", a house has all its lights on, and a street a good half."""
    if which != "some":
        return np.full(len(panes.is_shop), which == "all")
    return panes.is_shop | (_rooms(panes, seed)[:, 0] < np.interp(len(panes.is_shop), (7, 30), (1, 0.58)))


def choose_lamps(panes: Panes, which: LitWindows, seed: int) -> Array:
    """[labels, 5]: the colour of each room's lamp, and where it hangs."""
    draws = _rooms(panes, seed)
    variety = float(np.interp(len(draws), (5, 18), (0.35, 1)))  # one household has one kind of bulb
    colours = _ROOM_COLOURS[np.searchsorted(np.cumsum(_ROOM_ODDS[:-1]), draws[:, 1])]
    colours = _ROOM_COLOURS[0] + variety * (colours - _ROOM_COLOURS[0])
    dimming = 0.15 if which == "all" else 0.5  # whoever asks for every window wants each to glow
    colours *= 1.05 - dimming * variety * draws[:, 2:3] ** 1.5
    return np.hstack([colours, draws[:, 3:]])


def light_windows(image: Array, panes: Panes, on: NDArray[np.bool_], lamps: Array) -> Windows:
    brightness = luma(image)
    light, lit, frames = np.zeros_like(image), np.zeros_like(brightness), np.zeros_like(brightness)
    glass, sizes = brightness.copy(), []
    for label, box in enumerate(ndimage.find_objects(panes.labels), 1):
        if box is None or not on[label]:
            continue
        inside = panes.labels[box] == label
        (height, width), alpha = inside.shape, panes.alpha[box] * inside
        long = width > 1.5 * height or brightness[box][inside].mean() < 0.15
        shop = panes.is_shop[label] or (long and width > 70 * length_unit(image))  # or a wall of glass
        pane_glass, pane_frames = _glass_and_frames(brightness[box], inside)
        shading = _room_shading(inside.shape, lamps[label, 3:])
        if shop:  # a display is seen through the glass, not as a glowing sheet
            seen = (image[box] + brightness[box][..., None] + 0.03) / (
                2 * brightness[box][inside].mean() + 0.06
            )
            shown = ((0.32 + 0.3 * shading[..., None]) * seen**0.9).clip(0.06, 1.1)
            # Its outline takes in walls and awnings, so the light fades towards it.
            alpha = alpha * ramp(_depth(inside) / min(height, width), -0.02, 0.22)
        else:  # curtains and whatever stands behind the glass keep some of their tone
            shown = (shading * (1 + 0.9 * (pane_glass - np.median(pane_glass[inside]))))[..., None]
        light[box] += alpha[..., None] * shown**_DEEPENING * (_SHOP_COLOUR if shop else lamps[label, :3])
        lit[box] += alpha
        glass[box][inside], frames[box][inside] = pane_glass[inside], pane_frames[inside] * (not shop)
        sizes.append(np.sqrt(inside.sum()))
    if not sizes:
        return Windows.none(image.shape)
    size, small = float(np.average(sizes, weights=sizes)) / 2, halved(light)
    # Light from a window falls on its reveals, and further off on what lies below it.
    below = blur(small, 1.3 * size)[(np.arange(len(small)) - round(0.8 * size)).clip(0)]
    return Windows(
        light=light,
        lit=lit,
        glass=glass,
        frames=frames,
        spill=weighted(
            np.minimum(0.55 * blur(small, 0.25 * size) + 0.8 * below, 0.45), 1 - 0.6 * halved(lit)
        ),
    )
