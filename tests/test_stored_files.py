"""Files that ticl 0.1.0 wrote, with tiny networks, and the numbers that it got from them.

Its studies are in `user_study/test_stored.py`.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from PIL.ExifTags import IFD, Base

from ticl.catalogue.hub import CLIP_FILES, VIT_B, VIT_L
from ticl.estimation.head_file import load_head, save_estimator
from ticl.features.cache import cached_features
from ticl.files import file_sha256
from ticl.images.read import read_photo
from ticl.retrieval.index import load_index


@pytest.fixture
def then(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("stored-0.1.0.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return np.load("expected.npz")


def test_a_head_gives_the_same_answers_and_is_saved_in_the_same_format(then):
    from safetensors.torch import load_file

    head = load_head(Path("head.safetensors"))
    np.testing.assert_allclose(
        head.probabilities(torch.from_numpy(then["features"])), then["probabilities"], atol=1e-5
    )
    save_estimator(head, Path("again.safetensors"))
    torch.testing.assert_close(load_file("again.safetensors"), load_file("head.safetensors"))


def test_the_feature_cache_serves_without_any_network(then, monkeypatch):
    monkeypatch.setenv("TICL_HOME", "home")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    found = cached_features(sorted(Path("photos").iterdir()), VIT_L, "clip")
    assert np.array_equal(found.vectors, then["features"])


def test_an_index_opens_whole(then):
    index = load_index(Path("index"))
    assert [Path(file).name for file in index.files] == ["0.png", "1.png", "2.png"]
    assert index.head_hash == file_sha256(Path("head.safetensors"))
    np.testing.assert_allclose(index.vectors["hours"], then["probabilities"], atol=1e-5)


def test_fid_statistics_give_the_same_distance(then, cli):
    assert json.loads(cli("fid", "a.npz", "b.npz", "--json").out)["fid"] == pytest.approx(float(then["fid"]))


def test_a_converted_generator_and_a_latent_draw_the_same_picture(then, cli, tiny_models):
    options = "--method stylegan --generator generator.safetensors --recipe paper --steps 0 --raw"
    done = cli(
        "edit",
        "-t",
        "22:00",
        "photos/0.png",
        *options.split(),
        "--latent",
        "latent.safetensors",
        "-o",
        "now.png",
    )
    assert done.code == 0, done.err
    assert np.abs(read_photo("now.png").pixels.astype(int) - read_photo("edit.png").pixels).max() <= 1


def test_a_job_resumes_without_making_anything_again(then, cli, tiny_models, monkeypatch):
    monkeypatch.setattr("ticl.evals.jobs.plan.__version__", "0.1.0")
    # The tiny CLIPs are drawn afresh for each test run, and need not be the same bytes as then.
    plan = json.loads((file := Path("results/work/plan.json")).read_text())
    hashes = plan["plan"]["*/*/mine/*"]["weights_sha256"]
    for role, name in {"backbone": VIT_L, "clip-vit-b-32": VIT_B}.items():
        assert role in hashes
        hashes[role] = file_sha256(CLIP_FILES[name].fetch())
    file.write_text(json.dumps(plan))
    before = json.loads(Path("results/manifest.json").read_text())
    done = cli("job", "run", "job.toml", "-o", "results", "--json")
    assert json.loads(done.out)["made"] == 0, done.err
    after = json.loads(Path("results/manifest.json").read_text())
    assert before.keys() <= after.keys() and before["images"].keys() == after["images"].keys()


def test_a_vector_of_a_picture_that_was_misread_is_computed_again(then, tiny_models, monkeypatch):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ColorSpace: 2}  # Adobe RGB
    files = [Path(name) for name in ("plain.jpg", "adobe.jpg", "any.tif")]
    for file in files:
        Image.open("photos/0.png").save(file, exif=exif.tobytes() if file.stem == "adobe" else b"")
    monkeypatch.setattr("ticl.features.cache.cache_dir", lambda: Path("home"))
    with closing(sqlite3.connect(next(Path("home/features").glob("*.sqlite")))) as database, database:
        for file in files:
            database.execute(
                "INSERT INTO features VALUES (?, ?)", (bytes.fromhex(file_sha256(file)), bytes(3072))
            )
    for expected in (2, 0):
        embedded = []
        found = cached_features(files, on_progress=lambda done, total: embedded.append(done))  # noqa: B023
        assert len(embedded) == expected and found.vectors.any(axis=1).tolist() == [False, True, True]


def test_an_update_takes_none_of_an_old_indexs_vectors_on_trust(then, cli, tiny_models):
    cli("index", "photos", "-o", "new")
    with np.load("new") as new:
        arrays = dict(new)
    arrays["record"] = np.frombuffer(
        arrays["record"].tobytes().replace(b'"version": 2', b'"version": 1'), "u1"
    )
    np.savez("old.npz", **arrays)
    assert "0 changed" in cli("index", "photos", "-o", "new").out
    assert "3 changed" in cli("index", "photos", "-o", "old.npz").out


def test_old_fid_statistics_get_a_note_beside_new_ones(then, cli):
    np.savez("new.npz", **{**np.load("b.npz"), "version": 2})
    assert "colour profiles" not in cli("fid", "a.npz", "b.npz").err
    assert "a.npz was measured without orientation tags" in cli("fid", "new.npz", "a.npz").err
