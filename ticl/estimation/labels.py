"""What a head's classes mean: parts of the day, months, or hours within months or seasons."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ticl.clock import class_of, format_clock
from ticl.features.datasets import Dataset, Sample
from ticl.sun import season_index
from ticl.tables.cells import MONTHS

_SEASONS = ("winter", "spring", "summer", "autumn")
_PERIODS = {"hour": ("",), "month": MONTHS, "month-hour": MONTHS, "season-hour": _SEASONS}


@dataclass(frozen=True)
class Labels:
    """Class number = period of the year × `parts` + part of the day."""

    kind: str
    parts: int  # of the day

    @classmethod
    def of_head(cls, kind: str, classes: int) -> "Labels":
        return cls(kind, classes // len(_PERIODS[kind]))

    @property
    def periods(self) -> tuple[str, ...]:
        return _PERIODS[self.kind]

    @property
    def names(self) -> list[str]:
        starts = [format_clock(24 * part / self.parts) for part in range(self.parts)]
        if self.kind == "month":
            return list(self.periods)
        return [f"{period} {start}".strip() for period in self.periods for start in starts]

    def usable(self, dataset: Dataset) -> Dataset:
        """Without the photos whose class is unknown, which are named among its problems."""
        if self.kind == "hour":
            return dataset
        kept, problems = [], []
        for position, sample in enumerate(dataset.samples):
            if not sample.date:
                problems.append(f"{sample.file} has no date, which a {self.kind} head needs")
            elif self.kind == "season-hour" and not sample.place:
                problems.append(f"{sample.file} has no coordinates, so its season is unknown")
            else:
                kept.append(position)
        return dataset.keep(kept, problems)

    def targets(self, dataset: Dataset) -> NDArray[np.int64]:
        periods = np.array([self._period(sample) for sample in dataset.samples])
        return periods * self.parts + class_of(dataset.hours, self.parts)

    def by_period(self, probabilities: NDArray) -> NDArray:
        """[N, C] as [N, periods, parts]: sum over one axis for the other's distribution."""
        return probabilities.reshape(len(probabilities), len(self.periods), self.parts)

    def _period(self, sample: Sample) -> int:
        if self.kind == "hour" or not sample.date:
            return 0
        if self.kind != "season-hour":
            return sample.date.month - 1
        return season_index(sample.date.month, sample.place.latitude if sample.place else 0)
