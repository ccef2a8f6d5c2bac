"""Splitting a data set so that no camera, trip or day is on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ticl.clock import class_of
from ticl.errors import TiclError
from ticl.features.datasets import Sample

_TRIALS = 200


@dataclass(frozen=True)
class Split:
    train: list[Sample]
    test: list[Sample]
    by: str  # group, date or photo


def split(samples: Sequence[Sample], test_share: float = 0.1, seed: int = 0) -> Split:
    """The test set's hours follow the whole set's as closely as the groups allow."""
    if not 0 < test_share < 1:
        raise TiclError("the test share must be between 0 and 1")
    if len(samples) < 2:
        raise TiclError(f"a split needs at least 2 usable photos, and there are {len(samples)}")
    random = np.random.default_rng(seed)
    hours = class_of([sample.hours for sample in samples])
    by, groups = _grouping(samples)
    in_test = (
        _by_photo(hours, test_share, random)
        if by == "photo"
        else _by_group(hours, groups, test_share, random)
    )
    train, test = ([samples[at] for at in np.flatnonzero(side).tolist()] for side in (~in_test, in_test))
    return Split(train, test, by)


def _grouping(samples: Sequence[Sample]) -> tuple[str, NDArray]:
    """Photos of one single group are kept apart by day. Those without a group stand alone."""
    named = {sample.group_key for sample in samples}
    by = "group" if len(named) > 1 else "photo"
    if len(named) == 1 and None not in named and len({sample.date for sample in samples}) > 1:
        by = "date"
    numbers: dict[object, int] = {}
    keys = ((sample.date if by == "date" else sample.group_key) or sample.file for sample in samples)
    return by, np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _by_photo(hours: NDArray, share: float, random: np.random.Generator) -> NDArray:
    """Evenly spaced picks along the photos sorted by hour, and shuffled within each."""
    order = np.lexsort((random.random(len(hours)), hours))
    count = min(max(1, round(share * len(hours))), len(hours) - 1)
    in_test = np.zeros(len(hours), bool)
    in_test[order[((np.arange(count) + 0.5) * len(hours) / count).astype(int)]] = True
    return in_test


def _by_group(hours: NDArray, groups: NDArray, share: float, random: np.random.Generator) -> NDArray:
    sizes, wanted = np.bincount(groups), share * np.bincount(hours, minlength=24)

    def draw() -> NDArray:
        order = random.permutation(len(sizes))
        last = np.abs(sizes[order].cumsum()[:-1] - wanted.sum()).argmin()
        return np.isin(groups, order[: last + 1], kind="table")

    draws = (draw() for _ in range(_TRIALS))
    return min(draws, key=lambda in_test: np.abs(np.bincount(hours[in_test], minlength=24) - wanted).sum())
