"""The command around the real editors, on tiny networks."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ticl
from ticl.clock import circular_gap
from ticl.estimation.head_file import load_head, save_estimator
from ticl.generators.stylegan.loading import save_stylegan
from ticl.generators.stylegan.network import Architecture, StyleGan
from ticl.images.read import read_photo
from ticl.workflow.run import loaded_editor


@pytest.fixture(autouse=True)
def empty_folder(tiny_models, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    yield
    loaded_editor.cache_clear()


def test_relight_keeps_the_size_of_awkward_pictures(cli, photo):
    shapes = {"dot.png": (1, 1, 3), "line.png": (3, 900, 3), "alpha.png": (61, 47, 4)}
    for name, shape in shapes.items():
        photo(name, shape)
    assert cli("edit", "-t", "22:00", ".", "--steps", 1, "--compare", "--progress-strip").code == 0
    for name, shape in shapes.items():
        assert read_photo(name.replace(".", "_2200.")).samples().shape == shape


def test_a_saved_latent_gives_the_same_edit(cli, photo):
    save_stylegan(StyleGan(Architecture((8, 8, 8), (16, 16))), Path("tiny.safetensors"))
    photo("a.png"), photo("b.png")
    command = ("edit", "-t", "22:00", "--method", "stylegan", "--generator", "tiny.safetensors")
    command += ("--recipe", "paper", "--steps", 2, "a.png", "b.png", "--json")
    inversion = ("--perceptual", "dinov2", "--inversion-steps", 2, "--save-latent", "latents")
    assert cli(*command, *inversion, "-o", "first").code == 0
    assert cli(*command, *inversion, "-o", "first").out.count('"skipped"') == 2
    Path("latents/a.png.safetensors").unlink()
    done = cli(*command, "--latent", "latents", "-o", "second")
    assert [json.loads(line)["status"] for line in done.out.splitlines()] == ["failed", "edited"]
    first, second = (read_photo(f"{run}/b_2200.png").pixels.astype(int) for run in ("first", "second"))
    assert np.abs(first - second).max() <= 1


def test_a_head_retrained_to_the_same_path_is_the_one_used(photo):
    photo("a.png")
    head, path, hours = load_head(), Path("head.safetensors"), []
    head.scale *= 10  # on a random backbone it is so unsure that every light is about as likely
    for _ in range(2):
        save_estimator(head, path, force=True)
        (outcome,) = ticl.edit_files("a.png", "22:00", head=path, steps=0, force=True)
        hours.append((outcome.hours_before, ticl.estimate("a.png", head=path).hours))
        for by_hour in head.buffers():
            by_hour.copy_(by_hour.roll(9, 0))
    assert all(circular_gap(*hours) > 2)


FORKING = """
import multiprocessing, signal, torch, ticl
from torch.utils.data import DataLoader

def edit(_):
    signal.alarm(120)  # a hang ends as a failure
    return ticl.edit("a.jpg", "22:00", steps=0).size

torch.set_num_threads(2)
sizes = [edit(0)]
sizes += DataLoader([0], None, collate_fn=edit, num_workers=1, multiprocessing_context="fork")
with multiprocessing.get_context("fork").Pool(1) as pool:
    sizes += pool.map(edit, [0])
print(sizes)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_workers_edit_after_their_parent_has():
    with Image.open(ticl.demo_photo()) as demo:
        demo.save("a.jpg")
    threads = {"OMP_NUM_THREADS": "2", "OPENCV_FOR_THREADS_NUM": "2"}
    done = subprocess.run(
        [sys.executable, "-c", FORKING], env=os.environ | threads, capture_output=True, text=True
    )
    assert done.stdout.strip() == str([(640, 427)] * 3), done.stderr
