"""The pictures that raters see: JPEGs alike in size and encoding, with no metadata."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from ticl.images.read import read_preview


def load(path: Path, longest_side: int, source: Image.Image | None = None) -> Image.Image:
    """An edit gets its `source`'s size if it has that shape, since a resolution can betray a method."""
    picture = Image.fromarray(read_preview(path, longest_side).opaque().pixels)
    if source is not None and abs(picture.width * source.height / (picture.height * source.width) - 1) < 0.03:
        return picture.resize(source.size, Image.Resampling.LANCZOS)
    return picture


def attention_check(source: Image.Image, answer: str) -> Image.Image:
    """The instruction is in the pixels, so the page does not hold the right answer."""
    scale = 768 / source.width
    picture = source.resize((768, max(192, round(source.height * scale)))).point(lambda value: value // 3)
    ImageDraw.Draw(picture).multiline_text(
        (picture.width / 2, picture.height / 2),
        f"Attention check:\nplease choose {answer}",
        font=ImageFont.load_default(64),
        fill="white",
        anchor="mm",
        align="center",
        spacing=16,
    )
    return picture


def save(picture: Image.Image, path: Path) -> None:
    picture.save(path, "JPEG", quality=95, subsampling=0)
