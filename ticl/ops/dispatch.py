"""Choosing between an op's definition and its kernel. A kernel runs only after it has matched."""

import importlib
import warnings
from collections.abc import Callable, Hashable, Sequence
from subprocess import CalledProcessError
from typing import Any

import torch
from torch import Tensor

from ticl.errors import is_out_of_memory
from ticl.ops.switches import disabled

KERNEL_DEVICES = {"cuda"}

# Relative to the largest value. Half precision rounds inputs, outputs and incoming gradients.
TOLERANCE = {torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 2e-2}

Draw = Callable[..., Tensor]
"""A shape to seeded normal values."""


class Op:
    """`definition`, and the function called `name` in `ticl.ops.kernels.<module>` that must equal it.

    `example(draw, *variant)` makes small arguments, of which the first sets the precision and those that
    require gradients have them checked. A variant holds whatever makes Triton compile another binary.
    """

    def __init__(
        self, name: str, module: str, definition: Callable[..., Any], example: Callable[..., Sequence[Any]]
    ) -> None:
        self.name, self.module, self.definition, self.example = name, module, definition, example
        self.failure: str | None = None
        self._matched: dict[Hashable, Callable[..., Any]] = {}

    def __call__(self, variant: tuple[Hashable, ...], x: Tensor, *arguments: Any) -> Any:
        if x.numel() and self.active(x.device, x.dtype, variant):
            return self._matched[x.device, x.dtype, variant](x, *arguments)
        return self.definition(x, *arguments)

    def active(self, device: torch.device, dtype: torch.dtype, variant: tuple[Hashable, ...]) -> bool:
        """Whether the kernel serves this case. The first call for a case compiles and checks it."""
        if device.type not in KERNEL_DEVICES or dtype not in TOLERANCE:
            return False
        if self.failure or "kernels" in disabled or self.name in disabled:
            return False
        if (device, dtype, variant) not in self._matched:
            self._check(device, dtype, variant)
        return self.failure is None

    def load_kernel(self) -> Callable[..., Any]:
        return getattr(importlib.import_module(f"ticl.ops.kernels.{self.module}"), self.name)

    def _check(self, device: torch.device, dtype: torch.dtype, variant: tuple[Hashable, ...]) -> None:
        try:
            kernel = self.load_kernel()
            error = self.error(kernel, device, dtype, lambda draw: self.example(draw, *variant))
        except Exception as problem:  # no Triton, no C compiler for its launcher, a GPU too old for it
            if is_out_of_memory(problem):
                raise
            self.failure = " ".join(f"{type(problem).__name__}: {problem}".split())[:200]
            if isinstance(problem, ImportError | CalledProcessError) or "C compiler" in self.failure:
                return  # an ordinary machine without Triton or its tools; `ticl doctor` says so
        else:
            if error <= TOLERANCE[dtype]:
                self._matched[device, dtype, variant] = kernel
                return
            self.failure = f"differs from its definition by {error:.1e} in {dtype}, case {variant}"
        warnings.warn(f"using PyTorch in place of the {self.name} kernel: {self.failure}", stacklevel=2)

    def error(
        self,
        kernel: Callable[..., Any],
        device: torch.device,
        dtype: torch.dtype,
        example: Callable[[Draw], Sequence[Any]],
    ) -> float:
        """The worst relative gap in values and gradients to the definition in float32 on the CPU."""
        # The first use may come under inference mode, autocast or activation checkpointing.
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast(device.type, enabled=False),
            torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved),
        ):
            arguments = example(seeded_draw(0))
            expected = values_and_gradients(self.definition, arguments)
            actual = values_and_gradients(kernel, placed(arguments, device, dtype))
        gaps = [
            (got.cpu() - wanted).abs().max() / wanted.abs().max().clamp(min=1e-12)
            for got, wanted in zip(actual, expected, strict=True)
        ]
        return float(torch.stack(gaps).max())  # NaN stays NaN, and fails


def seeded_draw(seed: int) -> Draw:
    """Values have few bits, so that rounding cannot put them on the other side of an activation's kink."""
    generator = torch.Generator().manual_seed(seed)
    return lambda *shape: (torch.randn(shape, generator=generator) * 16).round() / 16


def placed(arguments: Sequence[Any], device: torch.device, dtype: torch.dtype) -> list[Any]:
    """Copies on `device`, the first in `dtype`."""
    return [
        value.detach().to(device, value.dtype if index else dtype).requires_grad_(value.requires_grad)
        if isinstance(value, Tensor)
        else value
        for index, value in enumerate(arguments)
    ]


def values_and_gradients(function: Callable[..., Any], arguments: Sequence[Any]) -> list[Tensor]:
    result = function(*arguments)
    outputs = [result] if isinstance(result, Tensor) else [part for part in result if part is not None]
    draw = seeded_draw(1)
    inputs = [value for value in arguments if isinstance(value, Tensor) and value.requires_grad]
    gradients = torch.autograd.grad(outputs, inputs, [draw(*output.shape).to(output) for output in outputs])
    return [tensor.detach() for tensor in (*outputs, *gradients)]
