"""From a `Photo` to a file: sRGB, with its credits and without its position."""

import os
from collections.abc import Mapping
from pathlib import Path

import pillow_heif
import pyvips
from PIL.ExifTags import Base

from ticl.errors import TiclError
from ticl.files import atomic_path
from ticl.images.directories import BYTE, LONG, RATIONAL, SHORT, UNDEFINED, Directory, Entry
from ticl.images.exif import Exif
from ticl.images.formats import written_format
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
    keep_gps: bool = False,
    keep_thumbnail: bool = False,
    quality: int = 95,
    force: bool = False,
) -> None:
    """The suffix picks the format. A `mark` labels the file as edited, and `read_mark` gives it back."""
    path = Path(path)
    kind = written_format(path)
    if max(photo.size) > LONGEST_SIDE.get(kind, 2**31):
        raise TiclError(f"cannot write {path}: {kind} stops at {LONGEST_SIDE[kind]} pixels a side; use .png")
    exif = Exif.parse(photo.metadata.exif).inherited(keep_gps)
    xmp = edited_xmp(photo.metadata, mark or {}, keep_gps)
    with atomic_path(path, force=force) as temporary:
        try:
            if kind == "TIFF":
                _write_tiff(photo, temporary, exif, xmp)
            elif kind == "HEIF":
                _write_heif(photo, temporary, exif, xmp, quality)
            else:
                blobs = {"exif-data": exif.blob(), "xmp-data": xmp}
                if keep_thumbnail and photo.metadata.thumbnail:
                    blobs["jpeg-thumbnail-data"] = photo.metadata.thumbnail
                _write_with_vips(photo, temporary, blobs, quality)
        except (pyvips.Error, RuntimeError, ValueError) as error:
            raise TiclError(f"could not write {path}: {' '.join(str(error).split())}") from error


def _write_with_vips(photo: Photo, path: Path, blobs: Mapping[str, bytes], quality: int) -> None:
    kind, resolution = written_format(path), photo.metadata.pixels_per_mm
    photo = photo.opaque() if kind == "JPEG" else photo.eight_bit() if kind == "WebP" else photo
    image = vips_image(photo.samples(), _SRGB_PROFILE).copy(xres=resolution, yres=resolution)
    for name, blob in blobs.items():
        image.set_type(pyvips.GValue.blob_type, name, blob)
    target = pyvips.Target.new_to_file(os.fsencode(path))
    if kind == "JPEG":
        image.jpegsave_target(target, Q=quality, subsample_mode="off")
    elif kind == "PNG":
        image.pngsave_target(target, compression=2, filter="up")
    elif kind == "WebP":
        image.webpsave_target(target, Q=quality, lossless=quality == 100, smart_subsample=True, effort=2)
    else:
        image.heifsave_target(target, compression="av1", Q=quality, subsample_mode="off", effort=0)


def _write_heif(photo: Photo, path: Path, exif: Exif, xmp: bytes, quality: int) -> None:
    samples = photo.samples()
    mode = "RGBA"[: samples.shape[2]] + ";16" * (samples.itemsize == 2)
    heif = pillow_heif.from_bytes(mode, photo.size[::-1], samples.data.cast("B"))
    # x265's scale is steeper than JPEG's: its 75 is about JPEG's 95.
    settings = {"quality": max(1, quality - 20), "enc_params": {"preset": "ultrafast"}}
    heif.save(path, exif=exif.blob(), xmp=xmp, icc_profile=_SRGB_PROFILE, **settings)


def _write_tiff(photo: Photo, path: Path, exif: Exif, xmp: bytes) -> None:
    """Uncompressed, as raw developers export it: libvips would leave the EXIF out."""
    samples = photo.samples()
    height, width, bands = samples.shape
    resolution = Entry.of(RATIONAL, round(photo.metadata.pixels_per_mm * 25.4), 1)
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
        Base.XResolution: resolution,
        Base.YResolution: resolution,
        Base.ResolutionUnit: Entry.of(SHORT, 2),
        Base.InterColorProfile: Entry(UNDEFINED, _SRGB_PROFILE),
        Base.XMLPacket: Entry(BYTE, xmp),
    }
    if bands == 4:
        layout[Base.ExtraSamples] = Entry.of(SHORT, 2)  # alpha, not premultiplied
    layout[Base.StripOffsets] = Entry.of(LONG, len(exif.tiff(layout)))
    with path.open("wb") as file:
        file.write(exif.tiff(layout))
        file.write(samples.astype(samples.dtype.newbyteorder("<"), copy=False).data)
