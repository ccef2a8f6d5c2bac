"""A line of text printed in a picture's corner."""

import functools
import textwrap
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageFont, features

from ticl.errors import TiclError
from ticl.images.photo import Photo

# Pillow looks for these among the system's fonts: Linux, Windows and macOS, with the Asian scripts last.
_FONT_FILES = (
    *("DejaVuSans.ttf", "NotoSans-Regular.ttf", "LiberationSans-Regular.ttf", "arial.ttf", "Arial.ttf"),
    *("NotoSansCJK-Regular.ttc", "DroidSansFallbackFull.ttf", "Arial Unicode.ttf"),
    *("msyh.ttc", "malgun.ttf", "Nirmala.ttf", "LeelawUI.ttf"),
)
_NO_LETTER = "\U0010ffff"  # every font draws its sign for a missing letter
_TEXT_SHARE, _SMALLEST_TEXT = 0.028, 12  # of the picture's mean side, and in pixels
_PLATE_SHOWS_THROUGH = 0.3  # white on this has a contrast of 8 to 1 even over a white picture


def _installed_fonts() -> Iterator[ImageFont.FreeTypeFont]:
    for name in _FONT_FILES:
        with suppress(OSError):
            yield ImageFont.truetype(name, 24)
    if isinstance(built_in := ImageFont.load_default(24), ImageFont.FreeTypeFont):
        yield built_in


@functools.lru_cache(maxsize=16)
def font_for(text: str) -> ImageFont.FreeTypeFont:
    """One that has every letter: a disclosure printed as empty boxes would disclose nothing."""
    letters = {letter for letter in text if not letter.isspace() and unicodedata.category(letter) != "Cf"}
    if not features.check("raqm") and {"R", "AL"} & set(map(unicodedata.bidirectional, letters)):
        raise TiclError("a label written from right to left needs the FriBiDi library; install it")
    for font in _installed_fonts():
        missing = bytes(font.getmask(_NO_LETTER))
        if all(bytes(font.getmask(letter)) != missing for letter in letters):
            return font
    raise TiclError(f"no font here has all the letters of {text!r}; install DejaVu Sans or Noto Sans CJK")


def _lettering(text: str, height: int, width: int) -> tuple[np.ndarray, int]:
    """The ink [h, w] in 0..1 with a border around it, and the margin to leave outside that."""
    size = max(_SMALLEST_TEXT, round(_TEXT_SHARE * min((height * width) ** 0.5, 2 * min(height, width))))
    font, border = font_for(text).font_variant(size=size), size // 2
    measure = ImageDraw.Draw(Image.new("L", (1, 1)))
    for letters_per_line in range(len(text), 0, -1):
        lines = textwrap.fill(text, letters_per_line)
        left, top, right, bottom = map(int, measure.multiline_textbbox((0, 0), lines, font))
        if right - left + 4 * border <= width:
            break
    if right - left + 4 * border > width or bottom - top + 4 * border > height:
        raise TiclError(f"the label does not fit legibly on {width} × {height} pixels; shorten it")
    ink = Image.new("L", (right - left + 2 * border, bottom - top + 2 * border))
    ImageDraw.Draw(ink).multiline_text((border - left, border - top), lines, 255, font)
    return np.asarray(ink) / 255, border


def labelled(photo: Photo, text: str | None) -> Photo:
    """White on a dark plate at the bottom left, wrapped to fit."""
    if text is None:
        return photo
    ink, margin = _lettering(text, *photo.size)
    plate = np.s_[-margin - ink.shape[0] : -margin, margin : margin + ink.shape[1]]
    white, pixels = np.iinfo(photo.pixels.dtype).max, photo.pixels.copy()
    behind = _PLATE_SHOWS_THROUGH * pixels[plate]
    pixels[plate] = (behind + (white - behind) * ink[..., None]).round()
    alpha = None if photo.alpha is None else photo.alpha.copy()
    if alpha is not None:
        alpha[plate] = white
    return replace(photo, pixels=pixels, alpha=alpha)
