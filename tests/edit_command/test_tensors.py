"""`ticl.edit` on tensors."""

import contextlib

import numpy as np
import pytest
import torch

import ticl

NIGHT_GAIN = 0.2


def pictures(*shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("shape", [(3, 20, 30), (1, 3, 20, 30), (5, 3, 3, 3)])
def test_a_tensor_comes_back_with_its_shape_type_and_device(editor, shape, dtype, device):
    day = pictures(*shape).to(device, dtype)
    before = day.clone()
    torch.testing.assert_close(ticl.edit(day, "night"), NIGHT_GAIN * day, atol=2e-5, rtol=0.01)
    assert torch.equal(day, before)


def test_bytes_give_what_the_same_array_gives(editor):
    day = (255 * pictures(3, 20, 30)).byte()
    night = ticl.edit(day, "night")
    assert night.dtype == torch.uint8
    np.testing.assert_array_equal(night.permute(1, 2, 0), ticl.edit(day.permute(1, 2, 0).numpy(), "night"))


def test_what_is_protected_keeps_its_exact_values(editor):
    day, left = pictures(2, 20, 30, 3).permute(0, 3, 1, 2).requires_grad_(), np.zeros((20, 30), np.uint8)
    left[:, :15] = 255
    night = ticl.edit(day, "night", protect=left)
    assert torch.equal(night[..., :15], day[..., :15]) and not night.requires_grad
    assert night[..., 15:].max() < 1.01 * NIGHT_GAIN


def test_size_shrinks_a_batch(editor):
    assert ticl.edit(pictures(2, 3, 40, 60), "night", size=30).shape == (2, 3, 20, 30)


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        (pictures(20, 30, 3), r"not \[20, 30, 3\]"),
        (pictures(20, 30), "must be"),
        (pictures(0, 3, 20, 30), "must be"),
        (2 * pictures(3, 20, 30) - 1, "before you normalise"),
        (torch.full((3, 20, 30), torch.nan), "must lie in 0..1"),
        (torch.ones(3, 20, 30, dtype=torch.long), "torch.int64"),
    ],
)
def test_other_tensors_are_refused_before_a_model_loads(editor, tensor, words):
    with pytest.raises(ticl.TiclError, match=words):
        ticl.edit(tensor, "night")
    assert not editor.loads


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
def test_a_guided_edit_is_the_same_inside_a_training_or_validation_step(tiny_models, mode):
    def edited(context):
        with context:
            return ticl.edit(pictures(3, 64, 96), "night", steps=1, device="cpu")

    inside = edited(mode())
    torch.testing.assert_close(inside, edited(contextlib.nullcontext()), atol=1e-4, rtol=0)
