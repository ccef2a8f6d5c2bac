import json
import re

import pytest
import torch

from ticl.clock import circular_gap
from ticl.estimation.estimate import estimate, estimate_text
from ticl.estimation.head_file import load_head
from ticl.images.read import read_photo


def test_json_agrees_with_python_and_bad_files_do_not_stop_the_rest(cli, tiny_models, timed, tmp_path):
    (tmp_path / "cut.png").write_bytes((timed / "a1.png").read_bytes()[:200])
    done = cli("estimate", "--json", tmp_path, "gone.jpg", timed / "a1.png")
    assert done.code == 1 and "cut.png" in done.err and "gone.jpg" in done.err
    line, expected = json.loads(done.out), estimate(read_photo(timed / "a1.png"))
    assert (line["file"], line["time"]) == (str(timed / "a1.png"), expected.time)
    assert line["probabilities"] == pytest.approx(expected.probabilities, abs=1e-3)
    assert len(line["probabilities"]) == 24 and sum(line["probabilities"]) == pytest.approx(1, abs=1e-5)


def test_the_chart_peaks_over_the_likeliest_hour(cli, tiny_models):
    first, top, *_, axis = cli("estimate", "--text", "tea").out.splitlines()
    probabilities = estimate_text("tea").probabilities
    assert re.fullmatch(r"tea: (\d\d:\d\d \(\d\d:\d\d to \d\d:\d\d, \d+%\)( or )?){1,2}", first)
    assert top[axis.index("00") + 2 * probabilities.index(max(probabilities))] == "█"
    assert cli("estimate", "--text", "tea", "--no-chart").out == first + "\n"


def test_nothing_to_estimate(cli):
    done = cli("estimate")
    assert done.code == 1 and "give photos" in done.err


def test_a_rebuilt_head_learns_the_side_of_noon_from_the_photos(cli, tiny_models, timed, tmp_path):
    """A random text tower teaches nothing about light, so this compares true times with mirrored ones."""

    def morning_odds(clock):
        rows = (f"{timed}/a{hour}.png,{clock(hour)}:30" for hour in range(24))
        (tmp_path / "set.csv").write_text("\n".join(["file,time", *rows]))
        path = tmp_path / "head.safetensors"
        assert cli("rebuild", "head", tmp_path / "set.csv", "-o", path, "--force").code == 0
        probabilities = estimate(read_photo(timed / "e8.png"), load_head(path)).probabilities
        return probabilities[8] / probabilities[16]

    assert morning_odds(lambda hour: hour) > 2 * morning_odds(lambda hour: -hour % 24)


def test_a_rebuilt_head_learns_from_named_lights_and_guides_as_before(cli, tiny_models, timed, tmp_path):
    def rebuilt(*names):
        rows = (f"{timed}/{camera}{6 * at}.png,{name}" for at, name in enumerate(names) for camera in "abcd")
        (tmp_path / "manifest.csv").write_text("\n".join(["file,light", *rows]))
        return cli("rebuild", "head", timed / "test.csv", "--lights", tmp_path, "-o", path, "--force")

    path, heads = tmp_path / "head.safetensors", []
    for names in (("night", "dusk", "day", "sunset"), ("day", "dusk", "night", "sunset")):
        assert rebuilt(*names).code == 0
        heads.append(load_head(path))
    dark, bright = (estimate(read_photo(timed / "e0.png"), head).probabilities for head in heads)
    assert dark[0] / dark[12] > 1.2 * bright[0] / bright[12]
    torch.testing.assert_close(*(head.adaptor.state_dict() for head in heads))
    assert "line 2" in rebuilt("gloaming").err and "no twilight" in rebuilt("day", "sunset", "night").err


@pytest.mark.weights
@pytest.mark.parametrize(
    ("name", "periods"),
    [
        ("day-beach", {"morning", "noon", "afternoon"}),
        ("sunset-pier", {"sunset", "dusk", "sunrise", "dawn"}),
        ("night-milky-way", {"night"}),
    ],
)
def test_the_default_head_reads_real_light(shared, name, periods):
    assert estimate(read_photo(shared(f"data/showcase/{name}.jpg"))).light.period in periods


@pytest.mark.weights
def test_a_photographed_sunset_is_an_evening_first_and_a_morning_second(shared):
    evening, morning = estimate(read_photo(shared("data/showcase/sunset-pier.jpg"))).candidates
    assert evening.holds(19) and morning.holds(6)


@pytest.mark.weights
@pytest.mark.parametrize(("phrase", "hours"), [("breakfast", 8), ("lunch", 12.5), ("stargazing", 0)])
def test_the_default_head_reads_phrases(phrase, hours):
    assert circular_gap(estimate_text(phrase).hours, hours) < 3
