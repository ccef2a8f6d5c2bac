"""What the StyleGAN2 editor asks of a recipe, and the paper's own."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Protocol

import torch
from torch import Tensor

from ticl.backbones.clip import Clip
from ticl.editing.guide import Guide
from ticl.editing.objective import TextTerm, Weights
from ticl.editing.optimise.loop import Schedule, optimise
from ticl.editing.stylegan.settings import StyleGanSettings
from ticl.generators.base import Bound
from ticl.generators.stylegan.network import BoundLatents, StyleGan
from ticl.sun import Light


@dataclass(frozen=True)
class Scenes:
    """A batch to edit. Its targets all have one `Recipe.tuning`."""

    latents: Tensor  # [B, rows, w_dim]
    images: Tensor  # what they draw, in 0..1
    features: Tensor  # the guide's, of those images
    sources: Sequence[Light]
    targets: Sequence[Light]


@dataclass(frozen=True)
class Tuning:
    schedule: Schedule
    weights: Weights

    def overridden_by(self, settings: StyleGanSettings) -> "Tuning":
        schedule = self.schedule
        if settings.steps is not None:
            schedule = replace(schedule, steps=settings.steps)
        if settings.learning_rate is not None:
            schedule = replace(schedule, learning_rate=settings.learning_rate)
        weights = self.weights if settings.loss == "ticl" else replace(self.weights, ticl=0.0)
        return Tuning(schedule, weights.overridden_by(settings))


AfterStep = Callable[[Bound, int, Tensor], None]
"""Gets the generator, the steps done in this stage and the live parameters."""


class Recipe(Protocol):
    truncation: ClassVar[float]
    extra_steps: ClassVar[int]  # besides the tuning's

    def tuning(self, target: Light) -> Tuning: ...

    def run(self, scenes: Scenes, after_step: AfterStep) -> Tensor:
        """The edited pictures."""


# Table 11. Each row is for noon, evening and night.
_STEPS = (50, 50, 100)
_L2_WEIGHTS = (0.001, 0.001, 0.0005)
_LEARNING_RATES = {"church": (0.5, 0.5, 0.5), "bed": (0.05, 0.05, 0.05), "lhq": (0.07, 0.07, 0.1)}


def table_11(generator: str, target: Light) -> Tuning:
    """A checkpoint that is named after none of the paper's generators gets LHQ's learning rates."""
    column = {"morning": 0, "noon": 0, "afternoon": 0, "night": 2}.get(target.period, 1)
    family = next((word for word in _LEARNING_RATES if word in Path(generator).name.lower()), "lhq")
    schedule = Schedule(_STEPS[column], _LEARNING_RATES[family][column], ramp_up=0.05, ramp_down=0.5)
    return Tuning(schedule, Weights(ticl=1.0, clip=1.0, l2=_L2_WEIGHTS[column]))


@functools.cache
def _period_embedding(clip: Clip, period: str) -> Tensor:
    return clip.embed_templated(period)


@dataclass(frozen=True)
class PaperRecipe:
    """Adam on all of W+ from the untruncated source, with a separate CLIP for the text loss (section 6.3)."""

    network: StyleGan
    guide: Guide
    text_clip: Clip
    settings: StyleGanSettings
    truncation: ClassVar[float] = 1.0
    extra_steps: ClassVar[int] = 0

    def tuning(self, target: Light) -> Tuning:
        return table_11(self.settings.generator or "", target).overridden_by(self.settings)

    def run(self, scenes: Scenes, after_step: AfterStep) -> Tensor:
        tuning, generator = self.tuning(scenes.targets[0]), BoundLatents(self.network, scenes.latents)
        objective = self.guide.objective(generator, scenes.targets, tuning.weights, self._text_term(scenes))
        found = optimise(
            objective, generator.start, tuning.schedule, functools.partial(after_step, generator)
        )
        return generator.render(found)

    def _text_term(self, scenes: Scenes) -> TextTerm:
        clip = self.text_clip

        def captions(lights: Sequence[Light]) -> Tensor:
            return torch.stack([_period_embedding(clip, light.period) for light in lights])

        if self.settings.loss == "clip":
            return TextTerm(clip, captions(scenes.targets), None)
        # Of the unclamped render, as the loop sees it, so that the move starts at exactly zero.
        source = clip.embed_images(self.network(scenes.latents))
        return TextTerm(clip, captions(scenes.targets) - captions(scenes.sources), source)
