"""From a file to an upright sRGB `Photo`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pillow_heif
import pyvips
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from ticl.errors import TiclError
from ticl.images.colour import to_srgb
from ticl.images.exif import exif_of_tiff, when_and_where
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
    return Photo(np.empty((0, 0, 3), np.uint8), None, *when_and_where(metadata.exif), metadata)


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
            raise TiclError(
                f"{path} has {image.width} × {image.height} pixels; the limit is {MAX_PIXELS // 10**6} million"
            )
        metadata, gamma, nclx = _metadata(image, path, kind), None, None
        if kind == "JPEG" and longest_side:
            factor = max(
                n for n in (1, 2, 4, 8) if n == 1 or n * longest_side <= max(image.width, image.height)
            )
            image = _open(path, kind, shrink=factor)
        elif kind == "PNG":
            with PngImageFile(path) as png:
                gamma = None if "srgb" in png.info else png.info.get("gamma")
        elif kind in ("HEIF", "AVIF"):
            heif = pillow_heif.open_heif(path, convert_hdr_to_8bit=False)
            nclx = heif.info.get("nclx_profile")
            if kind == "HEIF":  # libvips' wheel has no HEVC decoder
                image = vips_image(np.asarray(heif), heif.info.get("icc_profile"))
        return develop(to_srgb(image, gamma, nclx), metadata)


def _open(path: Path, kind: str, **options: int) -> pyvips.Image:
    """Reads the header; pixels are decoded when asked for."""
    if kind in _PILLOW_FORMATS:
        with Image.open(path) as image:
            return vips_from_pillow(image)
    load = pyvips.Image.heifload_source if kind in ("HEIF", "AVIF") else None
    load = load or getattr(pyvips.Image, f"{kind.lower()}load_source")
    # A source, because libvips reads options out of names such as "photo[1].jpg".
    source = pyvips.Source.new_from_file(str(path))
    return load(source, access="sequential", fail_on="truncated", **options)


def develop(image: pyvips.Image, metadata: Metadata) -> Photo:
    """Decode an sRGB image and stand it upright."""
    if image.get_typeof("orientation") and image.get("orientation") != 1:
        image = image.copy_memory().autorot()
    samples = image.numpy().reshape(image.height, image.width, image.bands)
    alpha = np.ascontiguousarray(samples[..., 3]) if image.bands > 3 else None
    if alpha is not None and alpha.min() == np.iinfo(alpha.dtype).max:
        alpha = None
    return Photo(np.ascontiguousarray(samples[..., :3]), alpha, *when_and_where(metadata.exif), metadata)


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
    fields = image.get_fields()
    credits = iptc_credits(_blob(image, "iptc-data"))
    for name in fields:
        if name.startswith("png-comment-") and (known := PNG_TEXT_NAMES.get(name.rpartition("-")[2])):
            credits[known] = [image.get(name)]
    return Metadata(
        exif=exif_of_tiff(path) if kind == "TIFF" else _blob(image, "exif-data"),
        xmp=_blob(image, "xmp-data"),
        credits=credits,
        pixels_per_mm=image.xres if image.xres > 1 else Metadata.pixels_per_mm,
        thumbnail=_blob(image, "jpeg-thumbnail-data"),
        gain_map={name: image.get(name) for name in fields if name.startswith("gainmap-")},
    )


def _blob(image: pyvips.Image, name: str) -> bytes:
    return image.get(name) if image.get_typeof(name) else b""
