"""The definitions against outside values, and the check that stands between them and the kernels."""

import numpy as np
import pytest
import scipy.signal
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from ticl.ops import dispatch
from ticl.ops.dispatch import Op
from ticl.ops.fir import blur, upsample
from ticl.ops.resize import resize_by_matrices
from ticl.ops.styled_activation import styled_activation
from ticl.ops.switches import without

sides = st.integers(2, 70)


@given(sides, sides, sides, sides, st.sampled_from(["bilinear", "bicubic"]))
def test_the_resize_for_apple_gpus_is_pytorchs(rows, columns, height, width, mode):
    images = torch.rand(1, 2, rows, columns, generator=torch.Generator().manual_seed(0))
    expected = F.interpolate(images, (height, width), mode=mode, antialias=True)
    torch.testing.assert_close(resize_by_matrices(images, height, width, mode), expected, atol=3e-5, rtol=0)


def test_the_filter_against_scipy():
    x = np.random.default_rng(0).normal(size=(5, 7))
    taps = np.array([1, 3, 3, 1]) / 4
    doubled = scipy.signal.upfirdn(taps, scipy.signal.upfirdn(taps, x, 2, axis=0), 2, axis=1)
    np.testing.assert_allclose(upsample(torch.from_numpy(x)[None, None])[0, 0], doubled[1:-1, 1:-1])
    blurred = scipy.signal.convolve2d(np.pad(x, 1), np.outer(taps, taps), "valid")
    np.testing.assert_allclose(blur(torch.from_numpy(x)[None, None])[0, 0], blurred)


def test_bias_and_noise_can_be_trained(monkeypatch):
    monkeypatch.setattr(dispatch, "KERNEL_DEVICES", {"cpu"})
    noise, bias = torch.zeros(2, 2, requires_grad=True), torch.zeros(3, requires_grad=True)
    styled_activation(torch.ones(1, 3, 2, 2), torch.ones(1, 3), noise, bias, None)[0].sum().backward()
    torch.testing.assert_close(bias.grad, torch.full((3,), 4 * 2**0.5))
    torch.testing.assert_close(noise.grad, torch.full((2, 2), 3 * 2**0.5))


def square_op(monkeypatch, kernel):
    monkeypatch.setattr(dispatch, "KERNEL_DEVICES", {"cpu"})
    op = Op("square", "square", torch.square, lambda draw: [draw(9).requires_grad_()])
    op.load_kernel = lambda: kernel
    return op


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("lack", [RuntimeError("Failed to find C compiler"), ModuleNotFoundError("triton")])
def test_a_machine_without_the_tools_falls_back_quietly(monkeypatch, lack):
    def kernel(x):
        raise lack

    op = square_op(monkeypatch, kernel)
    assert op((), torch.tensor(3.0)) == 9 and str(lack) in op.failure


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (lambda x: x * x * 1.01, "differs"),
        (lambda x: x * x.detach(), "differs"),
        (lambda x: x * torch.nan, "nan"),
        (lambda x: x.view(2, 7), "invalid"),
    ],
)
def test_a_kernel_that_is_wrong_or_broken_is_never_used(monkeypatch, kernel, reason):
    op, x = square_op(monkeypatch, kernel), torch.tensor(3.0, requires_grad=True)
    with pytest.warns(UserWarning, match=reason):
        y = op((), x)
    assert (y, *torch.autograd.grad(y, x)) == (9, 6)
    assert reason in op.failure


def test_a_right_kernel_is_checked_once_and_can_be_switched_off(monkeypatch):
    sizes = []
    op = square_op(monkeypatch, lambda x: sizes.append(len(x)) or x * x)
    with torch.inference_mode():
        op((), torch.ones(1))
    op((), torch.ones(2))
    for switch in ("square", "kernels"):
        with without(switch):
            op((), torch.ones(3))
    assert sizes == [9, 1, 2]
