import json
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_sample_image

from ticl.errors import TiclError
from ticl.evals.cameras import DayAndNight, find_pairs, holds_pairs, read_pairs
from ticl.evals.judge import judge, look_of, score_edits
from ticl.features.datasets import Sample

PAGODA = load_sample_image("china.jpg")[::3, ::3].copy()

pytestmark = pytest.mark.usefixtures("tiny_models")


def write_pairs(folder, kinds):
    for light, gain, suffix in (("day", 1, "png"), ("night", 0.2, "jpg")):
        (folder / light).mkdir()
        for index in range(len(kinds)):
            pixels = (PAGODA[8 * index :] * gain).astype(np.uint8)
            Image.fromarray(pixels).save(folder / light / f"{index}.{suffix}")
    rows = [f"{index}.png,{kind}" for index, kind in enumerate(kinds)]
    (folder / "manifest.csv").write_text("\n".join(["file,kind", *rows]))


def test_the_judges_scale():
    day, night = torch.eye(4)[:2], torch.eye(4)[2:]
    assert vars(judge(day, day, night)) == {"night_shift": 0, "distance_ratio": 1}
    assert vars(judge(day, night, night)) == {"night_shift": 1, "distance_ratio": 0}


def test_the_judge_pairs_noon_with_real_night(tmp_path, cli):
    rows = ["file,time,group,date,latitude,longitude,utc_offset"]
    for camera, date in (("winter", "2024-12-21"), ("white-nights", "2024-06-21")):
        for time, gain in (("12:10", 1), ("17:00", 0.6), ("22:05", 0.2)):
            Image.fromarray((PAGODA * gain).astype(np.uint8)).save(tmp_path / f"{camera}{gain}.png")
            rows.append(f"{camera}{gain}.png,{time},{camera},{date},60.2,24.9,2")
    (tmp_path / "cameras.csv").write_text("\n".join(rows))
    table = json.loads(cli("judge", tmp_path / "cameras.csv", "--steps", 1, "--json").out)
    assert [(row["edit"], row["pairs"]) for row in table] == [
        ("plain tint", 1),
        ("relight --steps 0", 1),
        ("relight", 1),
    ]
    assert table[0]["night_shift"] > 0


def test_the_change_between_rows_is_paired_by_scene():
    days = list(torch.rand(4, 1, 3, 32, 32, generator=torch.Generator().manual_seed(0)))
    nights = [0.2 * day for day in days]
    dim, same, dark = score_edits(
        days,
        {name: [gain * day for day in days] for name, gain in (("dim", 0.6), ("same", 0.6), ("dark", 0.3))},
        nights,
    )
    assert dim.change is None and (same.change, same.change_ci95) == (0, 0)
    assert dark.change == pytest.approx(dark.verdict.distance_ratio - dim.verdict.distance_ratio, abs=1e-4)
    assert dark.change_ci95 > 0


def test_the_look_of_known_colours():
    flag = torch.zeros(1, 3, 216, 384)
    flag[:, 0, :, :288] = flag[:, 2, :, 288:] = 1
    # In CIELAB under D65, sRGB red is (53.24, 80.09, 67.20) and blue is (32.30, 79.19, -107.86).
    expected = (53.24, 53.24, 0.75 * 104.55 + 0.25 * 133.81, 175.06 * (0.75 * 0.25) ** 0.5)
    assert astuple(look_of([flag, flag, 0 * flag])) == pytest.approx(expected, abs=0.1)


def test_each_kind_is_scored_on_its_own_scenes():
    days = list(torch.rand(3, 1, 3, 40, 60, generator=torch.Generator().manual_seed(0)))
    nights = [0.2 * day for day in days]
    edits = {"only towns": [nights[0], days[1], nights[2]]}
    both, country, town = score_edits(days, edits, nights, ["town", "country", "town"])
    assert [(score.kind, score.pairs) for score in (both, country, town)] == [
        ("all", 3),
        ("country", 1),
        ("town", 2),
    ]
    assert astuple(town.verdict) == pytest.approx((1, 0), abs=1e-3)
    assert astuple(country.verdict) == pytest.approx((0, 1), abs=1e-3)
    assert country.look == look_of(days[1:2])


def test_halves_alternate_within_each_kind(tmp_path):
    write_pairs(tmp_path, ["town", "country", "town", "country", "Town"])
    halves = [sorted(pair.night.name for pair in read_pairs(tmp_path, half)) for half in (1, 2)]
    assert halves == [["0.jpg", "1.jpg", "4.jpg"], ["2.jpg", "3.jpg"]]
    (tmp_path / "manifest.csv").unlink()
    assert [pair.day.stem for pair in read_pairs(tmp_path, 2)] == ["1", "3"]


def test_a_folder_of_pairs_is_judged_by_kind(tmp_path, cli):
    write_pairs(tmp_path, ["town", "country"])
    table = json.loads(cli("judge", tmp_path, "--steps", 0, "--json").out)
    assert [(row["kind"], row["edit"]) for row in table] == [
        (kind, edit)
        for kind in ("all", "country", "town")
        for edit in ("real night", "plain tint", "relight --steps 0")
    ]
    assert table[0]["night_shift"] == pytest.approx(1)
    assert table[0]["lightness"] < 20
    assert "town: 1" in cli("judge", tmp_path, "--steps", 0).out


def test_cameras_sorted_into_day_and_night_stay_cameras(tmp_path):
    write_pairs(tmp_path, ["town"])
    assert holds_pairs(tmp_path)
    (tmp_path / "manifest.csv").write_text("file,time,group\nday/0.png,12:00,a\nnight/0.jpg,22:00,a")
    assert not holds_pairs(tmp_path)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("night/1.jpg", "", "1.jpg has no partner"),
        ("day/0.jpg", "", "name the same scene"),
        ("manifest.csv", "file,kind\n7.png,town", "line 2: '7.png' is not in"),
        ("manifest.csv", "file,kind\n,town", "line 2: '' is not in"),
        ("notes.txt", "", "too few pairs"),
    ],
)
def test_a_broken_folder_of_pairs_is_refused(tmp_path, file, text, message):
    write_pairs(tmp_path, ["town"])
    (tmp_path / file).write_text(text)
    with pytest.raises(TiclError, match=message):
        read_pairs(tmp_path, half=2)


def test_two_spellings_name_one_camera():
    day, night = Sample(Path("day.jpg"), 12, group="Rome"), Sample(Path("night.jpg"), 22, group="rome.")
    assert find_pairs([day, night]) == [DayAndNight(day.file, night.file)]
