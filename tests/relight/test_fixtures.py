import numpy as np
import pytest

from ticl.generators.relight.filters import blur
from ticl.generators.relight.fixtures import light_fixtures
from ticl.generators.relight.parts import PARTS

SHAPE = (700, 1000)
HEAD, POST = np.s_[200:208, 500:520], np.s_[208:450, 498:501]


def view(**found):
    """A pale sky over a grey road, and the chances of what is `found` at given places."""
    image, sky = np.full((*SHAPE, 3), 0.4, np.float32), np.zeros(SHAPE, np.float32)
    image[:350], sky[:350] = (0.7, 0.8, 0.95), 1
    chances = {part: np.zeros(SHAPE, np.float32) for part in PARTS}
    for part, place in found.items():
        chances[part][place] = 1
    return image, chances, sky


def test_a_street_lamp_burns_out_and_lights_its_post_and_the_ground_beneath():
    image, chances, sky = view(lantern=HEAD)
    image[HEAD] = image[POST] = 0.3
    lit = light_fixtures(image, chances, sky, True)
    assert lit.light[HEAD].min(axis=2).max() > 1
    assert lit.light[270:290, 499, 0].min() > 0.05 > lit.light[270:290, 510:, 0].max()
    row, column = 2 * np.array(np.unravel_index(lit.beneath[..., 0].argmax(), lit.beneath.shape[:2]))
    assert row > 350 and abs(column - 510) < 5
    off = light_fixtures(image, chances, sky, False)
    assert not (off.light.any() or off.pools.any() or off.beneath.any())


def test_a_lamp_fades_in_with_its_chance():
    image, chances, sky = view(lantern=HEAD)
    lights = [
        light_fixtures(image, chances | {"lantern": chance * chances["lantern"]}, sky, True).light.max()
        for chance in np.linspace(0.4, 1, 13, dtype=np.float32)
    ]
    assert lights[0] == 0 < lights[-1]
    assert np.diff(lights).max() < 0.3 * lights[-1]


@pytest.mark.parametrize("corner", [np.s_[:6, :6], np.s_[-6:, -6:]])
@pytest.mark.parametrize("part", PARTS)
def test_a_fixture_may_touch_the_border(part, corner):
    lit = light_fixtures(*view(**{part: corner}), True)
    assert all(np.isfinite(values).all() for values in vars(lit).values())


def test_a_tail_light_shines_and_the_taxis_paint_beside_it_does_not():
    image, chances, sky = view(vehicle=np.s_[400:600, 300:700], taillight=np.s_[465:515, 395:465])
    image[400:600, 300:700] = (0.5, 0.35, 0.1)
    image[468:478, 400:460] = (0.95, 0.7, 0.15)  # a highlight on the paint
    image[480:500, 400:460] = (0.8, 0.1, 0.1)
    light = light_fixtures(image, chances, sky, True).light[..., 0]
    assert light[480:500, 400:460].min() > 0.8
    assert light[468:478, 400:460].max() < 0.05


def test_a_billboard_keeps_its_brightness_without_the_sky_around_it():
    image, chances, sky = view(sign=np.s_[192:278, 392:558])
    image[200:270, 400:550] = (0.9, 0.8, 0.2)
    sky[200:300, 400:550] = 0  # the matte misses the gap beneath it
    kept = light_fixtures(image, chances | {"sign": blur(chances["sign"], 2)}, sky, True).kept
    assert kept[210:260, 410:540].min() > 0.6
    assert kept[272:].max() < 0.05


@pytest.mark.parametrize(("stripes", "shines"), [(1, True), (6, False)])
def test_red_paint_is_no_brake_light(stripes, shines):
    image, chances, sky = view(vehicle=np.s_[450:570, 300:560])
    for top in range(455, 455 + 19 * stripes, 19):
        image[top : top + 12, 305 : 305 + 42 * stripes] = (0.9, 0.1, 0.1)
    assert (light_fixtures(image, chances, sky, True).light.max() > 0.2) == shines
