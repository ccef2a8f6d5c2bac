"""Whether one answer contradicts itself. Each check gives None if the answer lacks the fields for it."""

from collections.abc import Callable

from ticl.evals.timespot.countries import find_country
from ticl.evals.timespot.fields import LATITUDE, LONGITUDE, TIME, Values
from ticl.evals.timespot.labels import middle_of, phase_of, season_of
from ticl.sun import Place, utc_offset_at

# An hour's grace covers the days of a month and other people's boundaries between phases.
_GRACE_HOURS = sorted((step / 6 for step in range(-6, 7)), key=abs)


def phase_against_time(answer: Values) -> bool | None:
    """By the sun at the answer's own place and month, or on an ordinary day if it gives none."""
    if not {TIME, "daylight_phase"} <= answer.keys():
        return None
    sky = None
    if {"month", LATITUDE, LONGITUDE} <= answer.keys():
        date, place = middle_of(answer["month"]), Place(answer[LATITUDE], answer[LONGITUDE])
        sky = date, place, utc_offset_at(place, date, answer[TIME])
    return all(phase_of(answer[TIME] + shift, sky) != answer["daylight_phase"] for shift in _GRACE_HOURS)


def month_against_season(answer: Values) -> bool | None:
    if not {"month", "season", LATITUDE} <= answer.keys():
        return None
    return season_of(answer["month"], answer[LATITUDE]) != answer["season"]


def country_against_continent(answer: Values) -> bool | None:
    country = find_country(answer.get("country", ""))
    return answer["continent"] not in country.continents if country and "continent" in answer else None


CONTRADICTIONS: dict[str, Callable[[Values], bool | None]] = {
    "phase_against_time": phase_against_time,
    "month_against_season": month_against_season,
    "country_against_continent": country_against_continent,
}
