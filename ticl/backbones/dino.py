"""Frozen DINOv2-small, as timm's vision transformer."""

import functools
from collections.abc import Mapping
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from ticl.catalogue.hub import DINO_FILE
from ticl.errors import TiclError
from ticl.ops.resize import resize

PATCH = 14
_SUMMARY_SIDE = 224

_TIMM_NAMES = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer": "blocks",
    "attention.output.dense": "attn.proj",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
    "layernorm": "norm",
}


class Dino(nn.Module):
    """Takes [B, 3, H, W] in 0..1 whose sides are multiples of `PATCH`. Differentiable."""

    mean: Tensor
    std: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model.eval().requires_grad_(False)
        self.register_buffer("mean", torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The class token [B, 384] and the patch tokens [B, 384, H/14, W/14]."""
        tokens = self.model.forward_features((images - self.mean) / self.std)
        return tokens[:, 0], tokens[:, 1:].mT.unflatten(2, (images.shape[2] // PATCH, -1))

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def prepare(self, images: Tensor) -> Tensor:
        """Squashes [B, 3, H, W] of any size to a square, so that mixed sizes can be stacked."""
        return resize(images.to(self.device), _SUMMARY_SIDE, _SUMMARY_SIDE, "bicubic")

    def embed_prepared(self, prepared: Tensor) -> Tensor:
        return self(prepared)[0]

    def embed_images(self, images: Tensor) -> Tensor:
        """The class token [B, 384] of pictures of any size."""
        return self.embed_prepared(self.prepare(images))


@functools.cache
def load_dino(device: torch.device) -> Dino:
    path = DINO_FILE.fetch()
    try:
        weights = _timm_weights(load_file(path))
        depth = sum(key.endswith("ls1.gamma") for key in weights)
        with torch.device("meta"):
            model = VisionTransformer(
                img_size=518,
                patch_size=PATCH,
                embed_dim=384,
                depth=depth,
                num_heads=6,
                num_classes=0,
                init_values=1.0,
                dynamic_img_size=True,
                weight_init="skip",
            )
        model.load_state_dict(weights, assign=True)
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise TiclError(f"{path} is not a whole DINOv2-small in safetensors format") from error
    return Dino(model).to(device)


def _timm_weights(published: Mapping[str, Tensor]) -> dict[str, Tensor]:
    weights = {}
    for key, tensor in published.items():
        if ".query." in key:
            tensor = torch.cat([published[key.replace("query", part)] for part in ("query", "key", "value")])
            key = key.replace("attention.attention.query", "attn.qkv")
        elif "attention.attention" in key or "mask_token" in key:
            continue
        for old, new in _TIMM_NAMES.items():
            key = key.replace(old, new)
        weights[key] = tensor
    return weights
