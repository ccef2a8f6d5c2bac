"""Fits the probes that read a photo's setting and its light."""

from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from ticl.backbones.dino import load_dino
from ticl.errors import TiclError
from ticl.generators.relight.setting import ELEVATIONS, SETTINGS, describe
from ticl.generators.relight.training.own_edits import own_edits
from ticl.generators.relight.training.patches import cached_patches, cached_summary
from ticl.generators.relight.training.photos import PATCH_COUNT, labelled_photos

_EDITS = {
    "sunset": "sunset",
    "dusk": "dusk",
    "twilight": "dusk",
    "night": "night",
}  # and how each should read


def _fit(
    name: str, examples: list[tuple[Tensor, int]], dino_weight: float, boost: dict[int, int] | None
) -> dict[str, Tensor]:
    features = torch.stack([description for description, _ in examples])
    scale = torch.where(torch.arange(features.shape[1]) < 2 * 384, dino_weight, 1)
    model = LogisticRegression(C=0.005 / dino_weight, class_weight=boost, max_iter=3000)
    model.fit((features * scale).numpy(), [label for _, label in examples])
    weight, bias = (torch.tensor(part).float() for part in (model.coef_, model.intercept_))
    return {f"{name}.weight": weight * scale, f"{name}.bias": bias}


@torch.no_grad()
def train_setting_probes(data: Path, cache: Path) -> dict[str, Tensor]:
    dino, photos = load_dino(torch.device("cpu"), half=True), labelled_photos(data)
    for probe, names in (("setting", SETTINGS), ("light", ELEVATIONS)):
        if {getattr(photo, probe) for photo in photos} != set(names):
            raise TiclError(f"{data} needs photos of every {probe}: {', '.join(names)}")
    settings, lights, edited, order = [], [], [], list(ELEVATIONS)
    for photo in photos:
        summary, patches = (
            read(photo.path, PATCH_COUNT, dino, cache) for read in (cached_summary, cached_patches)
        )
        description = describe(photo.picture(128), summary, patches)
        settings.append((description, SETTINGS.index(photo.setting)))
        lights.append((description, order.index(photo.light)))
    for edits in own_edits(photos, list(_EDITS), dino, cache):
        for edit, summary, patches, light in zip(edits, *dino(edits), _EDITS.values(), strict=True):
            edited.append((describe(edit[None], summary, patches), order.index(light)))
    weights = _fit("setting", settings, 1.0, {0: 4})  # rooms are rare here, and not in users' folders
    weights |= _fit("source", lights, 1.0, None)
    weights["source.bias"][0] += 1.5  # a dark day that is taken for dusk would hardly be edited at all
    # An edit keeps much of what tells DINOv2 that it is day, so a result is read mostly by its colours.
    return weights | _fit("result", lights + edited, 0.25, None)
