"""The commands that train the packaged networks, on a few stand-in photos and tiny backbones."""

import csv

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from sklearn.datasets import load_sample_image

from ticl.catalogue.hub import RESNET_FILES
from ticl.editing.relight.settings import GUIDE_HEAD
from ticl.generators.relight import glazing, relighter, setting
from ticl.generators.relight.training.photos import LABELS_FILE


@pytest.fixture
def data(tmp_path, tiny_models):
    """One photo for each setting by day, and a town in each other light."""
    with LABELS_FILE.open() as file:
        names = {
            (row["setting"], row["light"]): row["file"] for row in csv.DictReader(file) if not row["odd"]
        }
    for index, key in enumerate(
        [
            *((name, "day") for name in setting.SETTINGS),
            *(("town", light) for light in ("sunset", "dusk", "night")),
        ]
    ):
        path = tmp_path / "data" / names[key]
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = load_sample_image("china.jpg")[::2, 20 * index :: 2]
        Image.fromarray(pixels // 4 if key[1] == "night" else pixels).save(path)
    facade, classes = tmp_path / "data" / "masks" / "cmp" / "a.jpg", np.full(pixels.shape[:2], 2, np.uint8)
    facade.parent.mkdir(parents=True)
    classes[60:100, 80:110] = 3
    Image.fromarray(pixels).save(facade)
    Image.fromarray(classes).save(facade.with_suffix(".png"))
    resnet = tiny_models / "models" / RESNET_FILES["resnet18"].repo / RESNET_FILES["resnet18"].filename
    if not resnet.exists():
        resnet.parent.mkdir(parents=True)
        save_file(timm.create_model("resnet18").state_dict(), resnet)
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("command", "packaged"),
    [
        (["relighter", "--steps", 2], relighter.WEIGHTS_FILE),
        (["guide"], GUIDE_HEAD),
        (["glazing", "--steps", 20], glazing.WEIGHTS_FILE),
        (["setting"], setting.WEIGHTS_FILE),
    ],
)
def test_a_rebuilt_network_can_replace_the_packaged_one(cli, data, tmp_path, command, packaged):
    output = tmp_path / "new.safetensors"
    assert cli("rebuild", *command, data, "-o", output).code == 0
    new, old = load_file(output), load_file(packaged)
    assert {name: value.shape for name, value in new.items()} == {
        name: value.shape for name, value in old.items()
    }
    assert all(torch.isfinite(value).all() for value in new.values())


def test_a_folder_without_the_photos_is_named(cli, tmp_path, tiny_models):
    finished = cli("rebuild", "relighter", tmp_path, "-o", tmp_path / "new.safetensors")
    assert finished.code and "holds none of the photos" in finished.err
