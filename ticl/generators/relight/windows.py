"""Switching windows on: which are lit, in what colour, and what light they throw on their surroundings."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ticl.generators.relight.dice import Dice
from ticl.generators.relight.filters import Array, blur, halved, length_unit, luma, ramp, weighted
from ticl.generators.relight.style import LitWindows
from ticl.generators.relight.window_panes import Panes

# Rooms seen from the street, from the warmest to the coolest, and the share of rooms that are warmer still.
# Values above 1 whiten towards the lamp, as they do in a camera.
_ROOM_COLOURS = np.array(
    [[1.12, 0.64, 0.26], [1.12, 0.74, 0.37], [1.08, 0.8, 0.47], [1.02, 0.84, 0.58], [0.88, 0.88, 0.8]]
)
_WARMER_ROOMS = (0, 0.3, 0.68, 0.9, 1)
_FURNITURE, _FOLDS = (
    np.random.default_rng(0).random((2, 4, 5), np.float32),
    np.random.default_rng(1).random(26),
)
_SHOP_COLOUR = np.array([1.1, 0.82, 0.52], np.float32)
_DEEPENING = np.array([0.85, 1.1, 1.4], np.float32)  # light that has bounced round a room is redder


@dataclass(frozen=True)
class Windows:
    """Those that are lit, at the working size."""

    room: Array  # [H, W, 3]: the light behind each, frames and all
    lit: Array  # [H, W]: each pixel's share of one
    light: Array  # [H, W, 3]: what comes through the glass
    spill: Array  # [H/2, W/2, 3]: gain on the surfaces around

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Windows":
        colours = np.zeros((*shape[:2], 3), np.float32)
        spill = np.zeros((shape[0] // 2, shape[1] // 2, 3), np.float32)
        return cls(room=colours, lit=np.zeros(shape[:2], np.float32), light=colours, spill=spill)


def _room_shading(shape: tuple[int, ...], lamp: Array) -> Array:
    """Brightest towards a lamp in the upper part of the room, and dimmer on its furniture and curtains."""
    y, x = np.linspace(0, 1, shape[0])[:, None], np.linspace(0, 1, shape[1])
    glow = np.exp(-(((y - 0.1 - 0.4 * lamp[0]) / 0.5) ** 2) - ((x - lamp[1]) / 0.6) ** 2)
    things = _FURNITURE[0] + np.float32(lamp[0]) * (_FURNITURE[1] - _FURNITURE[0])
    things = cv2.resize(things, shape[::-1], interpolation=cv2.INTER_NEAREST)
    furniture = 1 - blur(things, 0.03 * min(shape) + 0.3) * (0.12 + 0.26 * ramp(y, 0.4, 0.8))
    folds = np.interp(x, np.linspace(0, 1, len(_FOLDS)), _FOLDS)
    drawn = ramp(np.abs(x - 0.5) + 0.04 * y, 0.3, 0.34) * ramp(lamp[1], 0.2, 0.6)
    room = (0.68 + 0.46 * glow + 0.15 * glow**8) * furniture
    return room + drawn * ((0.62 + 0.25 * glow) * (0.8 + 0.25 * folds) - room)


def room_draws(panes: Panes, dice: Dice) -> Array:
    """Five random numbers per label. Panes that touch share them, and a new window changes no other's."""
    boxes = [box or np.s_[0:0, 0:0] for box in ndimage.find_objects(panes.labels, len(panes.is_shop) - 1)]
    sides = np.array([[[side.start, side.stop] for side in box[::-1]] for box in boxes]).reshape(-1, 2, 2)
    gaps = np.maximum(sides[:, None, :, 0], sides[None, :, :, 0]) - np.minimum(
        sides[:, None, :, 1], sides[None, :, :, 1]
    )
    together = gaps.max(axis=2, initial=-1) < 2 * length_unit(panes.labels)
    middles = together @ sides.mean(axis=2) / together.sum(axis=1, keepdims=True)
    return dice.throw(np.vstack([[0, 0], middles]), panes.labels, 5)


def choose_lit(panes: Panes, which: LitWindows, draws: Array) -> NDArray[np.bool_]:
    """By label. With "some", a house has all its lights on, and a street a good half."""
    if which != "some":
        return np.full(len(panes.is_shop), which == "all")
    return panes.is_shop | (draws[:, 0] <= np.interp(len(draws), (11, 26), (1, 0.55)))


def choose_lamps(which: LitWindows, draws: Array) -> Array:
    """[labels, 5]: the colour of each room's lamp, and where it hangs."""
    variety = float(np.interp(len(draws), (5, 18), (0.35, 1)))  # one household has one kind of bulb
    colours = np.column_stack([np.interp(draws[:, 1], _WARMER_ROOMS, channel) for channel in _ROOM_COLOURS.T])
    colours = _ROOM_COLOURS[1] + variety * (colours - _ROOM_COLOURS[1])
    dimming = 0.15 if which == "all" else 0.45  # whoever asks for every window wants each to glow
    colours *= 1.05 - dimming * variety * draws[:, 2:3] ** 1.5
    return np.hstack([colours, draws[:, 3:]])


def _display(image: Array, glass: Array) -> Array:
    """A shop's goods are seen through its glass, which is no glowing sheet."""
    brightness = luma(image)
    seen = (image + brightness[..., None] + 0.12) / (2 * np.average(brightness, weights=glass + 1e-3) + 0.12)
    return (0.7 * seen**0.9).clip(0.12, 1.15)


def _drapes(brightness: Array, glass: Array) -> Array:
    """Curtains and slats keep their folds. Broader changes are more likely what the glass mirrors."""
    weight, reach = glass**3 + 1e-4, 0.6 + 0.06 * min(glass.shape)
    usual = blur(brightness * weight, reach) / blur(weight, reach)
    return 1 + 0.3 * np.tanh((brightness - usual) / (0.4 * usual + 0.08)) * glass**2


def light_windows(image: Array, panes: Panes, on: NDArray[np.bool_], lamps: Array) -> Windows:
    room, lit, sizes = np.zeros_like(image), np.zeros_like(panes.alpha), []
    for label, box in enumerate(ndimage.find_objects(panes.labels), 1):
        if box is None or not on[label]:
            continue
        inside = panes.labels[box] == label
        (height, width), glass = inside.shape, panes.glass[box] * inside
        shown = _room_shading(inside.shape, lamps[label, 3:])
        if panes.is_shop[label] or width > max(1.5 * height, 70 * length_unit(image)):  # or a wall of glass
            light = (shown[..., None] ** 0.5 * _display(image[box], glass)) ** _DEEPENING * _SHOP_COLOUR
        else:
            light = (shown * _drapes(luma(image[box]), glass))[..., None] ** _DEEPENING * lamps[label, :3]
        room[box][inside] = panes.certainty[label] * light[inside]
        lit[box] += panes.alpha[box] * inside
        sizes.append(np.sqrt(inside.sum()))
    if not sizes:
        return Windows.none(image.shape)
    light = weighted(room, panes.glass)
    size, small = float(np.average(sizes, weights=sizes)) / 2, halved(light)
    # Light from a window falls on its reveals, and further off on what lies below it.
    below = blur(small, 1.3 * size)[(np.arange(len(small)) - round(0.8 * size)).clip(0)]
    spill = np.minimum(0.6 * blur(small, 0.25 * size) + 1.1 * below, 0.45)
    return Windows(room=room, lit=lit, light=light, spill=weighted(spill, 1 - 0.5 * halved(lit)))
