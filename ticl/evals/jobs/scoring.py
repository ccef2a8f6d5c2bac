"""What is measured on each picture and kept, so that the table needs no second look at them."""

import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ticl.backbones.clip import load_clip
from ticl.backbones.dino import load_dino
from ticl.catalogue.hub import CLIP_FILES, DINO_FILE, VIT_B
from ticl.catalogue.models import ALEXNET, VGG16
from ticl.clock import class_centres
from ticl.editing.guide import caption_embeddings
from ticl.editing.relight.settings import GUIDE_HEAD
from ticl.editing.scene_kept import scene_kept
from ticl.errors import TiclError, require
from ticl.estimation.head_file import load_head
from ticl.evals import judge
from ticl.evals.fid.extractors import load_extractor, provenance_of
from ticl.evals.jobs.file import Scores
from ticl.files import atomic_path, file_sha256
from ticl.images.photo import Photo
from ticl.images.read import read_photo
from ticl.losses.perceptual import DinoDistance, load_lpips
from ticl.sun import Light

VERSION = 2
_PERCEPTUAL_SIDE = 256
_PERCEPTUAL_FILES = {"lpips": VGG16.files[0], "lpips-alex": ALEXNET.files[0], "dinov2": DINO_FILE}
_CLIP_LOGIT_SCALE = 100
_CHOICES = (Light.at(12), Light.at(19), Light.at(22))  # day, sunset and night


@dataclass(frozen=True)
class PictureScores:
    features: NDArray  # FID's
    embedding: NDArray  # the judge's
    perceptual: float  # the distance to the source
    scene_kept: float
    judge: float  # CLIP's probability of the target's light
    judge_dinov2: float  # the same by a head on DINOv2

    def save(self, path: Path) -> None:
        with atomic_path(path, force=True) as temporary:
            np.savez(temporary, **asdict(self))

    @classmethod
    def load(cls, path: Path) -> "PictureScores":
        try:
            with np.load(path) as file:
                return cls(*(file[field.name][()] for field in fields(cls)))
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise TiclError(f"{path} is damaged; delete it and run the job again") from error


def describe_scoring(scores: Scores) -> dict[str, Any]:
    """Everything that a record depends on besides its picture. Fetches any weights that are missing."""
    if scores.perceptual != "dinov2":
        require("research", "lpips")
    perceptual = _PERCEPTUAL_FILES[scores.perceptual].fetch()
    return {
        "version": VERSION,
        "fid": asdict(provenance_of(scores.features, scores.resize, scores.weights)),
        "perceptual": {"kind": scores.perceptual, "weights_sha256": file_sha256(perceptual)},
        "judge": {"backbone": VIT_B, "weights_sha256": file_sha256(CLIP_FILES[VIT_B].fetch())},
        "judge_dinov2": {
            "weights_sha256": file_sha256(DINO_FILE.fetch()),
            "head_sha256": file_sha256(GUIDE_HEAD),
        },
    }


class Scorer:
    def __init__(self, scores: Scores, device: torch.device) -> None:
        self._device = device
        self._extractor = load_extractor(scores.features, scores.resize, scores.weights, device)
        self._dino, self._head = load_dino(device), load_head(GUIDE_HEAD, allow_dino=True).to(device)
        self._distance = (
            DinoDistance(self._dino)
            if scores.perceptual == "dinov2"
            else load_lpips(device, "alex" if scores.perceptual == "lpips-alex" else "vgg")
        )
        self._captions = F.normalize(caption_embeddings(load_clip(VIT_B, device), _CHOICES), dim=-1)

    @torch.no_grad()
    def score(
        self, paths: Sequence[Path], sources: Sequence[Photo] | None, light: Light
    ) -> list[PictureScores]:
        """From the saved files, which are what a resumed run has. No `sources`: these are the sources."""
        photos = [read_photo(path) for path in paths]
        features = self._extractor.embed([self._extractor.prepare(photo.pixels) for photo in photos])
        images = list(map(self._tensor, photos))
        embeddings = judge.embed(images, self._device)
        chances = (_CLIP_LOGIT_SCALE * embeddings @ self._captions.T).softmax(dim=1)[:, _choice(light)]
        distances, kept = [0.0] * len(photos), [1.0] * len(photos)
        if sources:
            originals = list(map(self._tensor, sources))
            distances = self._distance(_small(images), _small(originals)).tolist()
            kept = list(map(scene_kept, originals, images))
        judged = chances.tolist(), self._dino_chances(images, light).tolist()
        columns = features, embeddings.cpu().numpy(), distances, kept, *judged
        return [PictureScores(*row) for row in zip(*columns, strict=True)]

    def _tensor(self, photo: Photo) -> Tensor:
        return torch.from_numpy(photo.preview(max(photo.size))).to(self._device)

    def _dino_chances(self, images: Sequence[Tensor], light: Light) -> Tensor:
        features = self._dino.embed_prepared(torch.cat([self._dino.prepare(image) for image in images]))
        by_hour = self._head.probabilities(features)
        alike = [_choice(Light.at(hours)) == _choice(light) for hours in class_centres(by_hour.shape[1])]
        return by_hour[:, alike].sum(dim=1)


def _small(images: Sequence[Tensor]) -> Tensor:
    return torch.cat([F.interpolate(x, _PERCEPTUAL_SIDE, mode="bilinear", antialias=True) for x in images])


def _choice(light: Light) -> int:
    """CLIP cannot tell morning from noon, or dawn from dusk."""
    return {"morning": 0, "noon": 0, "afternoon": 0, "night": 2}.get(light.period, 1)
