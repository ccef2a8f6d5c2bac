"""One step of the loop: forward, backward and Adam, on tensors that never move."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

Objective = Callable[[Tensor], Tensor]
"""Parameters [B, ...] to one loss per image. A frozen dataclass, as `generators.base.Bound` describes."""

_BETAS, EPSILON = (0.9, 0.999), 1e-8


class Adam:
    """`torch.optim.Adam`'s defaults. What differs between steps is in tensors, so a graph can replay it."""

    def __init__(self, start: Tensor) -> None:
        self.parameters = start.detach().clone()
        self.mean, self.square = torch.zeros_like(self.parameters), torch.zeros_like(self.parameters)
        self.stride, self.correction, self.epsilon = (start.new_ones(()) for _ in range(3))

    def restart(self, start: Tensor) -> None:
        self.parameters.copy_(start.detach())
        self.mean.zero_()
        self.square.zero_()

    def prepare(self, step: int, rate: float, epsilon: float = EPSILON) -> None:
        """Before step number `step`, counted from 1. A fill, unlike a copy, does not wait for the device."""
        self.stride.fill_(-rate / (1 - _BETAS[0] ** step))
        self.correction.fill_(math.sqrt(1 - _BETAS[1] ** step))
        self.epsilon.fill_(epsilon)

    def step(self, objective: Objective) -> None:
        slope = gradient(objective, self.parameters)
        self.mean.lerp_(slope, 1 - _BETAS[0])
        self.square.mul_(_BETAS[1]).addcmul_(slope, slope, value=1 - _BETAS[1])
        self.parameters.addcdiv_(self.mean * self.stride, self.square.sqrt() / self.correction + self.epsilon)


def gradient(objective: Objective, parameters: Tensor) -> Tensor:
    with torch.enable_grad():
        leaf = parameters.detach().requires_grad_()
        # A sum, not a mean, so that an edit does not depend on its batch.
        return torch.autograd.grad(objective(leaf).sum(), leaf)[0]
