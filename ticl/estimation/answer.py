"""From a distribution over the day to the one time that every command reports. Loads no torch."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ticl.clock import class_of, expected_gap

_PLAUSIBLE = 0.4  # of the likeliest class's probability


def answer(probabilities: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The time to report for distributions [..., C], and its expected error in minutes.

    It is the circular median, held to plausible classes: between a likely dawn and an equally likely dusk
    the plain median falls in the night.
    """
    weights, candidates = np.asarray(probabilities), np.arange(288) / 12
    plausible = weights >= _PLAUSIBLE * weights.max(axis=-1, keepdims=True)
    gaps = expected_gap(weights, candidates)
    gaps[~plausible[..., class_of(candidates, weights.shape[-1])]] = np.inf
    return candidates[gaps.argmin(axis=-1)], 60 * gaps.min(axis=-1)
