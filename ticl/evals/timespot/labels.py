"""The labels that follow from when and where a photo was taken."""

import datetime as dt
from pathlib import Path

from ticl.errors import TiclError
from ticl.evals.timespot import atlas
from ticl.evals.timespot.fields import CLASSES, CLIMATES, LATITUDE, LONGITUDE, TIME, Values, as_text
from ticl.evals.timespot.records import check_output, image_name, write_records
from ticl.features.datasets import read_dataset
from ticl.sun import Light, Place, light_at, season_index, utc_offset_at
from ticl.tables.cells import MONTHS

_TWILIGHT_DEGREES = 6  # civil twilight below the horizon, and the golden hour above it
_MIDDAY_HOURS = 1.5  # either side of solar noon


def season_of(month: str, latitude: float) -> str:
    return CLASSES["season"][season_index(MONTHS.index(month) + 1, latitude)]


def middle_of(month: str) -> dt.date:
    """The day that stands for a month when an answer gives no more."""
    return dt.date(2025, MONTHS.index(month) + 1, 15)


def phase_of(hours: float, sky: tuple[dt.date, Place, float] | None) -> str:
    """The daylight phase at a clock time, given a date, place and UTC offset, or else on an ordinary day."""

    def light(time: float) -> Light:
        return light_at(time, *sky) if sky else Light.at(time)

    now = light(hours)
    if now.elevation < -_TWILIGHT_DEGREES:
        return "Night"
    if now.elevation < _TWILIGHT_DEGREES:
        return "Sunrise" if now.rising else "Sunset"
    if light(hours - _MIDDAY_HOURS).rising and not light(hours + _MIDDAY_HOURS).rising:
        return "Midday"
    return "Morning" if now.rising else "Afternoon"


def derive(
    hours: float, date: dt.date | None, place: Place | None, utc_offset: float | None = None
) -> Values:
    """Every field that these settle. The environment never follows from them."""
    values: Values = {TIME: hours}
    if date:
        values["month"] = MONTHS[date.month - 1]
    if place:
        values |= {LATITUDE: place.latitude, LONGITUDE: place.longitude}
        if country := atlas.country_at(place):
            values |= {"country": country.name, "continent": atlas.continent_at(place, country)}
        if climate := atlas.climate_at(place):
            values["climate_zone"] = CLIMATES[climate]
    if date and place:
        offset = utc_offset_at(place, date, hours) if utc_offset is None else utc_offset
        values["season"] = season_of(values["month"], place.latitude)
        values["daylight_phase"] = phase_of(hours, (date, place, offset))
    return values


def write_labels(
    source: Path, output: Path, images: Path | None = None, *, force: bool = False
) -> tuple[int, list[str]]:
    """Label the photos that have a date and a place. Returns their count, and names the rest."""
    check_output(output, [source], force)
    dataset = read_dataset(source, images)
    contents, problems = [], list(dataset.problems)
    for sample in dataset.samples:
        if not (sample.date and sample.place):
            problems.append(f"{sample.file} has no {'coordinates' if sample.date else 'date'}")
        else:
            truth = as_text(derive(sample.hours, sample.date, sample.place, sample.utc_offset))
            name = image_name(sample.file, output)
            contents.append({"image_file": name, "group": sample.group, "ground_truth": truth})
    if not contents:
        raise TiclError(f"no photo in {source} has a time, a date and coordinates: {problems[0]}")
    write_records(output, contents, force)
    return len(contents), problems
