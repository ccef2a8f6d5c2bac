"""Random choices that are tied to what a photo shows, so that a burst or a crop of it makes the same ones."""

from dataclasses import dataclass

import cv2
import numpy as np

from ticl.generators.relight.filters import Array, length_unit, luma, ramp

_WAVELENGTH = 55  # in pixels of a 0.7-megapixel picture


def find_landmark(image: Array) -> Array:
    """The x and y of the strongest spot away from the edges, as shares of the width and height."""
    grey = cv2.GaussianBlur(luma(image), (0, 0), 10 * length_unit(image))
    xx, yy, xy = (cv2.Sobel(grey, -1, *orders) for orders in ((2, 0), (0, 2), (1, 1)))
    y, x = (ramp(np.abs(np.linspace(-1, 1, side)), 0.92, 0.8) for side in grey.shape)
    strength = xx * yy - xy**2
    row, column = np.unravel_index(np.argmax(strength * y[:, None] * x), grey.shape)
    around = cv2.getRectSubPix(strength, (3, 3), (float(column), float(row)))

    def peak(before: float, at: float, after: float) -> float:
        return float(np.clip((after - before) / (2 * (2 * at - before - after) + 1e-20), -0.5, 0.5))

    return (np.array([column + peak(*around[1]), row + peak(*around[:, 1])]) + 0.5) / grey.shape[::-1]


@dataclass(frozen=True)
class Dice:
    seed: int
    landmark: Array

    def throw(self, places: Array, picture: Array, count: int) -> Array:
        """[N, count] in 0..1 at `places` [N, 2], which are x and y in `picture`. They change smoothly."""
        random = np.random.default_rng(self.seed)
        away = (places - self.landmark * picture.shape[1::-1]) / (_WAVELENGTH * length_unit(picture))
        angles = random.uniform(0, 2 * np.pi, (3, count))
        straight, *bends = (away @ np.stack([np.cos(one), np.sin(one)]) + one for one in angles)
        # The bends keep a facade's regular grid from showing the waves.
        phase = straight + 0.3 * (np.sin(2.3 * bends[0]) + np.sin(1.4 * bends[1]))
        return np.abs(2 * (phase % 1) - 1)
