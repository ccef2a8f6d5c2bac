"""How good estimates of the time are. Loads no torch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ticl.clock import circular_gap

TOP_K = (1, 3, 5)


@dataclass(frozen=True)
class TimeScores:
    """Errors are mean circular minutes and the rest are shares. None: the estimator cannot give it."""

    error: float | None = None  # of the time that the estimator reports
    median_error: float | None = None  # of the plain circular median of its distribution
    argmax_error: float | None = None  # of the likeliest class's centre, as in the TICL paper
    within_hour: float | None = None
    top1: float | None = None
    top3: float | None = None
    top5: float | None = None
    month_top1: float | None = None  # or season, of heads that tell it
    calibration_error: float | None = None
    spread: float | None = None  # the error that the estimator expects of itself


def circular_error(predicted: ArrayLike, true: ArrayLike) -> float:
    """Mean minutes, the short way round the clock. Chance is 360."""
    return 60 * float(circular_gap(predicted, true).mean())


def within_hour(predicted: ArrayLike, true: ArrayLike) -> float:
    return float((circular_gap(predicted, true) <= 1 + 1e-9).mean())


def top_k(probabilities: NDArray, targets: NDArray, k: int) -> float:
    """Tied classes share their places, so a flat guess scores k / C."""
    own = np.take_along_axis(probabilities, targets[:, None], axis=1)
    ahead, tied = (probabilities > own).sum(axis=1), (probabilities == own).sum(axis=1)
    return float(np.clip((k - ahead) / tied, 0, 1).mean())


def reliability(confidence: NDArray, correct: NDArray, bins: int = 10) -> tuple[NDArray, NDArray, NDArray]:
    """Mean confidence, accuracy and share of the samples in each occupied bin of confidence."""
    index = np.minimum((confidence * bins).astype(int), bins - 1)
    counts = np.bincount(index)
    used = counts > 0
    claimed, achieved = (np.bincount(index, values)[used] / counts[used] for values in (confidence, correct))
    return claimed, achieved, counts[used] / len(index)


def calibration_error(confidence: NDArray, correct: NDArray, bins: int = 10) -> float:
    """Expected calibration error (Guo et al. 2017)."""
    claimed, achieved, shares = reliability(confidence, correct, bins)
    return float(np.abs(claimed - achieved) @ shares)


def confusion(true: NDArray, predicted: NDArray, classes: int) -> NDArray[np.int64]:
    """Counts, with a row for each true class."""
    return np.bincount(true * classes + predicted, minlength=classes**2).reshape(classes, classes)


def best_constant(hours: NDArray) -> float:
    """The one answer, to five minutes, with the least error on all of `hours`."""
    return min((step / 12 for step in range(288)), key=lambda answer: circular_error(answer, hours))
