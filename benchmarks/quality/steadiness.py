"""How steady the default edit's light is when the camera moves, in levels of 255.

    python benchmarks/quality/steadiness.py PHOTO... [--target 22:00] [--save DIR]

Each photo must be at least 1600 × 720. Two edits are compared where they show the same part of it, by the
99.5th percentile of each pixel's largest difference in any channel.

stills  the whole photo, and the same moved by 8 pixels, edited apart
clip    those two as neighbouring frames of a clip
pan     the worst pair of neighbours in a 3-second pan at 720p, 4 pixels a frame
jump    the largest change in mean level between neighbours in that pan
drift   its first frame against its last
frame   CPU seconds for each frame of the pan, without decoding and encoding
still   CPU seconds for one of those frames as a photo
"""

import argparse
import itertools
import time
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import ticl
from ticl.editing.methods import load_editor
from ticl.editing.output import paint_photo
from ticl.editing.relight.settings import RelightSettings
from ticl.images.animation import write_video
from ticl.images.photo import Photo
from ticl.images.read import read_photo
from ticl.images.video import Frame
from ticl.sun import parse_target

SHIFT, LIMIT = 8, 20
RATE, PAN_FRAMES, PAN_STEP = 25, 76, 4


def as_clip(pictures: Iterable[NDArray], target: str) -> Iterator[NDArray]:
    editor, (light, _) = load_editor(RelightSettings()), parse_target(target).resolve()
    frames = (
        Frame(Photo(np.ascontiguousarray(pixels)), Fraction(index, RATE), Fraction(1, RATE))
        for index, pixels in enumerate(pictures)
    )
    for frame, paint in editor.clip(frames, light):
        yield paint_photo(paint, frame.photo, editor.guide.device).pixels


def difference(before: NDArray, after: NDArray, shift: int) -> NDArray:
    return after[:, :-shift].astype(np.int16) - before[:, shift:]


def change(before: NDArray, after: NDArray, shift: int) -> float:
    return float(np.quantile(np.abs(difference(before, after, shift)).max(axis=2), 0.995))


def measure(pixels: NDArray, target: str, video: Path | None) -> dict[str, float]:
    pair = pixels[:, :-SHIFT], pixels[:, SHIFT:]
    top = (len(pixels) - 720) // 2
    lefts = range(0, PAN_FRAMES * PAN_STEP, PAN_STEP)
    views = [pixels[top : top + 720, left : left + 1280] for left in lefts]
    stills = [ticl.edit(one, target) for one in pair]  # first, as it loads the networks
    began = time.process_time()
    ticl.edit(views[0], target)
    between = time.process_time()
    pan = list(as_clip(views, target))
    seconds = {"frame": (time.process_time() - between) / len(pan), "still": between - began}
    if video:
        write_video(pan, video, RATE, force=True)
    return {
        "stills": change(*stills, SHIFT),
        "clip": change(*as_clip(pair, target), SHIFT),
        "pan": max(change(*two, PAN_STEP) for two in itertools.pairwise(pan)),
        "jump": max(abs(float(difference(*two, PAN_STEP).mean())) for two in itertools.pairwise(pan)),
        "drift": change(pan[0], pan[-1], lefts[-1]),
    } | seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--target", default="22:00")
    parser.add_argument("--save", type=Path, help="a folder for the pans, as videos")
    options, rows = parser.parse_args(), []
    for path in options.photos:
        pixels = read_photo(path).eight_bit().pixels
        if pixels.shape[0] < 720 or pixels.shape[1] < 1600:
            print(f"{path.name}: too small")
            continue
        rows.append(measure(pixels, options.target, options.save and options.save / f"{path.stem}.mp4"))
        print(
            f"{path.name}:", ", ".join(f"{name} {value:.3g}" for name, value in rows[-1].items()), flush=True
        )
    for name in ("stills", "clip", "pan") if rows else ():
        values = np.array([row[name] for row in rows])
        within = f"{(values <= LIMIT).sum()} of {len(values)} within {LIMIT}"
        print(f"{name}: median {np.median(values):g}, worst {values.max():g}; {within}")


if __name__ == "__main__":
    main()
