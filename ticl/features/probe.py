"""What small classifiers on frozen features share."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ticl.errors import TiclError


class Standardise(nn.Module):
    """Zero mean and unit spread per feature. CLIP vectors of one kind of picture are otherwise much alike."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, features: Tensor) -> None:
        spread, self.mean = torch.std_mean(features, dim=0, correction=0)
        # Without a floor, a feature that is constant in training would swamp the rest when it first moves.
        self.spread = spread.clamp(min=0.1 * float(spread.mean()) + 1e-8)

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.spread


def fit(
    loss_of: Callable[[Tensor], Tensor],
    optimiser: torch.optim.Optimizer,
    count: int,
    epochs: int,
    batch_size: int,
    on_progress: Callable[[int, int], None] | None = None,
) -> None:
    """`loss_of` gets each batch's sample numbers. The learning rate falls to zero along a cosine."""
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    for epoch in range(1, epochs + 1):
        for batch in torch.randperm(count).split(batch_size):
            optimiser.zero_grad()
            loss = loss_of(batch)
            loss.backward()
            optimiser.step()
        if not loss.isfinite():
            raise TiclError(f"training diverged in epoch {epoch}; lower the learning rate")
        schedule.step()
        if on_progress:
            on_progress(epoch, epochs)
