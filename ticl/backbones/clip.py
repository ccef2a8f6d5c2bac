"""Frozen CLIP, built by open_clip straight onto a mapped weights file."""

import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from ticl.backbones.clip_vision import embed, set_precision
from ticl.catalogue.hub import CLIP_FILES
from ticl.errors import TiclError, clip_installed, expecting
from ticl.ops.precision import half_dtype
from ticl.ops.resize import IMAGENET_MEAN, IMAGENET_STD, resize_normalise

with clip_installed():
    import open_clip

# Both squash the whole frame: a centre crop would cut off the sky of a portrait photo.
PREPROCESSING = {
    "clip": ("bicubic", open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD),
    "authors": ("bilinear", IMAGENET_MEAN, IMAGENET_STD),
}


class Clip(nn.Module):
    """Embeddings come back as float32 and are not normalised."""

    mean: Tensor
    std: Tensor

    def __init__(self, model: Any, backbone: str, preprocessing: str = "clip") -> None:
        super().__init__()
        if preprocessing not in PREPROCESSING:
            raise TiclError(f"unknown preprocessing {preprocessing!r}; choose {' or '.join(PREPROCESSING)}")
        self.model = model.eval().requires_grad_(False)
        self.backbone, self.preprocessing = backbone, preprocessing
        self.resize_mode, mean, std = PREPROCESSING[preprocessing]
        self.register_buffer("mean", torch.tensor(mean, device=self.device))
        self.register_buffer("std", torch.tensor(std, device=self.device))

    @property
    def device(self) -> torch.device:
        return self.model.visual.proj.device

    @property
    def dim(self) -> int:
        return self.model.visual.proj.shape[1]

    def prepare(self, images: Tensor) -> Tensor:
        """[B, 3, H, W] in 0..1 to the network's input, so that mixed sizes can be stacked."""
        size = self.model.visual.image_size[0]
        return resize_normalise(images.to(self.device), size, self.resize_mode, self.mean, self.std)

    def embed_prepared(self, prepared: Tensor) -> Tensor:
        return embed(self.model.visual, prepared)

    def embed_images(self, images: Tensor) -> Tensor:
        """[B, 3, H, W] in 0..1 to [B, dim]. Differentiable."""
        return self.embed_prepared(self.prepare(images))

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        return torch.cat([self._embed_text_batch(texts[i : i + 128]) for i in range(0, len(texts), 128)])

    def _embed_text_batch(self, texts: Sequence[str]) -> Tensor:
        tokens = open_clip.tokenize(list(texts)).to(self.device)
        ends = tokens.argmax(dim=1)
        # Attention is causal, so the padding up to 77 tokens changes nothing and is most of the work.
        length = int(ends.max()) + 1
        causal = torch.ones(length, length, dtype=torch.bool, device=self.device).tril()
        model = self.model
        states = model.token_embedding(tokens[:, :length]) + model.positional_embedding[:length]
        states = model.transformer(states, attn_mask=causal)
        return model.ln_final(states[torch.arange(len(ends)), ends]) @ model.text_projection

    def embed_concept(self, texts: Sequence[str]) -> Tensor:
        """The mean of unit embeddings of several wordings of one idea, [dim]."""
        return F.normalize(self.embed_texts(texts), dim=-1).mean(dim=0)

    def embed_templated(self, text: str) -> Tensor:
        """`embed_concept` over CLIP's ImageNet templates, as the published directional loss has it."""
        return self.embed_concept([template(text) for template in open_clip.OPENAI_IMAGENET_TEMPLATES])


def load_clip(backbone: str, device: torch.device, preprocessing: str = "clip") -> Clip:
    """A name from `CLIP_FILES`, or the path of an OpenAI-style ViT in open_clip's safetensors layout."""
    path = CLIP_FILES[backbone].fetch() if backbone in CLIP_FILES else Path(backbone)
    if not path.is_file():
        raise TiclError(f"unknown backbone {backbone!r}; give {', '.join(CLIP_FILES)} or a weights file")
    return Clip(_load_model(path, device), backbone, preprocessing)


@functools.cache
def _load_model(path: Path, device: torch.device) -> Any:
    with expecting(path, "open_clip ViT in safetensors format"):
        weights = load_file(path)
        with torch.device("meta"):
            model = open_clip.CLIP(**_configuration(weights), quick_gelu=True)
        model.load_state_dict(weights, assign=True)
    model.attn_mask = None  # still on the meta device; `embed_texts` makes its own
    set_precision(model.visual.to(device), half_dtype(device))
    for name, parameter in model.named_parameters():
        if not name.startswith("visual."):
            parameter.data = parameter.data.float()
    return model.to(device)


def _configuration(weights: Mapping[str, Tensor]) -> dict[str, Any]:
    def depth(prefix: str) -> int:
        return sum(bool(re.fullmatch(rf"{prefix}\.resblocks\.\d+\.ln_1\.bias", key)) for key in weights)

    width, _, patch, _ = weights["visual.conv1.weight"].shape
    grid = round((len(weights["visual.positional_embedding"]) - 1) ** 0.5)
    text_width, dim = weights["text_projection"].shape
    return {
        "embed_dim": dim,
        "vision_cfg": {
            "image_size": grid * patch,
            "patch_size": patch,
            "width": width,
            "layers": depth("visual.transformer"),
        },
        "text_cfg": {"width": text_width, "heads": text_width // 64, "layers": depth("transformer")},
    }
