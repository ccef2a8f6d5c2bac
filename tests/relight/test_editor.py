import numpy as np
import pytest
import torch
from sklearn.datasets import load_sample_image

from ticl.editing.editor import Request
from ticl.editing.methods import load_editor
from ticl.editing.output import deliver
from ticl.editing.relight.editor import WEIGHTS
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


def test_guidance_lowers_the_loss_of_the_delivered_picture():
    guide, photo = load_editor(RelightSettings()).guide, Photo(PAGODA)
    results = [
        deliver(edit(PAGODA, steps=steps, l2_weight=0, learning_rate=0.1)[0], photo) for steps in (0, 4)
    ]
    features = guide.features([torch.from_numpy(one.preview(224)) for one in (photo, *results)])
    off_the_hour = 1 - guide.head.embed(features[1:]) @ guide.head.embed_hours([19])[0]
    before, after = off_the_hour + WEIGHTS.scene * (1 - torch.cosine_similarity(features[1:], features[:1]))
    assert after < before


def test_an_edit_does_not_depend_on_its_batch():
    (alone,), (_, together) = edit(PAGODA, steps=1), edit(PAGODA[:90, :60], PAGODA, steps=1)
    first, second = (deliver(one, Photo(PAGODA)).pixels.astype(int) for one in (alone, together))
    assert np.abs(first - second).max() <= 1


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (700, 3), (32, 32)])
@pytest.mark.parametrize("level", [0, 255])
def test_odd_sizes_and_blank_pictures(size, level):
    pixels = np.full((*size, 3), level, np.uint8)
    (result,) = edit(pixels, steps=1)
    assert deliver(result, Photo(pixels)).size == size  # which also refuses values that are not finite
