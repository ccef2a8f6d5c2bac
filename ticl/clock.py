"""Time of day as float hours in [0, 24), and its arithmetic on the circle."""

import re

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ticl.errors import TiclError

YEARS = range(1800, 2200)  # others are placeholders, such as 0001 and 9999

_CLOCK = re.compile(
    r"(?P<hour>\d{1,2})(?:\s*[:.h]?\s*(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?)?"
    r"\s*(?:h|(?P<half>[ap])\.?\s?m\.?)?"
)


def parse_clock(text: str) -> float:
    """Read 22:00, 22.00, 22h, 22h30, 2200, 10pm, 10:30 PM, 24:00 or 11:00:00."""
    if match := _CLOCK.fullmatch(text.strip().lower()):
        hour, minute, second = (float(match[part] or 0) for part in ("hour", "minute", "second"))
        valid = minute < 60 and second < 60
        if match["half"]:
            valid &= 1 <= hour <= 12
            hour = hour % 12 + 12 * (match["half"] == "p")
        hours = hour + minute / 60 + second / 3600
        if valid and hours <= 24:
            return hours % 24
    raise TiclError(f"{text!r} is not a time of day; write it like 22:00 or 10pm")


def format_clock(hours: float) -> str:
    hour, minute = divmod(round(hours * 60) % 1440, 60)
    return f"{hour:02d}:{minute:02d}"


def circular_gap(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Hours between two times the short way round, 0 to 12."""
    return np.abs((np.subtract(first, second, dtype=np.float64) + 12) % 24 - 12)


def class_centres(classes: int = 24) -> NDArray[np.float64]:
    """Class k of 24 covers k:00 to k:59, so it stands for k:30."""
    return (np.arange(classes, dtype=np.float64) + 0.5) * 24 / classes


def class_of(hours: ArrayLike, classes: int = 24) -> NDArray[np.int64]:
    # The nudge keeps 00:10, which is 0.1666…, in class 1 of 144.
    return np.floor(np.asarray(hours) * classes / 24 + 1e-9).astype(np.int64) % classes


def expected_gap(probabilities: ArrayLike, hours: ArrayLike) -> NDArray[np.float64]:
    """Mean error of answering each of `hours` [N], for distributions [..., C] even within each class."""
    weights = np.asarray(probabilities, dtype=np.float64)
    classes, samples = weights.shape[-1], 12
    gaps = circular_gap(class_centres(classes * samples)[:, None], hours)
    return weights @ gaps.reshape(classes, samples, -1).mean(axis=1)


def circular_median(probabilities: ArrayLike) -> NDArray[np.float64]:
    """The time, to five minutes, with the least expected error under distributions [..., C]."""
    candidates = np.arange(288) / 12
    return candidates[expected_gap(probabilities, candidates).argmin(axis=-1)]
