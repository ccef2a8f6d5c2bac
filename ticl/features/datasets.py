"""Photos with known local times, from a CSV, a folder with EXIF, or the JSON of the paper's TOC data set."""

import datetime as dt
import functools
import os
import re
import zoneinfo
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ticl.errors import TiclError, describe
from ticl.sun import Place, zone_at
from ticl.tables import Row, parse_moment, parse_number, parse_offset, read_table, write_csv
from ticl.tables.cells import fold
from ticl.tables.read import read_json

HEADER = ("file", "local_time", "date", "utc_offset", "latitude", "longitude", "group")

_FILE = {"file": ["ground_path", "path", "filename", "image", "image_file", "photo"]}
_OPTIONAL = {
    "local_time": ["time", "time_of_day", "datetime", "timestamp", "taken"],
    "utc_time": ["utc", "time_utc"],
    "date": ["day"],
    "utc_offset": ["offset"],
    "timezone": ["tz"],
    "latitude": ["lat"],
    "longitude": ["lon", "lng", "long"],
    "group": ["camera", "scene", "album"],
}

# Signs of a date in a time column: a year (2200 alone is a time), two slashes or dashes, a spreadsheet's
# day number, a dotted date, or a month's name.
_HAS_DATE = re.compile(r"\d{4}\D+\d|[-/].+[-/]|^\d{5}|^\d+\.\d+\.\d+ +\d|[A-Za-z]{3} \d")

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Sample:
    file: Path
    hours: float  # local clock time
    date: dt.date | None = None
    utc_offset: float | None = None
    place: Place | None = None
    group: str | None = None  # a camera or a trip: a split keeps its photos together

    @property
    def group_key(self) -> str | None:
        """Rome, ROME and "rome." are one group."""
        return self.group and fold(self.group).rstrip(".")


@dataclass(frozen=True)
class Dataset:
    source: Path
    samples: list[Sample]
    problems: list[str]  # one line for each entry that was left out

    def __post_init__(self) -> None:
        if not self.samples:
            reason = "".join(f"; the first of {len(self.problems)} problems: {p}" for p in self.problems[:1])
            raise TiclError(f"{self.source} has no usable photos{reason}")

    @property
    def files(self) -> list[Path]:
        return [sample.file for sample in self.samples]

    @property
    def hours(self) -> NDArray[np.float64]:
        return np.array([sample.hours for sample in self.samples])

    def keep(self, positions: Iterable[int], problems: Sequence[str] = ()) -> "Dataset":
        """For example `dataset.keep(features.kept, features.problems)`, to line up with cached features."""
        return replace(
            self, samples=[self.samples[at] for at in positions], problems=[*self.problems, *problems]
        )


def read_dataset(source: Path, images: Path | None = None) -> Dataset:
    """`images` is the folder that file names start from, if not the table's own.

    A folder is read through its manifest.csv if it has one.
    """
    if (source / "manifest.csv").is_file():
        source = source / "manifest.csv"
    if source.is_dir():
        return _read_folder(source)
    if source.suffix.lower() == ".json":
        return _read_toc(source, images)
    table = read_table(source, _FILE, _OPTIONAL)
    if not {"local_time", "utc_time"} & table.columns.keys():
        raise TiclError(f"{source} has no column 'local_time' (or time, datetime, utc_time)")
    return _collect(source, table, lambda row: _from_row(row, images))


def read_samples(table: Path, *more_columns: str) -> Iterator[tuple[Row, Sample]]:
    """Every row of a CSV, whether or not its photo exists. A wrong row raises."""
    for row in read_table(table, _FILE, _OPTIONAL | {name: [] for name in more_columns}):
        yield row, _from_row(row, None)


def write_dataset(path: Path, samples: Iterable[Sample], *, force: bool = False) -> None:
    """A CSV that `read_dataset` reads back."""
    write_csv(path, HEADER, dataset_rows(samples, path.parent), force=force)


def dataset_rows(samples: Iterable[Sample], folder: Path) -> Iterator[tuple[object, ...]]:
    """The cells under `HEADER`, with file names relative to `folder`."""
    start = folder.resolve()

    @functools.cache
    def relative(parent: Path) -> Path:
        real = parent.resolve()
        return Path(os.path.relpath(real, start)) if real.drive == start.drive else real

    for sample in samples:
        file = (relative(sample.file.parent) / sample.file.name).as_posix()
        clock = (dt.datetime.min + dt.timedelta(seconds=round(sample.hours * 3600))).time()
        place = (sample.place.latitude, sample.place.longitude) if sample.place else (None, None)
        yield file, clock, sample.date, sample.utc_offset, *place, sample.group


