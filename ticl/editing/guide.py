"""A TICL head with its backbone, and the objectives made from them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ticl.backbones.dino import Dino, load_dino
from ticl.backbones.named import DINO
from ticl.catalogue.hub import VIT_L
from ticl.devices import pick_device
from ticl.editing.objective import EditObjective, TextTerm, Weights
from ticl.editing.settings import EditSettings
from ticl.estimation.estimate import Estimate
from ticl.estimation.head import Head
from ticl.generators.base import Bound
from ticl.sun import Light

if TYPE_CHECKING:
    from ticl.backbones.clip import Clip

TEMPLATES = ("a photo taken {}.", "a photo of a place {}.", "a view {}.")
_WHEN = {"morning": "in the morning", "afternoon": "in the afternoon"}


@functools.cache
def _period_embedding(clip: "Clip", period: str) -> Tensor:
    when = _WHEN.get(period, f"at {period}")
    return clip.embed_concept([template.format(when) for template in TEMPLATES])


def caption_embeddings(clip: "Clip", lights: Sequence[Light]) -> Tensor:
    """The text embedding of each light's period, [N, D]."""
    return torch.stack([_period_embedding(clip, light.period) for light in lights])


@dataclass(frozen=True)
class Guide:
    backbone: "Clip | Dino"  # with the head's preprocessing
    head: Head

    @property
    def device(self) -> torch.device:
        return self.backbone.device

    @functools.cached_property
    def clip(self) -> "Clip":
        """For text losses: the backbone if that is a CLIP, and otherwise ViT-L/14, loaded on first use."""
        from ticl.backbones.clip import Clip, load_clip

        return self.backbone if isinstance(self.backbone, Clip) else load_clip(VIT_L, self.device)

    @torch.no_grad()
    def features(self, images: Sequence[Tensor]) -> Tensor:
        """The backbone's features [N, F] of images [1, 3, h, w] of any sizes."""
        return self.backbone.embed_prepared(torch.cat([self.backbone.prepare(image) for image in images]))

    @torch.no_grad()
    def estimate(self, image: Tensor) -> Estimate:
        return Estimate.of(self.head.probabilities(self.features([image]))[0].cpu())

    def directional_term(
        self, source_features: Tensor, sources: Sequence[Light], targets: Sequence[Light]
    ) -> TextTerm:
        """`source_features` are `clip`'s. Where both lights have one period, it has no pull."""
        direction = caption_embeddings(self.clip, targets) - caption_embeddings(self.clip, sources)
        return TextTerm(self.clip, direction, source_features)

    def objective(
        self,
        generator: Bound,
        targets: Sequence[Light],
        weights: Weights,
        text_term: TextTerm | None = None,
        sources: Sequence[Tensor] = (),
    ) -> EditObjective:
        """`sources` are the unedited pictures, for the scene term."""
        hours = self.head.embed_hours([light.hours for light in targets])
        source_features = self.features(sources) if weights.ticl and weights.scene else None
        return EditObjective(generator, weights, self.backbone, self.head, hours, text_term, source_features)


def load_guide(settings: EditSettings) -> Guide:
    device = pick_device(settings.device)
    head = settings.read_head().to(device)
    if head.backbone == DINO:
        return Guide(load_dino(device, half=True).glancing(), head)
    from ticl.backbones.clip import load_clip  # takes seconds

    return Guide(load_clip(head.backbone, device, head.preprocessing), head)
