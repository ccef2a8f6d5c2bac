"""Whether a file may be written."""

import os
from collections.abc import Iterable
from pathlib import Path

from ticl.editing.settings import EditSettings
from ticl.errors import TiclError
from ticl.workflow.options import RunOptions


class Guard:
    """Knows a run's inputs by their place on the disk, so under any name or link."""

    def __init__(self, photos: Iterable[Path], settings: EditSettings, options: RunOptions) -> None:
        others = settings.head, settings.generator, options.protect, options.latent
        inputs = [*photos, *(Path(path) for path in others if isinstance(path, str | os.PathLike))]
        self._inputs = {_identity(path) for path in inputs if path.exists()}
        self._force = options.force

    def check(self, path: Path, reason: str = "already exists") -> None:
        real = Path(os.path.realpath(path))  # new/../photo.jpg exists as soon as its folder is made
        if real.is_dir():
            raise TiclError(f"{path} is a folder")
        if real.exists() and _identity(real) in self._inputs:
            raise TiclError(f"{path} is an input, and inputs are never overwritten; choose another -o")
        if (real.exists() or path.is_symlink()) and not self._force:
            raise TiclError(f"{path} {reason}; add --force to replace it, or choose another -o")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise TiclError(f"{folder} is not a folder that can be written to; choose another -o")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
