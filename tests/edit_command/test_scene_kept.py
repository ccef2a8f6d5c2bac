"""The one check, for every editor, that the result still shows the source's scene."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import ticl
from ticl.editing.scene_kept import LOST_BELOW, scene_kept
from ticl.images.read import read_photo


@pytest.fixture(scope="module")
def pagoda():
    return torch.from_numpy(read_photo(ticl.demo_photo()).preview(320))


def test_another_light_keeps_the_scene_and_another_layout_does_not(pagoda):
    night = pagoda**1.4 * torch.tensor([0.1, 0.15, 0.25])[:, None, None]
    for relit in (night, 1 - pagoda, pagoda[:, :, ::2, ::2]):
        assert scene_kept(pagoda, relit) > 2 * LOST_BELOW
    for other in (pagoda.flip(3), pagoda.flip(2), torch.zeros_like(pagoda)):
        assert scene_kept(pagoda, other) < LOST_BELOW


@pytest.mark.parametrize("size", [(1, 1), (200, 300)])
def test_a_blank_picture_has_no_scene_to_lose(pagoda, size):
    sky = torch.linspace(0.6, 0.7, size[0])[:, None].expand(1, 3, *size)
    assert scene_kept(sky, pagoda) == 1


def test_the_line_and_the_json_say_when_the_scene_was_lost(cli, editor, monkeypatch):
    command = "edit", "-t", "22:00", "a.png", "--force"
    Image.open(ticl.demo_photo()).reduce(8).save("a.png")
    record = json.loads(cli(*command, "--json").out)
    assert record["scene_kept"] > 0.8 and "lost" not in str(record["remarks"])

    from ticl.editing import batching

    edit = batching.edit_seamlessly
    monkeypatch.setattr(
        batching,
        "edit_seamlessly",
        lambda *given: [replace(one, paint=lambda rows, top: rows.flip(3)) for one in edit(*given)],
    )
    record = json.loads(cli(*command, "--json").out)
    assert np.array_equal(read_photo(record["output"]).pixels, read_photo("a.png").pixels[:, ::-1])
    assert record["scene_kept"] < LOST_BELOW and "the scene was lost" in record["remarks"][0]
    assert "the scene was lost" in cli(*command).out
