"""From a file to an upright sRGB `Photo`."""

import io
import logging
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from ticl.errors import TiclError
from ticl.images.decoders import open_heif, open_with_pillow
from ticl.images.formats import MAX_PIXELS, format_of, is_video
from ticl.images.photo import Photo
from ticl.images.stored import OpenedFile, described_photo, upright_srgb
from ticl.images.tiff import open_tiff
from ticl.images.video import read_clip_mark
from ticl.images.xmp import mark_in

# Keep the decoders' remarks on harmless oddities in a file off the terminal.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")  # damaged EXIF

# What the decoders raise on a damaged file.
_DAMAGE = (
    *(ArithmeticError, EOFError, LookupError, OSError, RuntimeError, SyntaxError, TypeError, ValueError),
    *(struct.error, Image.DecompressionBombError),
)


def read_photo(path: str | Path, contents: bytes | None = None) -> Photo:
    """The first picture in the file. Raises `TiclError`, naming the file, for anything unreadable.

    With `contents`, such as a member of a zip, `path` is only its name.
    """
    return _read(Path(path), contents, None)


def read_preview(path: str | Path, longest_side: int) -> Photo:
    """The same, no larger than `longest_side`. JPEGs are decoded at a reduced size, which is far quicker."""
    return _read(Path(path), None, longest_side).shrunk(longest_side)


def read_header(path: str | Path) -> Photo:
    """Time, place and metadata, with an empty array for pixels. Takes about a millisecond."""
    with _opened(Path(path)) as opened:
        return described_photo(np.empty((0, 0, 3), np.uint8), None, opened.metadata)


def read_mark(path: Path) -> dict[str, str]:
    """What ticl noted in a picture or video that it wrote, and nothing for any other file."""
    if is_video(path):
        return read_clip_mark(path)
    try:
        with _opened(path) as opened:
            return mark_in(opened.metadata.xmp)
    except TiclError:
        return {}


def _read(path: Path, contents: bytes | None, longest_side: int | None) -> Photo:
    with _opened(path, contents, longest_side) as opened:
        if opened.width * opened.height > MAX_PIXELS:
            size = f"{opened.width} × {opened.height}"
            raise TiclError(f"{path} has {size} pixels; the limit is {MAX_PIXELS // 10**6} million")
        return upright_srgb(opened.decode(), opened.metadata)


@contextmanager
def _opened(
    path: Path, contents: bytes | None = None, longest_side: int | None = None
) -> Iterator[OpenedFile]:
    kind = format_of(path, contents)
    try:
        with path.open("rb") if contents is None else io.BytesIO(contents) as file:
            if kind == "TIFF":
                yield open_tiff(file, path)
            else:
                yield open_heif(file) if kind == "HEIF" else open_with_pillow(file, kind, longest_side)
    except _DAMAGE as error:
        if "security limit" in str(error).lower():  # libheif's, such as 1,000 tiles
            raise TiclError(
                f"{path} is beyond the limits of the {kind} decoder; export it as JPEG"
            ) from error
        if re.search("cannot handle|not supported|unsupported", str(error), re.IGNORECASE):
            raise TiclError(f"{path} is a kind of {kind} that ticl cannot read; export it again") from error
        raise TiclError(f"{path} is a truncated or damaged {kind} file") from error
