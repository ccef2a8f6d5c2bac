"""Opening TIFFs, whatever their colour model, sample type, layout and compression."""

import functools
import io
import mmap
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from ticl.errors import TiclError, note_once
from ticl.images.colour import ColourModel, light_to_srgb, roll_off
from ticl.images.exif import Exif
from ticl.images.formats import CAMERA_RAW_ADVICE
from ticl.images.photo import Metadata
from ticl.images.stored import OpenedFile, StoredPixels, rescale
from ticl.images.xmp import iptc_credits

_MODELS: dict[int, tuple[ColourModel, int]] = {  # with the number of colour samples in a pixel
    PHOTOMETRIC.MINISWHITE: ("gray", 1),
    PHOTOMETRIC.MINISBLACK: ("gray", 1),
    PHOTOMETRIC.PALETTE: ("rgb", 1),
    PHOTOMETRIC.RGB: ("rgb", 3),
    PHOTOMETRIC.YCBCR: ("rgb", 3),  # in JPEG compression, whose decoder gives RGB
    PHOTOMETRIC.SEPARATED: ("cmyk", 4),
    PHOTOMETRIC.CIELAB: ("lab", 3),
    PHOTOMETRIC.ICCLAB: ("lab", 3),
}
_MAX_DECODED_BYTES = 2**32
_UNSUPPORTED = "a kind of TIFF that ticl cannot read; export it as an RGB TIFF"


def open_tiff(file: BinaryIO, path: Path) -> OpenedFile:
    pages = tifffile.TiffFile(file, name=path.name).pages
    if "DNGVersion" in pages.first.tags or pages.first.photometric == PHOTOMETRIC.CFA:
        raise TiclError(f"{path} is {CAMERA_RAW_ADVICE}")
    # Scanners may put a thumbnail first.
    page = next((page for page in (frame.aspage() for frame in pages) if not page.is_reduced), pages.first)
    tiff = (
        file.getvalue()
        if isinstance(file, io.BytesIO)
        else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    )
    exif = Exif.parse(tiff)
    metadata = Metadata(
        exif=replace(exif, thumbnail=b"").blob(),
        xmp=_tag_bytes(page, "XMP", file),
        credits=iptc_credits(_tag_bytes(page, "IPTCNAA", file)),
        dots_per_inch=exif.dots_per_inch,
    )
    decode = functools.partial(_decode, page, file, path)
    return OpenedFile(width=page.imagewidth, height=page.imagelength, metadata=metadata, decode=decode)


def _tag_bytes(page: tifffile.TiffPage, name: str, file: BinaryIO) -> bytes:
    """As stored, since writers disagree about the type of these tags."""
    if (tag := page.tags.get(name)) is None:
        return b""
    file.seek(tag.valueoffset)
    return file.read(tag.valuebytecount)


def _decode(page: tifffile.TiffPage, file: BinaryIO, path: Path) -> StoredPixels:
    profile, orientation = _tag_bytes(page, "InterColorProfile", file), page.tags.valueof("Orientation", 1)
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file.seek(0, io.SEEK_END):
        raise EOFError
    if page.nbytes > _MAX_DECODED_BYTES:
        raise TiclError(f"{path} decodes to more than {_MAX_DECODED_BYTES >> 30} GB")
    is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and page.compression != COMPRESSION.JPEG
    if is_ycbcr or page.photometric in (PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV):
        file.seek(0)
        samples = imagecodecs.tiff_decode(file.read(), index=page.index, asrgb=True)
        # libtiff has mirrored the picture as its orientation asks, but never swaps the axes.
        rest = {5: 5, 6: 7, 7: 5, 8: 7}.get(orientation, 1)
        return StoredPixels(samples=samples, profile=profile, orientation=rest)
    if page.photometric not in _MODELS or page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise TiclError(f"{path} is {_UNSUPPORTED}")

    model = _MODELS[page.photometric][0]
    samples = _samples(page, path, tagged=bool(profile))
    return StoredPixels(samples=samples, model=model, profile=profile, orientation=orientation)


