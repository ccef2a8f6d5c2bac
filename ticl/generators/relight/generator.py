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
from ticl.generators.relight.relighter import TownLight, load_relighter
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
from ticl.generators.relight.stars import Stars, moved_stars, scatter_stars
from ticl.generators.strips import enlarge_rows

_BRIGHTEST_GAIN = 4


def _is_map(values: Tensor) -> bool:
    return values.shape[2:] != (1, 1)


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
    """A scene under one look, which θ can still adjust. The relighter runs once, here."""

    def __init__(self, scene: Scene, look: Look, device: torch.device) -> None:
        move = functools.partial(Tensor.to, device=device)
        self.image, self.starry, self.landmark = scene.image, move(scene.starry), scene.landmark
        self.cut, self.fields, self.details = (
            each(move, scene.cut),
            each(move, scene.fields),
            each(move, scene.details),
        )
        self.look = each(move, look)
        self.town = _town_light(scene, self.look)

    def maps(self, parameters: Tensor) -> LightMaps:
        """`parameters` is one row of θ, [1, len(LIMITS)]."""
        look = adjust(self.look, parameters)
        lighting = light(look, self.fields, self.details, self.town)
        return LightMaps(self.cut, lighting, self.starry * look.added_stars * look.amount)

    def painter(self, parameters: Tensor, size: tuple[int, int], seed: int) -> Painter:
        return self.maps(parameters).painter(size, moved_stars(scatter_stars(seed), self.landmark[::-1]))


@dataclass(frozen=True)
class Relight:
    """Lit scenes as the optimiser sees them: squashed to small squares, so that any shapes share a batch."""

    layers: Layers
    fields: Fields
    details: Details
    town: TownLight
    look: Look
    start: Tensor

    @classmethod
    def bind(cls, scenes: Sequence[LitScene], side: int) -> "Relight":
        device = scenes[0].look.amount.device

        def squashed(*parts: Tensor) -> Tensor:
            small = [_squashed(part, side).to(device) for part in parts]
            return torch.cat(torch.broadcast_tensors(*small))

        return cls(
            layers=separate(
                squashed(*(scene.image for scene in scenes)), each(squashed, *map(_applied_cut, scenes))
            ),
            fields=each(squashed, *(scene.fields for scene in scenes)),
            details=each(squashed, *(scene.details for scene in scenes)),
            town=each(squashed, *(scene.town for scene in scenes)),
            look=each(squashed, *(scene.look for scene in scenes)),
            start=torch.zeros(len(scenes), len(LIMITS), device=device),
        )

    def render(self, parameters: Tensor) -> Tensor:
        return compose(
            self.layers, light(adjust(self.look, parameters), self.fields, self.details, self.town)
        )


def _applied_cut(scene: LitScene) -> Cut:
    """The matte is not linear in the pixels, so it is worked out before it is shrunk."""
    cut, some = scene.cut, np.s_[..., ::2, ::2]
    matte = (cut.slope[some] * scene.image[some].to(cut.slope)).sum(dim=1, keepdim=True) + cut.offset[some]
    return replace(cut, slope=matte.new_zeros(1, 3, 1, 1), offset=matte.clamp(0, 1), spill=cut.spill[some])


def _squashed(values: Tensor, side: int) -> Tensor:
    return F.interpolate(values, (side, side), mode="bilinear", antialias=True) if _is_map(values) else values
