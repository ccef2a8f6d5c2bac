"""From a file to an upright sRGB `Photo`."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pillow_heif
import pyvips
from numpy.typing import NDArray
from PIL import Image

from ticl.errors import TiclError
from ticl.images.colour import to_srgb
from ticl.images.exif import Exif
from ticl.images.formats import MAX_PIXELS, format_of
from ticl.images.photo import Metadata, Photo
from ticl.images.xmp import PNG_TEXT_NAMES, iptc_credits, mark_in

# libvips would otherwise hold on to the last hundred pictures.
pyvips.cache_set_max(0)

_PILLOW_FORMATS = ("BMP", "PPM", "JPEG2000")


def read_photo(path: str | Path) -> Photo:
    """The first picture in the file. Raises `TiclError`, naming the file, for anything unreadable."""
    return _read(Path(path), None)


def read_preview(path: str | Path, longest_side: int) -> Photo:
    """The same, no larger than `longest_side`. JPEGs are decoded at a reduced size, which is far quicker."""
    return _read(Path(path), longest_side).shrunk(longest_side)


def read_header(path: str | Path) -> Photo:
    """Time, place and metadata, with an empty array for pixels. Takes about a millisecond."""
    path = Path(path)
    with _reading(path) as kind:
        metadata = Metadata() if kind in _PILLOW_FORMATS else _metadata(_open(path, kind), path, kind)
    return Photo(np.empty((0, 0, 3), np.uint8), None, *Exif.parse(metadata.exif).when_and_where(), metadata)


def read_mark(path: Path) -> dict[str, str]:
    """What ticl noted in a picture that it wrote, and nothing for any other file."""
    try:
        with _reading(path) as kind:
            return {} if kind in _PILLOW_FORMATS else mark_in(_blob(_open(path, kind), "xmp-data"))
    except TiclError:
        return {}


@contextmanager
def _reading(path: Path) -> Iterator[str]:
    kind = format_of(path)
    try:
        yield kind
    except Image.DecompressionBombError as error:
        raise TiclError(f"{path} is too large for a {kind} file; convert it to TIFF or PNG") from error
    except (pyvips.Error, OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:
        raise TiclError(f"{path} is a truncated or damaged {kind} file") from error


def _read(path: Path, longest_side: int | None) -> Photo:
    with _reading(path) as kind:
        image = _open(path, kind)
        if image.width * image.height > MAX_PIXELS:
            size = f"{image.width} × {image.height}"
            raise TiclError(f"{path} has {size} pixels; the limit is {MAX_PIXELS // 10**6} million")
        metadata, gamma, codes = _metadata(image, path, kind), None, None
        if kind == "JPEG" and longest_side:
            spare = max(image.width, image.height) // (2 * longest_side)  # the codec's own scaling is rough
            image = _open(path, kind, shrink=next((n for n in (8, 4, 2) if n <= spare), 1))
        elif kind == "PNG":
            gamma, codes = _png_colour(path)
        elif kind in ("HEIF", "AVIF"):
            _check_boxes(path)
            heif = pillow_heif.open_heif(path, convert_hdr_to_8bit=False)
            if nclx := heif.info.get("nclx_profile"):
                codes = nclx["color_primaries"], nclx["transfer_characteristics"]
            if kind == "HEIF":  # libvips' wheel has no HEVC decoder
                image = vips_image(np.asarray(heif), heif.info.get("icc_profile"))
        return develop(to_srgb(image, gamma, codes), metadata)


def _open(path: Path, kind: str, **options: int) -> pyvips.Image:
    """Reads the header; pixels are decoded when asked for."""
    if kind in _PILLOW_FORMATS:
        with Image.open(path) as image:
            return vips_from_pillow(image)
    load = getattr(pyvips.Image, f"{'heif' if kind == 'AVIF' else kind.lower()}load_source")
    # A source, because libvips reads options out of names such as "photo[1].jpg".
    source = pyvips.Source.new_from_file(os.fsencode(path))
    return load(source, access="sequential", fail_on="error", **options)


def _png_colour(path: Path) -> tuple[float | None, tuple[int, int] | None]:
    """The gAMA and cICP chunks, which libvips ignores. An sRGB chunk overrules the first."""
    with path.open("rb") as file:
        chunks = dict(re.findall(rb"\0\0\0[\1\4](gAMA|cICP|sRGB)(....)", file.read(4096), re.DOTALL))
    if codes := chunks.get(b"cICP"):
        return None, (codes[0], codes[1])
    return None if b"sRGB" in chunks else int.from_bytes(chunks.get(b"gAMA", b"")) / 100_000, None


def _check_boxes(path: Path) -> None:
    """libheif draws the missing tiles of a truncated file in black, without complaint."""
    position, end = 0, path.stat().st_size
    with path.open("rb") as file:
        while position + 16 <= end:
            file.seek(position)
            size, name, long_size = struct.unpack(">I4sQ", file.read(16))
            position += max(8, long_size if size == 1 else size) if size else end - position
            if position > end and name == b"mdat":
                raise EOFError


def develop(image: pyvips.Image, metadata: Metadata) -> Photo:
    """Decode an sRGB image and stand it upright."""
    if image.get_typeof("orientation") and image.get("orientation") != 1:
        image = image.copy_memory().autorot()
    samples = image.numpy().reshape(image.height, image.width, image.bands)
    alpha = np.ascontiguousarray(samples[..., 3]) if image.bands > 3 else None
    if alpha is not None and alpha.min() == np.iinfo(alpha.dtype).max:
        alpha = None
    return Photo(
        np.ascontiguousarray(samples[..., :3]), alpha, *Exif.parse(metadata.exif).when_and_where(), metadata
    )


def vips_image(samples: NDArray, profile: bytes | None = None, space: str | None = None) -> pyvips.Image:
    """Wrap [H, W, bands] of uint8 or uint16 without copying."""
    height, width, bands = np.atleast_3d(samples).shape
    deep = samples.dtype == np.uint16
    space = space or (("b-w", "grey16"), ("srgb", "rgb16"))[bands > 2][deep]
    memory = np.ascontiguousarray(samples).data
    image = pyvips.Image.new_from_memory(memory, width, height, bands, "ushort" if deep else "uchar")
    image = image.copy(interpretation=space)
    if profile:
        image.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    return image


def vips_from_pillow(image: Image.Image) -> pyvips.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):
        return vips_image(np.asarray(image).clip(0, 65535).astype(np.uint16), profile)
    if image.mode == "CMYK":
        return vips_image(np.asarray(image), profile, "cmyk")
    mode = ("L" if image.mode in ("L", "LA") else "RGB") + "A" * image.has_transparency_data
    return vips_image(np.asarray(image if image.mode == mode else image.convert(mode)), profile)


def _metadata(image: pyvips.Image, path: Path, kind: str) -> Metadata:
    credits = iptc_credits(_blob(image, "iptc-data"))
    for name in image.get_fields():
        if name.startswith("png-comment-") and (known := PNG_TEXT_NAMES.get(name.rpartition("-")[2])):
            credits[known] = [image.get(name)]
    return Metadata(
        exif=Exif.of_tiff(path).blob() if kind == "TIFF" else _blob(image, "exif-data"),
        xmp=_blob(image, "xmp-data"),
        credits=credits,
        pixels_per_mm=image.xres if image.xres > 1 else Metadata.pixels_per_mm,
        thumbnail=_blob(image, "jpeg-thumbnail-data"),
    )


def _blob(image: pyvips.Image, name: str) -> bytes:
    return image.get(name) if image.get_typeof(name) else b""
