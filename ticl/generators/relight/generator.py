"""The relight generator: small renders for the optimiser, and a painter for the full-size photo."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.generators.base import Painter
from ticl.generators.relight.look import LIMITS, Look, adjust
from ticl.generators.relight.scene import Fields, Scene
from ticl.generators.relight.shading import Layers, compose, light, separate
from ticl.generators.relight.stars import Stars

_RENDER_SIDE = 224  # CLIP squashes to this, so photos of any shape share a batch

Bundle = TypeVar("Bundle", bound=Any)


def each(function: Callable[..., Tensor], *bundles: Bundle) -> Bundle:
    """Apply `function` to matching fields of dataclasses of tensors."""
    names = [field.name for field in dataclasses.fields(bundles[0])]
    return type(bundles[0])(*(function(*(getattr(bundle, name) for bundle in bundles)) for name in names))


def _is_map(values: Tensor) -> bool:
    return values.shape[2:] != (1, 1)


@dataclass(frozen=True)
class Relight:
    layers: Layers
    fields: Fields
    look: Look
    start: Tensor

    @classmethod
    def bind(cls, scenes: Sequence[Scene], looks: Sequence[Look], device: torch.device) -> "Relight":
        def stack(*parts: Tensor) -> Tensor:
            small = [F.adaptive_avg_pool2d(part, _RENDER_SIDE) if _is_map(part) else part for part in parts]
            return torch.cat(small).to(device)

        return cls(
            each(stack, *(separate(scene.image, scene.cut) for scene in scenes)),
            each(stack, *(scene.fields for scene in scenes)),
            each(stack, *looks),
            torch.zeros(len(scenes), len(LIMITS), device=device),
        )

    def render(self, parameters: Tensor) -> Tensor:
        return compose(self.layers, light(adjust(self.look, parameters), self.fields))


def _enlarge_rows(values: Tensor, top: int, count: int, size: tuple[int, int]) -> Tensor:
    """Rows `top` to `top + count` of a map, as if all of it were resized to `size` bilinearly."""
    if not _is_map(values):
        return values
    if values.shape[2:] == size:
        return values[:, :, top : top + count]
    last = values.shape[2] - 1
    position = (
        (torch.arange(top, top + count, dtype=torch.float64) + 0.5) * (last + 1) / size[0] - 0.5
    ).clamp(0, last)
    lower = position.long()
    first = int(lower[0])
    band = values[:, :, first : int(lower[-1]) + 2]
    band = F.interpolate(band, (band.shape[2], size[1]), mode="bilinear")
    above, below = ((index - first).to(values.device) for index in (lower, (lower + 1).clamp(max=last)))
    return band.index_select(2, above).lerp_(
        band.index_select(2, below), (position - lower).float().to(values)[:, None]
    )


def painter(scene: Scene, look: Look, parameters: Tensor, size: tuple[int, int], seed: int) -> Painter:
    """`parameters` is one row of θ, [1, len(LIMITS)], on the device to paint on."""
    device = parameters.device
    cut, fields, on_device = (
        each(lambda part: part.to(device), bundle) for bundle in (scene.cut, scene.fields, look)
    )
    lighting = light(adjust(on_device, parameters), fields)
    starlight = scene.starry * float(look.stars * look.windows)
    stars = Stars.scatter(*size, seed) if starlight > 0.01 else None

    def paint(rows: Tensor, top: int) -> Tensor:
        def here(values: Tensor) -> Tensor:
            return _enlarge_rows(values, top, rows.shape[2], size)

        layers = separate(rows, each(here, cut))
        relit = compose(layers, each(here, lighting))
        if stars:
            open_sky = (layers.sky**4 - 4 * layers.cloud - 6 * layers.gloom).clamp_(min=0)
            relit += stars.strip(top, rows.shape[2]).to(device) * open_sky * starlight
        return relit

    return paint
