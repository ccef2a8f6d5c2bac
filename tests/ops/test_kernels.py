"""Kernels against their definitions: on a GPU, or in Triton's interpreter by way of test_without_gpu.py."""

import os

import pytest
import torch

from ticl.ops import dispatch
from ticl.ops.dispatch import TOLERANCE, placed, seeded_draw
from ticl.ops.fir import BLUR, UPSAMPLE
from ticl.ops.group_norm import GROUP_NORM_SILU
from ticl.ops.resize import RESIZE
from ticl.ops.styled_activation import STYLED_ACTIVATION

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = torch.device("cpu" if INTERPRETED else "cuda")
pytestmark = [] if INTERPRETED else [pytest.mark.gpu]

CASES = [
    (STYLED_ACTIVATION, (32, True, False)),
    (STYLED_ACTIVATION, (512, True, True)),
    (STYLED_ACTIVATION, (5, False, True, (3, 7, 9))),
    (STYLED_ACTIVATION, (24, False, False, (1, 1, 1))),
    (BLUR, (64,)),
    (BLUR, (3, (3, 3, 17))),
    (BLUR, (1, (1, 19, 3))),
    (UPSAMPLE, ()),
    (UPSAMPLE, (2, (1, 1, 5))),
    (RESIZE, ("bicubic",)),
    (RESIZE, ("bilinear", (1, 9, 131), (31, 7))),
    (RESIZE, ("bicubic", (1, 1, 15), (5, 5))),
    (GROUP_NORM_SILU, (80, 8)),
    (GROUP_NORM_SILU, (9, 3, (3, 5, 7))),
    (GROUP_NORM_SILU, (4, 1, (1, 1, 1))),
]
ONE_EACH = [CASES[index] for index in (2, 5, 8, 11, 13)]


def name(value):
    return getattr(value, "name", str(value))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=name)
@pytest.mark.parametrize(("op", "case"), CASES, ids=name)
def test_values_and_gradients_match(op, case, dtype):
    assert op.error(op.load_kernel(), DEVICE, dtype, lambda draw: op.example(draw, *case)) <= TOLERANCE[dtype]


def test_noise_and_clamp_are_optional():
    def example(draw):
        x, demodulation, _, bias, _, style, rgb = STYLED_ACTIVATION.example(draw, 8, True, True, (2, 5, 3))
        return x, demodulation, None, bias, None, style, rgb

    assert STYLED_ACTIVATION.error(STYLED_ACTIVATION.load_kernel(), DEVICE, torch.float32, example) < 1e-5


def test_a_large_mean_does_not_cancel_the_variance():
    x, *rest = placed(GROUP_NORM_SILU.example(seeded_draw(0), 8, 2, (1, 9, 9)), DEVICE, torch.float32)
    kernel = GROUP_NORM_SILU.load_kernel()
    torch.testing.assert_close(kernel(x + 4096, *rest), kernel(x, *rest), atol=2e-3, rtol=0)


@pytest.mark.parametrize(("op", "case"), ONE_EACH, ids=name)
def test_ops_trace_for_torch_compile(op, case, monkeypatch):
    """Tracing uses the registered shapes and gradients, and must get through the dispatcher unbroken."""
    monkeypatch.setattr(dispatch, "KERNEL_DEVICES", {DEVICE.type})
    arguments = placed(op.example(seeded_draw(0), *case), DEVICE, torch.float32)
    assert op.active(arguments[0].device, torch.float32, case)
    compiled = torch.compile(
        lambda *values: op(case, *values), backend="aot_eager", fullgraph=True, dynamic=False
    )
    torch.testing.assert_close(
        dispatch.values_and_gradients(compiled, arguments),
        dispatch.values_and_gradients(op.load_kernel(), arguments),
    )


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("op", "case"),
    [(STYLED_ACTIVATION, (32, True, True)), (BLUR, (32,)), (GROUP_NORM_SILU, (32, 8))],
    ids=name,
)
def test_offsets_beyond_two_billion_elements(op, case):
    if torch.cuda.mem_get_info()[0] < 30e9:
        pytest.skip("needs 30 GB of GPU memory")
    one = placed(op.example(seeded_draw(0), *case, (1, 1025, 1025)), DEVICE, torch.float16)
    many = [
        torch.cat([value.detach()] * 66).requires_grad_() if getattr(value, "requires_grad", False) else value
        for value in one
    ]

    def last_image(arguments):
        result = op.load_kernel()(*arguments)
        result = result if torch.is_tensor(result) else result[0]
        return result[-1].clone(), torch.autograd.grad(result, arguments[0], result.detach())[0][-1].clone()

    torch.testing.assert_close(last_image(many), last_image(one), atol=0.05, rtol=0.02)
