"""The default head beside zero-shot CLIP, with 95% intervals from resampling whole cameras.

    python benchmarks/quality/default_head.py WEBCAMS [HEAD...]

Cameras in name order go by turns to a half that choices may be made on, and a half that is held out.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import bootstrap

from ticl.clock import circular_gap
from ticl.estimation.day import Day
from ticl.estimation.estimate import Estimate
from ticl.estimation.head_file import load_head
from ticl.estimation.predict import predict
from ticl.estimation.zero_shot import zero_shot_head
from ticl.features.datasets import Sample, read_dataset
from ticl.sun import Light, light_at
from ticl.tables import markdown_table

HEADER = ("Estimator", "Error", "Lower by", "Spread", "In range", "Light", "Side of noon")


def true_light(frame: Sample, hours: float) -> tuple[Light, str]:
    assert frame.date and frame.place and frame.utc_offset is not None
    return light_at(hours, frame.date, frame.place, frame.utc_offset), "the frame's day"


def with_interval(
    statistic: Callable[..., float], frames: Sequence[Sample], form: str, *values: NDArray
) -> str:
    """`statistic` takes sums of each of `values`, over the frames of some cameras."""
    cameras = np.unique([frame.group_key for frame in frames], return_inverse=True)[1]
    sums = [np.bincount(cameras, one) for one in values]

    def of(*drawn: NDArray) -> float:
        return statistic(*map(np.sum, drawn))

    low, high = bootstrap(sums, of, paired=True, method="percentile", rng=0).confidence_interval
    return f"{of(*sums):{form}} ({low:{form}} to {high:{form}})"


def errors(frames: Sequence[Sample], estimates: Sequence[Estimate]) -> NDArray:
    return 60 * circular_gap([one.hours for one in estimates], [frame.hours for frame in frames])


def row(frames: Sequence[Sample], estimates: Sequence[Estimate], baseline: Sequence[Estimate]) -> list[str]:
    pairs, ones, error = (
        list(zip(frames, estimates, strict=True)),
        np.ones(len(frames)),
        errors(frames, estimates),
    )
    held = np.array([any(one.holds(frame.hours) for one in found.candidates) for frame, found in pairs])
    lights = [(true_light(frame, frame.hours)[0], found.light) for frame, found in pairs if frame.place]
    return [
        with_interval(np.divide, frames, ".0f", error, ones),
        with_interval(lambda ours, theirs: 1 - ours / theirs, frames, ".1%", error, errors(frames, baseline)),
        f"{np.mean([one.spread for one in estimates]):.0f}",
        with_interval(np.divide, frames, ".0%", held, ones),
        f"{np.mean([true.kind == found.kind for true, found in lights]):.0%}",
        f"{np.mean([true.rising == found.rising for true, found in lights]):.0%}",
    ]


def main(webcams: Path, *others: Path) -> None:
    heads = {"zero-shot CLIP": zero_shot_head(torch.device("cpu")), "default head": load_head()}
    heads |= {path.stem: load_head(path) for path in others}
    samples = read_dataset(webcams).samples
    cameras = sorted({frame.group_key for frame in samples if frame.group_key})
    for title, half in (("For choosing", cameras[::2]), ("Held out", cameras[1::2])):
        every = [frame for frame in samples if frame.group_key in half]
        located = [frame for frame in every if frame.place]
        for subset, frames, days in (
            ("all frames", every, [None] * len(every)),
            ("frames with a place, not told it", located, [None] * len(located)),
            ("the same, told date and place", located, [Day.of(partial(true_light, one)) for one in located]),
        ):
            files = [frame.file for frame in frames]
            found = {
                name: list(map(Estimate.of, predict(head, files).probabilities, days))
                for name, head in heads.items()
            }
            rows = [[name, *row(frames, found[name], found["zero-shot CLIP"])] for name in heads]
            print(f"\n{title}, {subset}: {len(frames)} of {len({one.group_key for one in frames})} cameras\n")
            print(markdown_table(HEADER, rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
