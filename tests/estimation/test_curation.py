import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ticl.features.cache import cached_features
from ticl.features.curation import curate, signal_to_noise
from ticl.features.datasets import Sample, read_dataset
from ticl.features.split import split
from ticl.tables import write_csv


def test_check_flags_splits_and_deletes_nothing(cli, tmp_path):
    random = np.random.default_rng(0)
    halves = np.repeat([20, 120], 32)[:, None, None] + np.zeros((64, 64, 3))
    rows = {
        "bright": (halves + 100, "23:30,50,<b>"),
        "polar": (halves + 101, "23:30,78,x"),
        "dark": (halves, "23:30,50,x"),
        "copy": (halves, "23:30,50,y"),
        "noon": (halves + 102, "12:00,50,y"),
        "<i>grain": (halves + random.uniform(0, 100, (64, 64, 1)), "12:00,50,y"),
    }
    for name, (pixels, _) in rows.items():
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"{name}.png")
    lines = [f"{name}.png,{cells},15" for name, (_, cells) in rows.items()]
    (tmp_path / "test.csv").write_text("\n".join(["file,time,lat,group,lon", *lines, "gone.png,1:00,,,"]))
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}

    output = tmp_path / "out"
    done = cli("dataset", "check", tmp_path / "test.csv", "-o", output, "--webcams")
    assert done.code == 1 and "gone.png" in done.err
    assert "1 bright at night, 1 copy, 1 noisy" in done.out
    sides = [{file.stem for file in read_dataset(output / name).files} for name in ("train.csv", "test.csv")]
    assert sides == [{"polar", "dark"}, {"noon"}]
    page = (output / "review.html").read_text()
    assert page.count("<img") == 3 and "&lt;i&gt;grain" in page and "gone.png" in page

    assert "--force" in cli("dataset", "check", tmp_path / "test.csv", "-o", output).err
    assert "noisy" not in cli("dataset", "check", tmp_path / "test.csv", "-o", output, "--force").out
    assert "is an input" in cli("dataset", "check", tmp_path / "test.csv", "-o", tmp_path, "--force").err
    assert before == {file: file.read_bytes() for file in before}


def rows_by_name(table):
    with table.open(newline="") as file:
        return {Path(row["file"]).stem: row for row in csv.DictReader(file)}


def save_rows(table, rows):
    rows = list(rows.values())
    write_csv(table, list(rows[0]), [list(row.values()) for row in rows], force=True)


