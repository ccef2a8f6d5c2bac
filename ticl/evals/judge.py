"""The independent judge: CLIP ViT-B/32, which default edits never use for guidance."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ticl.backbones.clip import load_clip
from ticl.catalogue.hub import VIT_B
from ticl.evals.intervals import mean_score

_LOOK_SIZE = (216, 384)  # noise and small lamps count for more at a larger size


@dataclass(frozen=True)
class Verdict:
    night_shift: float  # 0 for no edit, 1 for real night; a black picture also scores well
    distance_ratio: float  # 1 for no edit, 0 for real night; artefacts and lost content raise it


@dataclass(frozen=True)
class LookFigures:
    """In CIELAB. Each figure is measured per picture, and is the median over pictures."""

    lightness: float  # the median
    highlights: float  # the 99th percentile of lightness
    chroma: float  # the mean
    colour_spread: float  # the hypotenuse of the standard deviations of a and b


@dataclass(frozen=True)
class Score:
    edit: str
    kind: str  # of scene, or "all"
    pairs: int
    verdict: Verdict
    look: LookFigures
    change: float | None = None  # of the distance ratio, from that of the edits before these
    change_ci95: float | None = None  # half of its paired interval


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


def _distances(embeddings: Tensor, night: Tensor) -> Tensor:
    return (1 - (embeddings * night).sum(dim=-1)).clamp(min=0)


def judge(day: Tensor, edit: Tensor, night: Tensor) -> Verdict:
    """Row i of each embedding matrix shows the same scene."""

    return Verdict(
        night_shift=shift(day, edit, night_direction(day, night)).mean().item(),
        distance_ratio=(_distances(edit, night).mean() / _distances(day, night).mean()).item(),
    )


def _look_figures(image: Tensor) -> list[float]:
    small = F.interpolate(image.float().cpu(), _LOOK_SIZE, mode="bilinear", antialias=True).clamp(0, 1)
    lightness, a, b = cv2.split(cv2.cvtColor(small[0].permute(1, 2, 0).numpy(), cv2.COLOR_RGB2Lab))
    return [*np.percentile(lightness, [50, 99]), np.hypot(a, b).mean(), np.hypot(a.std(), b.std())]


def look_of(images: Iterable[Tensor]) -> LookFigures:
    """Of sRGB images [1, 3, h, w] of any sizes."""
    return LookFigures(*np.median([_look_figures(image) for image in images], axis=0).tolist())


def _as_clip_was_trained(image: Tensor) -> Tensor:
    """8 bits before and after Pillow's resize. Unrounded, dark pictures score up to 0.05 worse."""
    pixels = (255 * image[0].clamp(0, 1)).round().byte().permute(1, 2, 0).cpu().numpy()
    squashed = Image.fromarray(pixels).resize((224, 224), Image.Resampling.BICUBIC)
    return torch.from_numpy(np.array(squashed)).permute(2, 0, 1)[None] / 255


def score_edits(
    days: Sequence[Tensor],
    edits: Mapping[str, Sequence[Tensor]],
    nights: Sequence[Tensor],
    kinds: Sequence[str] = (),
    device: torch.device | None = None,
) -> list[Score]:
    """Each named set of edits on all scenes, and then on each kind of scene alone.

    Images are [1, 3, h, w] of any sizes, and item i of every sequence belongs to the same scene.
    """

    def embed_all(images: Sequence[Tensor]) -> Tensor:
        return embed(map(_as_clip_was_trained, images), device or torch.device("cpu"))

    day, night = embed_all(days), embed_all(nights)
    embedded = {name: night if images is nights else embed_all(images) for name, images in edits.items()}
    groups = {"all": list(range(len(days)))}
    for kind in sorted(set(kinds) - {"", "all"}):
        groups[kind] = [index for index, other in enumerate(kinds) if other == kind]
    scores = []
    for kind, chosen in groups.items():
        before: Tensor | None = None
        for name, images in edits.items():
            verdict = judge(day[chosen], embedded[name][chosen], night[chosen])
            ratios = _distances(embedded[name], night)[chosen] / _distances(day, night)[chosen].mean()
            change = None if before is None else mean_score((ratios - before).cpu().numpy())
            scores.append(
                Score(
                    edit=name,
                    kind=kind,
                    pairs=len(chosen),
                    verdict=verdict,
                    look=look_of(images[index] for index in chosen),
                    change=None if change is None else change.value,
                    change_ci95=None if change is None else change.ci95,
                )
            )
            before = None if images is nights else ratios
    return scores


def plain_tint(images: Tensor) -> Tensor:
    """The filter to beat: half the saturation, gamma 1.4 and a dark blue cast."""
    faded = (images + images.mean(dim=1, keepdim=True)) / 2
    return faded**1.4 * images.new_tensor([0.25, 0.30, 0.42])[:, None, None]
