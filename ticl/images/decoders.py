"""Opening each format but TIFF.

No codec here keeps threads between calls, as libvips does, so all of them work in forked processes.
"""

import io
import os
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import pillow_heif
from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    Jpeg2KImagePlugin,
    JpegImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    WebPImagePlugin,
)

from ticl.images.colour import coded_profile, gamma_profile
from ticl.images.exif import Exif
from ticl.images.photo import Metadata
from ticl.images.stored import OpenedFile, StoredPixels, pillow_pixels, rescale
from ticl.images.xmp import PNG_TEXT_NAMES, iptc_credits

_PILLOW_FILES: dict[str, Callable[[BinaryIO], Image.Image]] = {
    "AVIF": AvifImagePlugin.AvifImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
    "GIF": GifImagePlugin.GifImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "JPEG2000": Jpeg2KImagePlugin.Jpeg2KImageFile,
    "PPM": PpmImagePlugin.PpmImageFile,
    "WebP": WebPImagePlugin.WebPImageFile,
}
_LIMIT_LOCK = threading.Lock()
_IPTC_RESOURCE = 0x0404  # among Photoshop's resources in a JPEG


@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """It stops at fewer pixels than phones take. ticl checks its own limit before it decodes."""
    with _LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def open_with_pillow(file: BinaryIO, kind: str, longest_side: int | None) -> OpenedFile:
    """A JPEG is decoded at a reduced size if no more than `longest_side` is needed."""
    with _without_pillows_limit():
        image = _png_header(file) if kind == "PNG" else _PILLOW_FILES[kind](file)

    def decode() -> StoredPixels:
        if kind == "PNG":
            return _png_pixels(_contents(file), image.info)
        if kind == "AVIF":
            return _avif_pixels(file, image)
        if kind == "GIF":
            _check_gif_blocks(_contents(file))
        if longest_side:
            reduction = max(1, max(image.size) // (2 * longest_side))  # the codec's own scaling is rough
            image.draft(None, (max(1, image.width // reduction), max(1, image.height // reduction)))
        return pillow_pixels(image)

    return OpenedFile(width=image.width, height=image.height, metadata=metadata_of(image.info), decode=decode)


def open_heif(file: BinaryIO) -> OpenedFile:
    heif = _heif_header(file)

    def decode() -> StoredPixels:
        _check_heif_boxes(file)
        samples = np.array(heif)
        if heif.premultiplied_alpha:
            colour, alpha = samples[..., :-1], samples[..., -1:]
            samples = np.dstack([rescale(colour, np.maximum(alpha, 1), samples.dtype.type), alpha])
        # libheif has already turned the picture, whatever its EXIF says.
        return StoredPixels(samples=samples, profile=_heif_profile(heif.info), orientation=1)

    return OpenedFile(width=heif.size[0], height=heif.size[1], metadata=metadata_of(heif.info), decode=decode)


def metadata_of(info: dict[Any, Any]) -> Metadata:
    """From the `info` of a Pillow or pillow-heif image."""
    exif, xmp = (info.get(name) or _raw_profile(info, name) for name in ("exif", "xmp"))
    credits = iptc_credits(info.get("photoshop", {}).get(_IPTC_RESOURCE, b""))
    credits |= {name: [info[key]] for key, name in PNG_TEXT_NAMES.items() if key in info}
    dots_per_inch = float(info["dpi"][0]) if "dpi" in info else Exif.parse(exif).dots_per_inch
    return Metadata(
        exif=exif if isinstance(exif, bytes) else b"",
        xmp=xmp.encode() if isinstance(xmp, str) else xmp,
        credits=credits,
        dots_per_inch=dots_per_inch,
    )


def _contents(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read()


def _raw_profile(info: dict[Any, Any], name: str) -> bytes:
    """GIMP, darktable and ImageMagick 6 put metadata in a PNG as text: its name and length, then hex."""
    with suppress(ValueError):
        return bytes.fromhex("".join(info.get(f"Raw profile type {name}", "").split()[2:]))
    return b""


def _png_header(file: BinaryIO) -> Image.Image:
    """The picture without its pixels. Pillow stops reading at those, and metadata may follow them.

    Following the chunks to the last also catches an animation that is cut off after its first frame.
    """
    header, extras, name = io.BytesIO(), {}, b""
    header.write(file.read(8))
    while name != b"IEND":
        size, name = struct.unpack(">I4s", file.read(8))
        end = file.tell() + size + 4
        if name == b"cICP":
            extras["codes"] = file.read(size)
        elif name not in (b"IDAT", b"fdAT", b"fcTL", b"acTL", b"IEND"):
            PngImagePlugin.putchunk(header, name, file.read(size))
        file.seek(end)
    image = PngImagePlugin.PngImageFile(io.BytesIO(header.getvalue() + b"\0\0\0\0IDAT"))
    image.info.update(extras)
    return image


def _png_pixels(data: bytes, info: dict[Any, Any]) -> StoredPixels:
    """Pillow would drop the low byte of 16-bit colour."""
    profile = info.get("icc_profile") or b""
    if not profile and "codes" in info:
        profile = coded_profile(*info["codes"][:2])
    elif not profile and "srgb" not in info and (info.get("gamma") or "chromaticity" in info):
        profile = gamma_profile(1 / info["gamma"] if info.get("gamma") else None, info.get("chromaticity"))
    return StoredPixels(samples=imagecodecs.png_decode(data), profile=profile)


def _avif_pixels(file: BinaryIO, image: Image.Image) -> StoredPixels:
    """Pillow neither reports the colour space's codes nor decodes more than 8 bits."""
    _check_heif_boxes(file)
    info = _heif_header(file).info
    if info["bit_depth"] == 8:
        return replace(pillow_pixels(image), profile=_heif_profile(info))
    samples = imagecodecs.avif_decode(_contents(file), index=0)
    samples = rescale(samples, 2 ** info["bit_depth"] - 1, np.uint16)
    return StoredPixels(samples=samples, profile=_heif_profile(info))


def _heif_header(file: BinaryIO) -> pillow_heif.HeifFile:
    file.seek(0)
    return pillow_heif.open_heif(file, convert_hdr_to_8bit=False)


def _heif_profile(info: dict[str, Any]) -> bytes:
    if info.get("icc_profile") or not (codes := info.get("nclx_profile")):
        return info.get("icc_profile") or b""
    return coded_profile(codes["color_primaries"], codes["transfer_characteristics"])


def _check_heif_boxes(file: BinaryIO) -> None:
    """libheif draws the missing tiles of a truncated file in black, without complaint."""
    position, end = 0, file.seek(0, os.SEEK_END)
    while position + 16 <= end:
        file.seek(position)
        size, name, long_size = struct.unpack(">I4sQ", file.read(16))
        position += max(8, long_size if size == 1 else size) if size else end - position
        if position > end and name == b"mdat":
            raise EOFError


def _check_gif_blocks(data: bytes) -> None:
    """Only the first frame is decoded, so follow the blocks. Where one is cut off, this raises IndexError."""

    def palette_bytes(flags: int) -> int:
        return 6 << (flags & 7) if flags & 128 else 0

    position = 13 + palette_bytes(data[10])
    while (introducer := data[position : position + 1]) in (b",", b"!"):  # a frame, or an extension
        position += 11 + palette_bytes(data[position + 9]) if introducer == b"," else 2
        while data[position]:
            position += data[position] + 1
        position += 1
    if not introducer:
        raise EOFError
