"""The one optimisation loop behind every editor, and inversion."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ticl.editing.optimise.adam import EPSILON, Objective
from ticl.editing.optimise.replay import stepper
from ticl.errors import TiclError


@dataclass(frozen=True)
class Schedule:
    """Adam's learning rate over the run. The ramps are StyleCLIP's, as shares of the steps."""

    steps: int
    learning_rate: float
    ramp_up: float = 0.0
    ramp_down: float = 0.0
    epsilon: float = EPSILON  # a gradient well below this moves its parameter less than the learning rate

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
    adam, advance = stepper(objective, start, schedule.steps)
    for step in range(schedule.steps):
        adam.prepare(step + 1, schedule.rate(step), schedule.epsilon)
        advance()
        if after_step:
            after_step(step + 1, adam.parameters)
    return finite(adam.parameters.clone())  # a recording reuses the original


def finite(values: Tensor) -> Tensor:
    """NaN would be saved as black. One gradient that is not finite leaves Adam's parameters NaN for good."""
    if not values.sum(dtype=torch.float32).isfinite():
        raise TiclError(
            "the edit gave values that are not finite; try a lower --learning-rate or --device cpu, "
            "or fetch the weights again"
        )
    return values
