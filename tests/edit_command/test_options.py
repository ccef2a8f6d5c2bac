import datetime as dt
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.images.drawn import phone_photo
from ticl.editing.methods import EDITOR_OPTIONS
from ticl.errors import TiclError
from ticl.images.exif import Exif
from ticl.images.read import read_header
from ticl.options import flag
from ticl.sun import Light
from ticl.workflow.options import RUN_OPTIONS, read_options
from ticl.workflow.outcome import remark_on_miss
from ticl.workflow.parsing import parse_seeds, parse_span


def parse_date(text):
    return read_options({"date": text})[1].date


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.png", "--target"),
        ("-t 25:00 a.png", "not a time of day"),
        ("-t 22:00", "name a photo"),
        ("-t 22:00 a.png --strength 1.5", "from 0 to 1"),
        ("-t 22:00 a.png --strength nan", "from 0 to 1"),
        ("-t 22:00 a.png --steps -1", "whole number"),
        ("-t 22:00 a.png --method gan", "one of relight, stylegan, diffusion"),
        ("-t 22:00 a.png --prompt night", "--prompt is for --method diffusion"),
        ("-t 22:00 a.png --method diffusion --no-lights", "--no-lights is for --method relight"),
        ("-t 22:00 a.png --method stylegan --seed 1", "--seed is for --method relight or diffusion"),
        ("-t 22:00 a.png --steps 0 --ticl-weight 2", "--ticl-weight has no effect with --steps 0"),
        ("-t 22:00 a.png --save-latent z", "--save-latent is for --method stylegan"),
        ("-t 22:00 a.png -o b.png --quality 50", "--quality has no effect on PNG"),
        ("-t 22:00 a.png --ordinary-day --date today", "--date has no effect with --ordinary-day"),
        ("--sweep 5-23 a.png -o a.gif --batch-size 2", "--batch-size has no effect"),
        ("-t 22:00 --seeds 3", "--seeds is for --method stylegan"),
        ("-t 22:00 --method stylegan --seeds 3 a.png", "not both"),
        ("-t 22:00 --method stylegan --seeds 3 --raw", "no effect on --seeds"),
        ("-t 22:00 a.png --head nothing.pt", "no such file"),
        ("-t 22:00 a.png --date 2024-06-21", "add --place"),
        ("-t 22:00 a.png --place 60,25", "add --date"),
        ("-t sunset a.png --place 60,25 --date 2024-06-21", "give a clock time"),
        ("-t 22:00 a.png --date 03/04/2024", "could be 3 April or 4 March"),
        ("-t 22:00 a.png -o out.gif", "must end in"),
        ("-t 22:00 a.png -o out.jpg --format png", "disagree"),
        ("-t 22:00 a.png wide.png -o out.jpg", "must be a folder"),
        ("-t 22:00 a.png -o wide.png/out.png", "not a folder"),
        ("-t 22:00 a.png --protect wide.png", "not the shape"),
        ("-t 22:00 a.png --frames 9", "without --sweep"),
        ("--sweep 5-23 a.png", "-o with"),
        ("--sweep 5-23 a.png -t noon -o a.gif", "no effect with --sweep"),
        ("--sweep 5-23 a.png -o a.avi", ".mp4"),
        ("--sweep 5-23 a.png -o a.html --fps 3", "--fps has no effect"),
        ("--sweep 5-23 a.png -o a.gif --frames 1", "from 2"),
        ("--sweep 5-23 a.png -o a.gif --method diffusion", "for --method relight"),
    ],
)
def test_mistakes_get_one_line_and_load_nothing(cli, editor, photo, arguments, message):
    photo("a.png"), photo("wide.png", (8, 64, 3))
    done = cli("edit", *arguments.split())
    (line,) = done.err.splitlines()
    assert message in line
    assert (done.code, editor.loads, len(list(Path().iterdir()))) == (1, [], 2)


def test_planning_and_the_package_import_no_torch():
    code = "import sys, ticl.cli.edit; assert 'numpy' not in sys.modules; import ticl.workflow.sweep; "
    subprocess.run([sys.executable, "-c", code + "ticl.edit; assert 'torch' not in sys.modules"], check=True)


