import json
import shutil
import tracemalloc
import warnings
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pytorch_fid import fid_score
from scipy import linalg
from sklearn.metrics.pairwise import polynomial_kernel

from tests.evals.random_inception import write_random_inception
from ticl.evals.fid import statistics
from ticl.evals.fid.compare import FidSettings, compare
from ticl.evals.fid.distance import frechet_distance, kernel_distance
from ticl.evals.fid.extractors import load_extractor
from ticl.evals.fid.statistics import Accumulator, Provenance

CLIP = ("--features", "clip")


def write_pictures(folder, count, seed, size=(48, 40)):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    for index in range(count):
        coarse = random.integers(0, 256 // (1 + seed % 2), (5, 6, 3), np.uint8)
        Image.fromarray(coarse).resize(size).save(folder / f"{index}.{('png', 'jpg')[index % 2]}")
    return folder


def statistics_of(rows, step=1000):
    sums = Accumulator()
    for start in range(0, len(rows), step):
        sums.add(rows[start : start + step])
    return sums.statistics(Provenance("clip", "clean"))


@pytest.fixture(scope="module")
def inception(tmp_path_factory):
    return write_random_inception(tmp_path_factory.mktemp("torch-home"))


@pytest.fixture
def sets(tmp_path, tiny_models):
    return write_pictures(tmp_path / "a", 6, 0), write_pictures(tmp_path / "b", 5, 1)


def test_fid_equals_pytorch_fids_and_each_reads_the_others_files(inception, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("TORCH_HOME", str(inception.parents[2]))
    first, second = write_pictures(tmp_path / "a", 3, 0), write_pictures(tmp_path / "b", 3, 1, (400, 333))
    model = fid_score.InceptionV3()
    theirs = [fid_score.compute_statistics_of_path(str(p), model, 3, 2048, "cpu", 0) for p in (first, second)]
    with warnings.catch_warnings(action="ignore"):
        expected = fid_score.calculate_frechet_distance(*theirs[0], *theirs[1])

    result = json.loads(cli("fid", first, second, "--weights", inception, "--json").out)
    assert result["fid"] == pytest.approx(expected, rel=1e-4)
    assert (result["features"], result["resize"]) == ("inception", "legacy")
    assert any("not the published" in note for note in result["notes"])

    np.savez(tmp_path / "theirs.npz", mu=theirs[1][0], sigma=theirs[1][1])
    cli("fid", first, "--save-stats", tmp_path / "ours.npz", "--weights", inception)
    mixed = compare(tmp_path / "ours.npz", tmp_path / "theirs.npz")
    assert mixed.fid == pytest.approx(expected, rel=1e-4) and mixed.kid is None
    mean, _ = fid_score.compute_statistics_of_path(str(tmp_path / "ours.npz"), None, 0, 0, None)
    np.testing.assert_allclose(mean, theirs[0][0], rtol=1e-3, atol=1e-5)


def test_clean_resizing_is_pillows_float_bicubic(tiny_models):
    pixels = np.random.default_rng(0).integers(0, 256, (500, 150, 3), np.uint8)
    planes = [Image.fromarray(plane.astype(np.float32)) for plane in pixels.transpose(2, 0, 1)]
    expected = np.clip([plane.resize((224, 224), Image.Resampling.BICUBIC) for plane in planes], 0, 255) / 255
    ours = load_extractor("dinov2", "clean", None, torch.device("cpu")).prepare(pixels)
    np.testing.assert_allclose(ours[0], expected, atol=1e-4)


@given(st.integers(0, 2**31), st.integers(1, 9), st.integers(1, 300))
def test_sums_and_distance_match_the_textbook(seed, width, step):
    random = np.random.default_rng(seed)
    x, y = (1e6 + random.normal(size=(300, width)) * random.uniform(0.5, 3, width) for _ in range(2))
    first, second = (np.atleast_2d(np.cov(rows, rowvar=False)) for rows in (x, y))
    root = linalg.sqrtm(first @ second).real
    expected = np.square(x.mean(0) - y.mean(0)).sum() + np.trace(first + second - 2 * root)
    assert frechet_distance(statistics_of(x, step), statistics_of(y)) == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 2**31), st.integers(2, 20), st.sampled_from([0.0, 1.0, 1e3]))
