"""Between `Photo` and the pictures that Python callers hold: paths, PIL images and arrays."""

import os
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ticl.errors import TiclError
from ticl.images.colour import to_srgb
from ticl.images.photo import Metadata, Photo
from ticl.images.read import develop, read_photo, vips_from_pillow, vips_image

Picture: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray | Photo


def as_photo(picture: Picture) -> Photo:
    """Arrays are grey, RGB or RGBA with channels last: uint8, uint16, or floats in 0..1."""
    if isinstance(picture, Photo):
        return picture
    if isinstance(picture, str | os.PathLike):
        return read_photo(os.fspath(picture))
    if isinstance(picture, Image.Image):
        metadata = Metadata(exif=picture.info.get("exif", b""))
        return develop(to_srgb(vips_from_pillow(ImageOps.exif_transpose(picture))), metadata)
    if isinstance(picture, np.ndarray):
        return develop(to_srgb(vips_image(_integer_samples(picture))), Metadata())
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


def like(picture: Picture, photo: Photo) -> Image.Image | NDArray | Photo:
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
