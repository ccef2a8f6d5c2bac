"""Splitting a data set so that no camera, trip or day is on both sides."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ticl.clock import class_of
from ticl.errors import TiclError
from ticl.features.datasets import Sample

_DRAWS = 200
_SIZE_SLACK = 0.05  # a test set this near to the wanted size is as good as an exact one


@dataclass(frozen=True)
class Split:
    train: list[Sample]
    test: list[Sample]
    by: str  # group, date or photo


def split(
    samples: Sequence[Sample],
    test_share: float = 0.1,
    seed: int = 0,
    fixed: Mapping[Path, bool] | None = None,
) -> Split:
    """The test set has the wanted size, and then the whole set's hours, as closely as the groups allow.

    `fixed` holds files in the test set (True) or out of it, and the rest of their groups with them.
    """
    if not 0 < test_share < 1:
        raise TiclError("the test share must be between 0 and 1")
    if len(samples) < 2:
        raise TiclError(f"a split needs at least 2 usable photos, and there are {len(samples)}")
    hours = class_of([sample.hours for sample in samples])
    by, groups = _grouping(samples)
    held = {at: fixed[sample.file] for at, sample in enumerate(samples) if fixed and sample.file in fixed}
    free = ~np.isin(groups, groups[list(held)])
    in_test = np.isin(groups, groups[[at for at in held if held[at]]])
    in_test[list(held)] = list(held.values())
    if free.any():
        choose = _by_photo if by == "photo" else functools.partial(_by_group, groups=groups)
        in_test = choose(hours, in_test, free, test_share, np.random.default_rng(seed))
    if in_test.all() or not in_test.any():
        raise TiclError("the rows placed by hand, with their groups, leave one side of the split empty")
    train, test = ([samples[at] for at in np.flatnonzero(side).tolist()] for side in (~in_test, in_test))
    return Split(train=train, test=test, by=by)


def _grouping(samples: Sequence[Sample]) -> tuple[str, NDArray]:
    """Photos of one single group are kept apart by day. Those without a group stand alone."""
    named = {sample.group_key for sample in samples}
    by = "group" if len(named) > 1 else "photo"
    if len(named) == 1 and None not in named and len({sample.date for sample in samples}) > 1:
        by = "date"
    numbers: dict[object, int] = {}
    keys = ((sample.date if by == "date" else sample.group_key) or sample.file for sample in samples)
    return by, np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _by_photo(
    hours: NDArray, in_test: NDArray, free: NDArray, share: float, random: np.random.Generator
) -> NDArray:
    """Evenly spaced picks along the free photos sorted by hour, and shuffled within each."""
    order = np.lexsort((random.random(len(hours)), hours))
    order = order[free[order]]
    size = np.clip(round(share * len(hours)), 1, len(hours) - 1)
    count = np.clip(size - in_test.sum(), 0, len(order))
    picks = order[((np.arange(count) + 0.5) * len(order) / max(count, 1)).astype(int)]
    return in_test | np.isin(np.arange(len(hours)), picks)


def _by_group(
    hours: NDArray,
    in_test: NDArray,
    free: NDArray,
    share: float,
    random: np.random.Generator,
    groups: NDArray,
) -> NDArray:
    """The best of many random draws of whole groups."""
    sizes, free_groups = np.bincount(groups), np.unique(groups[free])
    wanted = share * np.bincount(hours, minlength=24)

    def draw() -> NDArray:
        order = random.permutation(free_groups)
        totals = np.append(in_test.sum(), sizes[order]).cumsum()
        misses = np.where((totals > 0) & (totals < len(hours)), np.abs(totals - wanted.sum()), np.inf)
        return in_test | np.isin(groups, order[: misses.argmin()], kind="table")

    def faults(drawn: NDArray) -> tuple[float, float]:
        # Size comes first: by hours alone, a tiny test set would always be the best match to a small set.
        size_error = max(abs(drawn.sum() - wanted.sum()), _SIZE_SLACK * wanted.sum(), 0.5)
        return round(size_error, 6), np.abs(np.bincount(hours[drawn], minlength=24) - wanted).sum()

    return min((draw() for _ in range(_DRAWS)), key=faults)
