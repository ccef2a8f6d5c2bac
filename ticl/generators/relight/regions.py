"""What each part of a photo is: two small networks on frozen DINOv2 patches."""

import functools
from dataclasses import dataclass
from pathlib import Path

import cv2
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from ticl.backbones.dino import PATCH, Dino
from ticl.generators.relight.filters import Array, resize
from ticl.generators.relight.sky_network import CELL, SkyNetwork, network_input
from ticl.generators.relight.strays import without_strays
from ticl.ops.precision import quick_precision

REGIONS = ("sky", "water", "facade", "roof", "window", "town", "street", "plant", "land", "person", "thing")
WEIGHTS_FILE = Path(__file__).with_name("regions.safetensors")
_PATCHES = 1100


@dataclass(frozen=True)
class Reading:
    shares: Array  # [len(REGIONS), h, w], per patch
    sky: Array  # [12h, 12w]
    patches: Tensor  # DINOv2's, [1, 384, h, w]
    summary: Tensor  # its class token, [384]


def sky_evidence(shares: Array) -> tuple[Array, Array, Array]:
    """Per patch, the shares of sky, of what it may show through, and of the floor that it never does."""
    named = dict(zip(REGIONS, shares, strict=True))
    return named["sky"], named["plant"], named["street"] + named["water"] + named["land"]


class RegionModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.probe = nn.Sequential(nn.Linear(384, 96), nn.GELU(), nn.Linear(96, len(REGIONS)))
        self.sky = SkyNetwork()

    @torch.no_grad()
    def shares(self, patches: Tensor) -> Array:
        """[384, h, w] to [len(REGIONS), h, w]."""
        return self.probe(patches.movedim(0, -1)).softmax(dim=-1).movedim(-1, 0).contiguous().cpu().numpy()

    @torch.no_grad()
    def read(self, image: Tensor, dino: Dino) -> Reading:
        """`image` is [1, 3, H, W] on the CPU."""
        summary, patches = dino(_resize_to_patches(image).to(dino.mean.device))
        return self.read_with(image, summary[0], patches)

    @torch.no_grad()
    def read_with(self, image: Tensor, summary: Tensor, patches: Tensor) -> Reading:
        shares = self.shares(patches[0])
        pixels = cv2.merge(list(image[0].numpy()))
        pixels = resize(pixels, tuple(CELL * side for side in shares.shape[1:]))
        with quick_precision(patches.device):
            logits = self.sky(network_input(pixels, shares[0])[None].to(patches.device), patches)
        sky = without_strays(logits[0, 0].float().sigmoid().cpu().numpy(), pixels, *sky_evidence(shares))
        return Reading(shares, sky, patches, summary)


def _resize_to_patches(image: Tensor) -> Tensor:
    height, width = image.shape[2:]
    rows = min(max(2, round((_PATCHES * height / width) ** 0.5)), _PATCHES // 2)
    return F.interpolate(image, (rows * PATCH, _PATCHES // rows * PATCH), mode="bilinear", antialias=True)


@functools.cache
def load_region_model(device: torch.device) -> RegionModel:
    model = RegionModel()
    model.load_state_dict(load_file(WEIGHTS_FILE))
    return model.to(device).eval()
