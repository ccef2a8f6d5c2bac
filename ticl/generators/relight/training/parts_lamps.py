"""Lamps drawn into photos, which show too few. Poles, signs and other look-alikes are drawn as decoys."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ticl.generators.relight.filters import Array, blur, grow
from ticl.generators.relight.training.parts_examples import Labels

_FINE = 3  # drawn this many times too large, for smooth edges


class _Pen:
    """Draws in lengths of half a lamp's head, from the top of its pole, with y downwards."""

    def __init__(
        self, canvas: Array, top: Array, size: float, behind: Array, random: np.random.Generator
    ) -> None:
        self.canvas, self.top, self.behind, self.random = canvas, top, behind, random
        self.axes = size * np.array([[random.choice([-1, 1]), 0], [random.normal(0, 0.03), 1]])
        pale = behind.mean() < 80 or random.random() < 0.15
        self.metal = (random.uniform(120, 200) if pale else random.uniform(15, 100)) + random.normal(0, 6, 3)
        self.glass = random.uniform(130, 245) + random.normal(0, 7, 3)
        self.lamps: list[Array] = []

    def place(self, points: ArrayLike) -> Array:
        return self.top + np.asarray(points) @ self.axes

    def _fine(self, points: ArrayLike) -> Array:
        return np.round(_FINE * self.place(points) + (_FINE - 1) / 2).astype(np.int32)

    def line(self, points: ArrayLike, width: float) -> None:
        thickness = max(2, round(_FINE * width * self.axes[1, 1]))
        cv2.polylines(self.canvas, [self._fine(points)], False, (*self.metal, 255), thickness)

    def fill(self, points: ArrayLike, colour: Array) -> None:
        cv2.fillPoly(self.canvas, [self._fine(points)], (*colour, 255))


def _oval(centre: ArrayLike, width: float, height: float, tilt: float = 0) -> Array:
    angles = np.linspace(0, 2 * np.pi, 16)
    x, y = width * np.cos(angles), height * np.sin(angles)
    return np.add(centre, np.stack([x, y - tilt * x], axis=1))


def _trapezium(centre: ArrayLike, top: float, bottom: float, height: float) -> Array:
    return np.add(centre, [(-top, -height), (top, -height), (bottom, height), (-bottom, height)])


def _cobra_heads(pen: _Pen) -> None:
    random = pen.random
    reach, rise, along = random.uniform(0.8, 6), random.uniform(0, 3), np.linspace(0, 1, 10)
    bend, thickness, tilt = random.uniform(0.25, 1), random.uniform(0.22, 0.45), random.uniform(0, 0.35)
    for side in (1, -1)[: 1 + (random.random() < 0.3)]:
        arm = np.stack([side * reach * along, -rise * along**bend], axis=1)
        pen.line(arm, random.uniform(0.1, 0.22))
        middle = arm[-1] + (0.8 * side, -0.8 * tilt)
        pen.fill(_oval(middle, 1, thickness, side * tilt), pen.metal)
        if random.random() < 0.5:
            pen.fill(
                _oval(np.add(middle, (0.2 * side, 0.6 * thickness)), 0.55, 0.5 * thickness), 0.8 * pen.glass
            )
        pen.lamps.append(_oval(middle, 1, 0.6, side * tilt))


def _lantern(pen: _Pen, middle: ArrayLike, style: float) -> None:
    if style < 0.3:
        globe = _oval(middle, 0.9, 0.9)
        pen.fill(globe, 0.8 * pen.glass)
        pen.fill(_oval(np.add(middle, (0.1, -0.15)), 0.72, 0.7), pen.glass)
        pen.lamps.append(globe)
        return
    foot, height = 0.25 + 0.55 * style, 1.5 - 0.6 * style
    glass = _trapezium(middle, 0.8, foot, height)
    pen.fill(glass, pen.glass * pen.random.uniform(0.3, 1))
    pen.line([*glass, glass[0]], 0.13)
    pen.line(np.add(middle, [(0.25, -height), (0.2 * foot, height)]), 0.1)
    pen.fill(_trapezium(np.add(middle, (0, -height - 0.35)), 0.2, 1.0, 0.35), pen.metal)
    pen.fill(_oval(np.add(middle, (0, -height - 0.85)), 0.15, 0.3), pen.metal)
    pen.lamps.append(glass)


def _lanterns(pen: _Pen) -> None:
    style, reach = pen.random.random(), pen.random.uniform(1.8, 3)
    layouts = [[0.0], [0.0], [0.0], [reach], [-reach, reach], [-reach, 0, reach]]
    for x in layouts[pen.random.integers(len(layouts))]:
        drop = 1.2 * bool(x)
        pen.line([(0, 2.2), (0.7 * x, 2.4), (x, drop + 0.5), (x, drop - 0.3)], 0.22)
        _lantern(pen, (x, drop - 1.2), style)


def _lighthouse(pen: _Pen) -> None:
    height, width = pen.random.uniform(3, 6), pen.random.uniform(0.9, 1.3)
    tower = _trapezium((0, height), width, width * pen.random.uniform(1, 1.6), height)
    pen.fill(tower, 0.7 * pen.glass)
    pen.fill(tower * (0.65, 1) + (0.3, 0), pen.glass)
    _lantern(pen, (0, -1.1), 1)
    pen.line([(-1.5, 0), (1.5, 0)], 0.25)
    pen.line([(-1.5, 0), (-1.5, -0.6), (1.5, -0.6), (1.5, 0)], 0.06)


