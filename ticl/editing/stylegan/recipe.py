"""What the StyleGAN2 editor asks of a recipe, and the paper's own."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Protocol

import torch
from torch import Tensor

from ticl.backbones.clip import Clip
from ticl.catalogue.models import STYLEGANS
from ticl.editing.guide import Guide
from ticl.editing.objective import TextTerm, Weights
from ticl.editing.optimise.loop import Schedule, optimise
from ticl.editing.stylegan.settings import StyleGanSettings
from ticl.generators.base import Bound
from ticl.generators.stylegan.loading import DEFAULT_GENERATOR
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
_LHQ, _CHURCH, _BEDROOM = (0.07, 0.07, 0.1), (0.5, 0.5, 0.5), (0.05, 0.05, 0.05)
_BY_NAME = {
    "lhq": _LHQ,
    "church": _CHURCH,
    "church-mirror": _CHURCH,
    "bedroom": _BEDROOM,
    "bedroom-blobgan": _BEDROOM,
}
# Also under the names that their files are published with. The last is in the authors' notebook.
_LEARNING_RATES = (
    _BY_NAME
    | {Path(STYLEGANS[name].files[0].url).stem.lower(): rates for name, rates in _BY_NAME.items()}
    | {"sg2-lhq-1024": _LHQ}
)
_OTHER_RATE = 0.015  # in standard deviations of w


def table_11(generator: str, target: Light, deviation: float) -> Tuning:
    """Its rates differ tenfold, so a generator that it lacks gets one from `deviation`, that of its w."""
    column = {"morning": 0, "noon": 0, "afternoon": 0, "night": 2}.get(target.period, 1)
    published = _LEARNING_RATES.get(Path(generator).stem.lower())
    rate = published[column] if published else _OTHER_RATE * deviation
    schedule = Schedule(_STEPS[column], rate, ramp_up=0.05, ramp_down=0.5)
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

    @functools.cached_property
    def _deviation(self) -> float:
        return self.network.mapping.population().var(dim=0).mean().sqrt().item()

    def tuning(self, target: Light) -> Tuning:
        generator = self.settings.generator or DEFAULT_GENERATOR
        return table_11(generator, target, self._deviation).overridden_by(self.settings)

    def run(self, scenes: Scenes, after_step: AfterStep) -> Tensor:
        tuning, held = self.tuning(scenes.targets[0]), self.settings.held_rows or 0
        generator = BoundLatents(
            network=self.network,
            start=scenes.latents[:, held:],
            held=scenes.latents[:, :held] if held else None,
        )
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
