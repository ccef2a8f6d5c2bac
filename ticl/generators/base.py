"""What the optimisation loop and the output path need from a generator."""

from collections.abc import Callable
from typing import Protocol

from torch import Tensor

Painter = Callable[[Tensor, int], Tensor]
"""Edits whole rows of the full-size photo: (rows [1, 3, h, W] in 0..1, index of the first) to new rows.

The result must not depend on how the photo is cut into strips.
"""


class Bound(Protocol):
    """A generator bound to one batch, with whatever stays constant already encoded.

    Bound generators and objectives are frozen dataclasses. Per-batch data sits in tensor fields, batch
    first, and networks in `nn.Module` fields, so that a recorded CUDA graph can be refilled with the
    next batch. `render` must not wait for the device or make tensors from host values.
    """

    @property
    def start(self) -> Tensor:
        """Starting parameters, [B, ...]."""

    def render(self, parameters: Tensor) -> Tensor:
        """[B, 3, h, w], nominally in 0..1. Differentiable."""
