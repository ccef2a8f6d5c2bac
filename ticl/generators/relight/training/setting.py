"""Fits the probes that read a photo's setting and its light."""

from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from ticl.backbones.dino import load_dino
from ticl.errors import TiclError
from ticl.generators.relight.setting import ELEVATIONS, SETTINGS, describe
from ticl.generators.relight.training.patches import cached_patches, cached_summary
from ticl.generators.relight.training.photos import PATCH_COUNT, labelled_photos
from ticl.images.read import read_photo


def train_setting_probes(data: Path, cache: Path) -> dict[str, Tensor]:
    dino, photos = load_dino(torch.device("cpu"), half=True), labelled_photos(data)
    descriptions = [
        describe(
            torch.from_numpy(read_photo(photo.path).preview(128)),
            cached_summary(photo.path, PATCH_COUNT, dino, cache),
            cached_patches(photo.path, PATCH_COUNT, dino, cache),
        )
        for photo in photos
    ]
    features, weights = torch.stack(descriptions), {}
    # Rooms are rare in the training photos, and not in users' folders. The light is mostly in the colours:
    # at full weight, DINOv2 says daylight for whatever is usually photographed by day.
    probes = (("setting", SETTINGS, {0: 4}, 1.0), ("light", tuple(ELEVATIONS), None, 0.25))
    for probe, names, boost, dino_weight in probes:
        labels = [names.index(getattr(photo, probe)) for photo in photos]
        if len(set(labels)) < len(names):
            raise TiclError(f"{data} needs photos of every {probe}: {', '.join(names)}")
        scale = torch.where(torch.arange(features.shape[1]) < 2 * 384, dino_weight, 1)
        model = LogisticRegression(C=0.005 / dino_weight, class_weight=boost, max_iter=500)
        model.fit((features * scale).numpy(), labels)
        weights[f"{probe}.weight"] = torch.tensor(model.coef_).float() * scale
        weights[f"{probe}.bias"] = torch.tensor(model.intercept_).float()
    return weights
