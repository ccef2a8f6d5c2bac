"""Tensors on disk, as safetensors. A small network has its settings as JSON in the header."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ticl.errors import expecting
from ticl.files import atomic_path, check_version

VERSION = 1
_STORED_AS = {"correction": "tilt"}  # tensors whose name in the code is not the format's

Network = TypeVar("Network", bound=nn.Module)


def tensors_sha256(tensors: Iterable[Tensor]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().cpu().numpy().tobytes())
    return digest.hexdigest()


def save_tensors(
    tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None, *, force: bool
) -> None:
    with atomic_path(path, force=force) as temporary:
        save_file(
            {name: one.detach().cpu().contiguous() for name, one in tensors.items()}, temporary, metadata
        )


def save_network(
    network: nn.Module, path: Path, kind: str, settings: Mapping[str, Any], *, force: bool = False
) -> None:
    tensors = {_STORED_AS.get(name, name): tensor for name, tensor in network.state_dict().items()}
    save_tensors(tensors, path, {f"ticl-{kind}": json.dumps({"version": VERSION, **settings})}, force=force)


def load_network(path: Path, kind: str, build: Callable[..., Network], called: str = "") -> Network:
    """Frozen and on the CPU. `build` gets the saved settings as keywords. Errors say what it is `called`."""
    with expecting(path, called or f"model from `ticl {kind} train`"):
        with safe_open(path, "pt") as file:
            settings = json.loads(file.metadata()[f"ticl-{kind}"])
        check_version(settings.pop("version"), VERSION, path)
        network = build(**settings)
        names = {stored: name for name, stored in _STORED_AS.items()}
        network.load_state_dict({names.get(key, key): tensor for key, tensor in load_file(path).items()})
    return network.eval().requires_grad_(False)
