"""The networks that FID is measured with, each with its resizing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ticl.catalogue.hub import CLIP_FILES, DINO_FILE, VIT_B
from ticl.catalogue.models import INCEPTION_FILE
from ticl.errors import TiclError
from ticl.evals.fid.statistics import Features, Provenance, Resize, default_resize
from ticl.files import file_sha256

FeatureNetwork = Callable[[Tensor], Tensor]
"""Square images [B, 3, size, size] in 0..1 to features [B, D]."""


@dataclass(frozen=True, kw_only=True)
class Extractor:
    provenance: Provenance
    network: FeatureNetwork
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
            return INCEPTION_FILE.fetch()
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
    digest = file_sha256(weights_file(features, weights))
    return Provenance(features=features, resize=resize or default_resize(features), weights_sha256=digest)


def load_extractor(
    features: Features, resize: Resize | None, weights: Path | None, device: torch.device
) -> Extractor:
    provenance = provenance_of(features, resize, weights)
    network, size = _load_network(features, weights_file(features, weights), device)
    # A CPU is quickest on batches that fit its cache.
    batch_size = max(4, torch.get_num_threads()) if device.type == "cpu" else 64
    return Extractor(provenance=provenance, network=network, size=size, batch_size=batch_size)


def _load_network(features: Features, path: Path, device: torch.device) -> tuple[FeatureNetwork, int]:
    """And the side of its input."""
    if features == "inception":
        from ticl.evals.fid.inception import SIZE, load_inception

        model = load_inception(path, device)
        return lambda images: model(images.to(device, memory_format=torch.channels_last))[0].flatten(1), SIZE
    if features == "clip":
        from ticl.backbones.clip import load_clip

        clip = load_clip(str(path), device)
        return clip.embed_images, clip.model.visual.image_size[0]
    from ticl.backbones.dino import load_dino

    dino = load_dino(device)
    return lambda images: dino(images.to(device))[0], 224
