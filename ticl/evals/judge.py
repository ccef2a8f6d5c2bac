"""The independent judge: CLIP ViT-B/32, which default edits never use for guidance."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.backbones.clip import load_clip
from ticl.catalogue.hub import VIT_B


@dataclass(frozen=True)
class Verdict:
    night_shift: float  # 0 for no edit, 1 for real night; a black picture also scores well
    distance_ratio: float  # 1 for no edit, 0 for real night; artefacts and lost content raise it


@torch.no_grad()
def embed(images: Iterable[Tensor], device: torch.device) -> Tensor:
    """Unit embeddings [N, 512] of images [B, 3, h, w] of any sizes."""
    clip = load_clip(VIT_B, device)
    prepared = torch.cat([clip.prepare(image) for image in images])
    return F.normalize(torch.cat([clip.embed_prepared(batch) for batch in prepared.split(32)]), dim=-1)


def night_direction(day: Tensor, night: Tensor) -> Tensor:
    """The mean move from day to real night, of embeddings from fixed cameras."""
    return (night - day).mean(dim=0)


def shift(source: Tensor, edit: Tensor, direction: Tensor) -> Tensor:
    """How far each edit moved along `direction`, as a share of its length."""
    return (edit - source) @ direction / direction.square().sum()


def judge(day: Tensor, edit: Tensor, night: Tensor) -> Verdict:
    """Row i of each embedding matrix shows the same camera."""

    def distance_to_night(embeddings: Tensor) -> Tensor:
        return (1 - (embeddings * night).sum(dim=-1)).mean()

    return Verdict(
        night_shift=shift(day, edit, night_direction(day, night)).mean().item(),
        distance_ratio=(distance_to_night(edit) / distance_to_night(day)).item(),
    )


def plain_tint(images: Tensor) -> Tensor:
    """The filter to beat: half the saturation, gamma 1.4 and a dark blue cast."""
    faded = (images + images.mean(dim=1, keepdim=True)) / 2
    return faded**1.4 * images.new_tensor([0.25, 0.30, 0.42])[:, None, None]
