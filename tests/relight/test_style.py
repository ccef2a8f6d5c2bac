"""Looks, controls and corrected masks, on the drawn street."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.relight import drawn
from tests.relight.drawn import SKY, WINDOWS, lit_windows, paint, scene_of
from ticl.errors import TiclError
from ticl.generators.relight.masks import UNLIT, Masks
from ticl.generators.relight.style import LOOK_NAMES, Style, read_style


@pytest.fixture(scope="module")
def scene():
    return scene_of()


def test_a_stop_of_exposure_doubles_the_light(scene):
    usual, brighter = (paint(scene, 22, style=Style(exposure=stops))[SKY].mean() for stops in (0, 1))
    assert (brighter / usual) ** 2.2 == pytest.approx(2, rel=0.1)


def test_warmth_lamps_and_the_suns_place(scene):
    cool, warm = (paint(scene, 19, style=Style(warmth=value)).mean(dim=(0, 2, 3)) for value in (-1, 1))
    assert warm[0] / warm[2] > 1.5 * cool[0] / cool[2]
    dim, bright = (paint(scene, 22, style=Style(lamps=value))[drawn.BARE_WALL].mean() for value in (0, 2))
    assert bright > 1.5 * dim
    left, right = (paint(scene, 19, style=Style(sun_at=place))[0, 1, 280] for place in (0, 1))
    assert left[20] > right[20] + 0.1 and right[700] > left[700] + 0.1


@pytest.mark.parametrize(("which", "count"), [("none", 0), ("all", len(WINDOWS))])
def test_windows_none_and_all(which, count):
    assert sum(lit_windows(paint(scene_of(windows=which), 22))) == count


def test_the_named_looks_differ_visibly(scene):
    pictures = [paint(scene, 20, style=read_style(name)) for name in LOOK_NAMES]
    assert len(pictures) >= 5
    for first, second in itertools.combinations(pictures, 2):
        assert (first - second).abs().mean() > 10 / 255


def test_unchanged_masks_change_nothing(scene):
    torch.testing.assert_close(paint(scene_of(masks=scene.masks), 22), paint(scene, 22), atol=0.01, rtol=0)


def test_corrected_masks_are_followed(scene):
    sky, windows = scene.masks.sky.copy(), scene.masks.windows.copy()
    before = lit_windows(paint(scene, 22))
    on, off = before.index(True), before.index(False)
    windows[WINDOWS[on]], windows[WINDOWS[off]], windows[300:322, 420:450] = UNLIT, 1, 1
    sky[400:470, 420:520] = 1
    corrected = scene_of(masks=Masks(sky=sky, windows=windows))
    night = paint(corrected, 22)
    assert np.flatnonzero(np.not_equal(lit_windows(night), before)).tolist() == sorted([on, off])
    assert night[0, 0, 304:318, 424:446].min() > 0.5
    assert corrected.masks.sky[410:460, 430:510].min() > 0.99


colours = st.none() | st.tuples(*[st.floats(0, 1)] * 3)


@given(st.none() | st.floats(-3, 3), st.sampled_from([None, "none", "all"]), colours)
def test_a_saved_look_reads_back(tmp_path_factory, exposure, windows, colour):
    style, path = Style(exposure=exposure, windows=windows, zenith=colour), tmp_path_factory.mktemp("x") / "a"
    path.write_text(style.to_toml())
    assert read_style(str(path)) == style


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 1\nexposur = 1", "did you mean 'exposure'"),
        ("version = 2", "update ticl"),
        ("version = 1\nzenith = [0, 0, 255]", "from 0 to 1"),
        ("version = 1\nwarmth = 'hot'", "must be a number"),
        ("exposure: 1", "not a look in TOML"),
    ],
)
def test_a_faulty_look_names_its_fault(tmp_path, text, message):
    (tmp_path / "look.toml").write_text(text)
    with pytest.raises(TiclError, match=message):
        read_style(str(tmp_path / "look.toml"))
