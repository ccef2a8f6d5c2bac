"""Evenly spaced frames of a video file."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ticl.backbones.named import PREVIEW_SIDE
from ticl.errors import TiclError, require
from ticl.images.find import files_in
from ticl.images.formats import READ_VIDEO


def find_videos(paths: Iterable[Path]) -> list[Path]:
    """Files as named, and folders searched as they are for pictures."""
    found = []
    for path in paths:
        path.stat()
        found += files_in(path, READ_VIDEO, "videos") if path.is_dir() else [path]
    return found


def read_frames(path: Path, count: int) -> list[NDArray[np.uint8]]:
    """The middle frame of each of `count` equal parts: upright RGB, at most `PREVIEW_SIDE` long.

    A video with fewer frames than that repeats them.
    """
    require("video", "av")
    import av

    name = str(path.absolute())  # so that FFmpeg cannot take it for a URL
    frames: list[NDArray[np.uint8]] = []
    try:
        # Headers often lack the frame count or overstate it, and packets can be counted without decoding.
        with av.open(name) as container:
            if not container.streams.video:
                raise TiclError(f"{path} has no video track")
            total = sum(packet.size > 0 and not packet.is_discard for packet in container.demux(video=0))
        wanted = ((np.arange(count) + 0.5) * total / count).astype(int).tolist()
        with av.open(name) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            for position, frame in enumerate(container.decode(video=0)):
                if repeats := wanted.count(position):
                    scale = min(1, PREVIEW_SIDE / max(frame.width, frame.height))
                    width, height = (max(1, round(side * scale)) for side in (frame.width, frame.height))
                    pixels = frame.reformat(width, height, "rgb24", interpolation="AREA").to_ndarray()
                    frames += [np.rot90(pixels, round(frame.rotation / 90)).astype(np.uint8, "C")] * repeats
                if len(frames) == count:
                    return frames
    except av.FFmpegError as error:
        raise TiclError(f"{path} cannot be read as a video: {error.strerror}") from error
    raise TiclError(f"{path} is damaged: its frames end early")
