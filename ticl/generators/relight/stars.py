"""Stars, drawn at the output's own resolution so that they stay points."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_COUNT = 16_000


def scatter_stars(seed: int) -> NDArray:
    """A catalogue [3, stars] in 0..1: how far down and across each star is, and its rank in brightness."""
    return np.random.default_rng(seed).random((3, _COUNT))


@dataclass(frozen=True)
class Stars:
    rows: Tensor  # sorted
    columns: Tensor
    values: Tensor
    width: int

    @classmethod
    def draw(cls, height: int, width: int, catalogue: NDArray) -> "Stars":
        y, x, rank = catalogue[..., None, None]
        y, x = y * height, x * width
        radius = (height * width) ** 0.5 / 2300 * (0.7 + 0.8 * rank**120)
        sigma = np.maximum(radius, 0.5)
        offsets = np.arange(-int(2 * sigma.max()) - 1, int(2 * sigma.max()) + 2)
        rows, columns = np.broadcast_arrays(y.round() + offsets[:, None], x.round() + offsets)
        # A star smaller than a pixel dims instead of shrinking.
        peak = (0.04 + 0.1 * rank**2 + 0.3 * rank**12 + 0.7 * rank**90) * radius / sigma
        values = peak * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (2 * sigma**2))
        inside = (columns >= 0) & (columns < width) & (values > 0.002)
        order = rows[inside].argsort()
        parts = (torch.from_numpy(part[inside][order]) for part in (rows, columns, values))
        return cls(next(parts).long(), next(parts).long(), next(parts).float(), width)

    def strip(self, top: int, height: int) -> Tensor:
        """[height, width]."""
        first, last = torch.searchsorted(self.rows, torch.tensor([top, top + height])).tolist()
        where = (self.rows[first:last] - top, self.columns[first:last])
        return torch.zeros(height, self.width).index_put_(where, self.values[first:last], accumulate=True)
