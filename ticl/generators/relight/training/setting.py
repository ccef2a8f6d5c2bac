"""Fits the probe that tells rooms, towns and open country apart."""

from pathlib import Path

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from ticl.backbones.dino import load_dino
from ticl.errors import TiclError
from ticl.generators.relight.setting import SETTINGS, describe
from ticl.generators.relight.training.patches import cached_patches, cached_summary
from ticl.generators.relight.training.photos import PATCH_COUNT, labelled_photos


def train_setting_probe(data: Path, cache: Path) -> dict[str, Tensor]:
    dino, photos = load_dino(torch.device("cpu")), labelled_photos(data)
    if {photo.setting for photo in photos} != set(SETTINGS):
        raise TiclError(f"{data} needs photos of every setting: {', '.join(SETTINGS)}")
    features = [
        describe(*(read(photo.path, PATCH_COUNT, dino, cache) for read in (cached_summary, cached_patches)))
        for photo in photos
    ]
    # Rooms are rare in the training photos, and not in users' folders.
    model = LogisticRegression(C=0.005, class_weight={SETTINGS.index("indoors"): 4}, max_iter=500)
    model.fit(torch.stack(features).numpy(), [SETTINGS.index(photo.setting) for photo in photos])
    return {
        "weight": torch.tensor(model.coef_).float().contiguous(),
        "bias": torch.tensor(model.intercept_).float(),
    }
