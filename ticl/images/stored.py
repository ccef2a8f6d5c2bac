"""A picture as its file stores it, and the way from there to an upright sRGB `Photo`."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ticl.images.colour import ColourModel, to_srgb
from ticl.images.exif import Exif
from ticl.images.photo import Metadata, Photo


@dataclass(frozen=True, kw_only=True)
class StoredPixels:
    samples: NDArray  # uint8 or uint16 [H, W] or [H, W, channels]; a channel beyond the model's is alpha
    model: ColourModel | None = None  # grey or RGB, by the number of channels, unless given
    profile: bytes = b""  # ICC
    orientation: int | None = None  # where the file's EXIF does not decide it


@dataclass(frozen=True, kw_only=True)
class OpenedFile:
    """A file whose header has been read."""

    width: int
    height: int
    metadata: Metadata
    decode: Callable[[], StoredPixels]


def upright_srgb(stored: StoredPixels, metadata: Metadata) -> Photo:
    exif = Exif.parse(metadata.exif)
    samples = upright(np.atleast_3d(stored.samples), stored.orientation or exif.orientation)
    model = stored.model or ("gray" if samples.shape[2] < 3 else "rgb")
    colours = {"gray": 1, "cmyk": 4}.get(model, 3)
    alpha = np.ascontiguousarray(samples[..., colours]) if samples.shape[2] > colours else None
    if alpha is not None and alpha.min() == np.iinfo(alpha.dtype).max:
        alpha = None
    pixels = to_srgb(samples[..., :colours], model, stored.profile or exif.colour_profile())
    return described_photo(np.ascontiguousarray(pixels), alpha, metadata)


def described_photo(pixels: NDArray, alpha: NDArray | None, metadata: Metadata) -> Photo:
    taken, utc_offset, place = Exif.parse(metadata.exif).when_and_where()
    return Photo(
        pixels=pixels, alpha=alpha, taken=taken, utc_offset=utc_offset, place=place, metadata=metadata
    )


def upright(samples: NDArray, orientation: int) -> NDArray:
    """OpenCV turns a picture several times faster than NumPy copies a turned view."""
    channels = samples.shape[2]
    if channels > 4 and orientation in (5, 6, 7, 8):  # CMYK with alpha, which cv2.transpose refuses
        samples = samples.swapaxes(0, 1)
    elif orientation in (5, 6, 7, 8):
        samples = cv2.transpose(samples)
    if (axis := {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)) is not None:
        samples = cv2.flip(samples, axis)
    return np.atleast_3d(samples)


def rescale(samples: NDArray, white: float | NDArray, dtype: type[np.unsignedinteger]) -> NDArray:
    """So that `white` becomes the largest value of `dtype`."""
    top = np.iinfo(dtype).max
    if samples.dtype == dtype and np.all(white == top):
        return samples
    scaled = np.nan_to_num(samples.astype(np.float32), posinf=2.0**32) * np.float32(top / white)
    return scaled.clip(0, top).round().astype(dtype)


def pillow_pixels(image: Image.Image) -> StoredPixels:
    profile = image.info.get("icc_profile") or b""
    if image.mode.startswith("I"):
        return StoredPixels(samples=np.asarray(image).clip(0, 65535).astype(np.uint16), profile=profile)
    if image.mode == "LAB":  # a and b come signed
        return StoredPixels(samples=np.asarray(image) ^ np.array([0, 128, 128], np.uint8), model="lab")
    if image.mode == "CMYK":
        return StoredPixels(samples=np.asarray(image), model="cmyk", profile=profile)
    mode = ("L" if image.mode in ("L", "LA") else "RGB") + "A" * image.has_transparency_data
    samples = np.empty((image.height, image.width, len(mode)), np.uint8)
    rows = max(1, 2**18 // image.width)
    for top in range(0, image.height, rows):  # all at once, Pillow would make two more whole copies
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        samples[top : top + rows] = np.atleast_3d(
            np.asarray(strip if strip.mode == mode else strip.convert(mode))
        )
    return StoredPixels(samples=samples, profile=profile)