def test_decisions_last_through_later_checks(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = {f"day{n}": "12:00:30" for n in range(20)} | {"bright": "23:00", "glare": "23:00"}
    for grey, name in enumerate([*times, "unlisted"], 150):
        Image.new("RGB", (8, 8), (grey,) * 3).save(f"{name}.png")
    write_csv(Path("set.csv"), ["file", "time"], [[f"{name}.png", time] for name, time in times.items()])
    train_csv, test_csv, flagged_csv = (Path(f"out/{name}.csv") for name in ("train", "test", "flagged"))

    def check(*options):
        done = cli("dataset", "check", "set.csv", "-o", "out", "--force", *options)
        assert done.code == 0, done.err
        return done.out, rows_by_name(train_csv), rows_by_name(test_csv), rows_by_name(flagged_csv)

    _, train, test, flagged = check()
    corrected, removed, moved, *_ = train
    for row in train.values():
        row["local_time"] = "12:00 PM"  # as a spreadsheet saves it
    train[corrected]["local_time"] = "07:15"
    train["unlisted"] = train.pop(removed) | {"file": "../unlisted.png"}
    test[moved] = train.pop(moved)
    flagged["bright"]["keep"] = "Yes"
    for table, rows in ((train_csv, train), (test_csv, test), (flagged_csv, flagged)):
        save_rows(table, rows)

    for seed in (0, 1, 2):
        said, train, test, flagged = check("--seed", seed)
        assert "decisions on 5 photos" in said and len(test) == 2
        assert train[corrected]["local_time"] == "07:15:00" and "unlisted" in train and moved in test
        assert {*train, *test} == {*times, "unlisted"} - {removed, "glare"}
        assert (flagged["bright"]["keep"], flagged["glare"]["keep"]) == ("yes", "no")
    page = Path("out/review.html").read_text()
    assert page.count(".csv, as you decided") == page.count("Left out") == 1

    flagged["bright"]["keep"] = "no"
    save_rows(flagged_csv, flagged)
    _, train, test, _ = check()
    assert "bright" not in train | test
    train[corrected]["local_time"] = "25:00"
    save_rows(train_csv, train)
    assert "train.csv, line" in cli("dataset", "check", "set.csv", "-o", "out", "--force").err
    assert rows_by_name(train_csv) == train


def test_a_photo_that_is_left_out_has_one_flag(timed, tmp_path, random_resnet):
    (tmp_path / "set.csv").write_text("file,time\n" + "".join(f"{name}0.png,00:30\n" for name in "abc"))
    curation = curate(read_dataset(tmp_path / "set.csv", timed), radius=1e-9, min_points=3)
    assert [flag.reason for flag in curation.flags] == ["bright at night"] * 3


def test_outliers_go_to_review_and_stay_in(timed, tmp_path, random_resnet):
    names = ["a12", "b12", "c12", "d12", "e0"]
    (tmp_path / "set.csv").write_text(
        "file,time\na3.png,9:00\n" + "".join(f"{name}.png,12:00\n" for name in names)
    )
    dataset = read_dataset(tmp_path / "set.csv", timed)
    vectors = cached_features(dataset.files, "resnet18").vectors
    curation = curate(dataset, radius=float(np.linalg.norm(vectors[1] - vectors[5])) / 2, min_points=3)
    assert [(flag.sample.file.stem, flag.reason) for flag in curation.flags] == [("e0", "outlier")]
    assert len(curation.accepted) == 6 and curation.unclustered_hours == [9]


def test_signal_to_noise_of_known_noise():
    steps = np.repeat([50.0, 150.0], 128)[:, None] + np.random.default_rng(0).normal(0, 5, (256, 256))
    assert signal_to_noise(steps) == pytest.approx(
        20, abs=1
    )  # 50² over 5²; the calmest blocks read a little low
    assert signal_to_noise(np.zeros((8, 8))) == -np.inf


@given(st.lists(st.tuples(st.floats(0, 23.9), st.sampled_from([None, *"abcdA"])), min_size=2, max_size=40))
def test_a_split_keeps_every_photo_and_no_group_on_both_sides(entries):
    samples = [Sample(Path(str(at)), hours, group=group) for at, (hours, group) in enumerate(entries)]
    halves = split(samples)
    assert halves.train and halves.test
    assert sorted(halves.train + halves.test, key=lambda sample: int(sample.file.name)) == samples
    if len({str(sample.group).lower() for sample in samples}) > 1:
        assert not set.intersection(
            *({one.group.lower() for one in side if one.group} for side in (halves.train, halves.test))
        )


@pytest.mark.parametrize("seed", range(10))
def test_a_small_set_gives_a_tenth_to_test(seed):
    random = np.random.default_rng(seed)
    groups = np.repeat(range(14), [2, 3, 4, 5, 6, 2, 3, 4, 5, 6, 2, 3, 4, 6])
    samples = [
        Sample(Path(str(n)), random.uniform(0, 24), group=str(group)) for n, group in enumerate(groups)
    ]
    assert len(samples) == 55 and len(split(samples, seed=seed).test) in (5, 6)
    held = split(samples, seed=seed, fixed={Path("0"): True, Path("2"): False})
    assert len(held.test) in (5, 6) and samples[:2] == held.test[:2] and samples[2:5] == held.train[:3]


def test_without_groups_each_hour_gives_a_tenth():
    samples = [Sample(Path(f"{hour}-{n}"), hour + 0.5) for hour in range(24) for n in range(10 * (hour + 1))]
    assert np.bincount([int(sample.hours) for sample in split(samples).test]).tolist() == list(range(1, 25))
    assert split(samples, seed=1).test != split(samples).test
