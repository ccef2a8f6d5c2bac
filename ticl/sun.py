"""From a clock time to the light it stands for.

Prompts, the TICL target and the relight prior all derive from one `Light`, so they cannot disagree.
"""

import datetime as dt
import math
import zoneinfo
from dataclasses import dataclass

import astral
import astral.sun

from ticl.clock import format_clock, parse_clock
from ticl.errors import TiclError

ORDINARY_DAY = "an ordinary day (sunrise 06:00, sunset 19:00)"

# On the ordinary day, at 45° north, sin(elevation) = _OFFSET + _SWING · cos(hour angle).
_SOLAR_NOON = 12.5
_SWING = 0.701
_OFFSET = -_SWING * math.cos(math.radians(15 * 6.5))

_NAMED_HOURS = {
    "dawn": 5.5,
    "sunrise": 6.0,
    "morning": 9.0,
    "noon": 12.0,
    "midday": 12.0,
    "day": 12.0,
    "afternoon": 15.5,
    "golden hour": 18.4,
    "evening": 19.0,
    "sunset": 19.0,
    "dusk": 19.5,
    "blue hour": 19.6,
    "twilight": 19.6,
    "night": 22.0,
    "midnight": 0.0,
}


@dataclass(frozen=True)
class Place:
    latitude: float
    longitude: float

    @property
    def town(self) -> "Place":
        """On a grid of 0.1°, about 10 km. The sun is within 0.08° of where it stands at the place itself."""
        return Place(round(self.latitude, 1), round(self.longitude, 1))


@dataclass(frozen=True)
class Light:
    """Where the sun stands: degrees above the horizon, and which way it is going."""

    elevation: float
    rising: bool

    @classmethod
    def at(cls, hours: float) -> "Light":
        """The light at this time on the ordinary day."""
        angle = math.radians(15 * (hours - _SOLAR_NOON))
        return cls(math.degrees(math.asin(_OFFSET + _SWING * math.cos(angle))), math.sin(angle) < 0)

    @property
    def hours(self) -> float:
        """When the ordinary day has this light, or comes nearest to it."""
        cosine = (math.sin(math.radians(self.elevation)) - _OFFSET) / _SWING
        from_noon = math.degrees(math.acos(min(1.0, max(-1.0, cosine)))) / 15
        return (_SOLAR_NOON + (-from_noon if self.rising else from_noon)) % 24

    @property
    def period(self) -> str:
        """night, dawn, sunrise, morning, noon, afternoon, sunset or dusk."""
        for ceiling, rising, setting in (
            (-12, "night", "night"),
            (-3, "dawn", "dusk"),
            (8, "sunrise", "sunset"),
            (42, "morning", "afternoon"),
        ):
            if self.elevation < ceiling:
                return rising if self.rising else setting
        return "noon"

    @property
    def kind(self) -> str:
        """night, twilight, golden hour or day: as much as a picture alone tells."""
        kinds = {"night": "night", "dawn": "twilight", "dusk": "twilight"}
        return (kinds | {"sunrise": "golden hour", "sunset": "golden hour"}).get(self.period, "day")


@dataclass(frozen=True)
class Target:
    """A time as the user asked for it. A name such as "sunset" means that light wherever the photo is."""

    hours: float
    name: str | None = None

    @property
    def label(self) -> str:
        return self.name or format_clock(self.hours)

    def resolve(
        self, date: dt.date | None = None, place: Place | None = None, utc_offset: float | None = None
    ) -> tuple[Light, str]:
        """The light, and a phrase that says what was assumed to find it."""
        if self.name or date is None or place is None:
            return Light.at(self.hours), ORDINARY_DAY
        zone = utc_offset_at(place, date, self.hours) if utc_offset is None else utc_offset
        # A sweep's times and pictures follow the sun so closely that they would give the exact place away.
        town = place.town
        assumption = f"{date} at {town.latitude:.1f}, {town.longitude:.1f}, UTC{zone:+g}"
        return light_at(self.hours, date, town, zone), assumption


def zone_at(place: Place) -> str:
    """Such as Europe/Madrid."""
    import tzfpy

    return tzfpy.get_tz(place.longitude, place.latitude)


def utc_offset_at(place: Place, date: dt.date, hours: float) -> float:
    """How far the clocks there were ahead of UTC at that local time, summer time included."""
    try:
        zone = zoneinfo.ZoneInfo(zone_at(place))
    except (zoneinfo.ZoneInfoNotFoundError, ValueError):  # the map has slivers, and zones newer than tzdata
        return round(place.longitude / 15)
    offset = zone.utcoffset(dt.datetime.combine(date, dt.time()) + dt.timedelta(hours=hours))
    return (offset or dt.timedelta()) / dt.timedelta(hours=1)


def light_at(hours: float, date: dt.date, place: Place, utc_offset: float) -> Light:
    """The true sun at a local clock time, without refraction."""
    moment = dt.datetime.combine(date, dt.time(), dt.UTC) + dt.timedelta(hours=hours - utc_offset)
    observer = astral.Observer(place.latitude, place.longitude)
    zenith, azimuth = astral.sun.zenith_and_azimuth(observer, moment, with_refraction=False)
    return Light(90 - zenith, azimuth < 180)


def season_index(month: int, latitude: float) -> int:
    """0 for winter to 3 for autumn. Meteorological: the northern winter is December to February."""
    return (month + 6 * (latitude < 0)) % 12 // 3


def parse_target(text: str) -> Target:
    name = " ".join(text.lower().replace("-", " ").replace("_", " ").split())
    if name in _NAMED_HOURS:
        return Target(_NAMED_HOURS[name], name)
    try:
        return Target(parse_clock(text))
    except TiclError:
        raise TiclError(
            f"{text!r} is not a time of day; write it like 22:00, 10pm, sunrise, noon, sunset or night"
        ) from None


def parse_place(text: str) -> Place:
    try:
        latitude, longitude = map(float, text.replace(",", " ").replace(";", " ").split())
    except ValueError:
        raise TiclError(f"{text!r} is not a place; write LAT,LON in degrees, like 60.17,24.94") from None
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise TiclError(f"{text!r} is off the map: latitude runs to ±90 and longitude to ±180")
    return Place(latitude, longitude)
