"""Checks the editor on the published weights: `pytest -m weights tests/diffusion`."""

import pytest
import torch.nn.functional as F

import ticl
from ticl.backbones.dino import load_dino
from ticl.editing.diffusion.settings import DiffusionSettings
from ticl.editing.editor import Request
from ticl.editing.methods import load_editor
from ticl.images.read import read_photo
from ticl.ops.memory import release_memory
from ticl.sun import Light


@pytest.mark.weights
@pytest.mark.parametrize("generator", ["sd-turbo", "day2night"])
def test_published_weights_turn_day_towards_night(generator):
    photo, night = read_photo(ticl.demo_photo()), Light.at(22)
    edits = []
    for steps in (0, 10):
        editor = load_editor(DiffusionSettings(generator=generator, steps=steps, raw=True))
        edits += editor.edit([Request(photo, night)])
        guide = editor.guide
        del editor  # two would not fit a small GPU
        release_memory()
    source, text_only, optimised = images = edits[0].source, edits[0].result, edits[1].result

    scores = guide.head.embed(guide.features(images)) @ guide.head.embed_hours([22])[0]
    assert scores[2] > max(scores[0], scores[1])
    assert optimised.mean() < source.mean()
    # A misread weight or a wrong timestep gives noise or another scene. DINOv2 has no part in the loss.
    dino = load_dino(guide.device)
    patches = [dino(F.interpolate(image, (224, 224), mode="area"))[1] for image in (source, text_only)]
    assert F.cosine_similarity(*patches).mean() > 0.3
