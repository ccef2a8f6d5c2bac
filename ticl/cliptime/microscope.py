"""Draws a colony as a stained slide under a bright-field microscope."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ticl.cliptime.growth import FIELD, Colony

_SUBPIXEL = 4  # bits; OpenCV draws in fixed point
_COTTON_BLUE = np.array([1.35, 0.95, 0.4])  # absorbance of red, green and blue


class Microscope:
    """The lamp, stain, focus and dust of one run. None of them changes with time or stage."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        y, x = np.mgrid[:FIELD, :FIELD] / FIELD - rng.uniform(0.4, 0.6, (2, 1, 1))
        falloff = 1 - rng.uniform(0.1, 0.3) * (x**2 + y**2)
        self.lamp = (falloff[..., None] * rng.uniform(228, 240) * rng.uniform(0.97, 1.03, 3)).astype("f4")
        self.stain = (_COTTON_BLUE * rng.uniform(0.9, 1.1, 3)).astype("f4")
        self.focus = rng.uniform(0.6, 0.9)
        self.granules = 1 + 0.9 * _blur(rng.standard_normal((FIELD, FIELD), "f4"), 1.2)
        self.dust = _blur((rng.random((FIELD, FIELD)) < 1e-4).astype("f4"), 2.5) * 5

    def photograph(self, colony: Colony, hours: float) -> NDArray[np.uint8]:
        strands = colony.strands[colony.strands["born"] <= hours]
        # Side branches are finer, and lie a little out of the focal plane.
        density = sum(
            _blur(_tubes(strands[strands["order"].clip(max=2) == order], width), self.focus + 0.3 * order)
            for order, width in enumerate((4, 2, 1))
        )
        spores, cover = _spores(colony, hours)
        density = (density * (1 - cover) + _blur(spores, self.focus)) * self.granules + self.dust
        halo = (_blur(density, 3) - density).clip(0) * 0.5
        light = self.lamp * np.exp(halo[..., None] - (density + 0.06)[..., None] * self.stain)
        light += 2 * self.rng.standard_normal((FIELD, FIELD, 1), "f4")
        return light.clip(0, 255).astype(np.uint8)


def _tubes(strands: NDArray, width: int) -> NDArray:
    """Optical density of hyphae: dark walls, paler cytoplasm, and a septum now and then."""
    canvas = np.zeros((FIELD, FIELD), np.uint8)
    lines = _fixed(np.stack([strands["start"], strands["end"]], axis=1))
    walled = strands[strands["end"][:, 0] % 1 < 0.08]  # by position, so that septa stay put between frames
    across = np.column_stack([-np.sin(walled["heading"]), np.cos(walled["heading"])]) * width / 2
    septa = _fixed(np.stack([walled["end"] - across, walled["end"] + across], axis=1))
    for pieces, shade, thickness in ((lines, 230, width), (lines, 110, max(1, width - 2)), (septa, 255, 1)):
        cv2.polylines(canvas, list(pieces), False, shade, thickness, cv2.LINE_AA, _SUBPIXEL)
    return canvas / np.float32(255)


def _spores(colony: Colony, hours: float) -> tuple[NDArray, NDArray]:
    """Optical density, and the share of each pixel covered. Dry spores are small, oval and dense."""
    canvas = np.zeros((FIELD, FIELD), np.uint8)
    swollen = min(1.0, hours / colony.wakes)
    for x, y, radius, tilt in colony.spores:
        axes = radius * (1 + 0.6 * swollen) * np.array([1.3 - 0.2 * swollen, 0.9])
        for size, shade in ((axes, 255), (axes - 2.5, 190 - 70 * swollen), (axes * 0.35, 130 - 70 * swollen)):
            centre, half = _fixed(np.array([x, y])).tolist(), _fixed(size).tolist()
            cv2.ellipse(canvas, centre, half, tilt, 0, 360, shade, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL)
    return canvas / np.float32(170), (canvas / np.float32(60)).clip(max=1)


def _fixed(points: NDArray) -> NDArray[np.int32]:
    return (points * 2**_SUBPIXEL).round().astype(np.int32)


def _blur(image: NDArray, sigma: float) -> NDArray:
    return cv2.GaussianBlur(image, (0, 0), sigma)
