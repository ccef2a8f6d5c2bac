"""Inverted photos on disk, so that a second edit skips the inversion."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from torch import Tensor

from ticl.checkpoints import save_tensors
from ticl.editing.editor import LatentSpace
from ticl.errors import TiclError
from ticl.files import check_version

FORMAT_VERSION = 1


def save_latent(latent: Tensor, path: Path, space: LatentSpace, *, force: bool = False) -> None:
    save_tensors({"ws": latent}, path, {"format_version": str(FORMAT_VERSION), **vars(space)}, force=force)


def load_latent(path: Path, space: LatentSpace) -> Tensor:
    """Refuses the latent of any other weights, in which it would draw another scene."""
    if not path.is_file():
        raise TiclError(f"{path}: no such latent file")
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            check_version(metadata["format_version"], FORMAT_VERSION, path)
            latent, maker, weights = file.get_tensor("ws"), metadata["generator"], metadata["fingerprint"]
    except (SafetensorError, KeyError, ValueError) as error:
        raise TiclError(f"{path} is not a latent saved by ticl") from error
    if weights != space.fingerprint:
        raise TiclError(f"{path} was inverted with other weights ({maker}) than those of {space.generator}")
    return latent.clone()
