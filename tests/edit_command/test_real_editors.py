"""The command around the real editors, on tiny networks."""

import json
from pathlib import Path

import numpy as np
import pytest

from ticl.images.read import read_photo
from ticl.workflow.run import editor_for


@pytest.fixture(autouse=True)
def empty_folder(tiny_models, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    yield
    editor_for.cache_clear()


def test_relight_keeps_the_size_of_awkward_pictures(cli, photo):
    shapes = {"dot.png": (1, 1, 3), "line.png": (3, 900, 3), "alpha.png": (61, 47, 4)}
    for name, shape in shapes.items():
        photo(name, shape)
    assert cli("edit", "-t", "22:00", ".", "--steps", 1, "--compare", "--progress-strip").code == 0
    for name, shape in shapes.items():
        assert read_photo(name.replace(".", "_2200.")).samples().shape == shape


def test_a_saved_latent_gives_the_same_edit(cli, photo, shared):
    photo("a.png"), photo("b.png")
    command = ("edit", "-t", "22:00", "--method", "stylegan", "--generator", shared("weights/tiny-ada.pkl"))
    command += ("--recipe", "paper", "--steps", 2, "a.png", "b.png", "--json")
    inversion = ("--perceptual", "dinov2", "--inversion-steps", 2, "--save-latent", "latents")
    assert cli(*command, *inversion, "-o", "first").code == 0
    assert cli(*command, *inversion, "-o", "first").out.count('"skipped"') == 2
    Path("latents/a.png.safetensors").unlink()
    done = cli(*command, "--latent", "latents", "-o", "second")
    assert [json.loads(line)["status"] for line in done.out.splitlines()] == ["failed", "edited"]
    first, second = (read_photo(f"{run}/b_2200.png").pixels.astype(int) for run in ("first", "second"))
    assert np.abs(first - second).max() <= 1
