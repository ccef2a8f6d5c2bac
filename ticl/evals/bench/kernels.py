"""Each kernel against its definition, forward and backward, at the sizes that the editors use."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ticl.devices import pick_device
from ticl.editing.optimise.replay import RECORDERS
from ticl.evals.bench.stopwatch import Stopwatch
from ticl.ops.dispatch import placed
from ticl.ops.fir import BLUR, UPSAMPLE
from ticl.ops.group_norm import GROUP_NORM_SILU
from ticl.ops.precision import half_dtype
from ticl.ops.resize import RESIZE
from ticl.ops.styled_activation import STYLED_ACTIVATION

# The op, its variant, its input's side in pixels, and whether that input is activations, not a picture.
_CASES = (
    (RESIZE, ("bicubic",), 1024, False),
    (RESIZE, ("bicubic",), 256, False),
    (UPSAMPLE, (), 512, False),
    (STYLED_ACTIVATION, (32, False, True), 1024, True),
    (STYLED_ACTIVATION, (128, True, False), 256, True),
    (STYLED_ACTIVATION, (512, True, True), 64, True),
    (BLUR, (32,), 1025, True),
    (BLUR, (512,), 65, True),
    (GROUP_NORM_SILU, (128, 32), 512, True),
    (GROUP_NORM_SILU, (1280, 32), 16, True),
)


def bench_kernels(device: str | None = None, batch_size: int | None = None) -> list[dict[str, Any]]:
    """`kernel_ms` is None where the kernel is not active. On CUDA both are timed as graph replays."""
    chosen = torch.empty(0, device=pick_device(device)).device
    batch, rows = batch_size or (4 if chosen.type == "cuda" else 1), []
    for op, variant, side, activations in _CASES:
        dtype = half_dtype(chosen) if activations else torch.float32
        sizes = {"shape": (batch, side, side)} | ({"size": (224, 224)} if op is RESIZE else {})
        example = op.example(lambda *shape: torch.randn(shape, device=chosen), *variant, **sizes)
        arguments = placed(example, chosen, dtype)
        if activations:
            arguments[0] = arguments[0].detach().to(memory_format=torch.channels_last).requires_grad_()
        active = op.active(chosen, dtype, variant)
        rows.append(
            {
                "op": op.name,
                "shape": list(arguments[0].shape),
                "dtype": str(dtype).removeprefix("torch."),
                "definition_ms": _milliseconds(op.definition, arguments),
                "kernel_ms": _milliseconds(op.load_kernel(), arguments) if active else None,
            }
        )
    return rows


def _milliseconds(function: Callable[..., Any], arguments: Sequence[Any]) -> float:
    device = arguments[0].device
    inputs = [value for value in arguments if isinstance(value, Tensor) and value.requires_grad]

    def both_ways() -> None:
        result = function(*arguments)
        outputs = [result] if isinstance(result, Tensor) else [part for part in result if part is not None]
        torch.autograd.grad(outputs, inputs, [output.detach() for output in outputs])

    run = RECORDERS[device.type](both_ways, device) if device.type in RECORDERS else both_ways
    watch = Stopwatch(device)
    for _ in range(2 if device.type == "cpu" else 30):
        run()
        watch.lap()
    return watch.median()
