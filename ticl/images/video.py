"""From a video file to upright sRGB frames, one at a time. PyAV is imported only when a file is opened."""

import datetime as dt
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ticl.errors import TiclError, require
from ticl.images.colour import coded_profile, to_srgb
from ticl.images.photo import Photo
from ticl.images.stored import upright
from ticl.sun import Place

if TYPE_CHECKING:
    import av

# Playlists and scripts are left out: under a video's name, they would make FFmpeg open other files.
_OPENING = {
    "protocol_whitelist": "file",
    "format_whitelist": "asf,avi,flv,matroska,mov,mpeg,mpegts,mpegvideo,ogg",
}
# The EXIF orientation that turns a picture as each display matrix does.
DISPLAY_MATRICES = {
    1: (1, 0, 0, 1),
    2: (-1, 0, 0, 1),
    3: (-1, 0, 0, -1),
    4: (1, 0, 0, -1),
    5: (0, 1, 1, 0),
    6: (0, 1, -1, 0),
    7: (0, -1, -1, 0),
    8: (0, -1, 1, 0),
}
BT709, SRGB_CURVE, _UNSPECIFIED = 1, 13, 2  # ITU-T H.273's code points
_HDR_CURVES, _WIDE_PRIMARIES = (16, 18), (9, 12)
POSITION_TAGS = ("location", "com.apple.quicktime.location.iso6709")
_TIME_TAGS = ("com.apple.quicktime.creationdate", "creation_time")  # local time, and UTC


@dataclass(frozen=True)
class Frame:
    photo: Photo
    time: Fraction  # seconds from the start of the clip
    duration: Fraction


