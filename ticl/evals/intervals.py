"""95% intervals of scores, and of differences between two methods on the same pictures, by the jackknife."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

_MOST_PARTS = 10  # each costs one more FID


@dataclass(frozen=True)
class Score:
    value: float
    partial: NDArray  # the same score with each part of the pictures left out in turn

    @property
    def ci95(self) -> float | None:
        """Half of the interval's width. For a mean, it is exactly Student's."""
        if (freedom := len(self.partial) - 1) < 1:
            return None
        return float(stats.t.ppf(0.975, freedom) * np.sqrt(freedom * self.partial.var()))

    def __sub__(self, other: "Score") -> "Score":
        """Paired, since both left out the same pictures."""
        return Score(self.value - other.value, self.partial - other.partial)


def mean_score(values: NDArray) -> Score:
    return Score(float(values.mean()), (values.sum() - values) / max(1, len(values) - 1))


def set_score(measure: Callable[[NDArray], float], count: int) -> Score:
    """For a score of a whole set. `measure` takes a mask that chooses at least two of `count` pictures."""
    parts = min(count, _MOST_PARTS) if count > 2 else 0
    partial = [measure(np.arange(count) % parts != part) for part in range(parts)]
    return Score(measure(np.ones(count, bool)), np.array(partial))
