"""Half precision, for small networks and for frozen ones that are differentiated."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ticl.ops.switches import disabled

_GRADIENT_LENGTH = 32.0  # leaves float16 room both ways, for 768 features or three million pixels


def half_dtype(device: torch.device) -> torch.dtype:
    """On CUDA float16: it is as fast as bfloat16, whose three fewer bits visibly turn CLIP's gradient."""
    if "half" in disabled:
        return torch.float32
    if device.type == "cuda":
        return torch.float16
    # Emulated, bfloat16 is slower than float32.
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if native else torch.float32


def quick_precision(device: torch.device) -> torch.autocast:
    """For small networks on a CPU: bfloat16 where that is native."""
    return torch.autocast("cpu", enabled=half_dtype(device) == torch.bfloat16)


def with_scaled_gradient(network: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`network(x)`, from float32 to float32, for a network that works in float16 and on each image alone.

    Small gradients vanish in float16. So each image's is scaled to one length on the way in and back on
    the way out, which is exact and does not wait for the device.
    """
    x, carrier = _Unscale.apply(x)
    return _Scale.apply(network(x), carrier)


def _per_image(values: Tensor, images: Tensor) -> Tensor:
    return values.view(-1, *[1] * (images.ndim - 1))


class _Unscale(torch.autograd.Function):
    """The scale arrives as the gradient of a dummy output, so the two functions share no state."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        return x.clone(), x.new_zeros(len(x))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, unit: Tensor) -> Tensor:
        return gradient * _per_image(unit, gradient)


class _Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, y: Tensor, carrier: Tensor) -> Tensor:
        return y.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        unit = gradient.flatten(1).norm(dim=1).clamp(min=1e-20) / _GRADIENT_LENGTH
        return gradient / _per_image(unit, gradient), unit
