import datetime as dt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ticl.clock import circular_gap, circular_median, class_of, format_clock, parse_clock
from ticl.errors import TiclError
from ticl.sun import Light, Place, light_at, parse_place, parse_target

hours = st.floats(0, 24, exclude_max=True)
ROME, HELSINKI = Place(41.9, 12.5), Place(60.17, 24.94)


@pytest.mark.parametrize(
    "text", ["22:00", "22.00", "22h", "22h00", "10pm", "10 PM", "10 p.m.", "2200", " 22 ", "night"]
)
def test_ways_to_type_ten_at_night(text):
    assert parse_target(text).hours == 22


@pytest.mark.parametrize(
    ("text", "expected"), [("24:00", 0), ("12am", 0), ("12:30 pm", 12.5), ("630", 6.5), ("Noon", 12)]
)
def test_edges_of_the_clock(text, expected):
    assert parse_target(text).hours == expected


@pytest.mark.parametrize("text", ["25:00", "24:01", "22:60", "13pm", "0am", "22.5", "", "-3", "teatime"])
def test_impossible_times_are_refused(text):
    with pytest.raises(TiclError, match="not a time"):
        parse_target(text)


@given(st.integers(0, 1439))
def test_every_minute_survives_printing(minute):
    assert parse_clock(format_clock(minute / 60)) == pytest.approx(minute / 60)
    assert class_of(parse_clock(format_clock(minute / 60)), 144) == minute // 10


@given(hours, hours, hours)
def test_the_gap_ignores_where_the_day_starts(first, second, turn):
    gap = circular_gap(first, second)
    assert 0 <= gap <= 12
    assert circular_gap((second + turn) % 24, (first + turn) % 24) == pytest.approx(gap, abs=1e-9)


def test_arithmetic_across_midnight():
    assert circular_gap(23.5, 0.25) == 0.75
    assert format_clock(23.999) == "00:00"
    assert circular_median(np.bincount([23, 0], minlength=24) / 2) == 0


@given(hours)
def test_the_ordinary_day_has_each_light_once(time):
    assert circular_gap(Light.at(time).hours, time) < 1e-4


def test_the_ordinary_day():
    assert [Light.at(time).period for time in (6, 12, 19, 22)] == ["sunrise", "noon", "sunset", "night"]


def test_midsummer_noon_follows_from_the_tilt_of_the_earth():
    noon = light_at(12, dt.date(2024, 6, 21), Place(51.48, 0), 0)
    assert noon.elevation == pytest.approx(90 - 51.48 + 23.44, abs=0.1)


def test_ten_at_night_depends_on_where_and_when():
    target, june = parse_target("22:00"), dt.date(2024, 6, 21)
    assert target.resolve(dt.date(2024, 9, 1), ROME, 2)[0].period == "night"
    light, assumption = target.resolve(june, HELSINKI, 3)
    assert light.elevation > 0 and not light.rising and "2024-06-21" in assumption
    assert parse_target("night").resolve(june, HELSINKI, 3)[0].period == "night"


@pytest.mark.parametrize("text", ["60.17", "Helsinki", "91,0", "nan,0", "60,17,24,94"])
def test_bad_places_are_refused(text):
    with pytest.raises(TiclError):
        parse_place(text)
