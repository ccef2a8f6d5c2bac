"""Where artificial light falls after dark, and which windows are lit. No light is better than a wrong one."""

from collections.abc import Mapping

import cv2
import numpy as np

from ticl.generators.relight.filters import Array, blur, distance_from, luma, ramp, resize, shrink

Regions = Mapping[str, Array]

_WINDOW_COLOURS = np.array([[1, 0.76, 0.42], [1, 0.84, 0.56], [1, 0.68, 0.34], [0.95, 0.93, 0.8]], np.float32)
_CITY_COLOURS = np.array([[1, 0.78, 0.45], [1, 0.9, 0.68], [1, 0.66, 0.3], [0.85, 0.95, 1]], np.float32)


def _pools(walls: Array, floor: Array, unit: float) -> Array:
    """Light from a row of lamps along the foot of the walls, falling off with the square of distance."""
    scale = 8 * unit
    shape, (walls, floor) = walls.shape, (blur(shrink(part, scale), 2) for part in (walls, floor))
    foot = np.roll(walls, 3, axis=0) * floor
    foot[:3] = 0
    foot[-1] = np.maximum(foot[-1], 0.2 * walls[-1])  # the street is just out of the picture
    y, x = np.indices(foot.shape, dtype=np.float32)
    light = np.zeros_like(foot)
    while foot.max() > 0.08:
        row, column = np.unravel_index(foot.argmax(), foot.shape)
        distance = np.square(y - row + 2) + np.square(x - column)
        light += 1 / (1 + distance / 80)
        foot[distance < 30**2] = 0
    return resize(np.minimum(light, 1.2) if light.any() else light + 0.35, shape)


def street_light(regions: Regions, sky: Array, unit: float) -> Array:
    """Lamps stand at street level: they light streets and the foot of facades, and miss roofs and hills."""
    walls = regions["facade"] + regions["window"]
    buildings = walls + regions["town"] + regions["roof"]
    nearby = ramp(blur(buildings, 250 * unit), 0.01, 0.12)
    top = distance_from(shrink(sky + regions["roof"], 4) > 0.6) * 4 / unit
    low = resize(blur(1 - np.exp(-top / 170), 8 * unit), sky.shape)
    on_ground = regions["street"] + regions["person"] + regions["thing"]
    lit = walls * (0.45 + 0.55 * low) + regions["town"] * 0.42 + regions["roof"] * 0.16 + 0.8 * on_ground * nearby
    lit *= 0.6 + 0.95 * _pools(walls, on_ground + regions["land"] + regions["water"], unit)
    spilt = 0.5 * blur(lit, 60 * unit)
    return np.maximum(lit, spilt * (1 - regions["roof"] / 2))


def room_light(image: Array, outside: Array, unit: float) -> Array:
    """A room keeps its own lamps: what is already brightest stays lit, and the rest falls off from there."""
    brightness = luma(image) * (1 - outside)
    low, high = np.quantile(brightness[::4, ::4], [0.9, 0.998])
    lamps = ramp(brightness, low, high + 1e-3) ** 2
    pool = blur(lamps, 70 * unit) + 2 * blur(lamps, 220 * unit)
    return (0.72 + 0.95 * pool / (pool.max() + 1e-4)) * (1 - outside)


def _darker_than_around(brightness: Array, size: float) -> Array:
    around = cv2.morphologyEx(brightness, cv2.MORPH_CLOSE, np.ones((int(size) | 1,) * 2, np.uint8))
    return (around - brightness) / (around + 0.05)


def lit_windows(image: Array, regions: Regions, glazing: Array, unit: float, random: np.random.Generator) -> Array:
    """Dark, box-shaped openings where the region probe sees windows. About half of them are switched on."""
    darkness = _darker_than_around(blur(luma(image), 0.6), 45 * unit)
    walls = regions["facade"] + regions["window"]
    pane = ramp(darkness, 0.08, 0.3) * (0.45 + 0.55 * ramp(darkness / (blur(darkness, 4 * unit) + 0.02), 0.7, 1.5))
    colours = np.zeros_like(image)
    taken = np.zeros(pane.shape, np.bool_)
    square = np.ones((3, 3), np.uint8)
    # A strict threshold frees windows that a loose one joins to shadows and shutters.
    for threshold in (0.12, 0.22, 0.36, 0.52):
        openings = cv2.morphologyEx((darkness > threshold).astype(np.uint8), cv2.MORPH_OPEN, square)
        openings = cv2.morphologyEx(openings, cv2.MORPH_CLOSE, square)
        count, labels, stats, _ = cv2.connectedComponentsWithStats(openings, connectivity=4)
        width, height, area = stats[:, 2], stats[:, 3], stats[:, 4]
        where = np.flatnonzero(labels)
        members = labels.ravel()[where]
        glazed, on_wall, seen = (
            np.bincount(members, values.ravel()[where], count) / area.clip(1) for values in (glazing, walls, taken)
        )
        boxy = (area > 0.66 * width * height) & (height > 0.5 * width) & (height < 6 * width)
        sized = (area > 20 * unit**2) & (area < 7000 * unit**2)
        window = boxy & sized & (glazed > 0.05) & (on_wall > 0.6) & (seen == 0)
        # Neighbouring panes belong to one room.
        rooms = random.random((64, 64, 3), np.float32)
        on, tint, level = rooms[(stats[:, 1] / (30 * unit)).astype(int) % 64, (stats[:, 0] / (40 * unit)).astype(int) % 64].T
        lamp = _WINDOW_COLOURS[(tint * 4).astype(int)] * ((0.5 + 0.45 * level) * (window & (on < 0.65)))[:, None]
        colours.reshape(-1, 3)[where] += lamp[members]
        taken.ravel()[where] |= window[members]
    return blur(colours, 0.6) * pane[..., None]


def city_lights(image: Array, town: Array, unit: float, random: np.random.Generator) -> Array:
    """Far away, windows are finer than the shapes we can test: light runs of a facade's own dark grain."""
    shape = town.shape

    def cells(height: float, width: float) -> Array:
        grid = random.random((int(shape[0] / (height * unit)) + 1, int(shape[1] / (width * unit)) + 1), np.float32)
        return cv2.resize(grid, shape[::-1], interpolation=cv2.INTER_NEAREST)

    grain = ramp(_darker_than_around(luma(image), max(3, 6 * unit)), 0.06, 0.22)
    on = cells(3, 6) * (0.5 + 0.5 * cells(6, 24)) > 0.52
    colours = _CITY_COLOURS[(cells(12, 20) * 4).astype(int)]
    return colours * (grain * on * town * (0.45 + 0.75 * cells(3, 6) ** 2))[..., None]


def glow_of(lights: Array, water: Array, unit: float) -> Array:
    """Bloom in the air, and streaks where water mirrors the lights."""
    glow = 0.22 * blur(lights, 3 * unit) + 0.3 * blur(lights, 14 * unit) + 0.4 * blur(lights, 50 * unit)
    rows = water.mean(axis=1)
    if rows.max() < 0.2:
        return glow
    shore = int((rows > rows.max() / 2).argmax())
    source = shore - (np.arange(len(rows)) - shore) * 0.8
    mirrored = lights[source.astype(int).clip(0, len(rows) - 1)] * ((source >= 0) & (source <= shore))[:, None, None]
    streaks = cv2.GaussianBlur(shrink(mirrored, 2), (0, 0), 0.8 * unit, sigmaY=14 * unit)
    return glow + 2.2 * resize(streaks, water.shape) * water[..., None]
