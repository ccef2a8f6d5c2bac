import numpy as np
import pytest
import torch
from sklearn.datasets import load_sample_image

from ticl.editing.editor import Request
from ticl.editing.methods import load_editor
from ticl.editing.output import deliver
from ticl.editing.relight.settings import RelightSettings
from ticl.images.photo import Photo
from ticl.sun import Light

PAGODA = load_sample_image("china.jpg")[::3, ::3].copy()
SUNSET = Light.at(19)

pytestmark = pytest.mark.usefixtures("tiny_models")


def edit(*pictures, **settings):
    return load_editor(RelightSettings(**settings)).edit(
        [Request(Photo(pixels), SUNSET) for pixels in pictures]
    )


def test_guidance_moves_the_picture_towards_the_hour():
    guide = load_editor(RelightSettings()).guide
    results = [edit(PAGODA, steps=steps, l2_weight=0, learning_rate=0.1)[0].result for steps in (0, 4)]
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
