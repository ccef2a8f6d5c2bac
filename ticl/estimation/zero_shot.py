"""The baseline that needs no training: CLIP's own similarity to three prompts an hour."""

import torch

from ticl.estimation.head import Adaptor, Head
from ticl.features.clip import load_clip
from ticl.hub import VIT_L

_CLIP_SCALE = 100.0


def hour_prompts(hour: int) -> list[str]:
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


def zero_shot_head(device: torch.device) -> Head:
    clip = load_clip(VIT_L, device)
    classes = torch.stack([clip.embed_concept(hour_prompts(hour)) for hour in range(24)]).cpu()
    return Head(Adaptor([clip.dim]), classes, _CLIP_SCALE, VIT_L, "clip")
