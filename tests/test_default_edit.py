"""The README's first command, with the published weights."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

import ticl


def edges(picture):
    """Of log brightness, so that they do not fade with the light."""
    grey = np.log(np.asarray(picture.convert("L"), np.float32) + 10)
    return (cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 3)).ravel()


@pytest.mark.weights
def test_the_demo_photo_becomes_a_night_that_keeps_its_scene(tmp_path):
    command = [sys.executable, "-m", "ticl", "edit", "--target", "22:00", "--demo", "--json"]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    day, night = Image.open(ticl.demo_photo()), Image.open(tmp_path / json.loads(done.stdout)["output"])
    assert night.size == day.size
    before, after = np.asarray(day, float), np.asarray(night, float)
    sky = np.s_[:80, 400:]
    red, _, blue = after[sky].mean(axis=(0, 1))
    assert 10 < after.mean() < 0.5 * before.mean()
    assert after[sky].mean() < 0.35 * before[sky].mean() and blue > red
    assert np.corrcoef(edges(day), edges(night))[0, 1] > 0.4
