"""Whether an edit still shows its source's scene, whichever editor made it. Needs no network."""

import torch
import torch.nn.functional as F
from torch import Tensor

LOST_BELOW = 0.2  # benchmarks/quality/scene_kept.py shows how kept and replaced scenes score

_SIDE, _WINDOW = 48, 9
_FAINT = 0.02  # a value, and a step in its logarithm, that is hard to see
_BLANK = 0.05  # photos' outlines are about five times as strong


def scene_kept(source: Tensor, result: Tensor) -> float:
    """How the outlines of two pictures [1, 3, h, w] of any sizes agree: 1 fully, about 0 for other scenes."""
    before, after = _outlines(source), _outlines(result)
    if before.square().mean().sqrt() < _BLANK:  # fog or a clear sky has no scene to lose
        return 1.0
    return F.cosine_similarity(before, after, dim=0).item()


def remark_on_loss(kept: float) -> str | None:
    if kept < LOST_BELOW:
        return "the scene was lost: its outlines are gone (try fewer --steps or a lower --learning-rate)"
    return None


def _outlines(image: Tensor) -> Tensor:
    """Edges' directions, without their sign or strength: at night a wall may outshine the sky behind it."""
    small = F.interpolate(image.detach().float().cpu(), (_SIDE, _SIDE), mode="bilinear", antialias=True)
    down, across = torch.gradient((small[0].clamp(0, 1) + _FAINT).log(), dim=(1, 2))
    energy = (across**2 + down**2).mean(dim=0, keepdim=True)
    doubled_angle = torch.stack([across**2 - down**2, 2 * across * down]).mean(dim=1)
    directions = doubled_angle / (energy + _local_mean(energy) + _FAINT**2)
    # Any two landscapes share level lines, so only what sets a place apart from its surroundings counts.
    return (directions - _local_mean(directions)).flatten()


def _local_mean(planes: Tensor) -> Tensor:
    return F.avg_pool2d(planes, _WINDOW, 1, _WINDOW // 2, count_include_pad=False)