def test_singular_covariances_give_the_exact_answer(seed, count, scale):
    rows = np.random.default_rng(seed).normal(size=(count, 40)) * scale
    # Moving a set leaves its covariance alone, so only the means differ.
    distance = frechet_distance(statistics_of(rows), statistics_of(rows + 0.5))
    assert distance == pytest.approx(40 * 0.25, abs=1e-5)


def test_kid_and_its_error_match_brute_force():
    def kid(x, y):
        xx, yy = (polynomial_kernel(r)[~np.eye(len(r), dtype=bool)].mean() for r in (x, y))
        return xx + yy - 2 * polynomial_kernel(x, y).mean()

    random = np.random.default_rng(0)
    x, y = random.normal(size=(9, 4)), random.normal(1, size=(13, 4))
    variance = 8 * np.var([kid(np.delete(x, i, 0), y) for i in range(9)])
    variance += 12 * np.var([kid(x, np.delete(y, i, 0)) for i in range(13)])
    ours = kernel_distance(statistics_of(x), statistics_of(y))
    assert (ours.value, ours.error) == pytest.approx((kid(x, y), variance**0.5), rel=1e-5)


def test_memory_is_constant_and_the_kept_sample_is_even(monkeypatch):
    monkeypatch.setattr(statistics, "KID_SAMPLE", 200)
    peaks = []
    for count in (500, 5000):
        tracemalloc.start()
        sums = Accumulator()
        for index in range(count):
            sums.add(np.full((1, 64), index, np.float32))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    sample = sums.statistics(Provenance("clip", "clean")).sample
    assert peaks[1] < 1.2 * peaks[0]
    assert len(sample) == 200 and sample.mean() == pytest.approx(2500, abs=300)


def test_a_messy_folder_and_its_zip_give_the_clean_result(sets, tmp_path, cli):
    first, second = sets
    messy = tmp_path / "messy"
    (messy / "deep/er").mkdir(parents=True)
    for index, path in enumerate(sorted(first.iterdir())):
        shutil.copy(path, messy / ("", "deep/er")[index % 2] / path.name.upper())
    junk = {
        "notes.txt": b"hello",
        "._0.png": b"\0",
        "empty.jpg": b"",
        "raw.dng": b"II*\0",
        "cut.png": (first / "0.png").read_bytes()[:300],
    }
    for name, content in junk.items():
        (messy / name).write_bytes(content)
    shutil.copytree(second, messy / "@eaDir")
    archive = shutil.make_archive(tmp_path / "messy", "zip", messy)
    (messy / "deep/loop").symlink_to(messy)

    expected = compare(first, second, FidSettings("clip"))
    for source in (messy, archive):
        run = cli("fid", source, second, *CLIP, "--json")
        result = json.loads(run.out)
        assert (result["fid"], result["kid"]) == pytest.approx((expected.fid, expected.kid.value), rel=1e-4)
        assert result["sets"][0]["count"] == 6
        assert {name.split("/")[0] for name in result["sets"][0]["skipped"]} == {*junk, "@eaDir"}
        assert "cut.png: a truncated" in run.err and "too small" in run.err


@pytest.mark.parametrize("kind", ["sixteen bits", "floats", "sideways"])
def test_the_same_pictures_stored_another_way_score_zero(tmp_path, tiny_models, kind):
    plain, other = tmp_path / "plain", tmp_path / "other"
    plain.mkdir(), other.mkdir()
    for side in (20, 31, 90):
        grey = np.random.default_rng(side).integers(0, 256, (side, 50), np.uint8)
        Image.fromarray(grey).save(plain / f"{side}.png")
        if kind == "sixteen bits":
            Image.fromarray(grey * np.uint16(257)).save(other / f"{side}.png")
        elif kind == "floats":
            Image.fromarray(grey / np.float32(255)).save(other / f"{side}.tif")
        else:
            (exif := Image.Exif())[0x0112] = 6
            Image.fromarray(np.rot90(grey)).save(other / f"{side}.png", exif=exif)
    for source in (other, shutil.make_archive(other, "zip", other)):
        assert compare(plain, source, FidSettings(features="clip")).fid < 1e-9


