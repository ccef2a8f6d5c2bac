"""Random networks at their true sizes, in files that the usual loaders read."""

from collections.abc import Iterable
from pathlib import Path

import open_clip
import torch
from timm.models.vision_transformer import vit_small_patch14_dinov2
from torch import nn

from ticl.catalogue.hub import CLIP_FILES, DINO_FILE, VIT_B, VIT_L, HubFile
from ticl.checkpoints import save_tensors
from ticl.evals.bench.cases import Case
from ticl.generators.stylegan.loading import save_stylegan
from ticl.generators.stylegan.network import Architecture, StyleGan


def generator_file(home: Path, case: Case) -> Path:
    return home / f"stylegan-{case.size[0]}.safetensors"


def write_weights(home: Path, cases: Iterable[Case]) -> None:
    """Fill a folder to serve as TICL_HOME. The diffusion networks are too large, and are made in memory."""
    for case in cases:
        if case.method == "relight":
            with torch.device("meta"):
                dino = vit_small_patch14_dinov2(num_classes=0, weight_init="skip")
            _write(home, DINO_FILE, dino, torch.float32)
        else:
            _write_clip(home, VIT_L)
        if case.method == "stylegan" and not generator_file(home, case).exists():
            _write_clip(home, VIT_B)
            save_stylegan(StyleGan(Architecture.published(case.size[0])), generator_file(home, case))


def _write_clip(home: Path, name: str) -> None:
    config = open_clip.get_model_config(name)
    config["text_cfg"]["layers"] = 1  # no step runs the text tower
    with torch.device("meta"):
        _write(home, CLIP_FILES[name], open_clip.CLIP(**config), torch.float16)


def _write(home: Path, file: HubFile, shapes: nn.Module, dtype: torch.dtype) -> None:
    path = home / "models" / file.repo / file.filename
    if path.exists():
        return
    random, weights = torch.Generator().manual_seed(0), {}
    for name, blank in shapes.state_dict().items():
        is_gain = blank.ndim == 1 and name.endswith(("weight", "gamma"))
        values = torch.empty(blank.shape, device="cpu").uniform_(-0.03, 0.03, generator=random)
        weights[name] = (values + 1 if is_gain else values).to(dtype)
    save_tensors(weights, path, force=False)
