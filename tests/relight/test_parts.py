import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from ticl.backbones.dino import load_dino
from ticl.generators.relight.parts import PARTS, PartNetwork, load_part_network
from ticl.generators.relight.training import parts_examples
from ticl.generators.relight.training.parts_crops import random_crops
from ticl.generators.relight.training.parts_lamps import draw_lamps
from ticl.generators.relight.window_panes import find_panes

CPU = torch.device("cpu")
SHAPE = (600, 900)
SLANTED = [(100, 100), (170, 112), (170, 200), (100, 196)]
ARCH = [*cv2.ellipse2Poly((330, 130), (30, 30), 0, 180, 360, 10), (360, 230), (300, 230)]


def box(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def mask_of(*outlines):
    return cv2.fillPoly(np.zeros(SHAPE, np.float32), [np.array(one, np.int32) for one in outlines], 1)


def wall_with(windows):
    return np.dstack([0.8 - 0.6 * windows] * 3)


def blobs_of(windows, blur=4):
    """Like the network's chances: round-cornered, and two pixels off."""
    return np.pad(cv2.GaussianBlur(windows, (0, 0), blur), (2, 0), mode="edge")[:-2, :-2]


def iou(first, second):
    return np.minimum(first, second).sum() / np.maximum(first, second).sum()


@pytest.mark.parametrize("outline", [box(50, 60, 80, 110), SLANTED, ARCH, box(0, 0, 60, 80)])
def test_a_blob_takes_the_outline_that_the_photo_shows(outline):
    truth = mask_of(outline)
    blob = blobs_of(truth)
    panes = find_panes(blob, 0 * blob, wall_with(truth))
    assert panes.labels.max() == 1
    assert np.array_equal(panes.labels > 0, panes.alpha > 0)
    assert iou(panes.glass, truth) > max(0.95, iou(blob > 0.5, truth))


def test_frames_and_tracery_are_no_glass():
    opening, bars = mask_of(ARCH), mask_of(box(327, 90, 333, 230), box(300, 148, 360, 152))
    panes = find_panes(blobs_of(opening), 0 * opening, wall_with(opening * (1 - bars)))
    assert panes.labels.max() == 1 and panes.alpha[opening * bars > 0].mean() > 0.9
    assert panes.glass[bars > 0].mean() < 0.1 and panes.glass[opening > bars].mean() > 0.9


def test_a_blob_on_a_bare_wall_is_no_window():
    blob = blobs_of(mask_of(box(100, 100, 140, 170)))
    wall = wall_with(0.05 * np.random.default_rng(0).random(SHAPE, np.float32))
    assert not find_panes(blob, 0 * blob, wall).labels.any()


def test_joined_neighbours_come_apart_and_shops_are_told_from_windows():
    windows, shop = mask_of(box(100, 100, 140, 170), box(144, 100, 184, 170)), mask_of(box(90, 300, 250, 400))
    chances = blobs_of(windows)
    assert chances[135, 110:175].min() > 0.5
    panes = find_panes(chances, blobs_of(shop), wall_with(windows + shop))
    found = panes.labels[[135, 135, 350], [120, 165, 170]]
    assert sorted(found) == [1, 2, 3]
    assert panes.is_shop[found].tolist() == [False, False, True]


@pytest.mark.parametrize(
    "chances",
    [
        0.65 * mask_of(box(100, 100, 140, 170)),
        mask_of(box(100, 100, 101, 101)),
        mask_of(box(100, 100, 150, 105), box(100, 106, 105, 150)),
    ],
    ids=["faint", "speck", "no window's shape"],
)
def test_doubtful_blobs_get_no_light(chances):
    panes = find_panes(chances, 0 * chances, wall_with(chances))
    assert not panes.alpha.any()
    assert not panes.labels.any()


@pytest.mark.parametrize("seed", range(6))
def test_any_chances_give_consistent_panes(seed):
    random = np.random.default_rng(seed)
    image = random.random((*random.integers(64, 200, 2), 3), np.float32)
    window, shop = np.clip(random.normal(0.2, 1, (2, *random.integers(1, 30, 2))), 0, 1)
    panes = find_panes(window, shop, image)
    assert panes.alpha.shape == image.shape[:2]
    assert 0 <= panes.alpha.min() <= panes.alpha.max() <= 1
    assert set(np.unique(panes.labels)) | {0} == set(range(len(panes.is_shop)))


@pytest.mark.parametrize("rows, columns", [(2, 55), (9, 7)])
def test_the_shipped_network_takes_any_aspect(rows, columns):
    image, patches = torch.rand(1, 3, 32 * rows, 32 * columns), torch.randn(1, 384, rows, columns)
    chances = load_part_network(CPU).find(image, patches)
    assert chances.shape[:2] == (1, len(PARTS))
    assert chances.shape[2:] == pytest.approx((20 * rows, 20 * columns), abs=8)
    assert 0 <= chances.min() <= chances.max() <= 1


@pytest.mark.weights
def test_the_windows_of_a_facade_that_was_not_trained_on_are_found(shared):
    file = parts_examples.split_facades(shared("data"))[1][0]
    image = parts_examples.read_pixels(file) / np.float32(255)
    pixels = torch.from_numpy(image).permute(2, 0, 1)[None]
    size = [side // 20 * 14 for side in image.shape[:2]]
    with torch.no_grad():
        _, patches = load_dino(CPU)(torch.nn.functional.interpolate(pixels, size, mode="area"))
    window = load_part_network(CPU).find(pixels, patches)[0, PARTS.index("window")].numpy()
    truth = np.isin(parts_examples.read_classes(file), [parts_examples.CMP_WINDOW, parts_examples.CMP_BLIND])
    assert iou(find_panes(window, 0 * window, image).alpha, truth) > 0.6


def test_crops_keep_pixels_patches_and_labels_in_register():
    windows = mask_of(box(200, 150, 500, 400))
    labels = parts_examples.Labels(SHAPE)
    labels.present["window"][:], labels.known["window"][:] = windows, True
    patches = torch.from_numpy(cv2.resize(windows, (45, 30), interpolation=cv2.INTER_AREA))
    example = labels.example(np.uint8(255 * np.dstack([windows] * 3)), patches[None], is_facade=True)
    crops = random_crops([example], {"facade": 1}, np.random.default_rng(0))
    pixels, patches, labels = map(torch.stack, zip(*(next(crops) for _ in range(20)), strict=True))
    present = labels[..., PARTS.index("window")].numpy()
    assert iou(pixels[:, ::2, ::2, 1].numpy() > 0.3, present) > 0.95
    assert iou(patches[..., 0].numpy(), present[:, 4::8, 4::8]) > 0.85


def test_drawn_lamps_are_labelled_where_they_are_drawn():
    sky, labelled = np.full((360, 480, 3), (90, 140, 250), np.uint8), 0
    for seed in range(8):
        labels = parts_examples.Labels(sky.shape)
        changed = (draw_lamps(sky, labels, np.random.default_rng(seed)) != sky).any(axis=2)
        lamps = labels.present["lantern"]
        assert (lamps & changed).sum() >= 0.9 * lamps.sum()
        assert labels.known["lantern"][lamps].all()
        labelled += lamps.sum()
    assert labelled > 500


def test_rebuilding_writes_weights_that_load(cli, tiny_models, tmp_path, monkeypatch):
    facades = tmp_path / "masks" / "cmp"
    facades.mkdir(parents=True)
    windows = mask_of(SLANTED)[:300, :300]
    for photo in (facades / "a.jpg", tmp_path / "house.jpg", tmp_path / "field.jpg"):
        Image.fromarray(np.uint8(255 * wall_with(windows))).save(photo)
    Image.fromarray(np.uint8(2 + windows)).save(facades / "a.png")
    (tmp_path / "openings.csv").write_text(
        "file,kind,corners\nhouse.jpg,window,.3 .3 .6 .4 .6 .7 .3 .7\nfield.jpg,none,\n"
    )
    (tmp_path / "fixtures.csv").write_text("file,kind,corners\nhouse.jpg,lantern,.1 .1 .2 .2\n")
    monkeypatch.setattr(parts_examples, "LABELS", tmp_path)
    output = tmp_path / "parts.safetensors"
    done = cli("rebuild", "parts", tmp_path, "-o", output, "--cache", tmp_path / "cache", "--steps", 20)
    assert done.code == 0, done.err
    weights = load_file(output)
    PartNetwork().load_state_dict(weights)
    assert all(tensor.isfinite().all() for tensor in weights.values())
    assert len(list((tmp_path / "cache").iterdir())) == 3


def test_rebuilding_without_facades_says_so(cli, tiny_models, tmp_path):
    done = cli("rebuild", "parts", tmp_path, "-o", tmp_path / "parts.safetensors")
    assert done.code == 1
    assert "no facades" in done.err
