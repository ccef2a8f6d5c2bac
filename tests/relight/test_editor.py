import json

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from sklearn.datasets import load_sample_image

from ticl.editing.editor import Request
from ticl.editing.methods import load_editor
from ticl.editing.output import deliver
from ticl.editing.settings import EditSettings
from ticl.evals.judge import judge
from ticl.generators.relight.regions import WEIGHTS_FILE
from ticl.images.photo import Photo
from ticl.sun import Light

PAGODA = load_sample_image("china.jpg")[::3, ::3].copy()
SUNSET = Light.at(19)

pytestmark = pytest.mark.usefixtures("tiny_models")


def edit(*pictures, **settings):
    return load_editor(EditSettings(**settings)).edit([Request(Photo(pixels), SUNSET) for pixels in pictures])


def test_guidance_moves_the_picture_towards_the_hour():
    guide = load_editor(EditSettings()).guide
    results = [
        edit(PAGODA, steps=steps, clip_weight=0, l2_weight=0, learning_rate=0.1)[0].result for steps in (0, 4)
    ]
    before, after = guide.head.embed(guide.features(results)) @ guide.head.embed_hours([19])[0]
    assert after > before


def test_an_edit_does_not_depend_on_its_batch():
    (alone,), (_, together) = edit(PAGODA, steps=1), edit(PAGODA[:90, :60], PAGODA, steps=1)
    torch.testing.assert_close(together.result, alone.result, atol=2e-3, rtol=0)


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (700, 3), (32, 32)])
@pytest.mark.parametrize("level", [0, 255])
def test_odd_sizes_and_blank_pictures(size, level):
    pixels = np.full((*size, 3), level, np.uint8)
    (result,) = edit(pixels, steps=1)
    assert result.result.isfinite().all()
    assert deliver(result, Photo(pixels)).size == size


def test_the_judges_scale():
    day, night = torch.eye(4)[:2], torch.eye(4)[2:]
    assert vars(judge(day, day, night)) == {"night_shift": 0, "distance_ratio": 1}
    assert vars(judge(day, night, night)) == {"night_shift": 1, "distance_ratio": 0}


def test_the_judge_pairs_noon_with_real_night(tmp_path, cli):
    rows = ["file,time,group,date,latitude,longitude,utc_offset"]
    for camera, date in (("winter", "2024-12-21"), ("white-nights", "2024-06-21")):
        for time, gain in (("12:10", 1), ("17:00", 0.6), ("22:05", 0.2)):
            Image.fromarray((PAGODA * gain).astype(np.uint8)).save(tmp_path / f"{camera}{gain}.png")
            rows.append(f"{camera}{gain}.png,{time},{camera},{date},60.2,24.9,2")
    (tmp_path / "cameras.csv").write_text("\n".join(rows))
    table = json.loads(cli("judge", tmp_path / "cameras.csv", "--steps", 1, "--json").out)
    assert [(row["edit"], row["pairs"]) for row in table] == [
        ("plain tint", 1),
        ("relight --steps 0", 1),
        ("relight", 1),
    ]
    assert table[0]["night_shift"] > 0


def test_the_region_networks_rebuild(tmp_path, cli):
    Image.fromarray(load_sample_image("china.jpg")).save(tmp_path / "pagoda.png")
    output = tmp_path / "regions.safetensors"
    assert cli("rebuild", "regions", tmp_path, "-o", output, "--steps", 20).code == 0
    shapes = [
        {name: tensor.shape for name, tensor in load_file(file).items()} for file in (output, WEIGHTS_FILE)
    ]
    assert shapes[0] == shapes[1]
    assert "exists" in cli("rebuild", "regions", tmp_path, "-o", output).err
