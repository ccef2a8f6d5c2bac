"""The windows of far buildings: too small to be found one by one, they are the facade's dark grain."""

from collections.abc import Mapping

import cv2
import numpy as np

from ticl.generators.relight.filters import Array, blur, length_unit, luma, ramp, resize, tinted

_WARM, _COOL = np.array([[1.15, 0.8, 0.36], [0.72, 1.0, 1.0]], np.float32)


def _panes(brightness: Array, unit: float) -> Array:
    """Where a facade is darker than its surroundings, in a pattern that runs level or upright."""
    size = max(3, int(6 * unit) | 1)
    grain = cv2.morphologyEx(brightness, cv2.MORPH_BLACKHAT, np.ones((size, size), np.uint8))
    usual = np.sqrt(blur(grain**2, 6 * unit))
    across, down = (cv2.Scharr(brightness, -1, *axis) for axis in ((1, 0), (0, 1)))
    strength, angle = cv2.cartToPolar(across, down)
    regular = blur(strength * np.cos(4 * angle), 7 * unit) / (blur(strength, 7 * unit) + 0.02)
    return ramp(grain / (usual + 0.004), 0.5, 1.4) * ramp(regular, 0.0, 0.25)


def _floors(panes: Array, unit: float) -> Array:
    """The row of the middle of each pixel's band of windows, so that a window is never half lit."""
    bands, reach = cv2.blur(panes, (5, 1)), max(1, round(1.6 * unit))
    offsets = np.arange(-reach, reach + 1)
    nearby = cv2.merge([np.roll(bands, -offset, axis=0) for offset in offsets])
    return (np.arange(len(panes))[:, None] + offsets[nearby.argmax(axis=2)]).clip(0, len(panes) - 1)


def far_share(regions: Mapping[str, Array], sky: Array) -> Array:
    return ramp(regions["town"] - regions["plant"], 0.15, 0.5) * ramp(blur(sky, 1), 0.3, 0.05)


def tower_windows(image: Array, sky: Array, random: np.random.Generator) -> Array:
    """[H, W, 3]: the light that the ground would emit if all of it were far facades."""
    unit, (height, width) = length_unit(image), image.shape[:2]
    panes = _panes(luma(image), unit)
    floors = _floors(panes, unit)

    def along_floors(length: float) -> Array:
        stretches = (np.arange(width) / (length * unit) + random.random((height, 1))[floors, 0]).astype(int)
        return random.random((height, stretches.max() + 1), np.float32)[floors, stretches]

    def by_building() -> Array:
        return resize(
            random.random((int(height / (130 * unit)) + 2, int(width / (36 * unit)) + 2)), panes.shape
        )

    on = 0.55 * along_floors(5) + 0.45 * along_floors(26) > 0.69 - 0.26 * by_building()
    cool = ramp(by_building() + 0.5 * along_floors(26), 0.55, 1.15)
    on = on * ramp(blur(sky, 2), 0.1, 0.01)
    strength = panes * on * (0.35 + 0.95 * along_floors(5) ** 2)
    return tinted(strength * (1 - cool), _WARM) + tinted(strength * cool, _COOL)
