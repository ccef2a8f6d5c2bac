"""From a `Photo` to a file: sRGB, with its credits and without its position."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pillow_heif
import pyvips
from PIL import Image
from PIL.ExifTags import Base

from ticl import __version__
from ticl.errors import TiclError
from ticl.files import atomic_path
from ticl.images.exif import inherited_exif
from ticl.images.formats import Extra, written_format
from ticl.images.photo import Photo
from ticl.images.read import vips_image
from ticl.images.xmp import edited_xmp

LONGEST_SIDE = {"JPEG": 65500, "WebP": 16383, "AVIF": 16384, "HEIF": 16384}
_SRGB_PROFILE: bytes = pyvips.Image.profile_load("srgb")


def write_photo(
    photo: Photo,
    path: str | Path,
    *,
    mark: Mapping[str, str] | None = None,
    keep: Collection[Extra] = (),
    quality: int = 95,
) -> None:
    """The suffix picks the format. A `mark` labels the file as edited, and `read_mark` gives it back."""
    path = Path(path)
    kind = written_format(path)
    if max(photo.size) > LONGEST_SIDE.get(kind, 2**31):
        raise TiclError(f"cannot write {path}: {kind} stops at {LONGEST_SIDE[kind]} pixels a side; use .png")
    exif = inherited_exif(photo.metadata.exif, "gps" in keep)
    exif[Base.Software] = f"ticl {__version__}"
    xmp = edited_xmp(photo.metadata, mark or {}, "gps" in keep)
    with atomic_path(path) as temporary:
        temporary.touch()  # a folder that cannot be written fails here, with the system's reason
        try:
            if kind == "TIFF":
                _write_tiff(photo, temporary, exif, xmp)
            elif kind == "HEIF":
                _write_heif(photo, temporary, exif, xmp, quality)
            else:
                _write_with_vips(photo, temporary, exif, xmp, quality, keep)
        except (pyvips.Error, RuntimeError, ValueError) as error:
            raise TiclError(f"could not write {path}: {' '.join(str(error).split())}") from error


def _write_with_vips(
    photo: Photo, path: Path, exif: Image.Exif, xmp: bytes, quality: int, keep: Collection[Extra]
) -> None:
    kind, metadata = written_format(path), photo.metadata
    photo = photo.opaque() if kind == "JPEG" else photo.eight_bit() if kind == "WebP" else photo
    image = vips_image(photo.samples(), _SRGB_PROFILE)
    image = image.copy(xres=metadata.pixels_per_mm, yres=metadata.pixels_per_mm)
    fields: dict[str, Any] = {"exif-data": exif.tobytes(), "xmp-data": xmp}
    if "thumbnail" in keep and metadata.thumbnail:
        fields["jpeg-thumbnail-data"] = metadata.thumbnail
    if "gain-map" in keep and kind == "JPEG":
        fields |= metadata.gain_map
    types = pyvips.GValue
    for name, value in fields.items():
        known = {bytes: types.blob_type, int: types.gint_type, float: types.gdouble_type}
        image.set_type(known.get(type(value), types.array_double_type), name, value)
    target = pyvips.Target.new_to_file(str(path))
    if kind == "JPEG":
        image.jpegsave_target(target, Q=quality, subsample_mode="off")
    elif kind == "PNG":
        image.pngsave_target(target, compression=2, filter="up")
    elif kind == "WebP":
        image.webpsave_target(target, Q=quality, lossless=quality == 100, smart_subsample=True, effort=2)
    else:
        image.heifsave_target(target, compression="av1", Q=quality, subsample_mode="off", effort=0)


def _write_heif(photo: Photo, path: Path, exif: Image.Exif, xmp: bytes, quality: int) -> None:
    samples = photo.samples()
    mode = "RGBA"[: samples.shape[2]] + ";16" * (samples.itemsize == 2)
    heif = pillow_heif.from_bytes(mode, photo.size[::-1], samples.data.cast("B"))
    # x265's scale is steeper than JPEG's: its 75 is about JPEG's 95.
    settings = {"quality": max(1, quality - 20), "enc_params": {"preset": "ultrafast"}}
    heif.save(path, exif=exif.tobytes(), xmp=xmp, icc_profile=_SRGB_PROFILE, **settings)


def _write_tiff(photo: Photo, path: Path, exif: Image.Exif, xmp: bytes) -> None:
    """Uncompressed, after a directory that Pillow lays out: it has no 16-bit RGB, and libvips no EXIF."""
    samples = photo.samples()
    height, width, bands = samples.shape
    dpi = round(photo.metadata.pixels_per_mm * 25.4)
    exif.update(
        {
            Base.ImageWidth: width,
            Base.ImageLength: height,
            Base.BitsPerSample: (8 * samples.itemsize,) * bands,
            Base.Compression: 1,
            Base.PhotometricInterpretation: 2,
            Base.SamplesPerPixel: bands,
            Base.StripOffsets: 0,  # Pillow counts from the end of the directory
            Base.RowsPerStrip: height,
            Base.StripByteCounts: samples.nbytes,
            Base.XResolution: dpi,
            Base.YResolution: dpi,
            Base.ResolutionUnit: 2,
            Base.InterColorProfile: _SRGB_PROFILE,
            Base.XMLPacket: xmp,
        }
    )
    if bands == 4:
        exif[Base.ExtraSamples] = 2  # alpha, not premultiplied
    with path.open("wb") as file:
        file.write(exif.tobytes().removeprefix(b"Exif\0\0"))
        file.write(samples.astype(samples.dtype.newbyteorder("<"), copy=False).data)
