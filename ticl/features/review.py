"""What `ticl dataset check` writes: a review page, the flags and the split."""

from pathlib import Path

import jinja2
import numpy as np

from ticl.clock import class_of, format_clock
from ticl.features.curation import Curation, Flag
from ticl.features.datasets import dataset_rows, write_dataset
from ticl.features.decisions import Decisions, write_last_check
from ticl.features.split import Split
from ticl.files import write_text
from ticl.images.animation import data_url
from ticl.images.read import read_preview
from ticl.tables import write_csv

_MOST_SHOWN = 500  # for each reason


def write_review(
    folder: Path, curation: Curation, split: Split, decisions: Decisions | None = None, *, force: bool = False
) -> None:
    decisions = decisions or Decisions()
    sides = {one.file: "train.csv" for one in split.train} | {one.file: "test.csv" for one in split.test}
    reasons: dict[str, list[Flag]] = {}
    for flag in curation.flags:
        reasons.setdefault(flag.reason, []).append(flag)
    counts = [
        np.bincount(class_of([one.hours for one in side]), minlength=24) for side in (split.train, split.test)
    ]
    environment = jinja2.Environment(loader=jinja2.PackageLoader("ticl.features", ""), autoescape=True)
    environment.filters |= {"clock": format_clock, "thumbnail": _thumbnail}
    page = environment.get_template("review.html").render(
        curation=curation,
        split=split,
        decisions=decisions,
        sides=sides,
        reasons=reasons,
        counts=counts,
        most=_MOST_SHOWN,
    )
    write_text(folder / "review.html", page, force=force)
    write_dataset(folder / "train.csv", split.train, force=force)
    write_dataset(folder / "test.csv", split.test, force=force)
    cells = dataset_rows((flag.sample for flag in curation.flags), folder)
    rows = (
        (file, clock, flag.reason, flag.detail, "yes" if flag.sample.file in sides else "no")
        for flag, (file, clock, *_) in zip(curation.flags, cells, strict=True)
    )
    write_csv(folder / "flagged.csv", ("file", "local_time", "reason", "detail", "keep"), rows, force=force)
    write_last_check(folder, split, decisions, force)


def _thumbnail(file: Path) -> str:
    return data_url(read_preview(file, 200).opaque().pixels)
