"""`ticl train`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ticl.backbones.named import BACKBONES, check_backbone
from ticl.cli.app import err, new_app, out
from ticl.cli.declared import with_options
from ticl.cli.options import (
    DatasetPath,
    Device,
    Force,
    Images,
    ModelOutput,
    check_new_model,
    counting,
    report_problems,
)
from ticl.errors import require
from ticl.estimation.settings import TrainSettings
from ticl.options import options_of

app = new_app()


@app.command()
@with_options(options_of(TrainSettings))
def train(
    dataset: DatasetPath,
    output: ModelOutput,
    images: Images = None,
    force: Force = False,
    device: Device = None,
    **given: Any,
) -> None:
    """Train a time estimator. The defaults are the TICL paper's recipe."""
    settings = TrainSettings(**given)
    check_backbone(settings.backbone)
    if settings.backbone not in BACKBONES:  # the head must find it from any folder
        settings = replace(settings, backbone=str(Path(settings.backbone).resolve()))
    check_new_model(output, force, Path(settings.backbone))
    require("research", "accelerate")
    from ticl.features.datasets import read_dataset

    photos = read_dataset(dataset, images)
    from ticl.estimation.train import train

    def on_epoch(epoch: int, mean_loss: float) -> None:
        err.print(f"epoch {epoch}/{settings.epochs}: loss {mean_loss:.4f}")

    with counting("embedding") as on_progress:
        trained = train(photos, output, settings, device, on_progress, on_epoch, force=force)
    if os.environ.get("RANK", "0") != "0":  # set by `accelerate launch`
        return
    out.print(f"{output}: trained on {len(trained.dataset.samples)} photos")
    if trained.empty_classes:
        err.print(f"note: no photos to learn {', '.join(trained.empty_classes)} from")
    report_problems(trained.dataset.problems)
