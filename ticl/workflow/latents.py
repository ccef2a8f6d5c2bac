"""Inverted photos on disk, so that a second edit skips the inversion."""

import functools
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ticl.errors import TiclError
from ticl.files import atomic_path
from ticl.generators.stylegan.loading import fingerprint, load_stylegan

FORMAT_VERSION = 1


@functools.cache
def _fingerprint(generator: str) -> str:
    return fingerprint(load_stylegan(generator, torch.device("cpu")))


def save_latent(latent: Tensor, path: Path, generator: str) -> None:
    """`latent` is an `Edit.latent`; `generator` is the name or checkpoint path that made it."""
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "generator": Path(generator).name,
        "fingerprint": _fingerprint(generator),
    }
    with atomic_path(path, force=True) as temporary:
        save_file({"ws": latent.detach().cpu().contiguous()}, temporary, metadata)


def load_latent(path: Path, generator: str) -> Tensor:
    """Refuses the latent of any other weights, in which it would draw another scene."""
    if not path.is_file():
        raise TiclError(f"{path}: no such latent file")
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise TiclError(f"{path} was written by a newer ticl; upgrade to read it")
            latent, maker, weights = file.get_tensor("ws"), metadata["generator"], metadata["fingerprint"]
    except (SafetensorError, KeyError, ValueError) as error:
        raise TiclError(f"{path} is not a latent saved by ticl") from error
    if weights != _fingerprint(generator):
        raise TiclError(f"{path} was inverted with other weights ({maker}), so it does not fit {generator}")
    return latent.clone()
