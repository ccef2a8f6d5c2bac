"""The pictures in a folder or a zip, decoded as other FID tools decode them. Loads no torch."""

import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from ticl.errors import TiclError
from ticl.images.formats import READ

OnProgress = Callable[[str, int, int], None]
"""What is being worked on, pictures done and pictures in all."""

MAX_MEMBER_BYTES = 2**30

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "PPM", "GIF", "JPEG2000", "AVIF", "HEIF")
pillow_heif.register_heif_opener()


@dataclass
class PictureSet:
    path: Path
    archive: zipfile.ZipFile | None = None
    names: list[str] = field(default_factory=list)  # relative, sorted
    skipped: dict[str, str] = field(default_factory=dict)  # name to reason

    def read(self, name: str) -> NDArray[np.uint8]:
        """[H, W, 3]. Raises `TiclError` with the reason alone."""
        try:
            if self.archive is None:
                return decode(self.path / name)
            if self.archive.getinfo(name).file_size > MAX_MEMBER_BYTES:
                raise TiclError(f"larger than {MAX_MEMBER_BYTES >> 30} GB")
            return decode(io.BytesIO(self.archive.read(name)))
        except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise TiclError("damaged or encrypted in the zip") from error


def decode(file: Path | IO[bytes]) -> NDArray[np.uint8]:
    """The pixels as stored. Applying orientation or a colour profile would move scores off published ones."""
    try:
        with Image.open(file, formats=_FORMATS) as image:
            if image.mode.startswith("I"):  # `convert` would clip 16-bit grey to white
                grey = (np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8)
                return np.dstack([grey] * 3)
            image.info.pop("transparency", None)  # dropped anyway, but with a warning
            return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except Image.DecompressionBombError as error:
        raise TiclError("too many pixels") from error
    except UnidentifiedImageError as error:
        raise TiclError("not an image") from error
    except (OSError, EOFError, SyntaxError, ValueError) as error:
        raise TiclError(getattr(error, "strerror", None) or "truncated or damaged") from error


@contextmanager
def open_pictures(path: Path) -> Iterator[PictureSet]:
    if path.is_dir():
        yield _listed(PictureSet(path), _walk(path))
        return
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise TiclError(f"{path} is not a folder, a whole zip or an .npz file of statistics") from error
    with archive:
        names = (member.filename for member in archive.infolist() if not member.is_dir())
        yield _listed(PictureSet(path, archive), names)


def _walk(folder: Path) -> Iterator[str]:
    """Every file, and each folder that is not entered. Linked folders are entered once."""

    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        hidden = {name for name in folders if name.startswith(".")}
        folders[:] = sorted(set(folders) - hidden)
        relative = Path(parent).relative_to(folder)
        yield from ((relative / name).as_posix() for name in (*files, *hidden))


def _listed(pictures: PictureSet, names: Iterator[str]) -> PictureSet:
    for name in sorted(set(names)):
        path = PurePosixPath(name)
        if any(part.startswith(".") for part in path.parts):
            pictures.skipped[name] = "hidden"
        elif path.suffix.lower() not in READ:
            pictures.skipped[name] = "not an image name"
        else:
            pictures.names.append(name)
    if len(pictures.names) < 2:
        raise TiclError(f"FID needs at least 2 pictures, and {pictures.path} has {len(pictures.names)}")
    return pictures
