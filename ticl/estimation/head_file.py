"""Heads and regressors on disk: our safetensors format, and the TICL authors' state dict."""

import json
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from ticl.errors import TiclError
from ticl.estimation.head import Adaptor, Head
from ticl.estimation.regressor import Regressor
from ticl.estimation.time_encoder import TimeEncoder
from ticl.features.backbones import is_clip
from ticl.files import atomic_path
from ticl.hub import VIT_L

VERSION = 1
DEFAULT_HEAD = Path(__file__).with_name("default_head.safetensors")

Estimator = Head | Regressor


def load_head(path: Path | None = None) -> Head:
    """A head that can guide an edit, on the CPU. None gives the one in the package."""
    head = load_estimator(path)
    if isinstance(head, Regressor):
        problem = f"a {head.kind} regressor, which has no time embeddings"
    elif head.label != "hour":
        problem = f"a {head.label} head"
    elif not is_clip(head.backbone):
        problem = f"a head on {head.backbone}"
    else:
        return head
    raise TiclError(f"{path} is {problem}; this needs a TICL head trained on CLIP with --label hour")


def load_estimator(path: Path | None = None) -> Estimator:
    """Anything that `ticl train` writes, or a head in the authors' format, frozen and on the CPU."""
    path = DEFAULT_HEAD if path is None else Path(path)
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    try:
        model = _read_ours(path) if is_safetensors else _read_authors(path)
    except (
        SafetensorError,
        pickle.UnpicklingError,
        EOFError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise TiclError(f"{path} is not a whole TICL head, from `ticl train` or the authors' code") from error
    if not all(tensor.isfinite().all() for tensor in model.state_dict().values()):
        raise TiclError(f"{path} has weights that are not finite: its training diverged")
    return model.eval().requires_grad_(False)


def save_estimator(model: Estimator, path: Path, training: Mapping[str, Any] | None = None) -> None:
    """`training` is kept as a record of how the model was made."""
    settings: dict[str, Any] = {
        "version": VERSION,
        "backbone": model.backbone,
        "preprocessing": model.preprocessing,
    }
    if isinstance(model, Head):
        settings |= {"model": "ticl", "label": model.label, "scale": model.scale}
        settings |= {"widths": model.adaptor.widths, "centred": model.adaptor.centred}
    else:
        settings |= {"model": model.kind, "width": model.width, "finetuned": model.finetuned}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    with atomic_path(path) as temporary:
        save_file(tensors, temporary, {"ticl-head": json.dumps(settings | {"training": training})})


def _read_ours(path: Path) -> Estimator:
    with safe_open(path, "pt") as file:
        settings = json.loads(file.metadata()["ticl-head"])
    if settings["version"] > VERSION:
        raise TiclError(
            f"{path} has format version {settings['version']}: update ticl, which reads {VERSION}"
        )
    tensors = load_file(path)
    set_up = settings["backbone"], settings["preprocessing"]
    model: Estimator
    if settings["model"] == "ticl":
        adaptor = Adaptor(settings["widths"], settings["centred"])
        classes = torch.zeros(len(tensors["classes"]), adaptor.widths[-1])
        model = Head(adaptor, classes, float(settings["scale"]), *set_up, settings["label"])
    else:
        model = Regressor(settings["model"], settings["width"], *set_up, settings["finetuned"])
    model.load_state_dict(tensors)
    return model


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
