"""The one or two stretches of the day in which a picture was probably taken."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ticl.clock import format_clock
from ticl.estimation.day import STEPS

COVERAGE = 0.8  # the probability that the candidates hold together
_WORTH_NAMING = 0.05


@dataclass(frozen=True)
class Candidate:
    hours: float  # the median of the range
    start: float
    end: float  # before `start` if the range runs over midnight
    probability: float  # of the range

    @property
    def time(self) -> str:
        """HH:MM."""
        return format_clock(self.hours)

    def holds(self, hours: float) -> bool:
        return (hours - self.start) % 24 <= ((self.end - self.start) % 24 or 24)


def find_candidates(weights: NDArray, rising: NDArray, low_sun: bool) -> tuple[Candidate, ...]:
    """From the weight of each of `STEPS` and whether the sun rises then. The likelier comes first.

    The likeliest steps are split into those before and after noon. By day or night the halves may meet, and
    are then one candidate. Under a low sun they never are, as the time between them has another light.
    """
    ranked = np.sort(weights)[::-1]
    likely = weights >= ranked[np.searchsorted(ranked.cumsum(), COVERAGE)]
    halves_meet = (likely & np.roll(likely, 1) & (rising != np.roll(rising, 1))).any()
    parts = [likely] if halves_meet and not low_sun else [likely & rising, likely & ~rising]
    candidates = [_around(part, weights) for part in parts if weights[part].sum() >= _WORTH_NAMING]
    return tuple(sorted(candidates, key=lambda one: -one.probability))


def _around(chosen: NDArray, weights: NDArray) -> Candidate:
    """The shortest range that holds the chosen steps."""
    count, steps = len(STEPS), np.flatnonzero(chosen)
    gaps = np.diff(steps, prepend=steps[-1] - count)
    inside = (steps[gaps.argmax()] + np.arange(count - gaps.max() + 1)) % count
    total = weights[inside].cumsum()
    edges = inside[0], inside[np.searchsorted(total, total[-1] / 2)], (inside[-1] + 1) % count
    start, median, end = (float(step * 24 / count) for step in edges)
    return Candidate(median, start, end, float(total[-1]))
