"""All nine fields from CLIP features and a TICL time distribution, free of contradictions.

Only a town, a month, a time and the environment are chosen. The other fields follow from those by the rules
that make the labels.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ticl.clock import circular_gap, class_centres, expected_gap
from ticl.evals.timespot import atlas
from ticl.evals.timespot.atlas import City
from ticl.evals.timespot.countries import Country
from ticl.evals.timespot.fields import CLASSES, CLIMATES, LATITUDE, LONGITUDE, TIME, Values
from ticl.evals.timespot.labels import middle_of, phase_of, season_of
from ticl.sun import Place, utc_offset_at
from ticl.tables.cells import MONTHS

_CLIP_SCALE = 100
_TOWNS_PER_COUNTRY, _TOWN_SPACING_KM = 24, 60
_TIMES = np.arange(144) / 6
_CLIMATE_LOOKS = (
    "a humid tropical",
    "a dry desert",
    "a mild temperate",
    "a cold continental",
    "a polar tundra",
)
_ENVIRONMENT_LOOKS = (
    "a city centre",
    "a suburb",
    "the countryside",
    "the coast",
    "the mountains",
    "a desert",
)


class Guesser:
    """`embed_texts` gives CLIP's text embeddings. Towns and months are embedded only for chosen countries."""

    def __init__(self, embed_texts: Callable[[Sequence[str]], NDArray]) -> None:
        self._embed = functools.cache(lambda texts: _unit(embed_texts(texts)))
        self._towns: dict[Country, list[City]] = defaultdict(list)
        for town in atlas.towns():
            self._towns[town.country].append(town)
        self._countries = list(self._towns)
        # Fewer photos come from small countries, and their names would otherwise win by chance.
        people = [sum(town.population for town in towns) for towns in self._towns.values()]
        self._prior = 0.5 * np.log1p(people)
        self._candidates = functools.cache(self._spread_towns)

    def guess(self, features: NDArray, time_probabilities: NDArray) -> Values:
        """With a `FIELD_confidence` for every field that is scored right or wrong."""
        image = _unit(features)

        def logits(template: str, names: Sequence[str]) -> NDArray:
            return _CLIP_SCALE * self._embed(tuple(map(template.format, names))) @ image

        values: Values = {}

        def settle(field: str, value: str, options: Sequence[str], weights: NDArray) -> None:
            chance = float(weights[np.array(options) == value].sum())
            values.update({field: value, f"{field}_confidence": min(1.0, chance)})

        def choose(field: str, options: Sequence[str], weights: NDArray) -> str:
            best = max(dict.fromkeys(options), key=lambda one: weights[np.array(options) == one].sum())
            settle(field, best, options, weights)
            return best

        names = [country.name for country in self._countries]
        in_country = softmax(logits("a photo I took in {}.", names) + self._prior)
        country = self._countries[in_country.argmax()]
        settle("country", country.name, names, in_country)

        towns, climates, distances = self._candidates(country)
        looks = logits("a photo of a place with {} climate.", _CLIMATE_LOOKS)
        in_town = softmax(
            logits("a photo I took near {}.", [f"{town.name}, {country.name}" for town in towns])
            + looks[[CLASSES["climate_zone"].index(climate) for climate in climates]]
        )
        best = int((distances @ in_town).argmin())
        place = towns[best].place
        values |= {LATITUDE: place.latitude, LONGITUDE: place.longitude}
        settle("climate_zone", climates[best], climates, in_town)
        continent = atlas.continent_at(place, country)
        continents = [continent if one is country else one.continents[0] for one in self._countries]
        settle("continent", continent, continents, in_country)

        seasons = [season_of(month, place.latitude) for month in MONTHS]
        by_month = logits("a photo I took in {}.", [f"{country.name} in {month}" for month in MONTHS])
        in_month = softmax((by_month + logits("a photo taken in {}.", [one.lower() for one in seasons])) / 2)
        season = choose("season", seasons, in_month)
        month = MONTHS[np.where(np.array(seasons) == season, in_month, -1).argmax()]
        settle("month", month, MONTHS, in_month)

        # The phase comes first: the median of "dawn or dusk" could otherwise fall at noon.
        fine = np.repeat(time_probabilities, len(_TIMES)) / len(_TIMES)
        at_time, phases = fine.reshape(len(_TIMES), -1).sum(axis=1), _phases(place, month)
        times = _TIMES[np.array(phases) == choose("daylight_phase", phases, at_time)]
        values[TIME] = float(times[expected_gap(time_probabilities, times).argmin()])
        near = circular_gap(class_centres(len(_TIMES)), values[TIME]) <= 1
        values[f"{TIME}_confidence"] = min(1.0, float(at_time[near].sum()))

        environments = softmax(logits("a photo taken in {}.", _ENVIRONMENT_LOOKS))
        choose("environment_type", CLASSES["environment_type"], environments)
        return values

    def _spread_towns(self, country: Country) -> tuple[list[City], list[str], NDArray]:
        """The largest towns that lie apart, their climates, and the distances between them."""
        towns: list[City] = []
        climates = []
        for town in self._towns[country]:
            if (
                towns
                and atlas.distance_km(atlas.points_of(towns), atlas.points_of([town])).min()
                < _TOWN_SPACING_KM
            ):
                continue
            towns.append(town)
            # Atolls are too small for the climate map.
            letter = atlas.climate_at(town.place) or ("A" if abs(town.place.latitude) < 23.5 else "C")
            climates.append(CLIMATES[letter])
            if len(towns) == _TOWNS_PER_COUNTRY:
                break
        points = atlas.points_of(towns)
        return towns, climates, atlas.distance_km(points[:, None], points)


@functools.lru_cache(maxsize=4096)
def _phases(place: Place, month: str) -> list[str]:
    date = middle_of(month)
    sky = date, place, utc_offset_at(place, date, 12)
    return [phase_of(hours, sky) for hours in _TIMES]


def _unit(vectors: NDArray) -> NDArray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
