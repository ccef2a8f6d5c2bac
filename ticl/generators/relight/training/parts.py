"""Train the networks that find windows and light fixtures."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ticl.backbones.dino import load_dino
from ticl.checkpoints import save_tensors
from ticl.generators.relight.parts import LAMPS, LARGE_PARTS, PARTS, LampNetwork, PartNetwork, PartUNet
from ticl.generators.relight.training.parts_crops import random_crops
from ticl.generators.relight.training.parts_examples import Example, read_examples

BATCH = 12


@dataclass(frozen=True)
class Lesson:
    weights: Mapping[str, float]  # of each output in the loss
    shares: Mapping[str, int]  # of the crops, by what they are aimed at
    miss_cost: float = 0  # rare parts need one, or they sink to a chance of zero, where Dice has no gradient


UNET_LESSON = Lesson(
    dict.fromkeys(LARGE_PARTS, 0.5) | {"window": 3.0},
    {"facade": 30, "window": 36, "decoy": 12, "empty": 7, "shop": 4, "door": 2, "vehicle": 5, "sign": 4},
)
LAMP_LESSON = Lesson(
    dict.fromkeys(LAMPS, 1.0),
    {"lantern": 7, "headlight": 2, "taillight": 4, "signal": 2, "vehicle": 2, "sign": 2, "empty": 2},
    miss_cost=0.15,
)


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
    torch.manual_seed(0)
    network = PartNetwork()
    lamp_steps = 3 * steps // 10
    training = itertools.chain(
        train(network.unet, UNET_LESSON, examples, device, steps),
        train(network.lamps, LAMP_LESSON, examples, device, lamp_steps),
    )
    for done, _ in enumerate(training, 1):
        on_progress(done, steps + lamp_steps)
    save_tensors(network.half().state_dict(), output, force=force)


def train(
    network: PartUNet | LampNetwork,
    lesson: Lesson,
    examples: Sequence[Example],
    device: torch.device,
    steps: int,
) -> Iterator[None]:
    """Yields after each step."""
    crops = random_crops(examples, lesson.shares, np.random.default_rng(0))
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    nn.init.constant_(network.get_parameter("coarse.bias"), -4)  # every part is rare
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps, pct_start=0.1)
    outputs = [PARTS.index(part) for part in lesson.weights]
    weights = torch.tensor(list(lesson.weights.values()), device=device)
    for _ in range(steps):
        columns = zip(*itertools.islice(crops, BATCH), strict=True)
        pixels, patches, labels = (torch.stack(column).permute(0, 3, 1, 2).to(device) for column in columns)
        present, known = (half[:, outputs] for half in labels.chunk(2, dim=1))
        optimiser.zero_grad()
        (weights @ _losses(network(pixels, patches), present, known, lesson.miss_cost)).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        yield


def _losses(logits: Tensor, present: Tensor, known: Tensor, miss_cost: float) -> Tensor:
    """For each part: cross-entropy, and Dice's overlap so that parts a few pixels wide count too."""
    logits, present, known = (tensor.contiguous() for tensor in (logits, present, known))
    over = (0, 2, 3)
    entropy = F.binary_cross_entropy_with_logits(logits, present, known, reduction="none").mean(over)
    found, wanted = logits.sigmoid() * known, present * known
    smoothing = 30  # pixels
    overlap = (2 * (found * present).sum(over) + smoothing) / ((found + wanted).sum(over) + smoothing)
    missed = (F.softplus(-logits) * wanted).sum(over) / (present.sum(over) + smoothing)
    return 4 * entropy + 1 - overlap + miss_cost * missed
