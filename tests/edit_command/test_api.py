from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ticl
from ticl.estimation.head_file import load_head, save_estimator


def test_each_kind_of_picture_comes_back_in_kind_from_one_load(editor, photo):
    pixels = photo("a.png")
    expected = ticl.edit(pixels, "22:00")
    assert expected.dtype == np.uint8 and np.abs(expected - pixels * 0.2).max() < 1.3
    for picture in ("a.png", Image.fromarray(pixels)):
        result = ticl.edit(picture, "10pm")
        assert isinstance(result, Image.Image) and np.array_equal(result, expected)
    floats = ticl.edit(np.float32(pixels / 255), "22:00")
    assert floats.dtype == np.float32 and np.abs(floats * 255 - expected).max() < 1.1
    assert len(editor.loads) == 1


def test_views_grey_alpha_and_rotation(editor, photo):
    pixels = photo("a.png")
    assert np.array_equal(ticl.edit(pixels[::2, :, ::-1], "noon", strength=0), pixels[::2, :, ::-1])
    assert np.array_equal(ticl.edit(pixels[..., 0], "noon", strength=0)[..., 2], pixels[..., 0])
    opaque = Image.fromarray(pixels).convert("RGBA")
    assert ticl.edit(opaque, "noon").mode == "RGBA"
    assert ticl.edit(np.asarray(opaque), "noon").shape == (48, 64, 4)
    exif = Image.Exif()
    exif[274] = 6
    photo("sideways.jpg", exif=exif)
    assert ticl.edit(Image.open("sideways.jpg"), "noon").size == (48, 64)


@pytest.mark.parametrize("kind", ["bool", "labels", "half size", "cut-out"])
def test_masks_as_tools_make_them(editor, photo, kind):
    pixels, left = photo("a.png"), np.tile(np.arange(64) < 32, (48, 1))
    mask = {
        "bool": left,
        "labels": left.astype(np.uint8),
        "half size": Image.fromarray(left[::2, ::2]),
        "cut-out": np.dstack([pixels * 0, left * np.uint8(255)]),
    }[kind]
    result = ticl.edit(pixels, "22:00", protect=mask)
    assert np.array_equal(result[:, :30], pixels[:, :30]) and result[:, 34:].max() < 60


@pytest.mark.parametrize(
    ("picture", "options", "message"),
    [
        (np.zeros((3, 20, 20), np.uint8), {}, "height, width"),
        (np.full((9, 9, 3), 200.0), {}, "floats in 0..1"),
        ([1, 2], {}, "not a list"),
        ("a.png", {"strenght": 1}, "did you mean 'strength'"),
        ("a.png", {"steps": 2.5}, "whole number"),
        ("a.png", {"raw": True}, "is for --method"),
        ("a.png", {"compare": True}, "edit_files"),
        ("a.png", {"place": (60, 25)}, "no date"),
    ],
)
def test_python_callers_get_the_same_checks(editor, photo, picture, options, message):
    photo("a.png")
    with pytest.raises(ticl.TiclError, match=message):
        ticl.edit(picture, "22:00", **options)


def test_reported_times_are_those_of_estimate(editor, photo):
    pixels = photo("a.png")
    save_estimator(load_head(), Path("head.safetensors"))  # the default editor has a smaller head of its own
    (outcome,) = ticl.edit_files("a.png", "22:00", "out", head="head.safetensors")
    assert ticl.estimate("a.png") == ticl.estimate(pixels) == ticl.estimate(Image.open("a.png"))
    assert outcome.hours_before == ticl.estimate("a.png").hours
    assert outcome.hours_after == ticl.estimate(outcome.output).hours