def _collect(source: Path, entries: Iterable[T], to_sample: Callable[[T], Sample]) -> Dataset:
    samples: dict[Path, Sample] = {}
    problems = []
    for entry in entries:
        try:
            sample = to_sample(entry)
            if not sample.file.is_file():
                raise TiclError(f"{sample.file} is missing")
            if samples.setdefault(sample.file, sample) is not sample:
                raise TiclError(f"{sample.file} is listed again; its first entry is used")
        except (TiclError, OSError) as error:
            problems.append(describe(error))
    return Dataset(source=source, samples=list(samples.values()), problems=problems)


def _from_row(row: Row, images: Path | None) -> Sample:
    file = row.path("file", images)
    column = "local_time" if row["local_time"] or not row["utc_time"] else "utc_time"
    dated = row.moment("date")
    timed = row.moment(column) if _HAS_DATE.search(row[column]) else None
    hours = timed.hours if timed else row.clock(column)
    if hours is None:
        raise row.error(f"{file.name} has no time of day")
    date = timed.date if timed else dated.date if dated else None
    place = _place(row.number("latitude", -90, 90), row.number("longitude", -180, 180))
    offset, group = row.parse("utc_offset", parse_offset), row["group"] or None
    sample = Sample(file=file, hours=hours, date=date, utc_offset=offset, place=place, group=group)
    if timed and timed.utc_offset:
        return replace(sample, utc_offset=timed.utc_offset)
    if column == "local_time" and not (timed and timed.utc_offset == 0):  # a final Z means UTC
        return sample
    try:
        return _from_utc(sample, row["timezone"])
    except TiclError as error:
        raise row.error(str(error)) from None


def _from_utc(sample: Sample, zone: str) -> Sample:
    moment = dt.datetime.combine(sample.date or dt.date(2000, 1, 1), dt.time(), dt.UTC)
    moment += dt.timedelta(hours=sample.hours)
    offset = sample.utc_offset
    if offset is None:
        if not (sample.date and (zone or sample.place)):
            raise TiclError("a UTC time needs a utc_offset, or a date with a timezone or coordinates")
        if not zone and sample.place:
            zone = zone_at(sample.place)
        offset = _zone_offset(zone, moment)
    date = sample.date and (moment + dt.timedelta(hours=offset)).date()
    return replace(sample, hours=(sample.hours + offset) % 24, date=date, utc_offset=offset)


def _zone_offset(zone: str, moment: dt.datetime) -> float:
    try:
        offset = moment.astimezone(zoneinfo.ZoneInfo(zone)).utcoffset()
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError, OverflowError):
        raise TiclError(f"{zone!r} is not a time zone like Europe/Rome") from None
    return (offset or dt.timedelta()) / dt.timedelta(hours=1)


def _place(latitude: float | None, longitude: float | None) -> Place | None:
    if latitude is None or longitude is None or latitude == longitude == 0:  # 0, 0 is a placeholder
        return None
    return Place(latitude, longitude)


def _read_toc(source: Path, images: Path | None) -> Dataset:
    records = read_json(source)
    if not isinstance(records, list):
        raise TiclError(f"{source} must be a list of records with ground_path and time")
    # As published, train_metadata.json lists train/, and the test and query files list test/.
    published = source.with_name("train" if source.name.lower().startswith("train") else "test")
    folder = images or (published if published.is_dir() else source.parent)

    def to_sample(numbered: tuple[int, object]) -> Sample:
        number, record = numbered
        try:
            if not (isinstance(record, dict) and record.get("ground_path") and record.get("time")):
                raise TiclError("it needs ground_path and time")
            moment = parse_moment(str(record["time"]))
            if moment.hours is None:
                raise TiclError(f"{record['time']!r} has no time of day")
            latitude, longitude = (
                None if record.get(key) in (None, "") else parse_number(str(record[key]), -limit, limit)
                for key, limit in (("latitude", 90), ("longitude", 180))
            )
        except TiclError as error:
            raise TiclError(f"{source}, record {number}: {error}") from None
        # TOC's times are local already, so its `timezone` is not applied.
        file = folder / str(record["ground_path"])
        return Sample(file=file, place=_place(latitude, longitude), **moment._asdict())

    return _collect(source, enumerate(records, start=1), to_sample)


def _read_folder(folder: Path) -> Dataset:
    from ticl.images.find import find_images
    from ticl.images.read import read_header

    files = find_images([folder])
    in_albums = len({file.parent for file in files}) > 1

    def to_sample(file: Path) -> Sample:
        header = read_header(file)
        if not (taken := header.taken):
            raise TiclError(f"{file} has no EXIF capture time")
        hours = taken.hour + taken.minute / 60 + taken.second / 3600
        group = file.parent.relative_to(folder).as_posix() if in_albums else taken.date().isoformat()
        offset, place = header.utc_offset, header.place
        return Sample(file=file, hours=hours, date=taken.date(), utc_offset=offset, place=place, group=group)

    return _collect(folder, files, to_sample)
