"""Judges the default editor on scenes whose real night is known: fixed cameras, or pairs of photos."""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from ticl.clock import circular_gap
from ticl.devices import pick_device
from ticl.editing.batching import edit_in_batches
from ticl.editing.editor import Request
from ticl.editing.methods import load_editor
from ticl.editing.output import deliver
from ticl.editing.settings import EditSettings
from ticl.errors import TiclError
from ticl.evals.judge import Score, plain_tint, score_edits
from ticl.features.datasets import Sample, read_dataset
from ticl.images.find import images_in
from ticl.images.photo import Photo
from ticl.images.read import read_preview
from ticl.sun import Light, light_at
from ticl.tables import read_table

_DAY, _NIGHT, _SIDE = 12.0, 22.0, 1024


@dataclass(frozen=True)
class DayAndNight:
    day: Path
    night: Path
    kind: str = ""  # of scene, such as town or country


def _is_dark(frame: Sample) -> bool:
    """Frames without a date and place are taken at their clock's word."""
    if frame.date is None or frame.place is None or frame.utc_offset is None:
        return True
    return light_at(frame.hours, frame.date, frame.place, frame.utc_offset).period == "night"


def _nearest(frames: Sequence[Sample], hours: float, within: float) -> list[Path]:
    gaps = sorted((float(circular_gap(frame.hours, hours)), frame.file) for frame in frames)
    return [file for gap, file in gaps if gap <= within]


def find_pairs(samples: Sequence[Sample], per_camera: int = 3, half: int | None = None) -> list[DayAndNight]:
    """The frames nearest to 12:00 and 22:00. Half 1 or 2 keeps every other camera, in order of name."""
    cameras = sorted({sample.group_key for sample in samples if sample.group_key})
    pairs: list[DayAndNight] = []
    for camera in cameras if half is None else cameras[half - 1 :: 2]:
        frames = [sample for sample in samples if sample.group_key == camera]
        nights = _nearest([frame for frame in frames if _is_dark(frame)], _NIGHT, 4)
        pairs += itertools.islice(map(DayAndNight, _nearest(frames, _DAY, 3), nights), per_camera)
    if not pairs:
        raise TiclError("no camera has frames near both 12:00 and 22:00; the group column names the camera")
    return pairs


def holds_pairs(folder: Path) -> bool:
    """A data set of cameras may sort its frames into day/ and night/ too, but its manifest names cameras."""
    if not ((folder / "day").is_dir() and (folder / "night").is_dir()):
        return False
    manifest = folder / "manifest.csv"
    try:
        return not (manifest.is_file() and any(sample.group for sample in read_dataset(manifest).samples))
    except TiclError:  # it has no times
        return True


def _by_scene(folder: Path) -> dict[Path, Path]:
    scenes: dict[Path, Path] = {}
    for file in images_in(folder):
        if (first := scenes.setdefault(file.relative_to(folder).with_suffix(""), file)) != file:
            raise TiclError(f"{first} and {file.name} name the same scene; remove one")
    return scenes


def _read_kinds(folder: Path, scenes: Collection[Path]) -> dict[Path, str]:
    if not (folder / "manifest.csv").is_file():
        return {}
    kinds = {}
    for row in read_table(folder / "manifest.csv", {"file": []}, {"kind": []}):
        scene = Path(row["file"]).with_suffix("") if Path(row["file"]).name else None
        if scene is None or scene not in scenes:
            raise row.error(f"{row['file']!r} is not in {folder / 'day'}")
        kinds[scene] = row["kind"].lower()
    return kinds


def read_pairs(folder: Path, half: int | None = None) -> list[DayAndNight]:
    """Pictures of the same name in day/ and night/. Half 1 or 2 keeps every other pair of each kind."""
    days, nights = _by_scene(folder / "day"), _by_scene(folder / "night")
    if lone := sorted(days.keys() ^ nights.keys()):
        raise TiclError(f"{(days | nights)[lone[0]]} has no partner; day/ and night/ need the same names")
    kinds = _read_kinds(folder, days)
    pairs = [DayAndNight(day, nights[scene], kinds.get(scene, "")) for scene, day in days.items()]
    if half is not None:
        by_kind = [[pair for pair in pairs if pair.kind == kind] for kind in sorted({p.kind for p in pairs})]
        pairs = [pair for alike in by_kind for pair in alike[half - 1 :: 2]]
    if not pairs:
        raise TiclError(f"{folder} has too few pairs for a second half")
    return pairs


def _tensor(photo: Photo) -> torch.Tensor:
    return torch.from_numpy(photo.preview(_SIDE))


def judge_editor(
    pairs: Sequence[DayAndNight],
    settings: EditSettings,
    on_edit: Callable[[], None] = lambda: None,
    with_real_night: bool = False,
) -> list[Score]:
    """Scores of the editor with and without its optimisation, beside the plain tint."""
    days = [read_preview(pair.day, _SIDE) for pair in pairs]
    nights = [_tensor(read_preview(pair.night, _SIDE)) for pair in pairs]
    sources = [_tensor(day) for day in days]
    rows = {"real night": nights} if with_real_night else {}
    rows["plain tint"] = [plain_tint(source) for source in sources]
    variants = {f"{settings.method} --steps 0": replace(settings, steps=0)}
    if settings.steps != 0:
        variants[settings.method] = settings
    for name, variant in variants.items():
        editor, rows[name] = load_editor(variant), []
        edits = edit_in_batches(editor, (Request(day, Light.at(_NIGHT)) for day in days))
        for photo, edit in zip(days, edits, strict=True):
            rows[name].append(_tensor(deliver(edit, photo)))
            on_edit()
    return score_edits(sources, rows, nights, [pair.kind for pair in pairs], pick_device(settings.device))
