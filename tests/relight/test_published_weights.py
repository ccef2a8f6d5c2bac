from dataclasses import replace

import pytest
import torch
from sklearn.datasets import load_sample_image

import ticl
from ticl.clock import circular_gap
from ticl.editing.guide import load_guide
from ticl.editing.relight import editor
from ticl.editing.relight.settings import RelightSettings

pytestmark = pytest.mark.weights


def test_the_demo_photo_turns_to_night():
    day = load_sample_image("china.jpg")
    night = ticl.edit(day, "22:00")
    assert night.shape == day.shape
    assert night[:100, 400:].mean() < 45  # the sky, white by day
    assert circular_gap(ticl.estimate(day).hours, 12) < 4
    assert circular_gap(ticl.estimate(night).hours, 0) < 4


@pytest.mark.parametrize("hours", [19, 22])
def test_the_ticl_loss_alone_moves_the_picture_towards_the_hour(monkeypatch, hours):
    monkeypatch.setattr(editor, "WEIGHTS", replace(editor.WEIGHTS, scene=0))
    day, guide = (
        torch.tensor(load_sample_image("china.jpg")).permute(2, 0, 1) / 255,
        load_guide(RelightSettings()),
    )
    results = [ticl.edit(day, f"{hours}:00", steps=steps)[None] for steps in (0, 4)]
    before, after = 1 - guide.head.embed(guide.features(results)) @ guide.head.embed_hours([hours])[0]
    assert after < 0.9 * before


@pytest.mark.parametrize(
    ("house", "window", "look_alike"),
    [("house-1", (0.372, 0.58), (0.794, 0.64)), ("house-3", (0.625, 0.34), (0.445, 0.69))],
)
def test_a_trellis_and_a_meter_box_stay_dark_among_lit_windows(shared, house, window, look_alike):
    night = ticl.edit(shared("data") / "hard" / f"{house}.jpg", "22:00", windows="all", steps=0)
    lit, unlit = (night.getpixel((x * night.width, y * night.height))[0] for x, y in (window, look_alike))
    assert lit > 170 > 130 > unlit
