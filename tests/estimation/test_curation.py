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
    assert "is the input" in cli("dataset", "check", tmp_path / "test.csv", "-o", tmp_path, "--force").err
    assert before == {file: file.read_bytes() for file in before}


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


def test_without_groups_each_hour_gives_a_tenth():
    samples = [Sample(Path(f"{hour}-{n}"), hour + 0.5) for hour in range(24) for n in range(10 * (hour + 1))]
    assert np.bincount([int(sample.hours) for sample in split(samples).test]).tolist() == list(range(1, 25))
    assert split(samples, seed=1).test != split(samples).test
