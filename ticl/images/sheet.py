"""Pictures side by side."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

_PAPER = 24


def contact_sheet(rows: Sequence[Sequence[NDArray]], captions: Sequence[str] = ()) -> NDArray[np.uint8]:
    """Rows of uint8 [H, W, 3] pictures, with a caption above each column.

    Every picture is scaled to the width of the first, so that the columns line up.
    """
    width = rows[0][0].shape[1]
    gap = max(2, width // 100)
    rows = [[_to_width(picture, width) for picture in row] for row in rows]
    heights = [max(len(picture) for picture in row) + gap for row in rows]
    top = max(18, width // 14) if captions else 0
    shape = top + sum(heights) - gap, max(map(len, rows)) * (width + gap) - gap, 3
    sheet = np.full(shape, _PAPER, np.uint8)
    for column, caption in enumerate(captions):
        sheet[:top, column * (width + gap) :][:, :width] = _label(caption, width, top)
    for row, height in zip(rows, heights, strict=True):
        for column, picture in enumerate(row):
            sheet[top : top + len(picture), column * (width + gap) :][:, :width] = picture
        top += height
    return sheet


def _to_width(picture: NDArray, width: int) -> NDArray:
    if picture.shape[1] == width:
        return picture
    height = max(1, round(len(picture) * width / picture.shape[1]))
    method = cv2.INTER_AREA if width < picture.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(picture, (width, height), interpolation=method)


def _label(text: str, width: int, height: int) -> NDArray:
    label = Image.new("RGB", (width, height), (_PAPER,) * 3)
    font = ImageFont.load_default(height * 0.62)
    ImageDraw.Draw(label).text((width / 2, height / 2), text, fill="#eee", font=font, anchor="mm")
    return np.asarray(label)
