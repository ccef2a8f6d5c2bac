"""Switching windows on: which are lit, in what colour, and what light they throw on their surroundings."""

from dataclasses import dataclass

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
    """Those that are lit, at the working size."""

    room: Array  # [H, W, 3]: the light behind each, frames and all
    lit: Array  # [H, W]: each pixel's share of one
    light: Array  # [H, W, 3]: what comes through the glass
    spill: Array  # [H/2, W/2, 3]: gain on the surfaces around

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Windows":
        colours = np.zeros((*shape[:2], 3), np.float32)
        return cls(room=colours, lit=colours[..., 0], light=colours, spill=halved(colours))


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
