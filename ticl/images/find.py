"""From the files and folders that a user names to image files."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ticl.errors import TiclError
from ticl.images.formats import READ


def find_images(paths: Iterable[str | Path]) -> list[Path]:
    """Each file once, with folders searched to any depth.

    A file named outright is listed whatever it is, even if missing, so that reading it says what is wrong.
    """
    found: dict[str, Path] = {}
    for path in expand_patterns(paths):
        for file in images_in(path) if path.is_dir() else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def expand_patterns(paths: Iterable[str | Path]) -> Iterator[Path]:
    """Windows shells leave *.jpg to the program."""
    for path in map(Path, paths):
        matches = [] if path.exists() else sorted(glob.glob(str(path)))  # noqa: PTH207 (may be absolute)
        yield from map(Path, matches or [str(path)])


def images_in(folder: Path) -> list[Path]:
    """Sorted, and without hidden files and folders."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files = (Path(parent, name) for name in names if not name.startswith("."))
        found += (file for file in files if file.suffix.lower() in READ)
    if not found:
        raise TiclError(f"{folder} holds no images")
    return sorted(found)
