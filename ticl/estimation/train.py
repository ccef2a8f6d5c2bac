"""Training any estimator, on one device or under `accelerate launch`."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ticl.devices import pick_device
from ticl.errors import TiclError, require
from ticl.estimation.head_file import Estimator, save_estimator
from ticl.estimation.labels import Labels
from ticl.estimation.settings import TrainSettings
from ticl.estimation.training.learners import Contrastive, FineTuned, Learner, OnFeatures, SegSort
from ticl.features.cache import OnProgress, cached_features
from ticl.features.datasets import Dataset
from ticl.files import OverwriteRule

OnEpoch = Callable[[int, float], None]  # its number from 1, and its mean loss


@dataclass(frozen=True)
class Trained:
    model: Estimator
    dataset: Dataset  # the photos that were used, and a line for each that was not
    empty_classes: list[str]
    losses: list[float]  # by epoch


def train(
    dataset: Dataset,
    output: Path | None = None,
    settings: TrainSettings = TrainSettings(),  # noqa: B008 (frozen)
    device: str | None = None,
    on_progress: OnProgress | None = None,
    on_epoch: OnEpoch | None = None,
    *,
    force: bool = False,
) -> Trained:
    """Embed what the cache lacks, train, and save to `output` if it is given."""
    OverwriteRule(force, [dataset.source, settings.backbone]).check(output and Path(output))
    require("research", "accelerate")
    from accelerate import Accelerator

    accelerator = Accelerator(device_placement=False)
    chosen = pick_device(device) if device or accelerator.num_processes == 1 else accelerator.device
    labels = Labels(settings.label, 1 if settings.label == "month" else settings.classes)
    dataset = labels.usable(dataset)
    set_up = settings.backbone, settings.preprocessing, chosen
    if accelerator.num_processes > 1:  # each fills its share of the cache
        cached_features(dataset.files[accelerator.process_index :: accelerator.num_processes], *set_up)
        accelerator.wait_for_everyone()
    # Fine-tuning has no use for the vectors, but this pass finds the damaged files before the first epoch.
    features = cached_features(dataset.files, *set_up, on_progress)
    dataset = dataset.keep(features.kept, features.problems)
    targets = labels.targets(dataset)
    counts = np.bincount(targets, minlength=len(labels.names))
    if np.count_nonzero(counts) < 2:
        raise TiclError(
            f"every photo in {dataset.source} is of {labels.names[targets[0]]}: there is nothing to learn"
        )

    with _seeded(settings.seed):
        learner = _learner(dataset, features.vectors, targets, len(counts), settings, chosen)
        losses = _optimise(learner.to(chosen), settings, accelerator, on_epoch)
    with torch.no_grad():
        model = learner.finish().cpu().eval().requires_grad_(False)
    if output and accelerator.is_main_process:
        save_estimator(model, output, asdict(settings) | {"photos": len(targets)}, force=force)
    empty = [name for name, count in zip(labels.names, counts, strict=True) if not count]
    return Trained(model=model, dataset=dataset, empty_classes=empty, losses=losses)


def _learner(
    dataset: Dataset,
    vectors: NDArray,
    targets: NDArray,
    classes: int,
    settings: TrainSettings,
    device: torch.device,
) -> Learner:
    hours = torch.from_numpy(dataset.hours).float().to(device)
    if settings.finetune:
        return FineTuned(dataset.files, hours, settings)
    features = torch.from_numpy(vectors).to(device)
    if settings.model != "ticl":
        return OnFeatures(features, hours, settings)
    kind = SegSort if settings.loss == "segsort" else Contrastive
    return kind(features, torch.from_numpy(targets).to(device), classes, settings)


def _optimise(
    learner: Learner, settings: TrainSettings, accelerator: Any, on_epoch: OnEpoch | None
) -> list[float]:
    optimiser = torch.optim.Adam(learner.parameters(), weight_decay=learner.weight_decay, fused=True)
    model, optimiser = accelerator.prepare(learner.train(), optimiser)
    losses = []
    for epoch in range(settings.epochs):
        optimiser.param_groups[0]["lr"] = settings.rate * learner.rate_factor(epoch / settings.epochs)
        order = learner.epoch()  # the same in every process, as they share a seed
        steps = []
        for batch in order.tensor_split(math.ceil(len(order) / settings.batch_for(len(order)))):
            share = batch[accelerator.process_index % len(batch) :: accelerator.num_processes]
            loss = model(share)
            optimiser.zero_grad()
            accelerator.backward(loss)
            optimiser.step()
            steps.append(loss.detach())
        losses.append(float(accelerator.reduce(torch.stack(steps).mean(), "mean")))
        if not math.isfinite(losses[-1]):
            raise TiclError(f"the loss is not finite in epoch {epoch + 1}; lower --learning-rate")
        if on_epoch and accelerator.is_main_process:
            on_epoch(epoch + 1, losses[-1])
    return losses


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield
