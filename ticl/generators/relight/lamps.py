"""Where artificial light falls after dark, and which windows are lit. No light is better than a wrong one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ticl.generators.relight.filters import Array, blur, distance_from, luma, ramp, resize, shrink

Regions = Mapping[str, Array]

_WINDOW_COLOURS = np.array([[1, 0.82, 0.5], [1, 0.9, 0.64], [1, 0.75, 0.42], [0.98, 0.95, 0.76]], np.float32)
_BULB_COLOUR, _GLARE_COLOUR = np.array([[1, 0.98, 0.88], [0.95, 0.84, 0.54]], np.float32)
_STREET_COLOUR, _ROOM_COLOUR = np.array([[0.85, 0.83, 0.58], [0.56, 0.46, 0.34]], np.float32)
_WALL_COLOUR = np.array([1, 0.96, 0.92], np.float32)
_POOL_COLOUR = np.array([1, 0.86, 0.48], np.float32)
_CITY_COLOURS = np.array([[1, 0.86, 0.56], [1, 0.97, 0.8], [1, 0.74, 0.38], [0.86, 1, 1]], np.float32)


@dataclass(frozen=True)
class Artificial:
    """Maps [H, W, 3]."""

    lamplight: Array  # falls on surfaces
    emitted: Array  # comes straight from windows and bulbs
    glow: Array  # is scattered by air, water and the lens


def _place_lamps(image: Array, regions: Regions, sky: Array, unit: float) -> list[tuple[int, int]]:
    """Rows and columns of a few lamps, on walls just above where they meet the ground."""
    scale, ground = 8 * unit, 1 - sky
    walls = blur(shrink((regions["facade"] + regions["window"]) * ground, scale), 1)
    floor = blur(shrink((regions["street"] + regions["person"] + regions["thing"]) * ground, scale), 1.5)
    below = np.concatenate([floor[8:], np.zeros_like(floor[:8])])
    clear_of_people = ramp(blur(shrink(regions["person"], scale), 2), 0.15, 0.03)
    fitness = ramp(blur(walls, 1.5), 0.7, 0.9) * below * clear_of_people
    fitness *= ramp(shrink(luma(image), scale), 0.12, 0.25)  # not in mid-air in a doorway
    rows, columns = fitness.shape
    y, x = np.ogrid[:rows, :columns]
    places = []
    while fitness.max() > 0.12:
        row, column = np.unravel_index(fitness.argmax(), fitness.shape)
        places.append((int((row + 0.5) * len(sky) / rows), int((column + 0.5) * sky.shape[1] / columns)))
        fitness[np.hypot(y - row, x - column) < 17] = 0
    return places


def _falloff(
    places: Sequence[tuple[int, int]], shape: tuple[int, ...], radius: float, drop: float = 0
) -> Array:
    """The inverse-square light of all lamps, centred `drop` pixels below each."""
    y, x = (np.arange(side, dtype=np.float32) for side in shape)
    total = np.zeros(shape, np.float32)
    for row, column in places:
        total += 1 / (1 + np.square((y[:, None] - row - drop) / radius) + np.square((x - column) / radius))
    return total


def _lamp_heads(
    places: Sequence[tuple[int, int]], shape: tuple[int, ...], unit: float
) -> tuple[Array, Array]:
    """The lamps themselves, and their glare."""
    bulbs = np.minimum(2.5 * _falloff(places, shape, 3.8 * unit) ** 2, 1.2)
    glare = 0.4 * _falloff(places, shape, 13 * unit) + 0.08 * _falloff(places, shape, 55 * unit)
    return bulbs[..., None] * _BULB_COLOUR, glare[..., None] * _GLARE_COLOUR


def _street_light(regions: Regions, sky: Array, places: Sequence[tuple[int, int]], unit: float) -> Array:
    """Lamps stand at street level: they light streets and the foot of facades, and miss roofs and hills."""
    walls = regions["facade"] + regions["window"]
    nearby = ramp(blur(walls + regions["town"] + regions["roof"], 250 * unit), 0.01, 0.12)
    top = distance_from(shrink(sky + regions["roof"], 4) > 0.6) * 4 / unit
    low = resize(blur(1 - np.exp(-top / 170), 8 * unit), sky.shape)
    on_ground = regions["street"] + regions["person"] + regions["thing"]
    lit = (
        walls * (0.6 + 0.4 * low)
        + 0.55 * regions["town"]
        + 0.3 * regions["roof"]
        + 0.8 * on_ground * nearby * ramp(blur(sky, 25 * unit), 0.45, 0.15)
    )
    lit = np.maximum(lit, 0.5 * blur(lit, 60 * unit) * (1 - regions["roof"] / 2))
    lit *= np.clip(0.75 / (np.quantile(lit[::4, ::4], 0.97) + 1e-3), 1, 1.8)  # a lone landmark is floodlit
    pools = np.minimum(_falloff(places, sky.shape, 60 * unit, 25 * unit), 1.2)
    unseen = 0.8 - 0.5 * min(pools.mean(), 0.3)  # from lamps outside the picture
    return lit[..., None] * (unseen * _STREET_COLOUR + 0.8 * pools[..., None] * _POOL_COLOUR)


def room_light(image: Array, outside: Array, unit: float) -> Array:
    """A room keeps its own lamps: what is already brightest stays lit, and the rest falls off from there."""
    brightness = luma(image) * (1 - outside)
    low, high = np.quantile(brightness[::4, ::4], [0.9, 0.998])
    lamps = ramp(brightness, low, high + 1e-3) ** 2
    pool = blur(lamps, 70 * unit) + 2 * blur(lamps, 220 * unit)
    return ((0.8 + 1.3 * pool / (pool.max() + 1e-4)) * (1 - outside))[..., None] * _ROOM_COLOUR


def _darker_than_around(brightness: Array, size: float) -> Array:
    around = cv2.morphologyEx(brightness, cv2.MORPH_CLOSE, np.ones((int(size) | 1,) * 2, np.uint8))
    return (around - brightness) / (around + 0.05)


def _lit_windows(
    image: Array, regions: Regions, glazing: Array, unit: float, random: np.random.Generator
) -> Array:
    """Dark, box-shaped openings where the region probe sees windows. Some are switched on."""
    darkness = _darker_than_around(blur(luma(image), 0.6), 45 * unit)
    walls = regions["facade"] + regions["window"]
    pane = ramp(darkness, 0.08, 0.3) * (
        0.45 + 0.55 * ramp(darkness / (blur(darkness, 4 * unit) + 0.02), 0.7, 1.5)
    )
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
            np.bincount(members, values.ravel()[where], count) / area.clip(1)
            for values in (glazing, walls, taken)
        )
        boxy = (area > 0.66 * width * height) & (height > 0.5 * width) & (height < 4.5 * width)
        sized = (area > 30 * unit**2) & (area < 7000 * unit**2)
        window = boxy & sized & (glazed > 0.1) & (on_wall > 0.6) & (seen == 0)
        if window.any():  # much smaller than the others, it is a shadow or a scrap of a pane
            window &= area > 0.3 * np.median(area[window])
        # Neighbouring panes belong to one room.
        rooms = random.random((64, 64, 3), np.float32)
        on, tint, level = rooms[
            (stats[:, 1] / (30 * unit)).astype(int) % 64, (stats[:, 0] / (40 * unit)).astype(int) % 64
        ].T
        lamp = (
            _WINDOW_COLOURS[(tint * 4).astype(int)] * ((0.75 + 0.5 * level) * (window & (on < 0.42)))[:, None]
        )
        colours.reshape(-1, 3)[where] += lamp[members]
        taken.ravel()[where] |= window[members]
    return blur(colours, 0.6) * pane[..., None]


def _city_lights(image: Array, town: Array, unit: float, random: np.random.Generator) -> Array:
    """Far away, windows are finer than the shapes we can test: light runs of a facade's own dark grain."""
    shape = town.shape

    def cells(height: float, width: float) -> Array:
        grid = random.random(
            (int(shape[0] / (height * unit)) + 1, int(shape[1] / (width * unit)) + 1), np.float32
        )
        return cv2.resize(grid, shape[::-1], interpolation=cv2.INTER_NEAREST)

    grain = _darker_than_around(luma(image), max(3, 6 * unit))
    typical = np.average(grain, weights=town + 1e-6) + 0.01  # haze and soft lenses flatten it
    grain = ramp(grain / typical, 0.6, 2.2)
    on = cells(3, 6) * (0.5 + 0.5 * cells(6, 24)) > 0.52
    colours = _CITY_COLOURS[(cells(12, 20) * 4).astype(int)]
    return colours * (grain * on * (cells(6, 12) < town) * (0.8 + 0.9 * cells(3, 6) ** 2))[..., None]


def _distant_lamps(
    image: Array, district: Array, unit: float, random: np.random.Generator
) -> tuple[Array, Array]:
    """Street lamps of a town seen from afar, and their glare. A few outshine the rest."""
    count = int(district.size / (26 * unit) ** 2)
    rows, columns = (random.integers(side, size=count) for side in district.shape)
    kept = (
        random.random(count) < district[rows, columns] * ramp(blur(luma(image), 2), 0.1, 0.4)[rows, columns]
    )
    points = np.zeros_like(image)
    power = kept * unit**2 * (8 + 36 * random.random(count) ** 6)
    points[rows, columns] = _CITY_COLOURS[random.integers(4, size=count)] * power[:, None]
    return np.minimum(blur(points, max(0.5, 1.1 * unit)), 1.1), 1.6 * blur(points, 4 * unit) + 4 * blur(
        points, 14 * unit
    )


def _glow_of(lights: Array, water: Array, unit: float) -> Array:
    """Bloom in the air, and streaks where water mirrors the lights."""
    glow = 0.22 * blur(lights, 3 * unit) + 0.3 * blur(lights, 14 * unit) + 0.4 * blur(lights, 50 * unit)
    rows = water.mean(axis=1)
    if rows.max() < 0.2:
        return glow
    shore = int((rows > rows.max() / 2).argmax())
    source = shore - (np.arange(len(rows)) - shore) * 0.8
    mirrored = (
        lights[source.astype(int).clip(0, len(rows) - 1)] * ((source >= 0) & (source <= shore))[:, None, None]
    )
    streaks = cv2.GaussianBlur(shrink(mirrored, 2), (0, 0), 0.8 * unit, sigmaY=14 * unit)
    return glow + 2.2 * resize(streaks, water.shape) * water[..., None]


