"""A decoded photo."""

import datetime as dt
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ticl.sun import Place


@dataclass(frozen=True)
class Photo:
    pixels: NDArray  # [H, W, 3] uint8 or uint16, upright, sRGB
    alpha: NDArray | None = None  # [H, W], same type
    taken: dt.datetime | None = None  # local clock time, naive
    utc_offset: float | None = None  # hours
    place: Place | None = None

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.pixels.shape[0], self.pixels.shape[1]

    def preview(self, longest_side: int) -> NDArray[np.float32]:
        """The photo as [1, 3, h, w] in 0..1, shrunk by area if it is larger than `longest_side`."""
        pixels = self.pixels
        scale = longest_side / max(self.size)
        if scale < 1:
            height, width = (max(1, round(side * scale)) for side in self.size)
            pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
        planes = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], dtype=np.float32)
        return planes / np.float32(np.iinfo(pixels.dtype).max)
