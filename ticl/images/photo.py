"""A decoded photo."""

import datetime as dt
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ticl.sun import Place


@dataclass(frozen=True)
class Metadata:
    """What the file said about itself, as found. `write_photo` decides how much of it is passed on."""

    exif: bytes = b""
    xmp: bytes = b""
    credits: dict[str, list[str]] = field(default_factory=dict)  # IPTC and PNG text, under their XMP names
    dots_per_inch: float = 0  # 0 if the file does not say


@dataclass(frozen=True)
class Photo:
    pixels: NDArray  # [H, W, 3] uint8 or uint16, upright, sRGB
    alpha: NDArray | None = None  # [H, W], same type
    taken: dt.datetime | None = None  # local clock time, naive
    utc_offset: float | None = None  # hours
    place: Place | None = None
    metadata: Metadata = field(default_factory=Metadata, repr=False)

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    def preview(self, longest_side: int) -> NDArray[np.float32]:
        """The photo as [1, 3, h, w] in 0..1, shrunk by area if it is larger than `longest_side`."""
        pixels = shrink(self.pixels, longest_side)
        planes = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], dtype=np.float32)
        return planes / np.float32(np.iinfo(pixels.dtype).max)

    def shrunk(self, longest_side: int) -> "Photo":
        alpha = None if self.alpha is None else shrink(self.alpha, longest_side)
        return replace(self, pixels=shrink(self.pixels, longest_side), alpha=alpha)

    def eight_bit(self) -> "Photo":
        alpha = None if self.alpha is None else _eight_bit(self.alpha)
        return replace(self, pixels=_eight_bit(self.pixels), alpha=alpha)

    def opaque(self) -> "Photo":
        """In 8 bits, and laid on white if it has alpha."""
        photo = self.eight_bit()
        if photo.alpha is None:
            return photo
        ink = cv2.multiply(255 - photo.pixels, cv2.merge([photo.alpha] * 3), scale=1 / 255)
        return replace(photo, pixels=255 - ink, alpha=None)

    def samples(self) -> NDArray:
        """RGB or RGBA, [H, W, 3 or 4], contiguous."""
        if self.alpha is None:
            return np.ascontiguousarray(self.pixels)
        return np.dstack([self.pixels, self.alpha])


def shrink(samples: NDArray, longest_side: int) -> NDArray:
    """By area. A smaller picture comes back as it is."""
    scale = longest_side / max(samples.shape[:2])
    if scale >= 1:
        return samples
    height, width = (max(1, round(side * scale)) for side in samples.shape[:2])
    return cv2.resize(samples, (width, height), interpolation=cv2.INTER_AREA)


def _eight_bit(samples: NDArray) -> NDArray:
    return samples if samples.dtype == np.uint8 else cv2.convertScaleAbs(samples, alpha=1 / 257)