@dataclass(frozen=True, kw_only=True)
class Clip:
    """A video file, as its header and first frame describe it."""

    path: Path
    size: tuple[int, int]  # height and width, as stored
    orientation: int
    pixel_aspect: Fraction
    deep: bool  # has more than 8 bits
    curve: int
    primaries: int
    interlaced: bool
    rate: Fraction
    time_base: Fraction
    start: Fraction  # of the earliest track, in seconds
    frame_count: int
    tags: dict[str, str]
    other_tracks: int  # neither this picture nor sound

    @property
    def hdr(self) -> bool:
        return self.curve in _HDR_CURVES

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size if self.orientation < 5 else self.size[::-1]

    def shrunk(self, longest_side: int) -> "Clip":
        """To even sides, which the usual kind of video needs."""
        if (scale := longest_side / max(self.size)) >= 1:
            return self
        height, width = (min(longest_side // 2, max(1, round(side * scale / 2))) * 2 for side in self.size)
        return replace(self, size=(height, width))

    @property
    def header(self) -> Photo:
        """Time and place, with an empty array for pixels."""
        return Photo(np.empty((0, 0, 3), np.uint8), taken=_taken(self.tags), place=_place(self.tags))

    def frames(self) -> Iterator[Frame]:
        with opened(self.path) as container:
            stream, last = _picture_track(container, self.path), None
            stream.codec_context.thread_type = "AUTO"
            decoded = container.decode(stream)
            for frame in _deinterlaced(decoded, stream) if self.interlaced else decoded:
                time = None if frame.pts is None else frame.pts * (frame.time_base or 1) - self.start
                if time is None or (last is not None and time <= last):  # an encoder needs them to rise
                    time = Fraction() if last is None else last + 1 / self.rate
                duration = (frame.duration or 0) * (frame.time_base or 0) or 1 / self.rate
                yield Frame(self._photo(frame), last := Fraction(time), Fraction(duration))

    def _photo(self, frame: "av.VideoFrame") -> Photo:
        from av.video.reformatter import Interpolation as How

        # Players take a video that names no matrix for BT.709 if it is HD, and for BT.601 otherwise.
        guess = "ITU709" if frame.width >= 1280 or frame.height > 576 else "ITU601"
        # Smooth chroma is for 8 bits only: from 10-bit 4:2:0, FFmpeg gives wrong colours with it.
        how = How.BILINEAR | How.ACCURATE_RND | (0 if self.deep else How.FULL_CHR_H_INT)
        pixels = frame.to_ndarray(
            height=self.size[0],
            width=self.size[1],
            format="rgb48le" if self.deep else "rgb24",
            src_colorspace=guess if frame.colorspace == _UNSPECIFIED else None,
            src_color_range=frame.color_range,
            interpolation=how,
        )
        if self.hdr or self.primaries in _WIDE_PRIMARIES:
            pixels = to_srgb(pixels, "rgb", coded_profile(self.primaries, self.curve))
        return Photo(np.ascontiguousarray(upright(pixels, self.orientation)))


@contextmanager
def opened(path: Path) -> Iterator["av.container.InputContainer"]:
    require("video", "av")
    import av

    try:
        if not path.stat().st_size:
            raise TiclError(f"{path} is empty")
        with av.open(f"file:{path}", container_options=_OPENING) as container:
            yield container
    except av.FFmpegError as error:
        cause = error.strerror if isinstance(error, OSError) else "it is damaged, or of an unknown kind"
        raise TiclError(f"{path} cannot be read as a video: {cause}") from error


def open_clip(path: Path) -> Clip:
    """Runs through the file without decoding it, so that one that is cut short fails before it is edited."""
    with opened(path) as container:
        stream = _picture_track(container, path)
        first, count, end = None, 0, 0.0
        for packet in container.demux():
            if packet.stream is stream:
                first = first or next(iter(stream.decode(packet)), None)
                count += bool(packet.size) and not packet.is_discard
            if packet.pts is not None and not packet.is_corrupt:
                end = max(end, float((packet.pts + (packet.duration or 0)) * (packet.time_base or 0)))
        if first is None or _ends_early(container, end):
            raise TiclError(f"{path} is a truncated or damaged video")
        rate = _fraction(stream.guessed_rate or stream.average_rate or 25)
        return Clip(
            path=path,
            size=(first.height, first.width),
            orientation=_orientation(first),
            pixel_aspect=_fraction(stream.sample_aspect_ratio or 1),
            deep=first.format.components[0].bits > 8,
            curve=first.color_trc,
            primaries=first.color_primaries,
            interlaced=first.interlaced_frame,
            rate=rate,
            time_base=_fraction(stream.time_base or 1 / rate),
            start=Fraction(max(0, container.start_time or 0), 1_000_000),
            frame_count=count,
            tags=_tags(container),
            other_tracks=len(container.streams) - len(sound_tracks(container)) - 1,
        )


def _fraction(ratio: "av.AVRational | Fraction | int") -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


def _ends_early(container: "av.container.InputContainer", end: float) -> bool:
    """MP4 and MOV say where each frame lies, and Matroska how long it plays. Others do not say."""
    if "matroska" in container.format.name:
        return end < (container.duration or 0) / 1e6 - 0.1
    entries = container.streams.video[0].index_entries
    return bool(len(entries)) and entries[-1].pos + entries[-1].size > (container.size or 0)


def read_clip_mark(path: Path) -> dict[str, str]:
    """What ticl noted in a video that it wrote, and nothing for any other file."""
    with suppress(TiclError, OSError), opened(path) as container:
        return dict(re.findall(r"ticl:(\w+)=([^;]*)", _tags(container).get("comment", "")))
    return {}


def sound_tracks(container: "av.container.InputContainer") -> list["av.AudioStream"]:
    """Those that FFmpeg knows. Some phones add a second, spatial one that it does not."""
    return [track for track in container.streams.audio if track.codec_context is not None]


def _picture_track(container: "av.container.InputContainer", path: Path) -> "av.VideoStream":
    stream = container.streams.best("video")
    if stream is None or stream.disposition & stream.disposition.attached_pic:
        raise TiclError(f"{path} has no video track")
    if stream.codec_context is None:
        raise TiclError(f"{path} uses a codec that FFmpeg cannot decode")
    return container.streams.video[container.streams.video.index(stream)]


def _tags(container: "av.container.InputContainer") -> dict[str, str]:
    """Matroska writes their names in capitals."""
    return {name.lower(): text for name, text in container.metadata.items()}


def _orientation(frame: "av.VideoFrame") -> int:
    if (stored := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    matrix = np.frombuffer(bytes(stored), np.int32)[[0, 1, 3, 4]]
    return max(DISPLAY_MATRICES, key=lambda orientation: matrix @ DISPLAY_MATRICES[orientation])


def _deinterlaced(frames: Iterator["av.VideoFrame"], stream: "av.VideoStream") -> Iterator["av.VideoFrame"]:
    import av.filter

    graph = av.filter.Graph()
    graph.link_nodes(graph.add_buffer(stream), graph.add("bwdif", "mode=send_frame"), graph.add("buffersink"))
    for frame in itertools.chain(frames, [None]):
        graph.vpush(frame)
        with suppress(BlockingIOError, EOFError):
            while True:
                yield graph.vpull()


def _taken(tags: dict[str, str]) -> dt.datetime | None:
    for name in _TIME_TAGS:
        with suppress(ValueError):
            if (moment := dt.datetime.fromisoformat(tags.get(name, ""))).year > 1970:  # or it was never set
                return moment.replace(tzinfo=None)
    return None


def _place(tags: dict[str, str]) -> Place | None:
    for name in POSITION_TAGS:
        if match := re.match(r"([+-]\d+(?:\.\d+)?)([+-]\d+(?:\.\d+)?)", tags.get(name, "")):  # ISO 6709
            latitude, longitude = map(float, match.groups())
            if (latitude or longitude) and abs(latitude) <= 90 and abs(longitude) <= 180:
                return Place(latitude, longitude)
    return None
