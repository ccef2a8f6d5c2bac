"""DINOv2's patches of training photos, kept on disk because they cost more than the training itself."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from ticl.backbones.dino import PATCH, Dino
from ticl.checkpoints import save_tensors
from ticl.images.read import read_photo


def cached_patches(file: Path, patch_count: int, dino: Dino, cache_dir: Path) -> Tensor:
    """[384, h, w] in float16 on the CPU, where h·w is about `patch_count`."""
    return _features(file, patch_count, dino, cache_dir)["patches"]


def cached_summary(file: Path, patch_count: int, dino: Dino, cache_dir: Path) -> Tensor:
    """The class token of the same pass, [384] in float16."""
    return _features(file, patch_count, dino, cache_dir)["summary"]


@torch.no_grad()
def _features(file: Path, patch_count: int, dino: Dino, cache_dir: Path) -> dict[str, Tensor]:
    # Data sets number their files alike, so the name includes two folders.
    stored = cache_dir / f"{'-'.join(file.absolute().parts[1:][-3:])}.{patch_count}.safetensors"
    if not stored.exists():
        photo = read_photo(file)
        image = torch.from_numpy(photo.preview(max(photo.size)))
        height, width = image.shape[2:]
        rows = min(max(2, round((patch_count * height / width) ** 0.5)), patch_count // 2)
        size = (rows * PATCH, patch_count // rows * PATCH)
        outputs = dino(F.interpolate(image, size, mode="bilinear", antialias=True).to(dino.mean.device))
        summary, patches = (output[0].half() for output in outputs)
        save_tensors({"summary": summary, "patches": patches}, stored, force=True)
    return load_file(stored)