def light_town(
    image: Array,
    regions: Regions,
    glazing: Array,
    sky: Array,
    water: Array,
    inhabited: float,
    urban: float,
    unit: float,
    seed: int,
) -> Artificial:
    random = np.random.default_rng(seed)
    solid = inhabited * ramp(blur(sky, 2), 0.2, 0.02)
    far_view = float(ramp(np.average(regions["town"], weights=1.001 - sky), 0.05, 0.15))
    places = _place_lamps(image, regions, sky, unit) if far_view < 0.5 < urban else []
    lamplight = inhabited * (1 - 0.2 * far_view) * _street_light(regions, sky, places, unit)
    # Walls in daylight are bluish from the sky, which no lamp would put there.
    weights = ((regions["facade"] + regions["street"]) * (1 - sky) * luma(image) ** 2)[::4, ::4] + 1e-6
    cast = np.einsum("hwc,hw->c", image[::4, ::4] + 0.01, weights)
    lamplight *= np.minimum(1, _WALL_COLOUR * cast[0] / cast)
    town = ramp(regions["town"] - regions["plant"], 0.25, 0.6) * ramp(urban, 0.1, 0.5)
    windows = _lit_windows(image, regions, glazing, unit, random) + _city_lights(image, town, unit, random)
    district = (
        (regions["town"] + 0.7 * regions["street"] + 0.25 * regions["facade"]) * solid * far_view * urban
    )
    district *= ramp(sky.mean(axis=1, keepdims=True), 0.12, 0.02)  # no street lamps up a tower
    bulbs, glare = _lamp_heads(places, sky.shape, unit)
    far_bulbs, far_glare = _distant_lamps(image, district, unit, random)
    emitted = windows * solid[..., None] + bulbs + far_bulbs
    air = 0.05 * blur(lamplight * (1 - sky)[..., None], 70 * unit) + 0.014 * urban
    return Artificial(lamplight, emitted, _glow_of(emitted, water, unit) + glare + far_glare + air)
