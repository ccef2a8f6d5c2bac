"""Windows drawn at random, because no data set outlines glass apart from its frames.

Each is seen from the street or from its room, and squashed so that its opening is a canvas's middle half.
"""

import itertools
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from ticl.generators.relight.filters import Array

SIDE = 160
START, STOP = SIDE // 4, 3 * SIDE // 4
_SPAN = STOP - START
_Y, _X = (np.mgrid[:SIDE, :SIDE].astype(np.float32) + 0.5 - START) / _SPAN  # 0 to 1 across the opening

Mask = NDArray[np.bool_]


def _box(left: float, top: float, right: float, bottom: float) -> Mask:
    return ((_X[:1] > left) & (_X[:1] < right)) & ((_Y[:, :1] > top) & (_Y[:, :1] < bottom))


def _arched(left: float, top: float, right: float, bottom: float, rise: float, pointed: bool) -> Mask:
    across = np.abs(2 * (_X[:1] - left) / (right - left) - 1).clip(0, 1)
    curve = np.sqrt((4 - (1 + across) ** 2) / 3 if pointed else 1 - across**2)
    return _box(left, top, right, bottom) & (top + rise * (1 - curve) < _Y)


class Drawing:
    """`texture` gives a piece of a random photograph, [SIDE, SIDE, 3]. `wall` is one of a real facade."""

    def __init__(self, wall: Array | None, texture: Callable[[], Array], random: np.random.Generator) -> None:
        self.random, self.texture = random, texture
        self.is_shop = self._chance(0.13)
        self.indoors = wall is None and not self.is_shop and self._chance(0.25)
        self.aspect = float(np.exp(random.normal(-0.6 if self.is_shop else 0.3, 0.45)))  # height over width
        self.pixels = self._plain_wall() if wall is None else wall.copy()
        self.wall_colour = np.median(self.pixels[10:-10:4, [START - 14, STOP + 14]], axis=(0, 1))
        self.opening, self.glass = self._outline(), np.zeros((SIDE, SIDE), bool)
        if is_look_alike := wall is None and not self.indoors and self._chance(0.1):
            self._look_alike()
        else:
            self._surround()
            self._glaze()
        self._obstruct()
        self.likely = self.opening  # what the part network might take for a window
        self.opening = self.opening & (not is_look_alike)
        self._shade()

    def _chance(self, odds: float) -> bool:
        return bool(self.random.random() < odds)

    def _noise(self, rows: int, columns: int, method: int = cv2.INTER_LINEAR) -> Array:
        noise = self.random.standard_normal((rows, columns), np.float32)
        return cv2.resize(noise, (SIDE, SIDE), interpolation=method)

    def _colour(self, darkest: float, brightest: float, vividness: float) -> Array:
        warmth, green = self.random.normal(0, vividness, 2) * (1, 0.35)
        colour = self.random.uniform(darkest, brightest) * np.exp([warmth, green, -warmth])
        return colour.astype(np.float32)

    def _paint(self, where: Mask, colour: Array) -> None:
        self.pixels[where] = colour if colour.ndim == 1 else colour[where]

    def _grown(self, mask: Mask, width: float) -> Mask:
        """By a share of the window's shorter side, or shrunk if that is negative."""
        reach = abs(width) * _SPAN * np.array([min(1, self.aspect), min(1, 1 / self.aspect)])
        kernel = cv2.getStructuringElement(cv2.MORPH_RECT, 2 * np.round(reach).astype(int) + 1)
        return (cv2.dilate if width > 0 else cv2.erode)(mask.view(np.uint8), kernel) > 0

    def _stripes(self, along: Array, count: float, duty: float) -> Mask:
        return (along * count + self.random.random()) % 1 < duty

    def _plain_wall(self) -> Array:
        tone = 1 + 0.05 * self._noise(4, 4) + self.random.uniform(0, 0.07) * self._noise(50, 50)
        if self._chance(0.5):  # boards or bricks
            joints = self._stripes(_Y, self.random.uniform(4, 22), self.random.uniform(0.08, 0.3))
            tone += joints * self.random.normal(-0.12, 0.16)
        wall = tone[..., None] * self._colour(0.12, 0.92, 0.25)
        return cv2.addWeighted(wall, 0.85, self.texture(), 0.15, 0) if self._chance(0.4) else wall

    def _outline(self) -> Mask:
        self.is_round = self._chance(0.05)
        if self.is_round:
            self.aspect = 1.0
            return np.hypot(_X - 0.5, _Y - 0.5) < 0.5
        rise = min(0.9, self.random.uniform(0.15, 0.8) / self.aspect) * self._chance(0.24)
        return _arched(0, 0, 1, 1, rise, self._chance(0.3))

    def _trim_colour(self) -> Array:
        kinds = [
            self._colour(0.6, 1.0, 0.04),
            self._colour(0.03, 0.25, 0.1),
            self._colour(0.15, 0.55, 0.4),
            self.wall_colour * self.random.uniform(0.75, 1.15),
        ]
        return kinds[self.random.choice(4, p=[0.52, 0.13, 0.15, 0.2])]

    def _surround(self) -> None:
        """Shutters, a casing and a sill."""
        self.frame_colour, random = self._trim_colour(), self.random
        casing = random.uniform(0.03, 0.18) * self._chance(0.55)
        if self._chance(0.14):
            slats = 1 - random.uniform(0, 0.4) * self._stripes(_Y, random.uniform(10, 25), 0.4)
            reach = casing + random.uniform(0.25, 0.5)
            self._paint(_box(-reach, 0, 1 + reach, 1), slats[..., None] * self._colour(0.05, 0.6, 0.4))
        if casing:
            self._paint(self._grown(self.opening, casing + 0.015), self.pixels * random.uniform(0.5, 1))
            colour = self.frame_colour if self._chance(0.6) else self._trim_colour()
            self._paint(self._grown(self.opening, casing), colour * random.uniform(0.85, 1.1))
        if self._chance(0.4):
            depth = 1 + random.uniform(0.03, 0.1)
            self._paint(_box(-0.1, 1, 1.1, depth + random.uniform(0, 0.08)), self.pixels * 0.5)
            self._paint(_box(-0.1, 1, 1.1, depth), self._trim_colour())

    def _bars(self, columns: NDArray, rows: NDArray, width: float) -> Mask:
        def near(along: Array, places: NDArray, squash: float) -> Mask:
            reach = max(0.5 * width * min(1, squash), 0.55 / _SPAN)
            return (np.abs(along[..., None] - places) < reach).any(axis=2)

        return near(_X[:1], columns, self.aspect) | near(_Y[:, :1], rows, 1 / self.aspect)

    def _look_alike(self) -> None:
        """A trellis, with the wall itself behind its bars and scrolls, or boxes that hang on the wall."""
        random = self.random
        if self._chance(0.35):
            for left, top, width, height in random.uniform((0, 0, 0.3, 0.1), (0.4, 0.8, 0.7, 0.5), (5, 4)):
                box = _box(left, top, left + width, top + height)
                self._paint(np.roll(box, random.integers(1, 7, 2), axis=(0, 1)), 0.5 * self.wall_colour)
                self._paint(box, self.wall_colour * random.uniform(0.8, 1.25))
            return
        columns, rows = (np.linspace(0, 1, count) for count in random.integers(2, 7, 2))
        bars = self._bars(columns, rows, random.uniform(0.02, 0.07)) | ~self._grown(self.opening, -0.03)
        scrolls = np.abs(self._noise(14, 14, cv2.INTER_CUBIC)) < random.uniform(-0.2, 0.4)
        scrolls &= np.abs(_X - 0.5) < random.uniform(0.15, 0.5)
        self._paint(self.opening & (bars | scrolls), self._colour(0.05, 0.9, 0.15))

    def _panes(self, sash: Mask) -> Mask:
        random = self.random
        count = max(1, round(random.uniform(0.6, 2.6 + 1.5 * self.is_shop) / self.aspect**0.6))
        edges = np.linspace(0, 1, count + 1)
        if self.is_round and self._chance(0.6):  # a flower in stone
            self.frame_colour = self.wall_colour * random.uniform(0.5, 1.05)
            petals = np.abs(np.cos(random.choice([3, 4, 5, 6]) * np.arctan2(_X - 0.5, _Y - 0.5) / 2))
            return sash & (np.hypot(_X - 0.5, _Y - 0.5) < 0.2 + random.uniform(0.12, 0.25) * petals**0.6)
        if self._chance(0.09):  # lancets in stone, under a round light
            self.frame_colour = self.wall_colour * random.uniform(0.6, 1.05)
            top, gap = random.uniform(0.2, 0.4) * (count > 1), random.uniform(0.1, 0.25) / count
            lancets = [
                _arched(left + gap, top, right - gap, 1, 0.12, True)
                for left, right in itertools.pairwise(edges)
            ]
            rose = np.hypot((_X - 0.5) / self.aspect**0.6, _Y - 0.6 * top) < 0.33 * top
            return sash & (np.any(lancets, axis=0) | rose)
        transom = random.choice([0.5, random.uniform(0.18, 0.38)], size=int(self._chance(0.7)))
        thick = random.uniform(0.03, 0.11) if self._chance(0.85) else random.uniform(0.11, 0.3)
        upright = self._bars(edges[1:-1], np.empty(0), thick)
        if transom.size and self._chance(0.3):
            upright = upright & (transom[0] < _Y)
        bars = upright | self._bars(np.empty(0), transom, thick * random.uniform(0.6, 1.2))
        if self._chance(0.1 if self.is_shop else 0.45):
            columns = count * random.integers(1, 4)
            rows = max(2, round(columns * self.aspect * random.uniform(0.6, 1.1)))
            thin = random.uniform(0.012, 0.04)
            bars = bars | self._bars(np.arange(columns) / columns, np.arange(rows) / min(rows, 10), thin)
        return self._grown(sash, -random.uniform(0.02, 0.14)) & ~bars

    def _behind_glass(self) -> Array:
        """A dark room, perhaps with curtains or a blind, under whatever the glass mirrors."""
        random = self.random
        seen = (1 + 0.2 * self._noise(4, 4))[..., None] * self._colour(0.01, 0.22, 0.12)
        if self.indoors:
            self.pixels *= random.uniform(0.45, 0.95)
            view = self.texture() * random.uniform(0.8, 1.6) + random.uniform(0, 0.8) ** 2
            slats = self._stripes(_Y, random.uniform(12, 32), 0.35) & (random.uniform(-2, 1.2) > _Y)
            return np.where(slats[..., None], self._colour(0.35, 0.85, 0.06), view.clip(0, 1))
        if self.is_shop:
            goods = self.texture() ** random.uniform(1, 2.5) * random.uniform(0.2, 0.9)
            return goods + self.texture() * random.uniform(0, 0.2)
        if self._chance(0.4):
            folds = 1 + random.uniform(0.04, 0.22) * self._noise(2, int(random.integers(20, 70)))
            parting = random.uniform(-0.2, 0.35) + random.uniform(0, 0.3) * self._chance(0.4) * (_Y - 0.5)
            drawn = (np.abs(_X - 0.5) > parting) & (random.choice([0, 0, 0, 0.5]) <= _Y)
            seen[drawn] = folds[drawn][:, None] * self._colour(0.15, 0.7, 0.08)
        if self._chance(0.08):  # an upright blind, in the blue of the sky
            slats = 1 - random.uniform(0.1, 0.4) * self._stripes(_X, random.uniform(8, 24), 0.3)
            seen = slats[..., None] * self._colour(0.3, 0.7, 0.06) * np.array([0.75, 0.95, 1.25], np.float32)
        elif self._chance(0.3):
            slats = self._stripes(_Y, random.uniform(10, 32), 0.4) * random.uniform(-0.15, 0.45)
            lowered = random.uniform(0.15, 1.4) > _Y
            seen[lowered] = (1 - slats.clip(0))[lowered][:, None] * self._colour(0.2, 0.8, 0.06)
        mirrored = random.uniform(0.3, 0.85) if self._chance(0.25) else random.uniform(0, 0.25)
        reflection = self.texture()
        if self._chance(0.5):  # the sky, perhaps behind a treetop
            above = self._noise(3, 3) + 0.4 * self._noise(14, 14) + 3 * _Y < random.uniform(0, 6)
            reflection[above] = self._colour(0.6, 1, 0.05) * (0.85, 0.97, 1.1)
        return cv2.addWeighted(seen, 1 - 0.6 * mirrored, reflection, mirrored, 0)

    def _glaze(self) -> None:
        random, sash = self.random, self.opening
        if self._chance(0.5):  # set back in the wall, and seen from below and from one side
            depth = random.integers(0, [7, 18])
            sash = sash & np.roll(sash, depth, axis=(0, 1))
            self._paint(self.opening, self.wall_colour * random.uniform(0.35, 1.1))
        self.glass = self._panes(sash)
        self._paint(sash, (1 + 0.04 * self._noise(12, 12))[..., None] * self.frame_colour)
        if self._chance(0.5):  # the joint between frame and sash
            inner = self._grown(sash, -random.uniform(0.02, 0.06))
            self._paint(inner & ~np.roll(inner, 1, axis=(0, 1)), self.frame_colour * random.uniform(0.4, 0.9))
        seen = self._behind_glass()
        beside_frame = ~np.roll(self.glass, random.integers(0, 4, 2), axis=(0, 1))
        seen[beside_frame] *= random.uniform(0.4, 1)
        self._paint(self.glass, seen)

    def _cover(self, where: Mask, colour: Array) -> None:
        self._paint(where, colour)
        self.glass = self.glass & ~where

    def _obstruct(self) -> None:
        random = self.random
        if self._chance(0.1):  # a railing
            top = random.uniform(0.55, 0.8)
            rails = self._stripes(_X, random.uniform(6, 14), 0.3) | (top + 0.03 > _Y)
            self._cover(rails & _box(-0.3, top, 1.3, 1.1), self._trim_colour() * random.choice([0.2, 1]))
        if self._chance(0.08):  # a pole or a trunk
            away = _X - random.uniform(0, 1) + random.normal(0, 0.15) * _Y
            self._cover(np.abs(away) < random.uniform(0.02, 0.12), self._colour(0.05, 0.7, 0.15))
        if self.indoors and self._chance(0.5):
            folds = (1 + 0.2 * self._noise(2, 50))[..., None] * self._colour(0.15, 0.75, 0.2)
            curtains = np.abs(np.abs(_X - 0.5) - 0.6) < random.uniform(0.1, 0.25)
            self._cover(curtains & (_Y > -0.1), cv2.addWeighted(folds, 0.8, self.texture(), 0.2, 0))
        if self.indoors and self._chance(0.5):  # furniture
            left, top, rise = random.uniform((-0.4, 0.5, 0.01), (0.8, 0.9, 0.2))
            piece = _arched(left, top, left + random.uniform(0.3, 0.9), 2, rise, False)
            self._cover(piece, 0.25 * self.texture() + self._colour(0.03, 0.6, 0.25))
        if self.is_shop and self._chance(0.5):  # a passer-by
            across = (_X - random.random()) / self.aspect
            figure = np.hypot(across / 0.1, (_Y - 0.9) / 0.42) < 1
            self._cover(figure | (np.hypot(across, _Y - 0.43) < 0.06), self._colour(0.05, 0.9, 0.3))
        if self._chance(0.07 if self.indoors else 0.22):
            leaves = self._noise(*[int(random.integers(25, 80))] * 2)
            slope = random.normal(0, 1.2) * (_X - 0.5) + random.normal(1.6, 1.2) * (_Y - 0.5)
            bush = slope + 0.25 * self._noise(6, 6) + random.uniform(0.05, 0.4) * leaves > 0.45
            green = self._colour(0.08, 0.45, 0.15) * (0.85, 1.05, 0.5)
            shades = np.exp(0.35 * leaves + 0.35 * self._noise(30, 30))[..., None]
            self._cover(bush, shades * green if self._chance(0.8) else self.texture())
            self.opening = self.opening & ~bush

    def _shade(self) -> None:
        """The shadow of eaves or of a tree dims walls and frames more than glass."""
        random = self.random
        if self._chance(0.35):
            edge = _Y + random.normal(0, 0.5) * _X + self._chance(0.3) * 0.5 * self._noise(9, 9)
            shadow = (edge < random.uniform(0, 0.7)) * np.where(self.glass, random.random(), 1)
            self.pixels *= (1 - random.uniform(0.25, 0.65) * shadow.astype(np.float32))[..., None]
