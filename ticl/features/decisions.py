"""What a person changed in the files of `ticl dataset check`, so that the next check keeps it.

last-check.csv records the split as it was written. Whatever differs from it is a person's decision, and is
recorded there in turn.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ticl.errors import TiclError
from ticl.features.curation import Curation
from ticl.features.datasets import HEADER, Dataset, Sample, dataset_rows, read_samples
from ticl.features.split import Split
from ticl.tables import read_table, write_csv

LAST_CHECK = "last-check.csv"
_SIDES = ("train", "test")
_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(
    ("no", "n", "false", "0"), False
)


@dataclass(frozen=True, kw_only=True)
class Decisions:
    keep: dict[Path, bool] = field(default_factory=dict)  # in the split or out of it, whatever the flags say
    edited: dict[Path, Sample] = field(default_factory=dict)  # rows that were corrected, moved or added
    in_test: dict[Path, bool] = field(default_factory=dict)  # the side of each of those

    def apply(self, curation: Curation) -> list[Sample]:
        """The photos to split."""
        accepted = {sample.file for sample in curation.accepted}
        samples = {sample.file: sample for sample in curation.dataset.samples} | self.edited
        return [sample for file, sample in samples.items() if self.keep.get(file, file in accepted)]


def read_decisions(folder: Path, dataset: Dataset) -> Decisions:
    """Empty unless `folder` holds a check of the same photos."""
    decisions = Decisions()
    if not (folder / LAST_CHECK).exists():
        return decisions
    spellings = {_location(file): file for file in dataset.files}

    def as_in_dataset(file: Path) -> Path:
        return spellings.get(location := _location(file), location)

    written: dict[Path, tuple[str, Sample]] = {}
    edited = set()
    for row, sample in read_samples(folder / LAST_CHECK, "side", "decision"):
        file = as_in_dataset(sample.file)
        if row["side"]:
            written[file] = row["side"], replace(sample, file=file)
        if row["decision"]:
            decisions.keep[file] = row["decision"] != "drop"
        if row["decision"] == "edited":
            edited.add(file)
    if written.keys().isdisjoint(dataset.files):
        return Decisions()

    current = {file: entry for file, entry in written.items() if not (folder / f"{entry[0]}.csv").exists()}
    for side in _SIDES:
        if (table := folder / f"{side}.csv").exists():
            for row, sample in read_samples(table):
                file = as_in_dataset(sample.file)
                if file in current:
                    raise row.error(f"{file.name} is in the split twice; remove one of its rows")
                current[file] = side, replace(sample, file=file)
    for file, (side, sample) in current.items():
        if file in edited or file not in written or _gist(side, sample) != _gist(*written[file]):
            decisions.edited[file], decisions.keep[file] = sample, True
            decisions.in_test[file] = side == "test"
    decisions.keep.update(dict.fromkeys(written.keys() - current.keys(), False))
    if (flagged := folder / "flagged.csv").exists():
        for row in read_table(flagged, {"file": [], "keep": []}, may_be_empty=True):
            file, keep = as_in_dataset(row.path("file")), row.parse("keep", _yes_or_no)
            if keep is not None and keep != (file in written):
                decisions.keep[file] = keep
    return decisions


def write_last_check(folder: Path, split: Split, decisions: Decisions, force: bool) -> None:
    sides = {sample.file: side for side in _SIDES for sample in getattr(split, side)}
    left_out = [Sample(file=file, hours=0) for file in decisions.keep if file not in sides]
    samples = [*split.train, *split.test, *left_out]

    def decision(file: Path) -> str | None:
        if file not in decisions.keep:
            return None
        return "drop" if not decisions.keep[file] else "edited" if file in decisions.edited else "keep"

    rows = (
        (*cells, sides.get(sample.file), decision(sample.file))
        for sample, cells in zip(samples, dataset_rows(samples, folder), strict=True)
    )
    write_csv(folder / LAST_CHECK, (*HEADER, "side", "decision"), rows, force=force)


def _location(file: Path) -> Path:
    return file.parent.resolve() / file.name


def _gist(side: str, sample: Sample) -> tuple[object, ...]:
    """Without the seconds and last decimals, which a spreadsheet drops from rows that nobody touched."""
    place = sample.place and (round(sample.place.latitude, 3), round(sample.place.longitude, 3))
    return side, round(sample.hours * 3600) // 60, sample.date, sample.utc_offset, place, sample.group_key


def _yes_or_no(text: str) -> bool:
    if text.lower() not in _YES_OR_NO:
        raise TiclError(f"{text!r} is neither yes nor no")
    return _YES_OR_NO[text.lower()]
