"""Masks that mark part of a photo."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ticl.errors import TiclError
from ticl.images.photo import Photo


def mask_of(picture: Photo) -> NDArray[np.uint8]:
    """[H, W], 255 where the picture is opaque or, if it is opaque all over, white."""
    picture = picture.eight_bit()
    mask = picture.pixels.max(axis=2) if picture.alpha is None else picture.alpha
    return mask * np.uint8(255) if mask.max() == 1 else mask  # segmentation tools write 0 and 1


def check_mask_shape(shape: tuple[int, ...], size: tuple[int, int]) -> None:
    """Other proportions mean a mask that was drawn for another photo."""
    height, width = size
    if abs(shape[0] * width / (shape[1] * height) - 1) > 0.02:
        raise TiclError(f"the mask is {shape[1]} × {shape[0]}, not the shape of the {width} × {height} photo")


def fit_mask(mask: NDArray, size: tuple[int, int]) -> NDArray:
    """Scaled to `size`."""
    check_mask_shape(mask.shape, size)
    height, width = size
    method = cv2.INTER_AREA if width < mask.shape[1] else cv2.INTER_LINEAR
    return mask if mask.shape == size else cv2.resize(mask, (width, height), interpolation=method)
