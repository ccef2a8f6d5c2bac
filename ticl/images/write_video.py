"""Edited frames to a video file that plays as their source did: same timing, rotation and sound."""

import heapq
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Interpolation

from ticl import __version__
from ticl.errors import TiclError
from ticl.files import atomic_path
from ticl.images.formats import WRITTEN_VIDEO
from ticl.images.privacy import is_private
from ticl.images.stored import upright
from ticl.images.video import (
    BT709,
    DISPLAY_MATRICES,
    POSITION_TAGS,
    SRGB_CURVE,
    Clip,
    Frame,
    opened,
    sound_tracks,
)

_INHERITED_TAGS = ("artist", "copyright", "creation_time", "title")
_LIMITED_RANGE = 1
# Night is mostly dark gradients, which aq-mode 3 keeps from breaking into bands. Without B-frames, which are
# stored out of order, an MP4 of uneven frame times keeps its length.
_H264 = "libx264", {"crf": "17", "preset": "veryfast", "aq-mode": "3", "bf": "0"}
_HEVC = "libx265", {"crf": "17", "preset": "superfast", "x265-params": "aq-mode=3:bframes=0:log-level=none"}


def write_clip(
    frames: Iterable[Frame], source: Clip, path: Path, *, mark: dict[str, str], keep_gps: bool, force: bool
) -> None:
    """H.264, or 10-bit HEVC if the source has more than 8 bits. Frames are upright."""
    with atomic_path(path, force=force) as temporary, opened(source.path) as original:
        try:
            # By name: errors inside a Python file object would be printed, not raised.
            with av.open(f"file:{temporary}", "w", format=WRITTEN_VIDEO[path.suffix.lower()]) as container:
                container.metadata.update(_tags(source, mark, keep_gps))
                pictures = _encoded(frames, _add_track(container, source), source)
                tracks = {track.index: _add_sound(container, track) for track in sound_tracks(original)}
                sound = _sound(original, tracks, source.start) if tracks else ()
                for packet in heapq.merge(pictures, sound, key=_due):
                    container.mux(packet)
        except av.FFmpegError as error:
            raise TiclError(f"could not write {path}: {error.strerror}") from error


def _due(packet: av.Packet) -> Fraction:
    return Fraction((packet.dts or 0) * (packet.time_base or 0))


def _tags(source: Clip, mark: dict[str, str], keep_gps: bool) -> dict[str, str]:
    tags = {name: source.tags[name] for name in _INHERITED_TAGS if name in source.tags}
    tags = {
        name: text
        for name, text in tags.items()
        if name == "creation_time" or not is_private(text, (), keep_gps)
    }
    if keep_gps and (position := next(filter(None, map(source.tags.get, POSITION_TAGS)), None)):
        tags["location"] = position
    notes = (f"ticl:{name}={value}" for name, value in mark.items())
    return tags | {"comment": "; ".join([f"Edited with ticl {__version__}", *notes])}


def _add_track(container: av.container.OutputContainer, source: Clip) -> av.VideoStream:
    name, options = _HEVC if source.deep else _H264
    stream = container.add_stream(name, source.rate, options=dict(options))
    assert isinstance(stream, av.VideoStream)
    codec = stream.codec_context
    codec.height, codec.width = source.size
    chroma = "444" if codec.height % 2 or codec.width % 2 else "420"  # 4:2:0 needs even sides
    codec.pix_fmt = f"yuv{chroma}p{'10le' * source.deep}"
    codec.colorspace, codec.color_primaries, codec.color_range = BT709, BT709, _LIMITED_RANGE
    codec.color_trc = SRGB_CURVE if source.curve == SRGB_CURVE else BT709
    stream.time_base = codec.time_base = source.time_base
    codec.sample_aspect_ratio, codec.thread_type = source.pixel_aspect, "AUTO"
    if source.deep and container.format.name != "matroska":
        codec.codec_tag = "hvc1"  # the only one that Apple's players take
    if source.orientation != 1:
        a, b, c, d = (entry << 16 for entry in DISPLAY_MATRICES[source.orientation])
        stream.set_display_matrix([a, b, 0, c, d, 0, 0, 0, 1 << 30])
    return stream


def _encoded(frames: Iterable[Frame], stream: av.VideoStream, source: Clip) -> Iterator[av.Packet]:
    durations: dict[int | None, int] = {}  # the encoders lose them, and the last frame needs its own

    def timed(packets: list[av.Packet]) -> Iterator[av.Packet]:
        for packet in packets:
            packet.duration = durations.pop(packet.pts, 0)
            yield packet

    for frame in frames:
        pixels = upright(frame.photo.pixels, {6: 8, 8: 6}.get(source.orientation, source.orientation))
        picture = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.dtype == np.uint8 else "rgb48le")
        picture = picture.reformat(
            format=stream.codec_context.pix_fmt,
            dst_colorspace="ITU709",
            dst_color_range="MPEG",
            interpolation=Interpolation.BILINEAR | Interpolation.ACCURATE_RND,
        )
        picture.time_base, picture.pts = source.time_base, round(frame.time / source.time_base)
        durations[picture.pts] = round(frame.duration / source.time_base)
        yield from timed(stream.encode(picture))
    yield from timed(stream.encode())


def _add_sound(container: av.container.OutputContainer, track: av.AudioStream) -> av.AudioStream:
    """A copy of the track if the container can hold that, and otherwise an AAC track to encode it to."""
    if track.codec_context.codec.canonical_name in container.supported_codecs:
        stream = container.add_stream_from_template(track, opaque=True)
    else:
        channels = track.codec_context.channels
        stream = container.add_stream("aac", 48_000, layout=f"{channels}c", bit_rate=96_000 * channels)
    stream.metadata.clear()
    stream.metadata["language"], stream.disposition = track.language or "und", track.disposition
    return stream


def _sound(
    original: av.container.InputContainer, tracks: dict[int, av.AudioStream], start: Fraction
) -> Iterator[av.Packet]:
    for packet in original.demux(*sound_tracks(original)):
        stream = tracks[packet.stream_index]
        if packet.pts is not None and packet.dts is not None:
            early = round(start / (packet.time_base or 1))
            packet.pts, packet.dts = packet.pts - early, packet.dts - early
        if stream.codec_context.is_encoder:
            for sound in [*packet.decode(), *([] if packet.size else [None])]:
                yield from stream.encode(sound)  # type: ignore[arg-type]
        elif packet.size:
            packet.stream = stream
            yield packet
