"""CLIP and a TICL head, and the objectives made from them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ticl.backbones.clip import Clip, load_clip
from ticl.devices import pick_device
from ticl.editing.objective import EditObjective, TextTerm, Weights
from ticl.editing.settings import EditSettings
from ticl.estimation.head import Head
from ticl.estimation.head_file import load_head
from ticl.generators.base import Bound
from ticl.sun import Light

TEMPLATES = ("a photo taken {}.", "a photo of a place {}.", "a view {}.")
_WHEN = {"morning": "in the morning", "afternoon": "in the afternoon"}


@functools.cache
def _period_embedding(clip: Clip, period: str) -> Tensor:
    when = _WHEN.get(period, f"at {period}")
    return clip.embed_concept([template.format(when) for template in TEMPLATES])


def caption_embeddings(clip: Clip, lights: Sequence[Light]) -> Tensor:
    """The text embedding of each light's period, [N, D]."""
    return torch.stack([_period_embedding(clip, light.period) for light in lights])


@dataclass(frozen=True)
class Guide:
    clip: Clip  # the head's backbone, with the head's preprocessing
    head: Head

    @property
    def device(self) -> torch.device:
        return self.clip.device

    @torch.no_grad()
    def features(self, images: Sequence[Tensor]) -> Tensor:
        """CLIP features [N, F] of images [1, 3, h, w] of any sizes."""
        return self.clip.embed_prepared(torch.cat([self.clip.prepare(image) for image in images]))

    def directional_term(
        self, source_features: Tensor, sources: Sequence[Light], targets: Sequence[Light]
    ) -> TextTerm:
        """Shares the TICL loss's CLIP pass. Where both lights have one period, it has no pull."""
        direction = caption_embeddings(self.clip, targets) - caption_embeddings(self.clip, sources)
        return TextTerm(self.clip, direction, source_features)

    def objective(
        self, generator: Bound, targets: Sequence[Light], weights: Weights, text_term: TextTerm | None = None
    ) -> EditObjective:
        hours = self.head.embed_hours([light.hours for light in targets])
        return EditObjective(generator, weights, self.clip, self.head, hours, text_term)


def load_guide(settings: EditSettings) -> Guide:
    device = pick_device(settings.device)
    head = load_head(settings.head).to(device)
    return Guide(load_clip(head.backbone, device, head.preprocessing), head)
