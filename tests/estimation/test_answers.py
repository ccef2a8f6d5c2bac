"""From a head's distribution to the light, the candidate times and the local clock."""

import datetime as dt
import json

import numpy as np
import pytest
import torch
from PIL import Image

import ticl
from ticl.clock import circular_gap, class_centres, parse_clock
from ticl.errors import TiclError
from ticl.estimation.day import Day
from ticl.estimation.estimate import Estimate
from ticl.estimation.head import Head
from ticl.estimation.head_file import load_head, save_estimator
from ticl.sun import Place, Target

HELSINKI, TROMSO, SYDNEY = Place(60.17, 24.94), Place(69.65, 18.96), Place(-33.87, 151.21)
JUNE, DECEMBER = dt.date(2024, 6, 21), dt.date(2024, 12, 21)


def peaks(*hours, shares=None, width=0.6):
    bumps = np.exp(-0.5 * (circular_gap(class_centres()[:, None], hours) / width) ** 2)
    weights = bumps @ (shares or np.ones(len(hours)))
    return weights / weights.sum()


def day_at(place, date):
    return Day.of(lambda hours: Target(hours).resolve(date, place))


@pytest.mark.parametrize(
    ("hours", "name"),
    [(12, "day"), (18.6, "golden hour"), (6.4, "golden hour"), (19.6, "twilight"), (1, "night")],
)
def test_the_light_is_named(hours, name):
    assert Estimate.of(peaks(hours)).light.kind == name


def test_both_times_are_given_only_when_the_side_of_noon_is_in_doubt():
    estimate = Estimate.of(peaks(6, 19, shares=[0.4, 0.6]))
    evening, morning = estimate.candidates
    assert evening.holds(estimate.hours) and evening.holds(19) and not evening.holds(6)
    assert morning.hours == pytest.approx(6, abs=0.2) and morning.probability < evening.probability
    assert len(Estimate.of(peaks(6, 19, shares=[0.03, 0.97])).candidates) == 1


@pytest.mark.parametrize("middle", [0.5, 12.5])
def test_one_range_runs_over_midnight_or_noon(middle):
    (only,) = Estimate.of(peaks(middle, width=2)).candidates
    assert only.holds((middle - 2) % 24) and only.holds(middle + 2) and not only.holds(middle + 4)


@pytest.mark.parametrize(("middles", "width"), [((6, 19), 1.5), ((13,), 3), ((23, 4), 2)])
def test_the_ranges_hold_four_in_five_times_drawn_from_the_distribution(middles, width):
    random = np.random.default_rng(0)
    times = random.normal(random.choice(middles, 4000), width) % 24
    candidates = Estimate.of(peaks(*middles, width=width)).candidates
    held = [any(one.holds(time) for one in candidates) for time in times]
    assert np.mean(held) == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize(
    ("place", "date", "sunrise", "sunset"),
    [
        (HELSINKI, JUNE, "03:54", "22:50"),
        (HELSINKI, DECEMBER, "09:24", "15:13"),
        (SYDNEY, JUNE, "07:00", "16:54"),
    ],
)
def test_a_sun_on_the_horizon_is_put_at_the_almanacs_times(place, date, sunrise, sunset):
    probabilities = np.eye(144)[[35, 114]].mean(axis=0)
    estimate = Estimate.of(probabilities, day_at(place, date))
    found = sorted(one.hours for one in estimate.candidates)
    assert found == pytest.approx([parse_clock(sunrise), parse_clock(sunset)], abs=0.25)
    assert estimate.light == Estimate.of(probabilities).light
    assert circular_gap(np.argmax(estimate.probabilities) / 6, found).min() < 0.4


def test_a_night_under_the_midnight_sun_is_questioned():
    estimate = Estimate.of(np.eye(24)[0], day_at(TROMSO, JUNE))
    assert estimate.light.kind == "night" and estimate.assumption.endswith("has no such light")
    assert "no such" not in Estimate.of(np.eye(24)[0], day_at(TROMSO, DECEMBER)).assumption


@pytest.fixture
def sunset(monkeypatch, tiny_models, tmp_path):
    """A photo whose EXIF says Helsinki in December, at 03:00, and which any head reads as sunset."""
    reading = torch.tensor(peaks(19, width=0.3)[None])
    monkeypatch.setattr(Head, "probabilities", lambda _, features: reading.expand(len(features), -1))
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2024:12:21 03:00:00"
    exif.get_ifd(0x8825).update({1: "N", 2: (60.0, 10.0, 12.0), 3: "E", 4: (24.0, 56.0, 24.0)})
    Image.new("RGB", (32, 24), "orange").save(tmp_path / "sunset.jpg", exif=exif)
    return tmp_path / "sunset.jpg"


@pytest.mark.parametrize(
    ("flags", "keywords", "hours"),
    [
        ([], {}, 15),
        (["--ordinary-day"], {"ordinary_day": True}, 19),
        (["--date", "2024-06-21"], {"date": JUNE}, 22.6),
        (["--place", "-33.87,151.21"], {"place": (-33.87, 151.21)}, 20),
        (["--utc-offset", "0"], {"utc_offset": 0}, 13),
    ],
)
def test_the_date_and_place_come_from_exif_or_the_options(cli, sunset, flags, keywords, hours):
    record = json.loads(cli("estimate", sunset, "--json", *flags).out)
    assert parse_clock(record["time"]) == pytest.approx(hours, abs=0.5)
    start, end = (parse_clock(record["candidates"][0][key]) for key in ("from", "to"))
    assert (hours - start) % 24 < (end - start) % 24 < 4
    assert record["time"] == ticl.estimate(sunset, **keywords).time


def test_the_line_leads_with_the_light_and_names_the_day(cli, sunset):
    line = cli("estimate", sunset, "--no-chart").out
    assert line.startswith(f"{sunset}: golden hour, 1") and line.endswith(
        " on 2024-12-21 at 60.2, 24.9, UTC+2\n"
    )


def test_a_date_or_place_that_cannot_be_used_is_refused(cli, sunset, timed, tmp_path):
    done = cli("estimate", timed / "a1.png", sunset, "--date", "2024-06-21")
    assert done.code == 1 and "a1.png" in done.err and "add --place" in done.err and "sunset.jpg" in done.out
    assert "no effect on --text" in cli("estimate", "--text", "tea", "--date", "today").err

    head = load_head()
    head.correction = None
    save_estimator(head, tmp_path / "clock.safetensors")
    assert ticl.estimate(sunset, head=tmp_path / "clock.safetensors").hours == pytest.approx(19, abs=0.5)
    with pytest.raises(TiclError, match="trained on clock times"):
        ticl.estimate(sunset, head=tmp_path / "clock.safetensors", date=JUNE)
