"""Judges the default editor on fixed cameras, where the real night is known."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from ticl.clock import circular_gap
from ticl.editing.batching import edit_in_batches
from ticl.editing.editor import Request
from ticl.editing.methods import load_editor
from ticl.editing.output import deliver
from ticl.editing.settings import EditSettings
from ticl.errors import TiclError
from ticl.evals.judge import Verdict, embed, judge, plain_tint
from ticl.features.datasets import Sample
from ticl.images.photo import Photo
from ticl.images.read import read_preview
from ticl.sun import Light, light_at

_DAY, _NIGHT, _SIDE = 12.0, 22.0, 1024


@dataclass(frozen=True)
class Pair:
    day: Path
    night: Path


def _is_dark(frame: Sample) -> bool:
    """Frames without a date and place are taken at their clock's word."""
    if frame.date is None or frame.place is None or frame.utc_offset is None:
        return True
    return light_at(frame.hours, frame.date, frame.place, frame.utc_offset).period == "night"


def _nearest(frames: Sequence[Sample], hours: float, within: float) -> list[Path]:
    gaps = sorted((float(circular_gap(frame.hours, hours)), frame.file) for frame in frames)
    return [file for gap, file in gaps if gap <= within]


def find_pairs(samples: Sequence[Sample], per_camera: int = 3, half: int | None = None) -> list[Pair]:
    """The frames nearest to 12:00 and 22:00. Half 1 or 2 keeps every other camera, in order of name."""
    cameras = sorted({sample.group for sample in samples if sample.group})
    pairs: list[Pair] = []
    for camera in cameras if half is None else cameras[half - 1 :: 2]:
        frames = [sample for sample in samples if sample.group == camera]
        nights = _nearest([frame for frame in frames if _is_dark(frame)], _NIGHT, 4)
        pairs += itertools.islice(map(Pair, _nearest(frames, _DAY, 3), nights), per_camera)
    if not pairs:
        raise TiclError("no camera has frames near both 12:00 and 22:00; the group column names the camera")
    return pairs


def judge_editor(
    pairs: Sequence[Pair], settings: EditSettings, on_edit: Callable[[], None] = lambda: None
) -> dict[str, Verdict]:
    """Verdicts on the editor with and without its optimisation, beside the plain tint."""
    days = [read_preview(pair.day, _SIDE) for pair in pairs]
    nights = [read_preview(pair.night, _SIDE) for pair in pairs]

    def tensor(photo: Photo) -> torch.Tensor:
        return torch.from_numpy(photo.preview(_SIDE))

    rows = {"plain tint": [plain_tint(tensor(day)) for day in days]}
    variants = {f"{settings.method} --steps 0": replace(settings, steps=0)}
    if settings.steps != 0:
        variants[settings.method] = settings
    for name, variant in variants.items():
        editor, rows[name] = load_editor(variant), []
        edits = edit_in_batches(editor, (Request(day, Light.at(_NIGHT)) for day in days))
        for photo, edit in zip(days, edits, strict=True):
            rows[name].append(tensor(deliver(edit, photo)))
            on_edit()
    day, night = (embed(map(tensor, photos), editor.guide.device) for photos in (days, nights))
    return {name: judge(day, embed(images, editor.guide.device), night) for name, images in rows.items()}
