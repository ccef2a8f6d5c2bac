"""Stars, drawn at the output's own resolution so that they stay points."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from ticl.generators.relight.shading import Layers

_COUNT = 24_000
_WARMTH = (0.3, 0.0, -0.35)


def scatter_stars(seed: int) -> NDArray:
    """A catalogue [3, stars] in 0..1: how far down and across each star is, and its rank in brightness."""
    return np.random.default_rng(seed).random((3, _COUNT))


@dataclass(frozen=True)
class Stars:
    rows: Tensor  # sorted
    columns: Tensor
    values: Tensor  # [3, pixels]

    @classmethod
    def draw(cls, height: int, width: int, catalogue: NDArray, starlight: NDArray) -> "Stars":
        """`starlight` [h, w] covers the picture, and says how well stars show."""
        light = ndimage.map_coordinates(
            starlight, catalogue[:2] * np.array(starlight.shape)[:, None] - 0.5, order=1, mode="nearest"
        )
        y, x, rank, light = np.vstack([catalogue, light])[:, light > 0.01, None, None]
        y, x = y * height, x * width
        radius = (height * width) ** 0.5 / 2400 * (0.75 + 0.8 * rank**200)
        sigma = np.maximum(radius, 0.55)
        reach = int(np.ceil(2 * sigma.max(initial=0)))
        offsets = np.arange(-reach, reach + 1)
        # Few stars are bright. One smaller than a pixel dims instead of shrinking.
        peak = np.minimum(0.055 * (1.0001 - rank) ** -0.55, 1.1) * light * radius / sigma
        rows, columns = y.round() + offsets[:, None], x.round() + offsets
        values = peak * np.exp(-0.5 * ((rows - y) / sigma) ** 2) * np.exp(-0.5 * ((columns - x) / sigma) ** 2)
        star, down, across = np.nonzero((columns >= 0) & (columns < width) & (values > 0.004))
        order = rows[star, down, 0].argsort(kind="stable")
        star, down, across = star[order], down[order], across[order]
        warmth = (rank[star, 0, 0] * _COUNT) % 1 - 0.6  # the rank's last digits are as good as another throw
        colours = values[star, down, across] * (1 + np.outer(_WARMTH, warmth))
        parts = map(torch.from_numpy, (rows[star, down, 0], columns[star, 0, across], colours))
        return cls(next(parts).long(), next(parts).long(), next(parts).float())

    def shine(self, strip: Tensor, top: int, layers: Layers) -> None:
        """Adds the stars to `strip` [1, 3, h, W] where `layers` has open sky."""
        first, last = torch.searchsorted(self.rows, torch.tensor([top, top + strip.shape[2]])).tolist()
        rows, columns, values = (
            part[..., first:last].to(strip.device) for part in (self.rows, self.columns, self.values)
        )
        sky, cloud, shade = (
            part[0, 0, rows - top, columns] for part in (layers.sky, layers.cloud, layers.shade)
        )
        open_sky = (sky**4 - 4 * cloud - 3 * (1 - shade).clamp(min=0)).clamp(min=0)
        strip[0].permute(1, 2, 0).index_put_((rows - top, columns), (values * open_sky).T, accumulate=True)


def moved_stars(catalogue: NDArray, by: NDArray) -> NDArray:
    """`by` is how far down and across, as shares of the picture."""
    return np.vstack([(catalogue[:2] + by[:, None]) % 1, catalogue[2:]])
