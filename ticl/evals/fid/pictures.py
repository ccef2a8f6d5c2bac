"""The pictures in a folder or a zip, read as every other command reads them. Loads no torch."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ticl.errors import TiclError
from ticl.images.find import Listing, list_folder, list_names
from ticl.images.read import read_photo

OnProgress = Callable[[str, int, int], None]
"""What is being worked on, pictures done and pictures in all."""

MAX_MEMBER_BYTES = 2**30


@dataclass(kw_only=True)
class PictureSet:
    path: Path
    archive: zipfile.ZipFile | None
    names: list[str]  # relative, sorted
    skipped: dict[str, str]  # name to reason

    def read(self, name: str) -> NDArray[np.uint8]:
        """[H, W, 3]. Raises `TiclError` with the reason alone."""
        path = self.path / name
        try:
            if self.archive and self.archive.getinfo(name).file_size > MAX_MEMBER_BYTES:
                raise TiclError(f"larger than {MAX_MEMBER_BYTES >> 30} GB")
            return read_photo(path, self.archive.read(name) if self.archive else None).eight_bit().pixels
        except TiclError as error:
            raise TiclError(str(error).removeprefix(str(path)).removeprefix(" is").lstrip(": ")) from error
        except (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError) as error:
            raise TiclError("damaged or encrypted in the zip") from error


@contextmanager
def open_pictures(path: Path) -> Iterator[PictureSet]:
    if path.is_dir():
        yield _picture_set(path, None, list_folder(path))
        return
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise TiclError(f"{path} is not a folder, a whole zip or an .npz file of statistics") from error
    with archive:
        names = {member.filename for member in archive.infolist() if not member.is_dir()}
        yield _picture_set(path, archive, list_names(names))


def _picture_set(path: Path, archive: zipfile.ZipFile | None, listing: Listing) -> PictureSet:
    def name(file: Path) -> str:
        return (file if archive else file.relative_to(path)).as_posix()

    if len(listing.files) < 2:
        raise TiclError(f"FID needs at least 2 pictures, and {path} has {len(listing.files)}")
    skipped = {name(file): reason for file, reason in (listing.ignored | listing.left_out).items()}
    return PictureSet(path=path, archive=archive, names=sorted(map(name, listing.files)), skipped=skipped)
