"""The renderer on a drawn street, whose regions are known exactly."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from ticl.generators.relight.generator import Relight, painter
from ticl.generators.relight.look import LIMITS, look_between
from ticl.generators.relight.regions import REGIONS, Reading
from ticl.generators.relight.scene import Setting, analyse
from ticl.sun import Light

SIZE, NOON = (480, 720), Light.at(12)
TOWN, ROOM = Setting(indoors=0, inhabited=1), Setting(indoors=1, inhabited=1)
SKY, WALL = np.s_[..., 10:90, 20:700], np.s_[..., 160:330, 200:520]
WINDOWS = [np.s_[..., y : y + 24, x : x + 14] for y in (190, 250) for x in range(230, 500, 50)]
MAST = np.s_[..., 150:300, 600:602]


def street(scale=1):
    picture = torch.empty(1, 3, *SIZE)
    regions = torch.zeros(SIZE, dtype=torch.long)
    for name, place, colour in [
        ("sky", np.s_[...], (0.55, 0.72, 0.95)),
        ("street", np.s_[..., 300:, :], (0.4, 0.4, 0.38)),
        ("facade", WALL, (0.7, 0.6, 0.45)),
        ("thing", MAST, (0.1, 0.1, 0.1)),
        *(("window", window, (0.15, 0.15, 0.18)) for window in WINDOWS),
    ]:
        picture[place], regions[place] = torch.tensor(colour)[:, None, None], REGIONS.index(name)
    shares = F.one_hot(regions, len(REGIONS)).movedim(-1, 0).float()
    reading = Reading(F.avg_pool2d(shares, 24).numpy(), F.avg_pool2d(shares[:1], 2)[0].numpy())
    return F.interpolate(picture, scale_factor=scale, mode="bilinear"), reading


@pytest.fixture(scope="module")
def scene():
    return analyse(*street(), TOWN, lights=True, seed=0)


def paint(scene, hours, source=NOON, parameters=None, picture=None):
    picture = scene.image if picture is None else picture
    parameters = torch.zeros(1, len(LIMITS)) if parameters is None else parameters
    return painter(scene, look_between(source, Light.at(hours)), parameters, picture.shape[2:], 0)(picture, 0)


def lit_windows(image):
    return [float(image[window].mean()) > 0.4 for window in WINDOWS]


@pytest.mark.parametrize("hours", [3, 6, 12, 19, 20])
def test_the_sources_own_time_changes_nothing(scene, hours):
    wild = torch.full((1, len(LIMITS)), 5.0)
    assert torch.equal(paint(scene, hours, Light.at(hours), wild), scene.image)


def test_night_has_a_dark_sky_over_a_lit_town(scene):
    night = paint(scene, 22)
    assert night[SKY].mean() < 0.12
    assert night[WALL].mean() > 2 * night[SKY].mean()
    assert 2 <= sum(lit_windows(night)) < len(WINDOWS)


def test_sunset_is_warm_at_the_horizon_and_blue_overhead(scene):
    red, _, blue = paint(scene, 19)[0, :, :, 60]
    assert red[290] > 1.5 * blue[290] and blue[5] > red[5]


def test_morning_brightens_a_night_photo():
    picture, reading = street()
    dark = analyse(picture * 0.2, reading, TOWN, lights=True, seed=0)
    assert paint(dark, 12, Light.at(23)).mean() > 2.5 * dark.image.mean()


def test_without_lights_nothing_shines():
    scene = analyse(*street(), TOWN, lights=False, seed=0)
    night = paint(scene, 22)
    assert (night <= scene.image).all()
    assert night[SKY].diff(dim=3).abs().max() < 0.005  # no stars


def test_the_seed_picks_the_windows(scene):
    again, other = (paint(analyse(*street(), TOWN, lights=True, seed=seed), 22) for seed in (0, 1))
    assert torch.equal(again, paint(scene, 22))
    assert lit_windows(other) != lit_windows(again)


def test_a_room_keeps_its_light():
    picture, reading = street()
    room, field = (analyse(picture, reading, setting, lights=False, seed=0) for setting in (ROOM, TOWN))
    assert paint(room, 22)[WALL].mean() > 2 * paint(field, 22)[WALL].mean()


def test_no_halo_at_three_times_the_working_size():
    scene = analyse(*street(), TOWN, lights=False, seed=0)
    night = paint(scene, 22, picture=street(3)[0])[0].mean(dim=0)
    for edge in (night[440:520, 1080], night[600, 1770:1840]):  # across the roof line, and across the mast
        assert edge.max() < max(edge[0], edge[-1]) + 0.015
    assert night[600, 1803] < night[600, 1770] / 2  # the mast is still there


def test_the_day_passes_without_a_jump(scene):
    generator = [Relight.bind([scene], [look_between(NOON, Light.at(k / 6))], "cpu") for k in range(145)]
    frames = torch.cat([bound.render(bound.start) for bound in generator])
    assert frames.diff(dim=0).abs().mean(dim=(1, 2, 3)).max() < 0.08


def test_strips_join_without_a_seam():
    scene = analyse(*street(), Setting(indoors=0, inhabited=0), lights=True, seed=0)
    picture = street(1.7)[0]
    brush = painter(
        scene, look_between(NOON, Light.at(20)), torch.zeros(1, len(LIMITS)), picture.shape[2:], 0
    )
    strips = [brush(picture[:, :, top : top + 37], top) for top in range(0, picture.shape[2], 37)]
    torch.testing.assert_close(torch.cat(strips, dim=2), brush(picture, 0), atol=1e-5, rtol=0)


def test_the_optimiser_sees_what_is_painted(scene):
    generator = Relight.bind([scene], [look_between(NOON, Light.at(19.6))], "cpu")
    parameters = torch.linspace(-1, 1, len(LIMITS))[None].requires_grad_()
    small = generator.render(parameters)
    painted = F.adaptive_avg_pool2d(paint(scene, 19.6, parameters=parameters.detach()), small.shape[2:])
    assert (small - painted).abs().mean() < 0.005
    small.square().mean().backward()
    assert parameters.grad.isfinite().all() and parameters.grad.abs().max() > 1e-3