def _samples(page: tifffile.TiffPage, path: Path, tagged: bool) -> NDArray:
    """The colour channels and any alpha, filling the range of uint8 or uint16."""
    model, colours = _MODELS[page.photometric]
    planes = page.asarray(squeeze=False)[:, 0]  # [separate samples, H, W, interleaved samples]
    stored = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    if stored.shape[2] < colours or (model == "lab" and stored.dtype.kind != "u"):
        raise TiclError(f"{path} is {_UNSUPPORTED}")
    dtype = np.uint8 if page.bitspersample <= 8 else np.uint16
    colour = stored[..., :colours]
    if page.colormap is not None and page.photometric == PHOTOMETRIC.PALETTE:
        white: float = 65535 if page.colormap.max() > 255 else 255  # against the standard, some hold 8 bits
        colour = rescale(page.colormap.T, white, dtype)[colour[..., 0].astype(np.uint16)]
    elif page.photometric == PHOTOMETRIC.CIELAB:  # a and b are signed, and Little CMS wants them offset
        lab = np.dstack([colour[..., 0], colour[..., 1:] ^ dtype(1 << page.bitspersample - 1)])
        colour = lab if dtype == np.uint8 else rescale(lab, np.array([65535, 65280, 65280]), dtype)
    else:
        white = _white_level(colour, page.bitspersample, path)
        if stored.dtype.kind == "f" and white == 1 and not tagged:
            colour = _encoded_floats(colour, path)
        colour = rescale(colour, white, dtype)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colour = ~colour

    # Extra samples are alpha only if marked so: Photoshop keeps saved selections in the others.
    extras = page.extrasamples or [EXTRASAMPLE.UNASSALPHA] * (stored.shape[2] == colours + 1)
    for channel, extra in enumerate(extras, colours):
        if extra != EXTRASAMPLE.UNSPECIFIED:
            alpha = stored[..., channel : channel + 1]
            alpha = rescale(alpha, _white_level(alpha, page.bitspersample, path), dtype)
            if extra == EXTRASAMPLE.ASSOCALPHA:  # premultiplied
                colour = rescale(colour, np.maximum(alpha, 1), dtype)
            return np.dstack([colour, alpha])
    return colour


def _white_level(samples: NDArray, bits: int, path: Path) -> float:
    """Floats, signed and 32-bit integers do not say which value is white, so their range must."""
    if samples.dtype.kind in "bu" and bits < 32:
        return 2**bits - 1
    probe = _probe(samples)
    low, middle, high = np.quantile(probe, [0.001, 0.5, 0.999])
    # Highlights of HDR pictures pass 1 too, but most of the picture does not.
    if high > 1.5 and (middle > 1.5 or np.array_equal(probe, probe.round())):
        white = next((white for white in (255, 65535, 2**32 - 1) if high <= 1.1 * white), 0)
    else:
        white = 1
    if not white or low < -0.25 * min(white, max(1, high)):
        raise TiclError(
            f"{path} holds values from {low:.3g} to {high:.3g}; scale them to 0..1 and save it again"
        )
    if white > 1 and high < white / 2:  # such as percentages, or a camera's 12 bits
        note_once(
            f"TIFFs in {path.parent.absolute()} do not say which value is white, and {white:,} is "
            "taken; if they look dark, scale them to 0..1 and save them again"
        )
    return white


def _encoded_floats(samples: NDArray, path: Path) -> NDArray:
    """With no profile, floats may be linear light or already encoded like an 8-bit picture."""

    def from_eight_bits(signal: NDArray) -> bool:
        return bool(np.abs(signal * 255 - np.round(signal * 255)).max() < 0.1)

    probe = _probe(samples).clip(0)
    is_hdr = np.quantile(probe, 0.999) > 1.5
    if not is_hdr and from_eight_bits(probe):
        return samples
    if not is_hdr and not from_eight_bits(light_to_srgb(probe)):
        note_once(
            f"floating-point TIFFs in {path.parent.absolute()} have no colour profile, and are read as "
            "sRGB; if they hold linear light they will look dark, so export them with a profile"
        )
        return samples
    light = np.nan_to_num(samples.astype(np.float32)).clip(0, 100)
    return light_to_srgb(roll_off(light) if is_hdr else light)


def _probe(samples: NDArray) -> NDArray:
    """An even spread of at most about 65,000 pixels."""
    rows, columns = (1 + side // 256 for side in samples.shape[:2])
    return np.nan_to_num(samples[::rows, ::columns].astype(np.float64), posinf=0, neginf=0)