def test_help_offers_every_option_and_the_everyday_ones_first(cli):
    offered = cli("edit", "--help").out.split()
    places = {
        name: offered.index(flag(name, option)) for name, option in (EDITOR_OPTIONS | RUN_OPTIONS).items()
    }
    assert places["strength"] < places["force"] < places["frames"] < places["steps"] < places["noise"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"force": "no"}, "force must be True or False"),
        ({"keep_gps": "false"}, "keep_gps must be True or False"),
        ({"lights": [False]}, "lights must be True or False"),
        ({"steps": True}, "whole number"),
        ({"steps": 2.5}, "whole number"),
        ({"strength": "1"}, "a number"),
        ({"head": 3}, "a path"),
        ({"method": "diffusion", "prompt": ["night"]}, "must be text"),
        ({"strenght": 1}, "did you mean 'strength'"),
        ({"no_lights": True}, "did you mean 'lights'"),
    ],
)
def test_wrong_types_and_names_are_refused(options, message):
    with pytest.raises(TiclError, match=message):
        read_options(options)


@pytest.mark.parametrize(
    ("arguments", "low", "high", "assumed"),
    [
        # In Helsinki 22:00 is civil twilight in mid-August, and before sunset at midsummer.
        ("", -6, -1, "2022-08-14 at 60.1, 24.9, UTC+3"),
        ("--date 21.6.2024", 2, 4, "2024-06-21 at 60.1, 24.9, UTC+3"),
        ("--date 21.6.2024 --utc-offset 5", 15, 18, "UTC+5"),
        ("--place -33.9,151.2", -60, -55, "UTC+10"),
        ("--date 21.12.2024", -47, -43, "UTC+2"),  # the camera's summer time no longer holds
        ("--place 40.42,-3.70 --date 2024-06-21 -t 21:00", 7.1, 7.5, "UTC+2"),  # Madrid, far west in its zone
        ("--place 27.7,85.3 --date 2024-06-21 -t 19:00", -1.5, 1, "UTC+5.75"),  # Kathmandu's sunset is 19:02
        ("--ordinary-day", -28, -27, "an ordinary day"),
    ],
)
def test_the_sun_follows_date_and_place(cli, editor, arguments, low, high, assumed):
    done = cli("edit", "-t", "22:00", phone_photo("gps.jpg"), "-o", "a.jpg", "--json", *arguments.split())
    assert low < editor.requests[0].light.elevation < high
    assert assumed in json.loads(done.out)["assumption"]


def test_position_and_thumbnail_stay_only_if_asked(cli, editor):
    command = ("edit", "-t", "22:00", phone_photo("gps.jpg", kind="MPO"), "--compare", "-o")
    cli(*command, "plain.jpg")
    cli(*command, "kept.jpg", "--keep-gps", "--keep-thumbnail")
    for name, kept in (("plain.jpg", False), ("plain_compare.jpg", False), ("kept.jpg", True)):
        header = read_header(name)
        assert (bool(header.place), bool(Exif.parse(header.metadata.exif).thumbnail)) == (kept, kept)


def test_only_a_clear_miss_is_remarked_on():
    noon, sunset, dusk, night = map(Light.at, (12, 19, 19.6, 23))
    assert "looks like night, not day (a night photo" in remark_on_miss(noon, night, night)
    assert remark_on_miss(night, noon, noon).endswith("looks like day, not night")
    assert remark_on_miss(night, dusk, noon) is remark_on_miss(sunset, dusk, noon) is None


@given(
    st.dates(dt.date(1900, 1, 1), dt.date(2100, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%Y:%m:%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%b %d, %Y"]),
)
def test_dates_in_the_usual_spellings(date, layout):
    assert parse_date(date.strftime(layout)) == date


@pytest.mark.parametrize(
    "text",
    ["6/21/2024", "21/6/24", "21st of June 2024", "21-JUN-2024", "2024 Jun 21", "21 6 2024", "21june2024"],
)
def test_dates_with_one_reading(text):
    assert parse_date(text) == dt.date(2024, 6, 21)


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 9)), min_size=1))
def test_seed_lists(spans):
    seeds = parse_seeds(", ".join(f"{start}-{start + more}" if more else f"{start}" for start, more in spans))
    assert sorted(seeds) == sorted({start + step for start, more in spans for step in range(more + 1)})


@pytest.mark.parametrize(
    ("text", "hours"),
    [("05:00-23:00", (5, 23)), ("10 PM to 6am", (22, 6)), ("golden-hour–night", (18.4, 22))],
)
def test_spans(text, hours):
    assert tuple(end.hours for end in parse_span(text)) == hours


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        *((parse_date, text) for text in ("", "2024-02-30", "1/6/24", "June")),
        *((parse_seeds, text) for text in ("", "-1", "5-3", "1-2-3", "4294967296", "0-4000000000")),
        *((parse_span, text) for text in ("", "05:00", "5-25")),
    ],
)
def test_nonsense_is_refused(parse, text):
    with pytest.raises(TiclError):
        parse(text)
