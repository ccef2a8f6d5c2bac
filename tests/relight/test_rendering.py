"""The renderer, with the packaged relighter, on a drawn street."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import ndimage

from tests.relight import drawn
from tests.relight.drawn import NOON, SKY, WALL, WINDOWS, lit_windows, paint, scene_of, street
from ticl.generators.relight.generator import LitScene, Relight
from ticl.generators.relight.look import LIMITS, look_between
from ticl.generators.relight.parts import PARTS
from ticl.generators.relight.regions import REGIONS
from ticl.generators.relight.setting import Setting
from ticl.sun import Light

COUNTRY, CPU = Setting(indoors=0, town=0), torch.device("cpu")


@pytest.fixture(scope="module")
def scene():
    return scene_of()


@pytest.fixture(scope="module")
def night(scene):
    return paint(scene, 22)


@pytest.fixture(scope="module")
def unlit():
    return scene_of(lights=False)


@pytest.mark.parametrize("hours", [3, 6, 12, 19, 20])
def test_the_sources_own_time_changes_nothing(scene, hours):
    wild = torch.full((1, len(LIMITS)), 5.0)
    assert torch.equal(paint(scene, hours, Light.at(hours), wild), scene.image)


def test_night_has_a_dark_sky_over_a_lit_town(night):
    assert night[SKY].mean() < 0.12
    assert night[WALL].mean() > 2 * night[SKY].mean()
    assert 2 <= sum(lit_windows(night)) < len(WINDOWS)


def test_a_window_is_lit_whole_and_keeps_its_frame():
    night = paint(scene_of(windows="all"), 22)[0, 0]
    for window in WINDOWS:
        assert night[window][2:-2, 2:-2].min() > 0.4
    assert night[drawn.MULLION].median() < 0.75 * night[drawn.BIG_WINDOW].median()


def test_a_lantern_lights_its_wall_and_no_light_appears_without_one(night):
    picture, reading, parts = street()
    parts[:, PARTS.index("lantern")] = 0
    without, beside = paint(scene_of((picture, reading, parts)), 22), (..., slice(300, 325), slice(255, 270))
    assert night[drawn.LANTERN].mean() > 0.7 > without[drawn.LANTERN].mean()
    assert night[beside].mean() > 1.15 * without[beside].mean()


def test_sunset_is_warm_at_the_horizon_and_blue_overhead(scene):
    red, _, blue = paint(scene, 19)[0, :, :, 60]
    assert red[290] > 1.5 * blue[290] and blue[5] > red[5]


def test_morning_brightens_a_night_photo():
    picture, *found = street()
    dark = scene_of((picture * 0.2, *found))
    assert paint(dark, 12, Light.at(23)).mean() > 2.5 * dark.image.mean()


def test_without_lights_only_what_shone_shines(unlit):
    night = paint(unlit, 22)
    red, green, _ = night[drawn.BRAKE_LIGHT].mean(dim=(0, 2, 3))
    assert red > 0.85 and green < 0.3
    assert not any(lit_windows(night)) and night[drawn.LANTERN].mean() < 0.6
    assert night[drawn.BARE_WALL].mean() > 0.08  # still readable
    assert night[SKY].diff(dim=3).abs().max() < 0.005  # no stars


def test_paint_and_snow_stay_brighter_than_the_road(night):
    assert min(night[drawn.LANE].mean(), night[drawn.SNOW].mean()) > 1.3 * night[drawn.ROAD].mean()


def test_a_sun_shadow_fades(scene, night):
    def contrast(image):
        return image[..., 430:455, 345:360].mean() / image[..., 430:455, 315:330].mean()

    assert contrast(night) < 0.7 * contrast(scene.image)


@pytest.mark.parametrize(("sky", "starry"), [((0.4, 0.6, 0.95), True), ((0.8, 0.8, 0.82), False)])
def test_stars_show_in_a_clear_sky_alone(sky, starry):
    night = paint(scene_of(street(sky=sky, built=False), COUNTRY), 22)
    assert (night[SKY].diff(dim=3).abs().max() > 0.02) == starry


def test_stars_avoid_a_bank_of_blue_cloud():
    picture, *found = street(sky=(0.5, 0.62, 0.8), built=False)
    picture[..., :300, :360] += 0.1 * (torch.arange(300) / 7).sin()[:, None]
    twinkle = paint(scene_of((picture, *found), COUNTRY), 22)[..., :200, :].diff(dim=3).abs()
    assert twinkle[..., :300].max() < 0.01 and twinkle[..., 460:].max() > 0.05


@pytest.mark.parametrize("hours", [19, 19.7, 22])
def test_a_wrong_skyline_through_a_hazy_ridge_does_not_show(hours):
    picture, reading, parts = street(built=False)
    picture[..., 260:300, :] = torch.tensor([0.47, 0.62, 0.85])[:, None, None]
    reading.sky[130:, :180] = 0  # the ridge is land on the left, and sky on the right
    edited = paint(scene_of((picture, reading, parts), COUNTRY, lights=False), hours)
    ridge = edited[0, :, :, 345:375].mean(dim=0)
    assert (ridge[280].max() - ridge[280].min()) < 0.04 * ridge[280].mean()
    assert (ridge[263] < 0.95 * ridge[256]).all()  # and it keeps its outline on both


def test_hazy_land_fades_into_the_sky():
    picture, *found = street(built=False)
    picture[:] = torch.from_numpy(np.interp(np.arange(480), [280, 480], [0.85, 0.4]))[:, None]
    column = paint(scene_of((picture, *found), COUNTRY), 19)[0, :, :, 360]
    assert column.diff(dim=1).abs().max() < 0.02


def test_faint_twigs_in_a_blue_sky_are_kept():
    picture, *found = street(built=False)
    picture[..., 150:250, 300:400:6] *= 0.75
    row = paint(scene_of((picture, *found), COUNTRY), 19.7)[0, :, 200].mean(dim=0)
    assert (row[300:400:6] < 0.8 * row[303:403:6]).all()


def test_the_seed_picks_the_windows(night):
    again, other = (paint(scene_of(seed=seed), 22) for seed in (0, 1))
    assert torch.equal(again, night)
    assert lit_windows(other) != lit_windows(again)


def test_a_room_keeps_its_light_and_its_window_goes_dark():
    picture, reading, parts = street(built=False)
    picture[:], reading.sky[:] = torch.tensor([0.7, 0.6, 0.5])[:, None, None], 0
    picture[..., 100:300, 100:300] = torch.tensor([0.8, 0.85, 0.9])[:, None, None]
    y, x = torch.meshgrid(torch.arange(480) - 200, torch.arange(720) - 200, indexing="ij")
    parts[0, PARTS.index("window")] = ((x / 100) ** 6 + (y / 100) ** 6 < 1).float()  # its corners are missed
    night = paint(scene_of((picture, reading, parts), drawn.ROOM), 22)
    assert night[..., 106:294, 106:294].mean(dim=1).max() < 0.6 * night[..., 150:250, 330:450].mean()


def test_no_halo_at_three_times_the_working_size(unlit):
    night = paint(unlit, 22, picture=street(3)[0])[0].mean(dim=0)
    for edge in (night[440:500, 1120], night[600, 1770:1840]):  # across the roof line, and across the mast
        assert edge.max() < max(edge[0], edge[-1]) + 0.015
    assert night[600, 1803] < night[600, 1770] / 2  # the mast is still there


def test_the_day_passes_without_a_jump(scene):
    looks = [look_between(NOON, Light.at(k / 6)) for k in range(145)]
    small, still = scene.shrunk(96), torch.zeros(1, len(LIMITS))
    frames = torch.cat(
        [LitScene(small, look, CPU).painter(still, (64, 96), 0)(small.image, 0) for look in looks]
    )
    assert frames.diff(dim=0).abs().mean(dim=(1, 2, 3)).max() < 0.08


def test_strips_join_without_a_seam(scene):
    picture = street(1.7)[0]
    lit = LitScene(scene, look_between(NOON, Light.at(20)), CPU)
    brush = lit.painter(torch.zeros(1, len(LIMITS)), picture.shape[2:], 0)
    strips = [brush(picture[:, :, top : top + 37], top) for top in range(0, picture.shape[2], 37)]
    torch.testing.assert_close(torch.cat(strips, dim=2), brush(picture, 0), atol=1e-4, rtol=0)


def test_the_optimiser_sees_what_is_painted(scene):
    generator = Relight.bind([LitScene(scene, look_between(NOON, Light.at(20)), CPU)], 112)
    parameters = torch.linspace(-1, 1, len(LIMITS))[None].requires_grad_()
    small = generator.render(parameters)
    painted = F.adaptive_avg_pool2d(paint(scene, 20, parameters=parameters.detach()), small.shape[2:])
    assert (small - painted).abs().mean() < 0.02
    small.square().mean().backward()
    assert parameters.grad.isfinite().all() and parameters.grad.abs().max() > 1e-3


def test_wide_paint_is_not_taken_for_a_patch_of_sun():
    picture, *found = street()
    arrow = (..., slice(400, 470), slice(440, 454))
    picture[arrow] = 0.9
    night = paint(scene_of((picture, *found)), 22)
    assert night[arrow].median() > 1.8 * night[..., 400:470, 470:490].median()


def test_a_far_car_gets_two_tail_lights_and_a_parked_row_none():
    picture, reading, parts = street()
    car, row = (..., slice(340, 360), slice(520, 548)), (..., slice(340, 360), slice(600, 700))
    for place in (car, row):
        picture[place], parts[:, PARTS.index("vehicle")][place] = 0.2, 1
    red, green, _ = paint(scene_of((picture, reading, parts)), 22)[0]
    shining = (red > 0.6) & (red > 2 * green)
    assert ndimage.label(shining[car])[1] == 2 and not shining[row].any()


@pytest.mark.parametrize("lights", [True, False])
def test_in_traffic_the_headlights_light_the_road_ahead(lights):
    picture, reading, parts = street()
    driving = paint(scene_of((picture, reading, parts), lights=lights), 22)
    parts[:, PARTS.index("vehicle")] = 0
    standing, ahead = (
        paint(scene_of((picture, reading, parts), lights=lights), 22),
        np.s_[..., 430:460, 350:390],
    )
    assert (driving[ahead].mean() > 1.2 * standing[ahead].mean()) == lights


def test_a_landmark_in_open_country_is_floodlit_and_its_meadow_is_not():
    picture, reading, parts = street(built=False)
    tower = np.s_[..., 168:312, 312:432]
    picture[tower] = 0.6
    reading.sky[84:156, 156:216] = 0
    reading.shares[:, 7:13, 13:18] = np.eye(len(REGIONS))[REGIONS.index("facade"), :, None, None]
    night = paint(scene_of((picture, reading, parts), COUNTRY), 22)
    (red, _, blue), (grass_red, _, grass_blue) = (
        night[place].mean(dim=(0, 2, 3)) for place in (tower, drawn.SNOW)
    )
    assert red > blue and grass_red < grass_blue


@pytest.mark.parametrize("shift", [8, 21])
def test_a_crop_lights_the_same_windows(shift):
    picture, reading, parts = street()
    picture[..., 340:360, 620:640] = 1  # the drawn windows are all alike, so none could be the landmark
    nights = [
        paint(scene_of((picture.roll(by, 3), reading, parts.roll(by, 3))), 22).roll(-by, 3)
        for by in (0, shift)
    ]
    assert lit_windows(nights[0]) == lit_windows(nights[1]) and 2 <= sum(lit_windows(nights[0])) < len(
        WINDOWS
    )
