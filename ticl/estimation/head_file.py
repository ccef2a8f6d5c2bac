"""Heads and regressors on disk: our safetensors format, and the TICL authors' state dict."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ticl.backbones.named import DINO, is_clip
from ticl.catalogue.hub import VIT_L
from ticl.checkpoints import load_network, save_network
from ticl.errors import TiclError, expecting
from ticl.estimation.head import Adaptor, Head
from ticl.estimation.regressor import Regressor
from ticl.estimation.time_encoder import TimeEncoder

DEFAULT_HEAD = Path(__file__).with_name("default_head.safetensors")

Estimator = Head | Regressor


def load_head(path: Path | None = None, allow_dino: bool = False) -> Head:
    """A head that can guide an edit, on the CPU. None gives the one in the package."""
    head = load_estimator(path)
    if isinstance(head, Regressor):
        problem = f"a {head.kind} regressor, which has no time embeddings"
    elif head.label != "hour":
        problem = f"a {head.label} head"
    elif not (is_clip(head.backbone) or (allow_dino and head.backbone == DINO)):
        problem = f"a head on {head.backbone}"
    else:
        return head
    raise TiclError(f"{path} is {problem}; this needs a TICL head trained on CLIP with --label hour")


def load_estimator(path: Path | None = None) -> Estimator:
    """Anything that `ticl train` writes, or a head in the authors' format, frozen and on the CPU."""
    path = DEFAULT_HEAD if path is None else Path(path)
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    called = "TICL head, from `ticl train` or the authors' code"
    with expecting(path, called):
        model = load_network(path, "head", _build, called) if is_safetensors else _read_authors(path)
    if not all(tensor.isfinite().all() for tensor in model.state_dict().values()):
        raise TiclError(f"{path} has weights that are not finite: its training diverged")
    return model.eval().requires_grad_(False)


def save_estimator(
    model: Estimator, path: Path, training: Mapping[str, Any] | None = None, *, force: bool = False
) -> None:
    """`training` is kept as a record of how the model was made."""
    settings: dict[str, Any] = {"backbone": model.backbone, "preprocessing": model.preprocessing}
    if isinstance(model, Head):
        settings |= {
            "model": "ticl",
            "label": model.label,
            "classes": len(model.classes),
            "scale": model.scale,
        }
        settings |= {"widths": model.adaptor.widths, "centred": model.adaptor.centred}
        settings |= {"text_classes": model.text_classes is not None, "tilt": model.correction is not None}
    else:
        settings |= {"model": model.kind, "width": model.width, "finetuned": model.finetuned}
    save_network(model, path, "head", settings | {"training": training}, force=force)


def _build(model: str, backbone: str, preprocessing: str, **settings: Any) -> Estimator:
    if model != "ticl":
        return Regressor(model, settings["width"], backbone, preprocessing, settings["finetuned"])
    adaptor = Adaptor(settings["widths"], settings["centred"])
    classes = torch.zeros(settings["classes"], adaptor.widths[-1])
    text_classes = torch.zeros(len(classes), adaptor.widths[0]) if settings.get("text_classes") else None
    correction = torch.zeros(len(classes), adaptor.widths[0] + 1) if settings.get("tilt") else None
    scale = float(settings["scale"])
    return Head(
        adaptor,
        classes,
        scale,
        backbone,
        preprocessing,
        label=settings["label"],
        text_classes=text_classes,
        correction=correction,
    )


def _read_authors(path: Path) -> Head:
    state: dict[str, Tensor] = dict(torch.load(path, map_location="cpu", weights_only=True))
    first, second = (state[f"image_encoder.adapter.{index}.weight"] for index in (0, 2))
    adaptor = Adaptor([first.shape[1], len(first), len(second)])
    adaptor.load_state_dict({"layers.0.weight": first, "layers.1.weight": second})
    prefix = "time_encoder.TimeEnc."
    encoder = TimeEncoder(state[f"{prefix}capsule.0.weight"].shape[1], len(second))
    encoder.load_state_dict({key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)})
    with torch.no_grad():
        return Head(adaptor, encoder.eval()(), float(state["logit"].exp()), VIT_L, "authors")
