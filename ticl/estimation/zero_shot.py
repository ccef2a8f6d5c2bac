"""The baseline that needs no training: CLIP's own similarity to three prompts an hour."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ticl.backbones.clip import load_clip
from ticl.catalogue.hub import VIT_L
from ticl.estimation.head import Adaptor, Head

CLIP_SCALE = 100.0


def _hour_prompts(hour: int) -> list[str]:
    dial = hour % 12 or 12
    if 5 <= hour <= 20:
        part = "in the morning" if hour < 12 else "in the afternoon" if hour < 18 else "in the evening"
    else:
        part = "at night"
    return [
        f"a photo taken at {hour:02d}:00.",
        f"a photo taken at {dial} {'am' if hour < 12 else 'pm'}.",
        f"an outdoor scene at {dial} o'clock {part}.",
    ]


def zero_shot_classes(embed_texts: Callable[[list[str]], Tensor]) -> Tensor:
    """Unit embeddings of the hours, [24, F]."""
    prompts = F.normalize(embed_texts([text for hour in range(24) for text in _hour_prompts(hour)]), dim=1)
    return F.normalize(prompts.unflatten(0, (24, -1)).mean(dim=1), dim=1)


def zero_shot_head(device: torch.device) -> Head:
    clip = load_clip(VIT_L, device)
    return Head(Adaptor([clip.dim]), zero_shot_classes(clip.embed_texts).cpu(), CLIP_SCALE, VIT_L, "clip")
