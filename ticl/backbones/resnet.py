"""ImageNet ResNets without their classifier, and the crops that they are fed."""

from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from ticl.catalogue.hub import RESNET_FILES
from ticl.errors import TiclError, expecting
from ticl.ops.resize import IMAGENET_MEAN, IMAGENET_STD, resize_normalise

_RESIZED, _CROP = 256, 224
_MOST_ROTATION = 10  # degrees


def resnet_trunk(name: str) -> Any:
    """Random weights. Maps crops [B, 3, 224, 224] to pooled features [B, num_features]."""
    import timm

    if name not in RESNET_FILES:
        raise TiclError(f"{name!r} is not one of {', '.join(RESNET_FILES)}")
    return timm.create_model(name, num_classes=0)


def load_resnet(name: str) -> Any:
    trunk = resnet_trunk(name)
    path = RESNET_FILES[name].fetch()
    with expecting(path, f"{name} in safetensors format"):
        trunk.load_state_dict(
            {key: value for key, value in load_file(path).items() if not key.startswith("fc.")}
        )
    return trunk.eval()


def resized(images: Tensor) -> Tensor:
    """[B, 3, H, W] in 0..1, squashed to 256 square and normalised."""
    mean, std = images.new_tensor([IMAGENET_MEAN, IMAGENET_STD])
    return resize_normalise(images, _RESIZED, "bilinear", mean, std)


def centre_crop(images: Tensor) -> Tensor:
    margin = (_RESIZED - _CROP) // 2
    return images[..., margin:-margin, margin:-margin]


def augmented(images: Tensor) -> Tensor:
    """A random crop, flip and small rotation of each `resized` image."""
    angle, flip, across, down = 2 * torch.rand(4, len(images)) - 1
    zoom = _CROP / _RESIZED
    cosine, sine = (zoom * part((angle * _MOST_ROTATION).deg2rad()) for part in (torch.cos, torch.sin))
    mirror = torch.where(flip < 0, -1, 1)
    rows = [mirror * cosine, -sine, (1 - zoom) * across, mirror * sine, cosine, (1 - zoom) * down]
    transforms = torch.stack(rows, dim=1).view(-1, 2, 3).to(images)
    grid = F.affine_grid(transforms, [len(images), 3, _CROP, _CROP], align_corners=False)
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
