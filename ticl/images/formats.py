"""Which kinds of file are read and written. Imports no codec."""

import io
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
WRITTEN_VIDEO = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}  # FFmpeg's names
READ_VIDEO = {*WRITTEN_VIDEO, ".3gp", ".avi", ".flv", ".ogv", ".webm", ".wmv"}
READ_VIDEO |= {".m2ts", ".mpeg", ".mpg", ".mts", ".ts"}
# Most of these are TIFFs inside, whose first picture is a thumbnail.
_CAMERA_RAW = re.compile(
    r"\.(3fr|arw|cr[23w]|dcr|dng|erf|fff|gpr|iiq|kdc|mef|mos|mrw|nef|nrw|orf|pef|raf|raw|rw[2l]|sr[2fw]|x3f)"
)
_OTHER_PICTURES = re.compile(r"\.(apng|exr|hdr|insp|j2k|jp[fx]|jx[lr]|p[abfn]m|pcx|ps[bd]|qoi|tga|wdp|xcf)")
CAMERA_RAW_ADVICE = "a camera raw file; export it as TIFF or JPEG first"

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


def is_video(source: object) -> bool:
    return isinstance(source, Path) and source.suffix.lower() in READ_VIDEO


def refusal_by_name(path: Path) -> str | None:
    """Why a file that is named like a picture is not read."""
    if _CAMERA_RAW.fullmatch(path.suffix.lower()):
        return CAMERA_RAW_ADVICE
    if _OTHER_PICTURES.fullmatch(path.suffix.lower()):
        return "in a format that ticl does not read; export it as TIFF, PNG or JPEG first"
    return None


def format_of(path: Path, contents: bytes | None = None) -> str:
    """Told by content, since a suffix can be wrong. The file is opened unless its `contents` are given."""
    if refusal_by_name(path) == CAMERA_RAW_ADVICE:
        raise TiclError(f"{path} is {CAMERA_RAW_ADVICE}")
    try:
        with path.open("rb") if contents is None else io.BytesIO(contents) as file:
            start = file.read(32)
    except OSError as error:
        raise TiclError(f"{path}: {error.strerror}") from error
    for name, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return name
    reason = refusal_by_name(path) or "not an image in a format that ticl reads"
    raise TiclError(f"{path} is {reason if start else 'empty'}")


def written_format(path: Path) -> str:
    if path.suffix.lower() not in WRITTEN:
        raise TiclError(f"cannot write {path}: its name must end in one of {' '.join(WRITTEN)}")
    return WRITTEN[path.suffix.lower()]


def output_suffix(source: Path) -> str:
    """The source's own where that format is written, and otherwise one that loses nothing."""
    if source.suffix.lower() in WRITTEN | WRITTEN_VIDEO:
        return source.suffix
    if is_video(source):
        return ".mp4"
    return ".jpg" if source.suffix.lower() in _OTHER_JPEGS else ".png"
