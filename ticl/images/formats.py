"""Which kinds of file are read and written. Imports no codec."""

import re
from pathlib import Path

from ticl.errors import TiclError

MAX_PIXELS = 300_000_000

WRITTEN = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WebP",
    ".avif": "AVIF",
    ".heic": "HEIF",
    ".heif": "HEIF",
    ".hif": "HEIF",
}
_OTHER_JPEGS = {".mpo", ".jpe", ".jfif"}
READ = {*WRITTEN, *_OTHER_JPEGS, ".gif", ".bmp", ".ppm", ".pgm", ".jp2"}
# Most of these are TIFFs inside, whose first picture is a thumbnail.
CAMERA_RAW = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"}

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WebP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(....)*avi[fs]",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\0\0\0\0",
    "PPM": rb"P[2356]\s",
    "JPEG2000": rb"\0\0\0\x0cjP  ",
}


def format_of(path: Path) -> str:
    """By content, since names lie."""
    if path.suffix.lower() in CAMERA_RAW:
        raise TiclError(f"{path} is a camera raw file; export it as TIFF or JPEG first")
    try:
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        raise TiclError(f"{path}: {error.strerror}") from error
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return name
    raise TiclError(f"{path} is {'not an image in a format that ticl reads' if start else 'empty'}")


def written_format(path: Path) -> str:
    if path.suffix.lower() not in WRITTEN:
        raise TiclError(f"cannot write {path}: its name must end in one of {' '.join(WRITTEN)}")
    return WRITTEN[path.suffix.lower()]


def output_suffix(source: Path) -> str:
    """The source's own where that format is written, and otherwise one that loses nothing."""
    if source.suffix.lower() in WRITTEN:
        return source.suffix
    return ".jpg" if source.suffix.lower() in _OTHER_JPEGS else ".png"
