"""Writing small videos with known contents, and reading them back."""

from fractions import Fraction

import av
import cv2
import numpy as np

COLOURS = np.array(
    [[200, 40, 40], [40, 180, 60], [30, 60, 200], [20, 20, 20], [235, 235, 235], [220, 190, 60]]
)
TICK = Fraction(1, 30_000)


def bars(height=64, width=96):
    return cv2.resize(
        COLOURS.astype(np.uint8).reshape(2, 3, 3), (width, height), interpolation=cv2.INTER_NEAREST
    )


def colours_of_bars(pixels):
    height, width = pixels.shape[:2]
    return pixels[height // 4 :: height // 2, width // 6 :: width // 3][:2, :3].reshape(6, 3).astype(float)


def write_clip(
    path, pictures=None, *, ticks=None, codec="libx264", pix_fmt="yuv420p", matrix="ITU709", full_range=False,
    tagged=None, rotation=0, mirror=False, sound=None, tags=None, options=None, encoder=None,
):  # fmt: skip
    """`ticks` are the frames' times. `tagged` sets fields of the codec, such as its colour codes."""
    pictures = [bars()] * 4 if pictures is None else pictures
    ticks = ticks or range(0, 1001 * len(pictures), 1001)
    with av.open(f"file:{path}", "w", options=options or {}) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, Fraction(30_000, 1001), options=encoder or {"crf": "10"})
        context = stream.codec_context
        (context.height, context.width), context.pix_fmt = pictures[0].shape[:2], pix_fmt
        context.color_range = 1 + full_range
        context.colorspace = {"ITU709": 1, "ITU601": 6, "BT2020": 9}[matrix]
        if codec == "libx264":
            context.time_base = TICK
        for name, value in (tagged or {}).items():
            setattr(context, name, value)
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        track = sound and container.add_stream(sound, 48_000, layout="mono", bit_rate=64_000)
        for pixels, tick in zip(pictures, ticks, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.dtype == np.uint8 else "rgb48le")
            frame = frame.reformat(
                format=pix_fmt, dst_colorspace=matrix, dst_color_range="JPEG" if full_range else "MPEG"
            )
            frame.pts, frame.time_base = tick, TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if track:
            tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(24_000) / 48_000, dtype=np.float32)
            samples = av.AudioFrame.from_ndarray(tone[None], "flt", "mono")
            samples.sample_rate, samples.pts = 48_000, 0
            container.mux([*track.encode(samples), *track.encode()])
    return path


def read_frames(path):
    with av.open(f"file:{path}") as container:
        return list(container.decode(video=0))


def read_pixels(path):
    """RGB in 0..255 by BT.709's own formula, for a video of limited range."""
    pictures = []
    for frame in read_frames(path):
        luma, blue, red = frame.to_ndarray(format="yuv444p").astype(float)
        y, u, v = (luma - 16) / 219, (blue - 128) / 224, (red - 128) / 224
        pictures.append(255 * np.dstack([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u]))
    return pictures


def read_sound(path):
    """The first sound track's codec, the time of its first sample, and its samples."""
    with av.open(f"file:{path}") as container:
        frames = list(container.decode(audio=0))
        samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
        return container.streams.audio[0].codec_context.codec.canonical_name, frames[0].time, samples
