"""Frames to a video, a GIF, or a web page with a clock slider. Frames are opaque, 8-bit and of one size."""

import base64
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from pathlib import Path

import cv2
import jinja2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ticl import __version__
from ticl.files import atomic_path, write_text

_BT709, _SRGB_CURVE, _LIMITED_RANGE = 1, 13, 1  # FFmpeg's codes


def fade(keys: Iterable[NDArray], key_count: int, count: int) -> Iterator[NDArray]:
    """`count` frames that pass evenly from the first key to the last."""
    positions = np.linspace(0, key_count - 1, count)
    earlier_keys = np.minimum(positions.astype(int), key_count - 2)
    for index, (early, late) in enumerate(itertools.pairwise(keys)):
        for share in positions[earlier_keys == index] - index:
            yield cv2.addWeighted(early, 1 - share, late, share, 0)


def write_video(frames: Iterable[NDArray], path: Path, fps: int, *, force: bool = False) -> None:
    """H.264 in 4:2:0, which every player shows. It needs even sides, so an odd one gains a pixel."""
    import av

    with (
        atomic_path(path, force=force) as temporary,
        # By name: errors inside a Python file object would be printed, not raised.
        av.open(f"file:{temporary}", "w", format=path.suffix[1:].lower()) as container,
    ):
        container.metadata["comment"] = f"Edited with ticl {__version__}"
        stream = container.add_stream("libx264", fps, options={"crf": "17", "preset": "veryfast"})
        codec = stream.codec_context
        for index, pixels in enumerate(frames):
            pixels = np.pad(pixels, [(0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)], "edge")
            if index == 0:
                codec.height, codec.width = pixels.shape[:2]
                codec.pix_fmt, codec.color_range = "yuv420p", _LIMITED_RANGE
                codec.colorspace, codec.color_primaries, codec.color_trc = _BT709, _BT709, _SRGB_CURVE
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_gif(frames: Iterable[NDArray], path: Path, fps: int, *, force: bool = False) -> None:
    """Loops for ever. Each frame gets its own palette, since no one palette holds both noon and night."""
    pictures = map(Image.fromarray, frames)
    # Pillow dithers only when it is handed the palette.
    first, *rest = (one.quantize(palette=one.reduce(2).quantize()) for one in pictures)
    with atomic_path(path, force=force) as temporary:
        first.save(
            temporary,
            "GIF",
            save_all=True,
            append_images=rest,
            loop=0,
            duration=max(2, round(100 / fps)) * 10,
        )


def write_page(
    frames: Iterable[NDArray],
    path: Path,
    *,
    hours: Sequence[float],
    original: NDArray,
    title: str,
    arguments: str,
    force: bool = False,
) -> None:
    """One file that needs no network. `hours` rise, past 24 if the sweep crosses midnight.

    `arguments` follow the target in the command that the page offers.
    """
    source = resources.files(__package__).joinpath("sweep.html.jinja").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True).render(
        frames=list(map(data_url, frames)),
        minutes=[round(hour * 60, 2) for hour in hours],
        original=data_url(original),
        aspect=round(original.shape[1] / original.shape[0], 5),
        title=title,
        arguments=arguments,
    )
    write_text(path, page, force=force)


def data_url(pixels: NDArray) -> str:
    Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=85, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
