"""The sun's path through one day, which turns a head's reading of the light into clock times."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ticl.clock import class_centres
from ticl.sun import ORDINARY_DAY, Light

STEPS = class_centres(288)  # of five minutes


@dataclass(frozen=True)
class Day:
    lights: tuple[Light, ...]  # at each of `STEPS`
    assumption: str  # which day it is, in words

    @classmethod
    def of(cls, light_at: Callable[[float], tuple[Light, str]]) -> "Day":
        """From a function of the clock time that answers like `Target.resolve`."""
        return cls(tuple(light_at(hours)[0] for hours in STEPS), light_at(12)[1])

    @property
    def is_ordinary(self) -> bool:
        return self.assumption == ORDINARY_DAY

    @property
    def elevations(self) -> NDArray[np.float64]:
        return np.array([light.elevation for light in self.lights])

    @property
    def rising(self) -> NDArray[np.bool_]:
        return np.array([light.rising for light in self.lights])

    def weigh(self, probabilities: NDArray) -> NDArray[np.float64]:
        """A distribution over `STEPS` of this day, from one over equal parts of the ordinary day.

        Each moment is as likely as the moment of the ordinary day that has the same light.
        """
        same_light = STEPS if self.is_ordinary else [light.hours for light in self.lights]
        weights = np.interp(same_light, class_centres(len(probabilities)), probabilities, period=24)
        weights += 1e-12  # a day may have none of the likely light
        return weights / weights.sum()


@functools.cache
def ordinary_day() -> Day:
    return Day.of(lambda hours: (Light.at(hours), ORDINARY_DAY))
