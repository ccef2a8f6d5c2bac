"""From a `Photo` to a file: sRGB, with its credits and without its position."""

import functools
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import pillow_heif
from PIL import Image, PngImagePlugin
from PIL.ExifTags import Base

from ticl.errors import TiclError
from ticl.files import atomic_path
from ticl.images import privacy
from ticl.images.colour import SRGB_PROFILE
from ticl.images.directories import BYTE, LONG, SHORT, UNDEFINED, Directory, Entry
from ticl.images.exif import Exif
from ticl.images.formats import written_format
from ticl.images.photo import Photo
from ticl.images.xmp import edited_xmp, xmp_serial_numbers
from ticl.options import as_bool

LONGEST_SIDE = {"JPEG": 65500, "WebP": 16383, "AVIF": 16384, "HEIF": 16384}
_PNG_HEADER_BYTES = 33  # the signature and the IHDR chunk


def write_photo(
    photo: Photo,
    path: str | Path,
    *,
    mark: Mapping[str, str] | None = None,
    keep_gps: bool = False,
    keep_thumbnail: bool = False,
    quality: int = 95,
    force: bool = False,
) -> None:
    """The suffix picks the format. A `mark` labels the file as edited, and `read_mark` gives it back."""
    path = Path(path)
    keep_gps, keep_thumbnail = as_bool("keep_gps", keep_gps), as_bool("keep_thumbnail", keep_thumbnail)
    kind = written_format(path)
    if max(photo.size) > LONGEST_SIDE.get(kind, 2**31):
        raise TiclError(f"cannot write {path}: {kind} stops at {LONGEST_SIDE[kind]} pixels a side; use .png")
    source = Exif.parse(photo.metadata.exif)
    serial_numbers = [*source.serial_numbers, *xmp_serial_numbers(photo.metadata.xmp)]
    is_private = functools.partial(privacy.is_private, serial_numbers=serial_numbers, keep_gps=keep_gps)
    exif = source.inherited(
        is_private=is_private,
        keep_gps=keep_gps,
        keep_thumbnail=keep_thumbnail and kind != "TIFF",  # there it would pass for a second page
        dots_per_inch=round(dots) if 25 < (dots := photo.metadata.dots_per_inch) < 2**16 else 72,
    )
    xmp = edited_xmp(photo.metadata, mark or {}, is_private=is_private, keep_gps=keep_gps)
    with atomic_path(path, force=force) as temporary:
        try:
            if kind == "TIFF":
                _write_tiff(photo, temporary, exif, xmp)
            elif kind == "PNG":
                _write_png(photo, temporary, exif, xmp)
            elif kind == "HEIF":
                _write_heif(photo, temporary, exif, xmp, quality)
            elif kind == "AVIF" and photo.pixels.dtype == np.uint16:
                _write_deep_avif(photo, temporary, exif, xmp, quality)
            else:
                _write_with_pillow(photo, temporary, exif, xmp, quality)
        except (cv2.error, OSError, RuntimeError, ValueError) as error:
            reason = getattr(error, "strerror", None) or " ".join(str(error).split())
            raise TiclError(f"could not write {path}: {reason}") from error


def _write_with_pillow(photo: Photo, path: Path, exif: Exif, xmp: bytes, quality: int) -> None:
    kind = written_format(path)
    by_format: dict[str, dict[str, Any]] = {
        "JPEG": {"subsampling": "4:4:4", "dpi": (exif.dots_per_inch,) * 2},
        "WebP": {"lossless": quality == 100, "method": 2},
        "AVIF": {"subsampling": "4:4:4", "speed": 9},
    }
    settings = by_format[kind]
    image = Image.fromarray((photo.opaque() if kind == "JPEG" else photo.eight_bit()).samples())
    image.save(path, kind, quality=quality, exif=exif.blob(), xmp=xmp, icc_profile=SRGB_PROFILE, **settings)


