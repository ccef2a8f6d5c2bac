"""Random stand-ins for CLIP and DINOv2, in the published files' layouts and with their output widths."""

import open_clip
import torch
from safetensors.torch import save_file

from ticl.catalogue.hub import CLIP_FILES, DINO_FILE, VIT_B, VIT_L


def tiny_clip(dim):
    vision = {"image_size": 56, "patch_size": 14, "width": 64, "layers": 2}
    return open_clip.CLIP(dim, vision, {"width": 64, "heads": 1, "layers": 1}, quick_gelu=True)


def tiny_dino_weights(width=384):
    weights = {
        "embeddings.cls_token": torch.randn(1, 1, width) * 0.02,
        "embeddings.position_embeddings": torch.randn(1, 37 * 37 + 1, width) * 0.02,
    }
    layers = {"embeddings.patch_embeddings.projection": (width, 3, 14, 14), "layernorm": (width,)}
    block = {f"attention.attention.{part}": (width, width) for part in ("query", "key", "value")}
    block |= {"attention.output.dense": (width, width), "norm1": (width,), "norm2": (width,)}
    block |= {"mlp.fc1": (4 * width, width), "mlp.fc2": (width, 4 * width)}
    for name, shape in (layers | {f"encoder.layer.0.{key}": value for key, value in block.items()}).items():
        weights[f"{name}.weight"] = torch.ones(shape) if len(shape) == 1 else torch.randn(shape) * 0.02
        weights[f"{name}.bias"] = torch.zeros(shape[0])
    return weights | {f"encoder.layer.0.layer_scale{n}.lambda1": torch.ones(width) for n in (1, 2)}


def write_tiny_backbones(home):
    torch.manual_seed(0)
    for file, weights in (
        (CLIP_FILES[VIT_L], tiny_clip(768).state_dict()),
        (CLIP_FILES[VIT_B], tiny_clip(512).state_dict()),
        (DINO_FILE, tiny_dino_weights()),
    ):
        path = home / "models" / file.repo / file.filename
        path.parent.mkdir(parents=True)
        save_file(weights, path)
