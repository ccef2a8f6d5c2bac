"""The relight generator: small renders for the optimiser, and a painter for the full-size photo."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.generators.base import Painter
from ticl.generators.relight.grain import grain
from ticl.generators.relight.look import LIMITS, Look, adjust
from ticl.generators.relight.scene import Fields, Scene
from ticl.generators.relight.shading import Layers, compose, light, separate
from ticl.generators.relight.stars import Stars
from ticl.generators.strips import enlarge_rows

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


def painter(scene: Scene, look: Look, parameters: Tensor, size: tuple[int, int], seed: int) -> Painter:
    """`parameters` is one row of θ, [1, len(LIMITS)], on the device to paint on."""
    device = parameters.device
    move = functools.partial(Tensor.to, device=device)
    cut = each(move, scene.cut)
    lighting = light(adjust(each(move, look), parameters), each(move, scene.fields))
    nightfall = scene.embellish * float(look.added_lamps * look.amount)
    starlight = nightfall * scene.starry * float(look.stars)
    stars = Stars.scatter(*size, seed) if starlight > 0.01 else None

    def paint(rows: Tensor, top: int) -> Tensor:
        def here(values: Tensor) -> Tensor:
            return enlarge_rows(values, top, rows.shape[2], size) if _is_map(values) else values

        layers = separate(rows, each(here, cut))
        relit = compose(layers, each(here, lighting))
        if stars:
            open_sky = (layers.sky**4 - 4 * layers.cloud - 6 * layers.gloom).clamp_(min=0)
            relit += stars.strip(top, rows.shape[2]).to(device) * open_sky * starlight
        return relit.add_(grain(top, rows, seed), alpha=nightfall) if nightfall else relit

    return paint
