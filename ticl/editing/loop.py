"""The one optimisation loop behind every editor, and inversion."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

Objective = Callable[[Tensor], Tensor]
"""Parameters [B, ...] to one loss per image. A frozen dataclass, as `generators.base.Bound` describes."""


@dataclass(frozen=True)
class Schedule:
    """Adam's learning rate over the run. The ramps are StyleCLIP's, as shares of the steps."""

    steps: int
    learning_rate: float
    ramp_up: float = 0.0
    ramp_down: float = 0.0

    def rate(self, step: int) -> float:
        done = step / self.steps
        up = min(1.0, done / self.ramp_up) if self.ramp_up else 1.0
        down = min(1.0, (1 - done) / self.ramp_down) if self.ramp_down else 1.0
        return self.learning_rate * up * (1 - math.cos(math.pi * down)) / 2


def optimise(
    objective: Objective,
    start: Tensor,
    schedule: Schedule,
    after_step: Callable[[int, Tensor], None] | None = None,
) -> Tensor:
    """Minimise with Adam. `after_step` gets the steps done and the live parameters: copy to keep."""
    parameters = start.detach().clone().requires_grad_()
    optimiser = torch.optim.Adam([parameters])
    for step in range(schedule.steps):
        optimiser.param_groups[0]["lr"] = schedule.rate(step)
        optimiser.zero_grad()
        with torch.enable_grad():
            # A sum, not a mean, so that an edit does not depend on its batch.
            objective(parameters).sum().backward()
        optimiser.step()
        if after_step:
            after_step(step + 1, parameters.detach())
    return parameters.detach()
