"""From an edit to pixels."""

import numpy as np
import pytest
import torch

from ticl.editing.editor import Edit
from ticl.editing.output import deliver
from ticl.images.photo import Photo


def edit_with(paint):
    return Edit(source=torch.ones(1, 3, 4, 4), result=torch.zeros(1, 3, 4, 4), paint=paint)


def noise(dtype):
    """Several strips tall."""
    return Photo(np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (700, 501, 3), dtype, True))


each_depth = pytest.mark.parametrize("dtype", [np.uint8, np.uint16])


@each_depth
def test_unchanged_pixels_come_back_exactly(dtype):
    photo = noise(dtype)
    assert np.array_equal(deliver(edit_with(lambda rows, top: rows), photo).pixels, photo.pixels)
    assert np.array_equal(deliver(edit_with(lambda rows, top: 1 - rows), photo, 0).pixels, photo.pixels)


@each_depth
def test_strength_and_mask_blend(dtype):
    photo, mask = noise(dtype), np.zeros((700, 501), np.uint8)
    mask[300:], mask[600:] = 255, 51
    pixels = deliver(edit_with(lambda rows, top: rows * 0), photo, 0.5, mask).pixels
    assert pixels.dtype == dtype
    assert np.array_equal(pixels[300:600], photo.pixels[300:600])
    assert np.abs(pixels[:300] - photo.pixels[:300] * 0.5).max() < 1
    assert np.abs(pixels[600:] - photo.pixels[600:] * 0.6).max() < 1


def test_a_dark_gradient_keeps_its_shades_between_levels_and_repeats():
    def sky(rows, top):
        levels = 10 + torch.arange(top, top + rows.shape[2]) / 350
        return (levels / 255)[:, None].expand_as(rows)

    pixels = deliver(edit_with(sky), noise(np.uint8)).pixels
    # Plain rounding would be off by up to 0.5.
    assert np.abs(pixels.mean(axis=(1, 2)) - (10 + np.arange(700) / 350)).max() < 0.08
    assert np.array_equal(pixels, deliver(edit_with(sky), noise(np.uint8)).pixels)


def test_without_a_painter_the_render_is_the_output():
    assert np.array_equal(deliver(edit_with(None), None, 0.2).pixels, np.full((4, 4, 3), 204))
    mask = np.zeros((700, 501), np.uint8)
    mask[:350] = 255
    assert deliver(edit_with(None), noise(np.uint8), 1, mask).pixels[:, 0, 0].tolist() == [255, 255, 0, 0]
