"""The nine fields, and how models' words for them are read and written."""

import functools
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ticl.clock import format_clock, parse_clock
from ticl.errors import TiclError
from ticl.evals.timespot.countries import CONTINENTS, find_country, name_key
from ticl.tables import parse_number
from ticl.tables.cells import MONTHS, fold, parse_month
from ticl.tables.read import heading_key

CLIMATES = {
    "A": "Tropical (A)",
    "B": "Arid (B)",
    "C": "Temperate (C)",
    "D": "Continental (D)",
    "E": "Polar (E)",
}
CLASSES: dict[str, tuple[str, ...]] = {
    "season": ("Winter", "Spring", "Summer", "Autumn"),
    "month": MONTHS,
    "daylight_phase": ("Sunrise", "Morning", "Midday", "Afternoon", "Sunset", "Night"),
    "continent": tuple(CONTINENTS.values()),
    "climate_zone": tuple(CLIMATES.values()),
    "environment_type": ("Urban", "Suburban", "Rural", "Coastal", "Mountain", "Desert"),
}
TIME, LATITUDE, LONGITUDE = "time_of_day", "coordinates_latitude", "coordinates_longitude"

# In TimeSpot's order, each with the other names that it goes by. The two coordinates count as one field.
FIELDS: dict[str, tuple[str, ...]] = {
    "season": (),
    "month": (),
    TIME: ("time", "local_time"),
    "daylight_phase": ("phase", "daylight"),
    "continent": (),
    "country": (),
    "climate_zone": ("climate",),
    "environment_type": ("environment",),
    LATITUDE: ("latitude", "lat"),
    LONGITUDE: ("longitude", "lon", "lng"),
}
CONFIDENCES = ("confidence", *(f"{field}_confidence" for field in ("country", TIME, *CLASSES)))

_SYNONYMS = {
    "season": {"fall": "Autumn"},
    "daylight_phase": {"dawn": "Sunrise", "noon": "Midday", "dusk": "Sunset", "nighttime": "Night"},
    "continent": {"australia": "Oceania", "australasia": "Oceania", "centralamerica": "North America"},
    "climate_zone": {"dry": CLIMATES["B"]},
    "environment_type": {"mountains": "Mountain", "mountainous": "Mountain", "coast": "Coastal"},
}
_NAMES = {heading_key(name): field for field, others in FIELDS.items() for name in (field, *others)}
_NAMES |= {heading_key(name): name for name in (*CONFIDENCES, "coordinates")}
_LINE = re.compile(r"^([^:=\n]{1,60})[:=](.*)$", re.MULTILINE)
_LONGEST_VALUE = 200

# Class names as above, the time in hours, coordinates in degrees, confidences in 0..1.
Values = dict[str, Any]


def read_values(given: Mapping[str, object] | str) -> tuple[Values, dict[str, str]]:
    """The values in a mapping or in a model's text, and the words that could not be read, by field."""
    texts = {}
    for name, value in _pairs(given) if isinstance(given, str) else given.items():
        if (field := _field_called(name)) and value is not None and str(value).strip():
            texts[field] = str(value).strip()  # the last wins: models reason first and answer afterwards
    if len(pair := re.split(r", |;|,(?=[+-]?\d+\.)", texts.pop("coordinates", "").strip("*()[] "))) == 2:
        texts = {LATITUDE: pair[0], LONGITUDE: pair[1]} | texts
    values = {field: _parse(field, text) for field, text in texts.items() if len(text) <= _LONGEST_VALUE}
    values = {field: value for field, value in values.items() if value is not None}
    return values, {field: text[:60] for field, text in texts.items() if field not in values}


def as_text(values: Values) -> dict[str, str]:
    """The fields as TimeSpot's files spell them."""
    formats = {TIME: format_clock, LATITUDE: "{:.5f}".format, LONGITUDE: "{:.5f}".format}
    return {field: formats.get(field, str)(values[field]) for field in FIELDS if field in values}


def answer_lines(texts: Mapping[str, str]) -> str:
    return "\n".join(f"- {field} : {text}" for field, text in texts.items())


def _pairs(text: str) -> list[tuple[str, object]]:
    with suppress(ValueError, RecursionError):
        found = json.loads(text[text.index("{") : text.rindex("}") + 1])
        if any(map(_field_called, found)):
            return list(found.items())
    return _LINE.findall(text)


@functools.lru_cache(maxsize=1024)
def _field_called(name: str) -> str | None:
    return _NAMES.get(heading_key(name.strip("*_ ")).lstrip("0123456789"))


@functools.lru_cache(maxsize=4096)
def _parse(field: str, text: str) -> str | float | None:
    whole = fold(text).strip("*_`\"'<>[] ,").rstrip(".").strip("*_ ")
    plain = re.sub(r"^(~|≈|about|around|approx\w*\.?) ?| ?\(.*\)$", "", whole)
    try:
        if field == TIME:
            return parse_clock(plain.removesuffix(" local time"))
        if field in (LATITUDE, LONGITUDE):
            return _degrees(plain, *(("n", "s", 90) if field == LATITUDE else ("e", "w", 180)))
        if field in CONFIDENCES:
            return (
                parse_number(plain[:-1], 0, 100) / 100 if plain.endswith("%") else parse_number(plain, 0, 1)
            )
        if field == "month":
            return MONTHS[parse_month(plain) - 1]
    except TiclError:
        return None
    if field == "country":
        country = None if plain == "n/a" else find_country(plain)  # NA is Namibia
        return country.name if country else None
    # "Fall/Autumn" and "Tropical (A)" name one class twice. "Summer/Autumn" and "Arid (C)" name two.
    named = {_class_called(field, name_key(part)) for part in re.split(r"/| - |:", plain)}
    named |= {_class_called(field, name_key(aside)) for aside in re.findall(r"\((.*)\)", whole)} - {None}
    return named.pop() if len(named) == 1 else None


def _class_called(field: str, key: str) -> str | None:
    if field == "climate_zone" and re.fullmatch(r"[a-e]|a[fmsw]|b[sw][hk]?|[cd][fsw][a-d]?|e[tf]", key):
        return CLIMATES[key[0].upper()]
    names = {name_key(name.partition(" (")[0]): name for name in CLASSES[field]}
    return names.get(key) or _SYNONYMS[field].get(key)


def _degrees(text: str, positive: str, negative: str, limit: int) -> float:
    number = parse_number(text.removesuffix(positive).removesuffix(negative).rstrip("° "), -limit, limit)
    return -abs(number) if text.endswith(negative) else number
