"""The editing objective: λ1·TICL + λ2·CLIP + λ_L2·Σ(θ − θ0)²."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from torch import Tensor

from ticl.editing.settings import WeightedSettings
from ticl.estimation.head import Head
from ticl.generators.base import Bound
from ticl.losses.guidance import cosine_loss, directional_loss, l2_loss

if TYPE_CHECKING:
    from ticl.backbones.clip import Clip
    from ticl.backbones.dino import Dino


@dataclass(frozen=True)
class Weights:
    ticl: float
    clip: float
    l2: float
    scene: float = 0.0  # of staying near the source's features, relative to `ticl`

    def overridden_by(self, settings: WeightedSettings) -> "Weights":
        chosen = {"ticl": settings.ticl_weight, "clip": settings.clip_weight, "l2": settings.l2_weight}
        return replace(self, **{name: value for name, value in chosen.items() if value is not None})


@dataclass(frozen=True)
class TextTerm:
    """Directional if it has a source, otherwise the global CLIP loss."""

    clip: "Clip"
    text: Tensor  # [B, D]: target minus source captions if directional, else the target caption
    source: Tensor | None  # [B, D]: the unedited images' features

    def __call__(self, features: Tensor) -> Tensor:
        if self.source is None:
            return cosine_loss(features, self.text)
        return directional_loss(features, self.source, self.text)


@dataclass(frozen=True)
class EditObjective:
    generator: Bound
    weights: Weights
    backbone: "Clip | Dino"  # the head's
    head: Head
    hours: Tensor  # [B, D]: the TICL embedding of each target
    text_term: TextTerm | None = None
    source_features: Tensor | None = None  # [B, F], for the scene term

    def __call__(self, parameters: Tensor) -> Tensor:
        return self.of_render(parameters, self.generator.render(parameters))

    def of_render(self, parameters: Tensor, images: Tensor) -> Tensor:
        """For objectives that add their own term on the same render."""
        loss = self.weights.l2 * l2_loss(parameters, self.generator.start)
        features = None
        if self.weights.ticl:
            features = self.backbone.embed_images(images)
            loss = loss + self.weights.ticl * cosine_loss(self.head.embed(features), self.hours)
            if self.source_features is not None:  # it reins in the TICL loss, which alone only ever darkens
                loss = loss + self.weights.ticl * self.weights.scene * cosine_loss(
                    features, self.source_features
                )
        if self.text_term and self.weights.clip:
            if features is None or self.text_term.clip is not self.backbone:
                features = self.text_term.clip.embed_images(images)
            loss = loss + self.weights.clip * self.text_term(features)
        return loss
