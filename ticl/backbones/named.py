"""Every frozen backbone by name, behind one interface. Torch is imported when one is loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ticl.catalogue.hub import CLIP_FILES, RESNET_FILES
from ticl.errors import TiclError

if TYPE_CHECKING:
    import torch
    from torch import Tensor

DINO = "dinov2-small"
BACKBONES = (*CLIP_FILES, DINO, *RESNET_FILES)

# Photos are shrunk to this before the backbone's own resize, so that large files decode quickly.
PREVIEW_SIDE = 896


@dataclass(frozen=True)
class Backbone:
    prepare: "Callable[[Tensor], Tensor]"  # [B, 3, H, W] in 0..1 to a fixed size, so that photos stack
    embed_prepared: "Callable[[Tensor], Tensor]"  # to [B, F]


def is_clip(name: str) -> bool:
    """Besides the named ones, a backbone is the path of a CLIP weights file."""
    return name != DINO and name not in RESNET_FILES


def check_backbone(name: str) -> None:
    if name not in BACKBONES and not Path(name).is_file():
        raise TiclError(f"unknown backbone {name!r}; give {', '.join(BACKBONES)} or a CLIP weights file")


def load_backbone(name: str, device: "torch.device", preprocessing: str = "clip") -> Backbone:
    """`preprocessing` applies to CLIP; the others have one each."""
    from ticl.backbones.clip import load_clip
    from ticl.backbones.dino import load_dino
    from ticl.backbones.resnet import centre_crop, load_resnet, resized

    check_backbone(name)
    if is_clip(name):
        clip = load_clip(name, device, preprocessing)
        return Backbone(clip.prepare, clip.embed_prepared)
    if name == DINO:
        dino = load_dino(device)
        return Backbone(dino.prepare, dino.embed_prepared)
    return Backbone(lambda images: centre_crop(resized(images.to(device))), load_resnet(name).to(device))
