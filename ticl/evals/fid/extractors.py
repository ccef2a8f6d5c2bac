"""The networks that FID is measured with, each with its resizing."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ticl.catalogue.hub import CLIP_FILES, DINO_FILE, VIT_B
from ticl.catalogue.models import FID_INCEPTION
from ticl.errors import TiclError
from ticl.evals.fid import inception
from ticl.evals.fid.statistics import Features, Provenance, Resize, default_resize
from ticl.files import file_sha256

Network = Callable[[Tensor], Tensor]
"""Square images [B, 3, size, size] in 0..1 to features [B, D]."""


@dataclass(frozen=True)
class Extractor:
    provenance: Provenance
    network: Network
    size: int
    batch_size: int

    def prepare(self, pixels: NDArray[np.uint8]) -> Tensor:
        """[H, W, 3] to [1, 3, size, size].

        Legacy is pytorch-fid's aliased bilinear. Clean is antialiased bicubic on floats (Parmar et al. 2022).
        """
        image = torch.from_numpy(pixels.astype(np.float32)).unsqueeze(0).permute(0, 3, 1, 2)
        clean = self.provenance.resize == "clean"
        mode = "bicubic" if clean else "bilinear"
        return F.interpolate(image, (self.size, self.size), mode=mode, antialias=clean).div_(255).clamp_(0, 1)

    @torch.no_grad()
    def embed(self, prepared: Sequence[Tensor]) -> NDArray[np.float32]:
        batches = torch.cat(list(prepared)).split(self.batch_size)
        return torch.cat([self.network(batch) for batch in batches]).cpu().numpy()


def weights_file(features: Features, weights: Path | None) -> Path:
    if weights is None and features == "inception":
        try:
            return FID_INCEPTION.fetch()[0]
        except TiclError as error:
            raise TiclError(f"{error}; or give it as --weights, or use --features clip or dinov2") from error
    if weights is None:
        return (CLIP_FILES[VIT_B] if features == "clip" else DINO_FILE).fetch()
    if features == "dinov2":
        raise TiclError(
            f"weights can be given for inception and clip; put DINOv2's at {DINO_FILE.manual_path}"
        )
    return weights


def provenance_of(features: Features, resize: Resize | None, weights: Path | None) -> Provenance:
    return Provenance(
        features, resize or default_resize(features), file_sha256(weights_file(features, weights))
    )


def load_extractor(
    features: Features, resize: Resize | None, weights: Path | None, device: torch.device
) -> Extractor:
    load = {"inception": _load_inception, "clip": _load_clip, "dinov2": _load_dino}[features]
    provenance = provenance_of(features, resize, weights)
    network, size = load(weights_file(features, weights), device)
    # On a CPU, large batches fall out of the cache, and each of their tensors is paged in afresh.
    batch_size = max(4, torch.get_num_threads()) if device.type == "cpu" else 64
    return Extractor(provenance, network, size, batch_size)


def _load_inception(path: Path, device: torch.device) -> tuple[Network, int]:
    def refusal() -> TiclError:
        return TiclError(f"{path} is not a whole Inception state dict in pytorch-fid's layout")

    try:
        model = inception.Inception(torch.load(path, map_location="cpu", weights_only=True), device)
    except (pickle.UnpicklingError, AttributeError, EOFError, LookupError, RuntimeError, TypeError) as error:
        raise refusal() from error

    def network(images: Tensor) -> Tensor:
        try:
            return model(2 * images.to(device) - 1)
        except KeyError as error:
            raise refusal() from error

    return network, inception.SIZE


def _load_clip(path: Path, device: torch.device) -> tuple[Network, int]:
    from ticl.backbones.clip import load_clip

    clip = load_clip(str(path), device)
    return clip.embed_images, clip.model.visual.image_size[0]


def _load_dino(_: Path, device: torch.device) -> tuple[Network, int]:
    from ticl.backbones.dino import load_dino

    dino = load_dino(device)
    return lambda images: dino(images.to(device))[0], 224
