import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from sklearn.datasets import load_sample_image

from ticl.backbones.dino import load_dino
from ticl.generators.relight.filters import resize
from ticl.generators.relight.matte import find_matte
from ticl.generators.relight.regions import WEIGHTS_FILE, load_region_model, sky_evidence
from ticl.generators.relight.sky_network import network_input
from ticl.generators.relight.strays import without_strays

SIZE, PATCHES, CPU = (360, 480), (30, 40), torch.device("cpu")
SKY, ROAD = np.s_[:96], np.s_[216:]


def mask(*places):
    drawn = np.zeros(SIZE, np.float32)
    for place in places:
        drawn[place] = 1
    return drawn


def kept(rough, sky=(SKY,), plants=(), floor=(ROAD,)):
    shares = (resize(mask(*places), PATCHES) for places in (sky, plants, floor))
    return without_strays(rough, np.dstack([rough] * 3), *shares)


@pytest.mark.parametrize("floor", [[ROAD], []], ids=["lane paint", "a bonnet"])
def test_a_large_bright_shape_below_the_sky_is_ground(floor):
    assert np.array_equal(kept(mask(SKY, np.s_[250:340, 100:400]), floor=floor), mask(SKY))


def test_a_doubtful_patch_of_wall_is_ground():
    wall = np.s_[110:130, 100:200]
    assert kept(mask(SKY) + 0.6 * mask(wall))[wall].max() < 0.2


def test_a_room_has_no_sky():
    assert not kept(mask(np.s_[:60, 100:300]), sky=[], floor=[]).any()


def test_a_pocket_between_towers_is_sky():
    open_sky, pocket = np.s_[:180, :200], np.s_[100:170, 300:310]
    assert kept(mask(open_sky, pocket), sky=[open_sky])[pocket].min() == 1


def test_sky_behind_branches_needs_no_open_sky():
    gaps = [np.s_[10:90, left : left + 12] for left in range(20, 460, 24)]
    assert np.array_equal(kept(mask(*gaps), sky=[], plants=[SKY]), mask(*gaps))


def share_under_white_sky(image):
    return find_matte(image, mask(SKY), *np.zeros((2, *PATCHES), np.float32)).share(image)


def test_a_white_wall_under_a_white_sky_is_ground():
    image = np.full((*SIZE, 3), 0.95, np.float32)
    image[ROAD] = 0.3
    for top in range(104, 200, 30):
        for left in range(8, 470, 24):
            image[top : top + 16, left : left + 10] = 0.15
    share = share_under_white_sky(image)
    assert share[:90].min() > 0.99 and share[104:].max() < 0.05


def test_the_sky_reaches_down_between_towers():
    image, gap = np.full((*SIZE, 3), 0.3, np.float32), np.s_[96:150, 200:216]
    image[SKY] = image[gap] = 0.8
    share = share_under_white_sky(image)
    assert share[gap].min() > 0.99 and share[100:, :198].max() < 0.01


def test_no_sky_lies_below_the_horizon_of_a_sea():
    image, notch = np.dstack([0.7 + 0.15 * mask(SKY)] * 3), np.s_[96:120, 200:240]
    water = resize(1 - mask(SKY), PATCHES)
    share = find_matte(image, mask(SKY, notch), np.zeros_like(water), water).share(image)
    assert share[:92].min() > 0.99 and share[102:].max() < 0.05


@pytest.mark.parametrize(("level", "filled"), [(0.8, True), (0.1, False)], ids=["day", "night"])
def test_a_hole_in_a_blank_sky_is_filled_but_at_night_it_may_be_a_wall(level, filled):
    open_sky, hole = np.s_[:240], np.s_[60:180, 150:330]
    image = np.dstack([level * (0.4 + 0.6 * mask(open_sky))] * 3)
    share = find_matte(image, mask(open_sky) - mask(hole), *np.zeros((2, *PATCHES), np.float32)).share(image)
    assert (share[hole].mean() > 0.9) == filled


def test_the_mask_goes_across_a_wire_and_round_a_dense_crown():
    image = np.dstack([0.3 + 0.6 * mask(SKY)] * 3)
    crown, wire = np.s_[24:96, 48:168], np.s_[40:42, 240:]
    image[crown][::3] = image[crown][:, ::2] = image[wire] = 0.55
    rough, plants = mask(SKY) - 0.4 * mask(crown) - mask(wire), resize(mask(crown), PATCHES)
    share = find_matte(image, rough, plants, np.zeros_like(plants)).share(image)
    assert share[40:80, 70:150].max() < 0.1 and share[:90, 250:].min() > 0.8


@pytest.mark.weights
def test_the_network_leaves_white_marks_on_the_ground():
    photo = load_sample_image("china.jpg").copy()
    marks = np.zeros(photo.shape[:2], np.uint8)
    for left in (60, 140, 220):
        cv2.line(marks, (left, 410), (left + 30, 330), 1, 9)
    photo[marks > 0] = photo[40, 500]
    image = resize(photo / np.float32(255), (27 * 14, 40 * 14))
    model, (_, patches) = (
        load_region_model(CPU),
        load_dino(CPU)(torch.from_numpy(image).permute(2, 0, 1)[None]),
    )
    chance, _, _ = sky_evidence(model.shares(patches[0]))
    logits = model.sky(network_input(resize(image, (27 * 12, 40 * 12)), chance)[None], patches)
    sky = resize(logits[0, 0].detach().numpy(), marks.shape) > 0
    assert sky[:100, 400:].all() and sky[marks > 0].mean() < 0.02  # before strays are taken out


@pytest.mark.usefixtures("tiny_models")
@pytest.mark.parametrize("options", [[], ["--tune-sky"]])
def test_the_region_networks_rebuild(tmp_path, cli, options):
    Image.fromarray(load_sample_image("china.jpg")).save(tmp_path / "pagoda.png")
    output = tmp_path / "regions.safetensors"
    assert cli("rebuild", "regions", tmp_path, "-o", output, "--steps", 20, *options).code == 0
    new, packaged = load_file(output), load_file(WEIGHTS_FILE)
    assert {name: new[name].shape for name in new} == {name: packaged[name].shape for name in packaged}
    changed = {name.split(".")[0] for name in new if not torch.equal(new[name], packaged[name])}
    assert changed == ({"sky"} if options else {"sky", "probe"})
    assert "exists" in cli("rebuild", "regions", tmp_path, "-o", output).err


def test_sky_runs_down_a_slit_between_towers_but_not_a_white_stripe_on_one():
    image = np.dstack([0.3 + 0.6 * mask(SKY)] * 3)
    top, slit, stripe = SKY.stop, np.s_[200:205], np.s_[300:305]
    image[: top + 50, slit] = image[top + 4 : top + 50, stripe] = 0.9
    share = share_under_white_sky(image)[top + 15 : top + 45]
    assert share[:, 202].min() > 0.9 and share[:, stripe].max() < 0.1
