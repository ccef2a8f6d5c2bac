"""Numbers, dates and UTC offsets in the spellings that people and spreadsheets use."""

import datetime as dt
import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from ticl.clock import YEARS, format_clock, parse_clock
from ticl.errors import TiclError

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

_OFFSET = re.compile(r"(?:utc|gmt)? ?(?P<sign>[+-]?)(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d)(?::00)?)?")
_TIME = r"(?:(?:t|,? |_)(?P<time>\d.*?) ?(?P<offset>z|utc|gmt|(?:utc|gmt)?[+-][\d:]+)?)?"
_YEAR_LAST = re.compile(
    r"(?P<first>\d\d?)(?P<mark>[-/. ]) ?(?P<second>\d\d?)\2 ?(?P<year>\d{4}|\d\d)" + _TIME
)
_DAY, _NAME = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<month>[a-z]{3,9})\.?"
_UNAMBIGUOUS = [
    re.compile(pattern + _TIME)
    for pattern in (
        r"(?P<year>\d{4})[-/.: ](?P<month>\d\d?|[a-z]{3,9})[-/.: ](?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_DAY}(?: of)?[-/ ]?{_NAME},?[-/ ]?(?P<year>\d{{4}}|\d\d)",
        rf"{_NAME}[-/ ]{_DAY},?[-/ ](?P<year>\d{{4}})",
    )
]
_DOTTED_TIME = re.compile(r"\d\d?[.,](?P<fraction>\d+)")
_SERIAL = re.compile(r"[1-6]\d{4}(?P<fraction>[.,]\d+)?")  # a spreadsheet's day number, for 1927 to 2091
_SERIAL_EPOCH = dt.datetime(1899, 12, 30)


class Moment(NamedTuple):
    """A date, with the clock time and UTC offset (both in hours) if they were written beside it."""

    date: dt.date
    hours: float | None = None
    utc_offset: float | None = None


def fold(text: str) -> str:
    """Lower case, with full-width forms, typographic minus signs and runs of spaces made plain."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("−", "-").casefold().split())


def parse_number(text: str, low: float = -math.inf, high: float = math.inf) -> float:
    """Read 12.5, 12,5 or 1e3. "1,234" is refused where 1234 would lie in the range too."""
    plain = fold(text)
    try:
        number = float(plain.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or "_" in text:
        raise TiclError(f"{text!r} is not a number")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", plain) and low <= 1000 * number <= high:
        raise TiclError(f"{text!r} could be {number:g} or {1000 * number:g}; write it as one of those")
    if not low <= number <= high:
        raise TiclError(f"{text!r} is outside {low:g} to {high:g}")
    return number


def parse_offset(text: str) -> float:
    """Hours ahead of UTC, from +02:00, -0330, UTC+2, Z or 5.5."""
    plain = fold(text)
    if plain in ("z", "utc", "gmt"):
        return 0.0
    try:
        if match := _OFFSET.fullmatch(plain):
            plain = f"{match['sign']}{int(match['hours']) + int(match['minutes'] or 0) / 60}"
        hours = parse_number(plain, -12, 14)
        if hours % 0.25 == 0:  # 5.30 is a mistyped 05:30
            return hours
    except TiclError:
        pass
    raise TiclError(f"{text!r} is not a UTC offset; write it like +02:00")


def parse_month(text: str) -> int:
    """1 to 12, from a number or at least three letters of an English name."""
    plain = fold(text).rstrip(".")
    for number, name in enumerate(MONTHS, 1):
        if plain.lstrip("0") == str(number) or (len(plain) >= 3 and name.lower().startswith(plain)):
            return number
    raise TiclError(f"{text!r} is not a month")


def dots_mean_minutes(texts: Iterable[str]) -> bool:
    """Whether a column's times like 13.25 are clock times. They could be decimal hours, 13:15."""
    texts = [fold(text) for text in texts]
    fractions = {match["fraction"] for text in texts if (match := _DOTTED_TIME.fullmatch(text))}
    if any(int(fraction[0]) >= 6 for fraction in fractions):
        return False
    # 09.30 and 9:30 are clock times. And 15 different decimal fractions would hardly all be below .60.
    return any(re.match(r"0\d\.|\d+:", text) for text in texts) or len(fractions) >= 15


def check_dotted_time(text: str) -> None:
    if (match := _DOTTED_TIME.fullmatch(text)) and int(match["fraction"]):
        decimal = format_clock(float(text.replace(",", ".")))
        raise TiclError(f"{text!r} is ambiguous: in decimal hours it is {decimal}; write times with a colon")


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """Whether a column's dates like 01/02/2024 put the day first. None if none tells, or they disagree."""
    matches = filter(None, (_YEAR_LAST.fullmatch(fold(text)) for text in texts))
    pairs = {(int(match["first"]), int(match["second"])) for match in matches}
    orders = {first > 12 for first, second in pairs if (first > 12) != (second > 12)}
    return orders.pop() if len(orders) == 1 else None


def parse_moment(text: str, day_first: bool | None = None) -> Moment:
    """Read ISO, EXIF, day or month first, words or a spreadsheet's serial, perhaps with a time."""
    plain = fold(text)
    if serial := _SERIAL.fullmatch(plain):
        moment = _SERIAL_EPOCH + dt.timedelta(seconds=round(float(plain.replace(",", ".")) * 86400))
        hours = moment.hour + moment.minute / 60 + moment.second / 3600
        return Moment(moment.date(), hours if serial["fraction"] else None)
    if match := _YEAR_LAST.fullmatch(plain):
        day, month = _day_and_month(text, match, day_first)
    elif match := next(filter(None, (pattern.fullmatch(plain) for pattern in _UNAMBIGUOUS)), None):
        day, month = match["day"], match["month"]
    else:
        raise TiclError(f"{text!r} is not a date; write it like 2024-06-21")
    year = int(match["year"])
    if len(match["year"]) == 2:
        year += 2000 if year < 69 else 1900
    if year not in YEARS:
        raise TiclError(f"{text!r} is not between the years {YEARS[0]} and {YEARS[-1]}")
    try:
        date = dt.date(year, parse_month(month), int(day))
    except (ValueError, TiclError):
        raise TiclError(f"{text!r} is not a day in the calendar; write it like 2024-06-21") from None
    if not match["time"]:
        return Moment(date)
    if re.fullmatch(r"24:00(:00)?", match["time"]):
        date += dt.timedelta(days=1)
    offset = parse_offset(match["offset"]) if match["offset"] else None
    return Moment(date=date, hours=parse_clock(match["time"]), utc_offset=offset)


def _day_and_month(text: str, match: re.Match[str], day_first: bool | None) -> tuple[str, str]:
    first, second = int(match["first"]), int(match["second"])
    if day_first is None:
        if match["mark"] != "." and first != second and 0 < first <= 12 and 0 < second <= 12:
            raise TiclError(
                f"{text!r} could be {first} {MONTHS[second - 1]} or {second} {MONTHS[first - 1]}; "
                "write dates like 2024-06-21"
            )
        day_first = second <= 12
    return (match["first"], match["second"]) if day_first else (match["second"], match["first"])
