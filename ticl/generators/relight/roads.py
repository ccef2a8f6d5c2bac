"""The view from a car. Unlike a photographer on a tripod, its camera sees little but the lit road."""

import numpy as np

from ticl.generators.relight.filters import Array, blur, length_unit, ramp, tinted
from ticl.generators.relight.town import Regions

_BEAM_COLOUR = np.array([0.66, 0.62, 0.53], np.float32)


def in_traffic(regions: Regions, sky: Array, vehicles: Array) -> float:
    """1 if the road and its vehicles fill the way ahead."""
    height, width = sky.shape
    ahead = np.s_[3 * height // 5 :, width // 4 : 3 * width // 4]
    road, cars = regions["street"][ahead], np.maximum(vehicles, regions["thing"])[ahead]  # its own bonnet too
    filled = ramp((road + cars).clip(0, 1).mean(), 0.6, 0.85) * ramp(road.mean(), 0.03, 0.15)
    return float(filled * ramp(vehicles.mean(), 0.0005, 0.003))


def roadside(regions: Regions, driving: float) -> Array:
    """Gain on lamplight: street lamps point down, so what stands beside the road is dim."""
    low = blur(regions["street"] + regions["thing"], 25 * length_unit(regions["street"]))
    return 1 - driving * (0.15 + 0.35 * ramp(low, 0.8, 0.1))


def headlight_beam(regions: Regions, vehicles: Array, driving: float) -> Array:
    """[H, W, 3]: the gain from the car's own headlights."""
    road = ramp(regions["street"], 0.2, 0.7) * (1 - vehicles)
    height, width = road.shape
    (rows,) = (road[:, width // 3 : 2 * width // 3].mean(axis=1) > 0.25).nonzero()
    if not (driving and rows.size > 2):
        return tinted(0 * road, _BEAM_COLOUR)
    nearness = ((np.arange(height, dtype=np.float32)[:, None] - rows[0]) / (rows[-1] - rows[0])).clip(0)
    across = np.linspace(-1, 1, width, dtype=np.float32) / (0.12 + 0.6 * nearness)
    beam = np.exp(-np.square(across)) * ramp(nearness, -0.1, 0.6) * ramp(nearness, 1.7, 0.6)
    return tinted(driving * beam * (1 - 0.5 * vehicles), _BEAM_COLOUR)
