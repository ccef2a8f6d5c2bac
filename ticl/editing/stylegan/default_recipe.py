"""The default StyleGAN2 recipe, which keeps the scene. Free optimisation of W+ replaces it.

Only the fine rows move. They start along the way from the generator's own samples in the source's light to
those in the target's, are fitted to those samples' brightness, and only then meet the paper's losses.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.editing.guide import Guide, caption_embeddings
from ticl.editing.objective import EditObjective, TextTerm, Weights
from ticl.editing.optimise.loop import Schedule, optimise
from ticl.editing.stylegan.recipe import AfterStep, Scenes, Tuning
from ticl.editing.stylegan.settings import StyleGanSettings
from ticl.editing.stylegan.survey import Survey
from ticl.generators.stylegan.network import StyleGan
from ticl.generators.stylegan.offsets import BoundOffsets, fine_rows
from ticl.losses.scene import colour_loss, edges, shrunk, structure_loss
from ticl.sun import Light

_EXEMPLARS = 8
# Moving the fine rows far enough for full colour smears the scene. So the latent moves only as far as the
# example samples lie, and the colours to aim for are read from a picture drawn this many times as far.
_TINT_STRIDE = 1.6
_NIGHT_BELOW, _DAY_ABOVE = -14.0, 25.0  # sun heights. Between them, the goal blends towards sunset at 0°
_DARKEST = 0.2  # of daylight. Generators' own nights are often too black to show a scene.
_FIT = Schedule(20, 0.04, ramp_down=0.6)
_TUNING = Tuning(Schedule(5, 0.03, ramp_down=0.5), Weights(ticl=1.0, clip=1.0, l2=1e-4))
_FIT_COLOUR_WEIGHT, _COLOUR_WEIGHT, _STRUCTURE_WEIGHT = 10.0, 4.0, 1.5


@dataclass(frozen=True)
class _Objective:
    edit: EditObjective
    colours: Tensor
    colour_weight: float
    edges: Tensor

    def __call__(self, parameters: Tensor) -> Tensor:
        images = self.edit.generator.render(parameters)
        return (
            self.edit.of_render(parameters, images)
            + self.colour_weight * colour_loss(images, self.colours)
            + _STRUCTURE_WEIGHT * structure_loss(images, self.edges)
        )


@dataclass(frozen=True)
class DefaultRecipe:
    network: StyleGan
    guide: Guide
    settings: StyleGanSettings
    spread: Tensor
    survey: Callable[[], Survey]
    truncation: ClassVar[float] = 0.7
    extra_steps: ClassVar[int] = _FIT.steps

    def tuning(self, target: Light) -> Tuning:
        return _TUNING.overridden_by(self.settings)

    def run(self, scenes: Scenes, after_step: AfterStep) -> Tensor:
        tuning, survey = self.tuning(scenes.targets[0]), self.survey()
        before, after = (self._blends(survey, lights) for lights in (scenes.sources, scenes.targets))
        held = self.settings.held_rows
        free = fine_rows(self.network) if held is None else self.network.rows - held
        move = torch.zeros_like(scenes.latents)
        move[:, -free:] = ((after - before) @ survey.latents)[:, None]
        gain = ((after - before) @ _log_brightness(survey)).exp().clamp(_DARKEST, 1 / _DARKEST)
        colours = _colour_goal(scenes.images, self.network(scenes.latents + _TINT_STRIDE * move), gain)

        parameters = torch.zeros_like(move[:, -free:])
        for schedule, weights, colour_weight, text_term in (
            (_FIT, replace(tuning.weights, ticl=0.0, clip=0.0), _FIT_COLOUR_WEIGHT, None),
            (tuning.schedule, tuning.weights, _COLOUR_WEIGHT, self._text_term(scenes)),
        ):
            generator = BoundOffsets(
                network=self.network, spread=self.spread, origin=scenes.latents + move, start=parameters
            )
            edit = self.guide.objective(generator, scenes.targets, weights, text_term)
            objective = _Objective(
                edit=edit, colours=colours, colour_weight=colour_weight, edges=edges(scenes.images)
            )
            parameters = optimise(objective, parameters, schedule, functools.partial(after_step, generator))
        return generator.render(parameters)

    def _text_term(self, scenes: Scenes) -> TextTerm:
        if self.settings.loss == "clip":
            return TextTerm(self.guide.clip, caption_embeddings(self.guide.clip, scenes.targets), None)
        return self.guide.directional_term(scenes.features, scenes.sources, scenes.targets)

    def _blends(self, survey: Survey, lights: Sequence[Light]) -> Tensor:
        """For each light, weights [B, N] on the survey's samples that sum to 1."""
        keys = [Light.at(hours) for hours in (6.0, 19.0, 22.0, 12.0)]
        sunrise, sunset, night, day = self._exemplars(survey, keys)
        blends = []
        for light in lights:
            far, limit = (night, _NIGHT_BELOW) if light.elevation < 0 else (day, _DAY_ABOVE)
            blends.append((sunrise if light.rising else sunset).lerp(far, min(1.0, light.elevation / limit)))
        return torch.stack(blends)

    def _exemplars(self, survey: Survey, lights: Sequence[Light]) -> Tensor:
        """Equal weights on the samples that show each light best, by the losses in use."""

        def standard(scores: Tensor) -> Tensor:
            return (scores - scores.mean(dim=1, keepdim=True)) / scores.std(dim=1, keepdim=True)

        captions = caption_embeddings(self.guide.clip, lights)
        scores = standard((captions - captions.mean(dim=0)) @ F.normalize(survey.features).T)
        if self.tuning(lights[0]).weights.ticl:
            head = self.guide.head
            scores += standard(
                head.embed_hours([light.hours for light in lights]) @ head.embed(survey.features).T
            )
        return torch.zeros_like(scores).scatter_(1, scores.topk(_EXEMPLARS).indices, 1 / _EXEMPLARS)


def _log_brightness(survey: Survey) -> Tensor:
    """[N, 2]: of each sample's upper and lower half. A town's lamps must not light every scene's ground."""
    return (survey.thumbnails.unflatten(2, (2, -1)).mean(dim=(1, 3, 4)) + 0.02).log().cummin(dim=1).values


def _colour_goal(sources: Tensor, tinted: Tensor, gain: Tensor) -> Tensor:
    """Small pictures with the tints of `tinted`, and the sources' brightness times `gain` [B, 2]."""
    sources, tinted = shrunk(sources, 16), shrunk(tinted.clamp(0, 1), 16)
    gain = F.interpolate(gain[:, None], sources.shape[2], mode="linear")[..., None]
    tint = (tinted + 0.05) / (tinted.mean(dim=1, keepdim=True) + 0.05)
    goal = sources.mean(dim=1, keepdim=True) * gain * tint
    return goal / goal.amax(dim=1, keepdim=True).clamp(min=1)  # clipping would turn orange into yellow