def _write_png(photo: Photo, path: Path, exif: Exif, xmp: bytes) -> None:
    """Pillow cannot write 16-bit colour, and imagecodecs writes no metadata, so those chunks are put in."""
    png = imagecodecs.png_encode(photo.samples(), level=2, filter=imagecodecs.PNG.FILTER.UP)
    per_metre = round(exif.dots_per_inch / 0.0254)
    with path.open("wb") as file:
        file.write(png[:_PNG_HEADER_BYTES])
        PngImagePlugin.putchunk(file, b"iCCP", b"sRGB\0\0", zlib.compress(SRGB_PROFILE))
        PngImagePlugin.putchunk(file, b"pHYs", struct.pack(">IIB", per_metre, per_metre, 1))
        PngImagePlugin.putchunk(file, b"eXIf", exif.tiff({}))
        PngImagePlugin.putchunk(file, b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0", xmp)
        file.write(memoryview(png)[_PNG_HEADER_BYTES:])


def _write_deep_avif(photo: Photo, path: Path, exif: Exif, xmp: bytes, quality: int) -> None:
    """In 12 bits, where Pillow stops at 8."""
    samples = cv2.cvtColor(
        photo.samples() >> 4, cv2.COLOR_RGB2BGR if photo.alpha is None else cv2.COLOR_RGBA2BGRA
    )
    kinds = [cv2.IMAGE_METADATA_EXIF, cv2.IMAGE_METADATA_XMP, cv2.IMAGE_METADATA_ICCP]
    blobs = [np.frombuffer(blob, np.uint8) for blob in (exif.tiff({}), xmp, SRGB_PROFILE)]
    settings = [cv2.IMWRITE_AVIF_DEPTH, 12, cv2.IMWRITE_AVIF_QUALITY, quality, cv2.IMWRITE_AVIF_SPEED, 9]
    succeeded, avif = cv2.imencodeWithMetadata(".avif", samples, kinds, blobs, settings)
    if not succeeded:
        raise ValueError("the AVIF encoder failed")
    path.write_bytes(avif.data)


def _write_heif(photo: Photo, path: Path, exif: Exif, xmp: bytes, quality: int) -> None:
    samples = photo.samples()
    mode = "RGBA"[: samples.shape[2]] + ";16" * (samples.itemsize == 2)
    heif = pillow_heif.from_bytes(mode, photo.size[::-1], samples.data.cast("B"))
    # x265's scale is steeper than JPEG's: its 75 is about JPEG's 95.
    settings = {"quality": max(1, quality - 20), "enc_params": {"preset": "ultrafast"}}
    heif.save(path, exif=exif.blob(), xmp=xmp, icc_profile=SRGB_PROFILE, **settings)


def _write_tiff(photo: Photo, path: Path, exif: Exif, xmp: bytes) -> None:
    """Uncompressed, as raw developers export it.

    No library writes both 16-bit colour and the EXIF directory that holds a photo's date and exposure:
    tifffile 2026.3 refuses that tag, and Pillow 13 refuses such pixels.
    """
    samples = photo.samples()
    height, width, bands = samples.shape
    layout: Directory = {
        Base.ImageWidth: Entry.of(LONG, width),
        Base.ImageLength: Entry.of(LONG, height),
        Base.BitsPerSample: Entry.of(SHORT, *[8 * samples.itemsize] * bands),
        Base.Compression: Entry.of(SHORT, 1),
        Base.PhotometricInterpretation: Entry.of(SHORT, 2),
        Base.SamplesPerPixel: Entry.of(SHORT, bands),
        Base.StripOffsets: Entry.of(LONG, 0),
        Base.RowsPerStrip: Entry.of(LONG, height),
        Base.StripByteCounts: Entry.of(LONG, samples.nbytes),
        Base.InterColorProfile: Entry(type=UNDEFINED, data=SRGB_PROFILE),
        Base.XMLPacket: Entry(type=BYTE, data=xmp),
    }
    if bands == 4:
        layout[Base.ExtraSamples] = Entry.of(SHORT, 2)  # alpha, not premultiplied
    layout[Base.StripOffsets] = Entry.of(LONG, len(exif.tiff(layout)))
    with path.open("wb") as file:
        file.write(exif.tiff(layout))
        file.write(samples.astype(samples.dtype.newbyteorder("<"), copy=False).data)
