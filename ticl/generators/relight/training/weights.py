"""Saving weights as the package stores them."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor

from ticl.files import atomic_path


def save_weights(weights: Mapping[str, Tensor], output: Path, *, force: bool) -> None:
    with atomic_path(output, force=force) as temporary:
        save_file({name: tensor.contiguous().cpu() for name, tensor in weights.items()}, temporary)
