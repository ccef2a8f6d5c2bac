"""Train the network that finds windows and light fixtures."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ticl.backbones.dino import load_dino
from ticl.checkpoints import save_tensors
from ticl.generators.relight.parts import PARTS, PartNetwork
from ticl.generators.relight.training.parts_crops import random_crops
from ticl.generators.relight.training.parts_examples import Example, read_examples
from ticl.generators.relight.training.parts_retakes import retakes
from ticl.ops.precision import quick_precision

BATCH = 16
STEPS_PER_RETAKE = 5
# Of the crops, by what they are aimed at.
SHARES = {"facade": 17, "window": 24, "decoy": 9, "shop": 4, "door": 1, "sign": 3, "empty": 7}
SHARES |= {"lantern": 10, "beacon": 1, "drawn": 13, "false lamp": 6}
SHARES |= {"vehicle": 4, "headlight": 2, "taillight": 3, "signal": 2}
LOSS_WEIGHTS = dict.fromkeys(PARTS, 0.4) | {"window": 3.0, "lantern": 1.2, "door": 0.2}
# Beside Dice, which alone would light any speck. Lamps cover so few pixels that each must cost more.
ENTROPY_WEIGHTS = dict.fromkeys(PARTS, 30.0) | {"window": 4, "shop": 5, "door": 5, "vehicle": 10, "sign": 8}
MISS_COST = 0.025  # without it a rare part sinks to a chance of zero, where Dice has no gradient


def rebuild(
    data: Path,
    output: Path,
    cache_dir: Path,
    device: torch.device,
    steps: int,
    on_progress: Callable[[int, int], None],
    force: bool = False,
) -> None:
    examples = list(read_examples(data, load_dino(device), cache_dir))
    examples += retakes(examples, steps // STEPS_PER_RETAKE, load_dino(device, half=True))
    torch.manual_seed(0)
    network = PartNetwork()
    for done, _ in enumerate(train(network, examples, device, steps), 1):
        on_progress(done, steps)
    save_tensors(network.half().state_dict(), output, force=force)


def train(
    network: PartNetwork, examples: Sequence[Example], device: torch.device, steps: int
) -> Iterator[None]:
    """Yields after each step."""
    crops = random_crops(examples, SHARES, np.random.default_rng(0))
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    nn.init.constant_(network.get_parameter("coarse.bias"), -4)  # every part is rare
    optimisers = _optimisers(network)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(one, lambda step: min((step + 1) / 50, 1, 1.4 * (1 - step / steps)))
        for one in optimisers
    ]
    weights = torch.tensor([LOSS_WEIGHTS[part] for part in PARTS], device=device)
    for _ in range(steps):
        columns = zip(*itertools.islice(crops, BATCH), strict=True)
        pixels, patches, labels = (torch.stack(column).permute(0, 3, 1, 2).to(device) for column in columns)
        with quick_precision(device):
            logits = network(pixels, patches)
        network.zero_grad(set_to_none=False)
        (weights @ _losses(logits, *labels.contiguous().chunk(2, dim=1))).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            schedule.step()
        yield


def _optimisers(network: PartNetwork) -> list[torch.optim.Optimizer]:
    """Muon for the hidden filters. It takes only matrices, so it gets flat views of them."""
    filters, others = [], []
    for name, values in network.named_parameters():
        if values.ndim < 4 or name.startswith(("coarse", "fine", "down.0.0")):
            others.append(values)
            continue
        values.grad = torch.zeros_like(values)
        flat, flat.grad = (
            one.detach().permute(0, 2, 3, 1).view(len(values), -1) for one in (values, values.grad)
        )
        filters.append(flat)
    return [
        torch.optim.Muon(filters, lr=0.01, weight_decay=0.05),
        torch.optim.AdamW(others, lr=5e-3, weight_decay=0.01, fused=True),
    ]


def _losses(logits: Tensor, present: Tensor, weight: Tensor) -> Tensor:
    """For each part: cross-entropy, and Dice's overlap so that parts a few pixels wide count too."""
    logits, present, weight = (tensor.contiguous().float() for tensor in (logits, present, weight))

    def total(values: Tensor) -> Tensor:
        return values.sum(dim=(2, 3)).sum(dim=0)

    found, present_weight = logits.sigmoid() * weight, present * weight
    entropy = logits * (found.detach() - present_weight)  # has its gradient, without its slow logarithms
    wanted = total(present_weight)
    smoothing = 30  # pixels
    overlap = (2 * total(found * present) + smoothing) / (total(found) + wanted + smoothing)
    missed = total(entropy * present) / (wanted + smoothing)
    costs = logits.new_tensor([ENTROPY_WEIGHTS[part] for part in PARTS])
    return costs * total(entropy) / logits[:, 0].numel() + 1 - overlap + MISS_COST * missed
