"""What is measured on each picture and kept, so that the table needs no second look at them."""

import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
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
from ticl.editing.guide import caption_embeddings
from ticl.errors import TiclError, require
from ticl.evals import judge
from ticl.evals.fid.extractors import load_extractor, provenance_of
from ticl.evals.jobs.file import Scores
from ticl.files import atomic_path, file_sha256
from ticl.images.photo import Photo
from ticl.images.read import read_photo
from ticl.losses.perceptual import DinoDistance, load_lpips
from ticl.sun import Light

VERSION = 1
_PERCEPTUAL_SIDE = 256
_PERCEPTUAL_FILES = {"lpips": VGG16.files[0], "lpips-alex": ALEXNET.files[0], "dinov2": DINO_FILE}
_CLIP_LOGIT_SCALE = 100
_CHOICES = (Light.at(12), Light.at(19), Light.at(22))  # day, sunset and night


@dataclass(frozen=True)
class PictureScores:
    features: NDArray  # FID's
    embedding: NDArray  # the judge's
    perceptual: float  # the distance to the source
    judge: float  # the judge's probability of the target's light

    def save(self, path: Path) -> None:
        with atomic_path(path, force=True) as temporary:
            np.savez(temporary, **asdict(self))

    @classmethod
    def load(cls, path: Path) -> "PictureScores":
        try:
            with np.load(path) as file:
                return cls(
                    file["features"], file["embedding"], float(file["perceptual"]), float(file["judge"])
                )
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
    }


class Scorer:
    def __init__(self, scores: Scores, device: torch.device) -> None:
        self._device = device
        self._extractor = load_extractor(scores.features, scores.resize, scores.weights, device)
        self._distance = (
            DinoDistance(load_dino(device))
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
        embeddings = judge.embed(map(self._tensor, photos), self._device)
        chances = (_CLIP_LOGIT_SCALE * embeddings @ self._captions.T).softmax(dim=1)[:, _choice(light)]
        distances = [0.0] * len(photos)
        if sources:
            distances = self._distance(self._small(photos), self._small(sources)).tolist()
        columns = features, embeddings.cpu().numpy(), distances, chances.tolist()
        return [PictureScores(*row) for row in zip(*columns, strict=True)]

    def _tensor(self, photo: Photo) -> Tensor:
        return torch.from_numpy(photo.preview(max(photo.size))).to(self._device)

    def _small(self, photos: Sequence[Photo]) -> Tensor:
        images = map(self._tensor, photos)
        return torch.cat(
            [F.interpolate(x, _PERCEPTUAL_SIDE, mode="bilinear", antialias=True) for x in images]
        )


def _choice(light: Light) -> int:
    """CLIP cannot tell morning from noon, or dawn from dusk."""
    return {"morning": 0, "noon": 0, "afternoon": 0, "night": 2}.get(light.period, 1)