def test_each_option_changes_the_score(sets):
    options = [FidSettings("clip"), FidSettings("clip", "legacy"), FidSettings("dinov2")]
    assert len({compare(*sets, settings).fid for settings in options}) == 3


def test_saved_statistics_give_the_same_scores_and_refuse_a_mismatch(sets, tmp_path, cli, tiny_models):
    first, second = sets
    saved, legacy = tmp_path / "a.npz", tmp_path / "legacy.npz"
    assert "6 pictures" in cli("fid", first, "--save-stats", saved, *CLIP).out
    direct, stored = (compare(source, second, FidSettings("clip")) for source in (first, saved))
    assert (stored.fid, stored.kid) == (direct.fid, direct.kid)

    cli("fid", first, "--save-stats", legacy, *CLIP, "--resize", "legacy")
    assert cli("fid", first, "--save-stats", saved, *CLIP, "--force").code == 0
    assert "is an input" in cli("fid", saved, "--save-stats", saved, "--force").err
    other_weights = next(tiny_models.rglob("vit_large*/*.safetensors"))
    for arguments, cause in (
        ((saved, second), "clip features against inception"),
        ((saved, second, *CLIP, "--resize", "legacy"), "clean resizing against legacy"),
        ((saved, legacy), "clean resizing against legacy"),
        ((saved, second, *CLIP, "--weights", other_weights), "--weights"),
        ((second, "--save-stats", saved, *CLIP), "exists"),
    ):
        run = cli("fid", *arguments)
        assert run.code == 1 and cause in run.err


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"mu": np.zeros(3)}, "mu and sigma"),
        ({"mu": np.zeros(3), "sigma": np.eye(4)}, "do not fit"),
        ({"mu": np.full(3, np.nan), "sigma": np.eye(3)}, "not finite"),
        ({"mu": np.zeros(3), "sigma": -np.eye(3)}, "not a covariance"),
        ({"mu": np.array([print]), "sigma": np.eye(1)}, "mu and sigma"),
        ({"version": 3}, "update ticl"),
        ({"mu": np.zeros(4), "sigma": np.eye(4)}, "4 features against 3"),
    ],
)
def test_bad_statistics_get_one_line(arrays, cause, tmp_path, cli):
    np.savez(tmp_path / "bad.npz", **arrays)
    np.savez(tmp_path / "good.npz", mu=np.zeros(3), sigma=np.eye(3))
    run = cli("fid", tmp_path / "bad.npz", tmp_path / "good.npz")
    assert run.code == 1 and cause in run.err and run.err.count("\n") == 1


def test_bad_inputs_get_one_line(sets, tmp_path, cli):
    first, second = sets
    with zipfile.ZipFile(tmp_path / "unreadable.zip", "w") as archive:
        for name in ("a.png", "b.png"):
            archive.writestr(name, "text")
    torch.save({"other": torch.zeros(1)}, tmp_path / "other.pth")
    for arguments, cause in (
        ((first,), "two sets"),
        ((first, tmp_path / "absent"), "No such file"),
        ((first, first / "0.png"), "not a folder"),
        ((first, write_pictures(tmp_path / "one", 1, 0)), "at least 2"),
        ((tmp_path / "unreadable.zip", first, *CLIP), "0 that can be read"),
        ((first, second), "put it at"),
        ((first, second, "--weights", first / "0.png"), "not a whole Inception"),
        ((first, second, "--weights", tmp_path / "other.pth"), "not a whole Inception"),
    ):
        run = cli("fid", *arguments)
        assert run.code == 1 and cause in run.err.splitlines()[-1], run.err
