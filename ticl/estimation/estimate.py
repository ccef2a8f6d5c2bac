"""The time of day of a photo, or of a phrase."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ticl.backbones.named import PREVIEW_SIDE, load_backbone
from ticl.clock import class_centres, class_of, format_clock
from ticl.devices import pick_device
from ticl.estimation.answer import answer
from ticl.estimation.candidates import Candidate, find_candidates
from ticl.estimation.day import STEPS, Day, ordinary_day
from ticl.estimation.head import Head
from ticl.estimation.head_file import load_head
from ticl.sun import Light

if TYPE_CHECKING:
    from ticl.images.photo import Photo


_FAR_FROM_THE_SUN = 15  # degrees


@dataclass(frozen=True)
class Estimate:
    hours: float  # the plausible time with the least expected error
    spread: float  # that expected error, in minutes
    probabilities: tuple[float, ...]  # of equal parts of the day from midnight: 24 with the default head
    light: Light  # the median height of the sun. Unlike the time, it is sure of a low sun
    candidates: tuple[Candidate, ...]  # one, or two if the side of noon is in doubt
    assumption: str  # the day whose clock the times are on

    @classmethod
    def of(cls, probabilities: ArrayLike, day: Day | None = None) -> "Estimate":
        """From one row of `Head.probabilities`, on the CPU. A `day` moves the times, and not the light."""
        parts, day = np.asarray(probabilities, dtype=np.float64), day or ordinary_day()
        light, weights = _median_light(parts), day.weigh(parts)
        hours, spread = map(float, answer(parts if day.is_ordinary else weights))
        if not day.is_ordinary:
            parts = np.bincount(class_of(STEPS, len(parts)), weights).astype(np.float64)
        low_sun = light.kind not in ("day", "night")
        candidates = find_candidates(weights, day.rising, low_sun)
        return cls(hours, spread, tuple(parts.tolist()), light, candidates, _assumption(day, light))

    @property
    def time(self) -> str:
        """HH:MM."""
        return format_clock(self.hours)


def _median_light(probabilities: NDArray) -> Light:
    lights = [Light.at(hours) for hours in class_centres(len(probabilities) * 12)]
    weights = np.repeat(probabilities, 12)
    elevation = np.quantile([one.elevation for one in lights], 0.5, weights=weights, method="inverted_cdf")
    return Light(float(elevation), bool(np.average([one.rising for one in lights], weights=weights) > 0.5))


def _assumption(day: Day, light: Light) -> str:
    """Near the poles a day can lack the picture's light, and then the date or place is probably wrong."""
    nearest = day.lights[np.abs(day.elevations - light.elevation).argmin()]
    if nearest.kind != light.kind and abs(nearest.elevation - light.elevation) > _FAR_FROM_THE_SUN:
        return f"{day.assumption}, which has no such light"
    return day.assumption


@functools.cache
def default_head() -> Head:
    return load_head()


@torch.no_grad()
def estimate(
    photo: "Photo", head: Head | None = None, device: str | torch.device | None = None, day: Day | None = None
) -> Estimate:
    """From the pixels alone, on the clock of `day` or the ordinary day. Models stay loaded between calls."""
    head = head or default_head()
    backbone = load_backbone(head.backbone, pick_device(device), head.preprocessing)
    features = backbone.embed_prepared(backbone.prepare(torch.from_numpy(photo.preview(PREVIEW_SIDE))))
    return Estimate.of(head.probabilities(features.to(head.classes.device))[0].cpu(), day)


@torch.no_grad()
def estimate_text(text: str, head: Head | None = None, device: str | torch.device | None = None) -> Estimate:
    """The hours that a phrase such as "breakfast" suggests."""
    from ticl.backbones.clip import load_clip

    head = head or default_head()
    features = load_clip(head.backbone, pick_device(device), head.preprocessing).embed_texts([text])
    return Estimate.of(head.text_probabilities(features.to(head.classes.device))[0].cpu())
