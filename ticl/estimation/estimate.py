"""The time of day of a photo, or of a phrase."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import ArrayLike

from ticl.backbones.named import PREVIEW_SIDE, load_backbone
from ticl.clock import class_centres, format_clock
from ticl.devices import pick_device
from ticl.estimation.answer import answer
from ticl.estimation.head import Head
from ticl.estimation.head_file import load_head
from ticl.sun import Light

if TYPE_CHECKING:
    from ticl.images.photo import Photo


@dataclass(frozen=True)
class Estimate:
    hours: float  # the plausible time with the least expected error
    spread: float  # that expected error, in minutes
    probabilities: tuple[float, ...]  # of equal parts of the day from midnight: 24 with the default head

    @classmethod
    def of(cls, probabilities: ArrayLike) -> "Estimate":
        """From one row of `Head.probabilities`, on the CPU."""
        weights = np.asarray(probabilities, dtype=np.float64)
        hours, spread = answer(weights)
        return cls(float(hours), float(spread), tuple(weights.tolist()))

    @property
    def time(self) -> str:
        """HH:MM."""
        return format_clock(self.hours)

    @property
    def light(self) -> Light:
        """The median height of the sun on the ordinary day. Unlike the time, it is sure of a low sun."""
        lights = [Light.at(hours) for hours in class_centres(len(self.probabilities) * 12)]
        weights = np.repeat(self.probabilities, 12)
        elevations = [light.elevation for light in lights]
        elevation = np.quantile(elevations, 0.5, weights=weights, method="inverted_cdf")
        return Light(
            float(elevation), bool(np.average([light.rising for light in lights], weights=weights) > 0.5)
        )


@functools.cache
def _default_head() -> Head:
    return load_head()


@torch.no_grad()
def estimate(photo: "Photo", head: Head | None = None, device: str | torch.device | None = None) -> Estimate:
    """Models stay loaded between calls."""
    head = head or _default_head()
    backbone = load_backbone(head.backbone, pick_device(device), head.preprocessing)
    features = backbone.embed_prepared(backbone.prepare(torch.from_numpy(photo.preview(PREVIEW_SIDE))))
    return Estimate.of(head.probabilities(features.to(head.classes.device))[0].cpu())


@torch.no_grad()
def estimate_text(text: str, head: Head | None = None, device: str | torch.device | None = None) -> Estimate:
    """The hours that a phrase such as "breakfast" suggests."""
    from ticl.backbones.clip import load_clip

    head = head or _default_head()
    features = load_clip(head.backbone, pick_device(device), head.preprocessing).embed_texts([text])
    return Estimate.of(head.text_probabilities(features.to(head.classes.device))[0].cpu())
