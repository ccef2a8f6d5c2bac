"""The relight generator: small renders for the optimiser, and a painter for the full-size photo."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ticl.generators.base import Painter
from ticl.generators.relight.bundles import each
from ticl.generators.relight.filters import length_unit, snap
from ticl.generators.relight.lighting import light
from ticl.generators.relight.look import LIMITS, Look, adjust
from ticl.generators.relight.relighter import Relighter, TownLight, View, load_relighter
from ticl.generators.relight.scene import Cut, Details, Fields, Scene
from ticl.generators.relight.shading import (
    Layers,
    Lighting,
    compose,
    expose,
    separate,
    separate_off_skyline,
    shade_ground,
    under_sky,
)
from ticl.generators.relight.stars import Stars, scatter_stars
from ticl.generators.strips import enlarge_rows

_RENDER_SIDE = 224  # the guide squashes to this, so photos of any shape share a batch
_BRIGHTEST_GAIN = 4


def _is_map(values: Tensor) -> bool:
    return values.shape[2:] != (1, 1)


def _squashed(values: Tensor, side: int = _RENDER_SIDE) -> Tensor:
    return F.interpolate(values, (side, side), mode="bilinear", antialias=True) if _is_map(values) else values


def _squashed_layers(scene: Scene) -> Layers:
    faded, clear = (
        F.interpolate(broad, scene.image.shape[2:], mode="bilinear")
        for broad in (scene.cut.faded, scene.cut.clear)
    )
    return each(_squashed, separate(scene.image, replace(scene.cut, faded=faded, clear=clear)))


def _squashed_view(view: View) -> View:
    return each(lambda values: _squashed(values, _RENDER_SIDE * values.shape[2] // view.sky.shape[2]), view)


@dataclass(frozen=True)
class Relight:
    layers: Layers
    fields: Fields
    details: Details
    view: View
    look: Look
    relighter: Relighter
    start: Tensor

    @classmethod
    def bind(cls, scenes: Sequence[Scene], looks: Sequence[Look], device: torch.device) -> "Relight":
        def stack(*parts: Tensor) -> Tensor:
            return torch.cat(parts).to(device)

        return cls(
            layers=each(stack, *map(_squashed_layers, scenes)),
            fields=each(stack, *(each(_squashed, scene.fields) for scene in scenes)),
            details=each(stack, *(each(_squashed, scene.details) for scene in scenes)),
            view=each(stack, *(_squashed_view(scene.view) for scene in scenes)),
            look=each(stack, *looks),
            relighter=load_relighter(device),
            start=torch.zeros(len(scenes), len(LIMITS), device=device),
        )

    def render(self, parameters: Tensor) -> Tensor:
        look = adjust(self.look, parameters)
        return compose(
            self.layers, light(look, self.fields, self.details, self.relighter(self.view, look.town))
        )


@torch.no_grad()
def _town_light(scene: Scene, look: Look) -> TownLight:
    """The relighter's light at the size of the fields, with its soft edges moved to the photo's own."""
    device = look.amount.device
    if not (look.added_lamps.any() and scene.fields.reach.any()):
        nothing = torch.zeros_like(look.amount)
        return TownLight(shade=nothing, lamp=nothing, tone=nothing, points=nothing)
    town = load_relighter(device)(each(lambda values: values.to(device), scene.view), look.town)

    def enlarged(values: Tensor) -> Tensor:
        return F.interpolate(values, scene.ground.shape[:2], mode="bilinear")

    lamp = np.ascontiguousarray(town.lamp[0].permute(1, 2, 0).cpu().numpy()) / _BRIGHTEST_GAIN
    lamp = _BRIGHTEST_GAIN * snap(
        lamp, scene.ground, (22 - 13 * float(scene.fields.distant)) * length_unit(scene.ground), 0.05
    )
    return TownLight(
        shade=enlarged(town.shade),
        lamp=torch.from_numpy(lamp)[None].to(device),
        tone=enlarged(town.tone),
        points=town.points,
    )


@dataclass(frozen=True)
class LightMaps:
    """All that painting needs besides the pixels. A clip carries these from frame to frame."""

    cut: Cut
    lighting: Lighting
    starlight: Tensor

    def painter(self, size: tuple[int, int], catalogue: NDArray) -> Painter:
        starlight = self.starlight[0, 0].cpu().numpy()
        stars = Stars.draw(*size, catalogue, starlight) if starlight.max() > 0.01 else None

        # Most strips have no sky, no ground or no windows, and skip part of the work.
        cut = self.cut
        on_skyline = _rows_with(cut.slope[:, 2:], size) | _rows_with(cut.offset * (1 - cut.offset), size)
        has_sky = _rows_with(cut.offset, size) | _rows_with(cut.faded, size)
        has_ground = on_skyline | _rows_with(1 - cut.offset, size)
        has_windows, lighting = _rows_with(self.lighting.windows.share, size), self.lighting

        def paint(rows: Tensor, top: int) -> Tensor:
            def here(values: Tensor) -> Tensor:
                return enlarge_rows(values, top, rows.shape[2], size) if _is_map(values) else values

            strip = slice(top, top + rows.shape[2])
            layers = None
            if on_skyline[strip].any():
                layers = separate(rows, each(here, cut))
            elif has_sky[strip].any():
                layers = separate_off_skyline(rows, *map(here, (cut.offset, cut.faded, cut.clear)))
            windows = each(here, lighting.windows) if has_windows[strip].any() else None
            relit = layers.ground if layers else rows
            if has_ground[strip].any():
                relit = shade_ground(relit, each(here, lighting.ground), windows)
            if layers:
                relit = under_sky(relit, layers, each(here, lighting.sky))
            if layers and stars:
                stars.shine(relit, top, layers)
            return expose(rows, relit.add_(here(lighting.emitted)), lighting)

        return paint


def _rows_with(values: Tensor, size: tuple[int, int]) -> Tensor:
    """For each row of a picture of `size`, whether the map `values` is anywhere other than zero."""
    rows = ((values.amax(dim=3) > 1e-4) | (values.amin(dim=3) < -1e-4)).float().cpu()
    return F.interpolate(rows, size[0], mode="linear")[0, 0] > 0


class LitScene:
    """A scene under one look, ready to be painted at any size."""

    def __init__(self, scene: Scene, look: Look, parameters: Tensor) -> None:
        """`parameters` is one row of θ, [1, len(LIMITS)], on the device to paint on."""
        move = functools.partial(Tensor.to, device=parameters.device)
        look = adjust(each(move, look), parameters)
        cut = each(move, scene.cut)
        lighting = light(look, each(move, scene.fields), each(move, scene.details), _town_light(scene, look))
        starlight = move(scene.starry) * look.added_stars * look.amount
        self.maps = LightMaps(cut, lighting, starlight)

    def painter(self, size: tuple[int, int], seed: int) -> Painter:
        return self.maps.painter(size, scatter_stars(seed))
