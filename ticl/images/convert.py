"""Between `Photo` and the pictures that Python callers hold: paths, PIL images and arrays."""

import os
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base

from ticl.errors import TiclError
from ticl.images.decoders import metadata_of
from ticl.images.photo import Metadata, Photo
from ticl.images.read import read_photo
from ticl.images.stored import StoredPixels, pillow_pixels, upright_srgb

Picture: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray | Photo


def as_photo(picture: Picture) -> Photo:
    """Arrays are grey, RGB or RGBA with channels last: uint8, uint16, or floats in 0..1."""
    if isinstance(picture, Photo):
        return picture
    if isinstance(picture, str | os.PathLike):
        return read_photo(os.fspath(picture))
    if isinstance(picture, Image.Image) and picture.mode != "F":
        stored = pillow_pixels(picture)  # first, because Pillow turns a TIFF upright as it loads
        orientation = picture.getexif().get(Base.Orientation, 1)
        return upright_srgb(replace(stored, orientation=orientation), metadata_of(picture.info))
    if isinstance(picture, np.ndarray | Image.Image):
        return upright_srgb(StoredPixels(samples=_integer_samples(np.array(picture))), Metadata())
    raise TiclError(f"a picture is a path, a PIL image or a NumPy array, not a {type(picture).__name__}")


def _integer_samples(array: NDArray) -> NDArray:
    if array.ndim not in (2, 3) or array.size == 0 or np.atleast_3d(array).shape[2] > 4:
        raise TiclError(
            f"an array must be [height, width] or [height, width, 3 or 4], not {list(array.shape)}"
        )
    if array.dtype in (np.uint8, np.uint16):
        return array
    if array.dtype.kind == "b" or (array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1):
        return (array.astype(np.float32) * 65535).round().astype(np.uint16)
    raise TiclError(
        "an array must hold uint8, uint16 or floats in 0..1, "
        f"not {array.dtype} from {array.min()} to {array.max()}"
    )


def in_form_of(picture: Picture, photo: Photo) -> Image.Image | NDArray | Photo:
    """`photo` in the form that `picture` came in. A path gives a PIL image."""
    if isinstance(picture, Photo):
        return photo
    if isinstance(picture, np.ndarray):
        samples = photo.samples()
        white = np.iinfo(samples.dtype).max
        if picture.shape[2:] == (4,) and photo.alpha is None:
            samples = np.dstack([samples, np.full(photo.size, white, samples.dtype)])
        return (samples / np.float32(white)).astype(picture.dtype) if picture.dtype.kind == "f" else samples
    image = Image.fromarray(photo.eight_bit().samples())
    return image.convert("RGBA") if getattr(picture, "mode", None) == "RGBA" else image
