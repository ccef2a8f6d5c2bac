"""Train the network that finds windows and light fixtures."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn

from ticl.backbones.dino import load_dino
from ticl.files import atomic_path
from ticl.generators.relight.parts import PARTS, PartNetwork
from ticl.generators.relight.training.parts_crops import random_crop
from ticl.generators.relight.training.parts_examples import Example, read_examples

CROPS_PER_STEP = {"facade": 4, "openings": 4, "fixtures": 3, "empty": 1}
_PART_WEIGHTS = {"window": 3.0, "shop": 0.7, "door": 0.7}


def rebuild(
    data: Path,
    output: Path,
    cache_dir: Path,
    device: torch.device,
    steps: int,
    on_progress: Callable[[int, int], None],
) -> None:
    examples = list(read_examples(data, load_dino(device), cache_dir))
    weights = train(examples, device, steps, on_progress).state_dict()
    with atomic_path(output) as temporary:
        save_file({name: tensor.half().contiguous().cpu() for name, tensor in weights.items()}, temporary)


def train(
    examples: Sequence[Example], device: torch.device, steps: int, on_progress: Callable[[int, int], None]
) -> PartNetwork:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    network = PartNetwork().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    nn.init.constant_(network.coarse.bias, -4)  # every part is rare
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps, pct_start=0.1)
    pools = {source: [one for one in examples if one.source == source] for source in CROPS_PER_STEP}
    for step in range(steps):
        crops = [
            random_crop(pool[index], random)
            for source, pool in pools.items()
            if pool
            for index in random.integers(len(pool), size=CROPS_PER_STEP[source])
        ]
        pixels, patches, labels = (
            torch.stack(column).permute(0, 3, 1, 2).to(device) for column in zip(*crops, strict=True)
        )
        optimiser.zero_grad()
        _loss(network(pixels, patches), *labels.chunk(2, dim=1)).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        on_progress(step + 1, steps)
    return network.eval()


def _loss(logits: Tensor, present: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy, and Dice's overlap so that parts a few pixels wide count too."""
    logits, present, known = (tensor.contiguous() for tensor in (logits, present, known))
    over = (0, 2, 3)
    entropy = F.binary_cross_entropy_with_logits(logits, present, known, reduction="none").mean(over)
    found = logits.sigmoid() * known
    smoothing = 30  # pixels
    overlap = (2 * (found * present).sum(over) + smoothing) / (
        (found + present * known).sum(over) + smoothing
    )
    weights = logits.new_tensor([_PART_WEIGHTS.get(part, 0.4) for part in PARTS])
    return weights @ (4 * entropy + 1 - overlap)