def _decoy(pen: _Pen) -> None:
    colour = pen.random.uniform(20, 240, 3)
    match pen.random.integers(5):
        case 0:
            pen.fill(_oval((0, 0), 1.3, 1.3), colour)
            pen.fill(_trapezium((0, 0), 0.8, 0.8, 0.25), pen.glass)
        case 1:
            pen.fill(
                _trapezium((pen.random.choice([0, 1.3]), 1), 1.3, 1.3, pen.random.uniform(0.7, 2)), colour
            )
        case 2:
            for y in (0.7, 2):
                pen.line([(-2.5, y), (2.5, y + 0.2)], 0.25)
                pen.line([(-200, y - 30), (0, y), (200, y + 10)], 0.02)


def _wall_lantern(pen: _Pen) -> None:
    """Often tall and narrow, with clear glass that looks darker than the wall."""
    random = pen.random
    pen.axes[0] *= random.uniform(0.55, 1)
    pen.glass = pen.glass * random.uniform(0.6, 1)
    if random.random() < 0.35:
        pen.metal = np.full(3, random.uniform(130, 225))
    pen.fill(_trapezium((0.4, 0.2), 0.6, 0.6, random.uniform(0.8, 1.8)), 0.6 * pen.behind)
    pen.fill(_trapezium((0, 1.3), 0.7, random.uniform(0.1, 0.6), random.uniform(0.1, 0.4)), pen.metal)
    _lantern(pen, (0, 0), random.uniform(0.25, 1))


def _trellis(pen: _Pen) -> None:
    random, size = pen.random, pen.random.uniform((0.8, 1.5), (2, 3))
    bars, diagonal = random.uniform(0.05, 0.14), random.random() < 0.3
    for share in np.linspace(-1, 1, random.integers(3, 7)):
        pen.line(size * [(share, -random.uniform(0.8, 1)), (-share if diagonal else share, 1)], bars)
        pen.line(size * [(-1, 0.9 * share), (random.uniform(0.5, 1), 0.9 * share)], bars)
    for centre in random.uniform(-0.6, 0.6, (random.integers(6), 2)):
        pen.line(_oval(size * centre, 0.3, 0.3), bars)


def _meters(pen: _Pen) -> None:
    """Boxes and pipes painted much like their wall."""
    random, width = pen.random, pen.random.uniform(0.35, 1.4)
    pen.line([(0, 0), (0, random.uniform(3, 7))], 0.12)
    for _ in range(random.integers(1, 4)):
        paint = (pen.behind * random.uniform(0.7, 1.3) + random.uniform(0, 30)).clip(0, 255)
        box = _trapezium(random.normal(0, (0.4, 1)), width, width, random.uniform(0.8, 3))
        pen.fill(box + random.normal(0, 0.2, 2), 0.5 * pen.behind)
        pen.fill(box, paint)
    for centre in random.normal(0, (0.3, 1.2), (random.integers(4), 2)):
        pen.fill(_oval(centre, 0.5, 0.55), pen.metal)
        pen.fill(_oval(centre - 0.1, 0.35, 0.4), 0.6 * pen.glass)


def _plainest(pixels: NDArray[np.uint8], places: Array, size: float) -> Array:
    """In clutter a small lamp cannot be seen, and would teach the network to light any speck."""
    places = places.clip(0, np.array(pixels.shape[1::-1]) - 1)
    window = (round(4 * size),) * 2
    return min(
        places, key=lambda place: cv2.getRectSubPix(pixels, window, tuple(place)).std(axis=(0, 1)).sum()
    )


def draw_lamps(pixels: NDArray[np.uint8], labels: Labels, random: np.random.Generator) -> NDArray[np.uint8]:
    """Returns the new pixels, and adds to `labels`."""
    height, width = pixels.shape[:2]
    canvas = np.zeros((_FINE * height, _FINE * width, 4), np.uint8)
    lamps: list[Array] = []
    openings = np.argwhere(labels.present["window"] | labels.present["door"])[:, ::-1]
    for _ in range(random.integers(4, 9)):
        size = 3 * 4.5 ** random.random()
        if len(openings) and random.random() < 0.65:
            draw, length = [_wall_lantern, _trellis, _meters][random.integers(3)], 0.0
            places = openings[random.integers(len(openings))] + random.normal(0, (50, 15), (10, 2))
        else:
            draw = [_cobra_heads, _lanterns, _lighthouse, _decoy][
                random.choice(4, p=[0.45, 0.22, 0.05, 0.28])
            ]
            length = random.uniform(*{_cobra_heads: (14, 30), _lighthouse: (6, 8)}.get(draw, (9, 20)))
            size *= 1 + (draw is _lighthouse)
            feet = random.uniform((0, 0.45 * height), (width, 0.9 * height), (4, 2))
            places = np.maximum(feet - (0, length * size), (0, 4 * size))
        top = _plainest(pixels, places, size)
        spot = int(top[1]), int(top[0])
        if not length and any(labels.present[part][spot] for part in ("window", "shop", "vehicle")):
            continue
        pen = _Pen(canvas, top, size, pixels[spot], random)
        if length and draw is not _lighthouse:
            pen.line([(0, 0), (0, length)], random.uniform(0.2, 0.45))
        draw(pen)
        lamps += map(pen.place, pen.lamps)
        labels.centres["drawn"].append(pen.place(pen.lamps[0].mean(axis=0)) if pen.lamps else top)
    layer = blur(cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA), random.uniform(0.4, 1))
    cover = layer[..., 3:] / 255
    hidden = cover[..., 0] > 0.5
    labels.known["window"] = np.where(hidden, ~labels.present["window"], labels.known["window"])
    labels.known["lantern"] |= hidden
    labels.stress(hidden, 2)
    for lamp in lamps:
        inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [lamp.round().astype(np.int32)], 1) > 0
        labels.known["lantern"] &= labels.present["lantern"] | ~grow(inside, 1)
        labels.mark("lantern", inside)
    return (pixels * (1 - cover) + layer[..., :3]).clip(0, 255).astype(np.uint8)
