"""Frozen DINOv2-small, run straight from its published weights.

Importing timm or transformers for these few lines would take longer than the rest of a default edit.
"""

import copy
import functools
from collections.abc import Mapping
from typing import TypeVar

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from ticl.catalogue.hub import DINO_FILE
from ticl.errors import TiclError
from ticl.ops.precision import half_dtype, with_scaled_gradient
from ticl.ops.resize import IMAGENET_MEAN, IMAGENET_STD, resize

PATCH = 14
_WIDTH, _HEADS, _TRAINED_GRID = 384, 6, 37
_GLANCE_SIDE = 112

Layer = TypeVar("Layer", bound=nn.Module)


def _loaded(layer: Layer, weights: Mapping[str, Tensor], name: str) -> Layer:
    layer.load_state_dict({part: weights[f"{name}.{part}"] for part in ("weight", "bias")}, assign=True)
    return layer


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    if query.dtype != torch.bfloat16:
        return F.scaled_dot_product_attention(query, key, value)
    # PyTorch's fused CPU kernel gains nothing from bfloat16. Plain products take half its time.
    heads = zip(*(part.flatten(0, 1) for part in (query / query.shape[3] ** 0.5, key, value)), strict=True)
    return torch.stack([(q @ k.T).softmax(dim=1) @ v for q, k, v in heads]).view_as(query)


class _Block(nn.Module):
    """The matrix products run in `dtype`. The sum that they are added to stays in float32."""

    def __init__(self, weights: Mapping[str, Tensor], dtype: torch.dtype) -> None:
        super().__init__()

        def linear(name: str, inputs: int = _WIDTH, outputs: int = _WIDTH) -> nn.Linear:
            return _loaded(nn.Linear(inputs, outputs, device="meta"), weights, name).to(dtype)

        self.dtype = dtype
        self.norms = nn.ModuleList(_loaded(nn.LayerNorm(_WIDTH, 1e-6), weights, f"norm{n}") for n in (1, 2))
        self.scales = nn.ParameterList(weights[f"layer_scale{n}.lambda1"] for n in (1, 2))
        self.inputs = nn.ModuleList(linear(f"attention.attention.{n}") for n in ("query", "key", "value"))
        self.output = linear("attention.output.dense")
        self.mlp = nn.Sequential(
            linear("mlp.fc1", outputs=4 * _WIDTH), nn.GELU(), linear("mlp.fc2", inputs=4 * _WIDTH)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        normal = self.norms[0](tokens).to(self.dtype)
        query, key, value = (part(normal).unflatten(2, (_HEADS, -1)).transpose(1, 2) for part in self.inputs)
        attended = _attend(query, key, value).transpose(1, 2).flatten(2)
        tokens = torch.addcmul(tokens, self.output(attended), self.scales[0])
        return torch.addcmul(tokens, self.mlp(self.norms[1](tokens).to(self.dtype)), self.scales[1])


class Dino(nn.Module):
    """Takes [B, 3, H, W] in 0..1 whose sides are multiples of `PATCH`. Differentiable."""

    mean: Tensor
    std: Tensor
    side = 224  # of the square that a whole picture is squashed to

    def __init__(self, weights: Mapping[str, Tensor], dtype: torch.dtype) -> None:
        super().__init__()

        def within(prefix: str) -> dict[str, Tensor]:
            return {key.removeprefix(prefix): weights[key] for key in weights if key.startswith(prefix)}

        depth = sum(key.endswith("norm1.weight") for key in weights)
        self.dtype = dtype
        self.patches = _loaded(
            nn.Conv2d(3, _WIDTH, PATCH, PATCH), weights, "embeddings.patch_embeddings.projection"
        )
        positions = weights["embeddings.position_embeddings"]
        self.first = nn.Parameter(weights["embeddings.cls_token"] + positions[:, :1])
        self.positions = nn.Parameter(positions[:, 1:].mT.unflatten(2, (_TRAINED_GRID, _TRAINED_GRID)))
        self.blocks = nn.Sequential(*(_Block(within(f"encoder.layer.{n}."), dtype) for n in range(depth)))
        self.norm = _loaded(nn.LayerNorm(_WIDTH, 1e-6), weights, "layernorm")
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1))
        self.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The class token [B, 384] and the patch tokens [B, 384, H/14, W/14]."""
        grid = self.patches((images - self.mean) / self.std)
        grid = grid + resize(self.positions, grid.shape[2], grid.shape[3], "bicubic")
        tokens = torch.cat([self.first.expand(len(grid), -1, -1), grid.flatten(2).mT], dim=1)
        scaled = self.dtype == torch.float16 and tokens.requires_grad
        tokens = self.norm(with_scaled_gradient(self.blocks, tokens) if scaled else self.blocks(tokens))
        return tokens[:, 0], tokens[:, 1:].mT.unflatten(2, grid.shape[2:])

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def glancing(self) -> "Dino":
        """The same weights on smaller squares. That shows a picture's light, for a quarter of the work."""
        smaller = copy.copy(self)
        smaller.side = _GLANCE_SIDE
        return smaller

    def prepare(self, images: Tensor) -> Tensor:
        """Squashes [B, 3, H, W] of any size to a square, so that mixed sizes can be stacked."""
        return resize(images.to(self.device), self.side, self.side, "bicubic")

    def embed_prepared(self, prepared: Tensor) -> Tensor:
        return self(prepared)[0]

    def embed_images(self, images: Tensor) -> Tensor:
        """The class token [B, 384] of pictures of any size."""
        return self.embed_prepared(self.prepare(images))


@functools.cache
def load_dino(device: torch.device, *, half: bool = False) -> Dino:
    """`half` is for editing. Scores and stored features are the same on every machine only without it."""
    path = DINO_FILE.fetch()
    try:
        return Dino(load_file(path), half_dtype(device) if half else torch.float32).to(device)
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise TiclError(f"{path} is not a whole DINOv2-small in safetensors format") from error
