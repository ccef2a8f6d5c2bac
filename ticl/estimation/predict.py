"""Any estimator on many files, through the feature cache."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from ticl.backbones.named import Backbone
from ticl.devices import pick_device
from ticl.errors import TiclError
from ticl.estimation.answer import answer
from ticl.estimation.head import Head
from ticl.estimation.head_file import Estimator
from ticl.estimation.labels import Labels
from ticl.estimation.regressor import Regressor
from ticl.features.cache import Features, OnProgress, cached_features


@dataclass(frozen=True)
class Predictions:
    """One row per readable file."""

    kept: list[int]  # each row's position among the files
    problems: list[str]
    labels: Labels
    hours: NDArray | None  # [N]; None from a month head
    probabilities: NDArray | None  # [N, C]; None from regressors that give only a time
    embeddings: NDArray  # [N, D]: unit TICL embeddings, or a regressor's last hidden layer


def labels_of(model: Estimator) -> Labels:
    return Labels.of_head(model.label, len(model.classes) if isinstance(model, Head) else 24)


@torch.no_grad()
def predict(
    model: Estimator, files: Sequence[Path], device: str | None = None, on_progress: OnProgress | None = None
) -> Predictions:
    labels = labels_of(model)
    if isinstance(model, Regressor) and model.finetuned:
        features = _trunk_features(model, files, pick_device(device), on_progress)
    else:
        features = cached_features(files, model.backbone, model.preprocessing, device, on_progress)
    found = functools.partial(Predictions, kept=features.kept, problems=features.problems, labels=labels)
    if not features.kept:
        return found(hours=None, probabilities=None, embeddings=features.vectors)
    vectors = torch.from_numpy(features.vectors)
    width = model.adaptor.widths[0] if isinstance(model, Head) else model.width
    if vectors.shape[1] != width:
        raise TiclError(f"the head takes {width} features, but {model.backbone} gives {vectors.shape[1]}")
    if isinstance(model, Head):
        embeddings, probabilities = model.embed(vectors).numpy(), model.probabilities(vectors).numpy()
        hours = answer(labels.by_period(probabilities).sum(axis=1))[0] if labels.parts > 1 else None
        return found(hours=hours, probabilities=probabilities, embeddings=embeddings)
    hidden = vectors if model.finetuned else model.trunk(vectors)
    outputs = model.output(hidden)
    distribution = model.distribution(outputs)
    return found(
        hours=model.hours(outputs).double().numpy(),
        probabilities=None if distribution is None else distribution.numpy(),
        embeddings=hidden.numpy(),
    )


def _trunk_features(
    model: Regressor, files: Sequence[Path], device: torch.device, on_progress: OnProgress | None
) -> Features:
    from ticl.backbones.resnet import centre_crop, resized
    from ticl.features.embed import embed_files

    backbone = Backbone(lambda images: centre_crop(resized(images.to(device))), model.trunk.to(device))
    vectors, kept, problems = [], [], []
    for position, result in enumerate(embed_files(files, backbone, device)):
        if isinstance(result, str):
            problems.append(result)
        else:
            vectors.append(result)
            kept.append(position)
        if on_progress:
            on_progress(position + 1, len(files))
    return Features(np.array(vectors, dtype=np.float32), kept, problems)
