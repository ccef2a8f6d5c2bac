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
    weights = {}
    # Rooms are rare in the training photos, and not in users' folders.
    for probe, names, boost in (("setting", SETTINGS, {0: 4}), ("light", tuple(ELEVATIONS), None)):
        labels = [names.index(getattr(photo, probe)) for photo in photos]
        if len(set(labels)) < len(names):
            raise TiclError(f"{data} needs photos of every {probe}: {', '.join(names)}")
        model = LogisticRegression(C=0.005, class_weight=boost, max_iter=500)
        model.fit(torch.stack(descriptions).numpy(), labels)
        weights[f"{probe}.weight"] = torch.tensor(model.coef_).float()
        weights[f"{probe}.bias"] = torch.tensor(model.intercept_).float()
    return weights
