"""Tables of growth frames: making synthetic ones, and reading any."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ticl.cliptime.growth import DURATION, grow
from ticl.cliptime.microscope import Microscope
from ticl.errors import TiclError
from ticl.features.cache import OnProgress
from ticl.files import atomic_path
from ticl.tables import read_table, write_csv

_HELD_OUT = 0.2
_DESCRIPTIONS = {
    "spore": ("resting spores on a slide", "a few oval fungal spores", "spores taking up water"),
    "hyphae": ("hyphae growing from germ tubes", "thin forking fungal hyphae", "young hyphae spreading"),
    "mycelium": ("a mesh of mycelium", "densely branched fungal mycelium", "mycelium filling the field"),
}


@dataclass(frozen=True)
class Frame:
    file: Path
    run: str  # frames of one culture look alike, so they must stay on one side of a split
    stage: str
    hours: float
    description: str


def synthesize(
    folder: Path, runs: int = 250, frames: int = 8, seed: int = 0, on_progress: OnProgress | None = None
) -> tuple[Path, Path]:
    """Write pictures, `train.csv` and `test.csv`, which holds the last fifth of the runs."""
    if runs < 2 or frames < 1:
        raise TiclError("give at least 2 runs, so that one can be held out, and 1 frame")
    if folder.exists() and any(folder.iterdir()):
        raise TiclError(f"{folder} is not empty; name a new folder")
    rows = []
    for number in range(runs):
        rng = np.random.default_rng([seed, number])
        colony, microscope, run = grow(rng), Microscope(rng), f"seed{seed}-run{number:04d}"
        # One random moment in each equal part of the run: frames on the edge of a stage are not avoided.
        for index, hours in enumerate(
            ((np.arange(frames) + rng.random(frames)) * DURATION / frames).round(2)
        ):
            file, stage = f"images/{run}-{index:02d}.jpg", colony.stage(hours)
            with atomic_path(folder / file) as temporary:
                Image.fromarray(microscope.photograph(colony, hours)).save(temporary, quality=90)
            rows.append((file, run, stage, f"{hours:.2f}", rng.choice(_DESCRIPTIONS[stage])))
        if on_progress:
            on_progress(number + 1, runs)
    header = ["file", "run", "stage", "hours", "description"]
    cut = (runs - max(1, round(runs * _HELD_OUT))) * frames
    write_csv(folder / "train.csv", header, rows[:cut])
    write_csv(folder / "test.csv", header, rows[cut:])
    return folder / "train.csv", folder / "test.csv"


def read_frames(path: Path) -> list[Frame]:
    required = {
        "file": ["filename", "image", "path"],
        "run": ["group", "culture"],
        "stage": ["class", "label"],
        "hours": ["elapsed", "time"],
    }
    frames = []
    for row in read_table(path, required, {"description": ["text", "caption"]}):
        hours = row.number("hours", low=0)
        if hours is None or not row["run"] or not row["stage"]:
            raise row.error("every frame needs a run, a stage and its hours")
        if not (file := row.path("file")).is_file():
            raise row.error(f"{file} does not exist")
        frames.append(
            Frame(
                file=file,
                run=row["run"].lower(),
                stage=row["stage"].lower(),
                hours=hours,
                description=row["description"],
            )
        )
    return frames
