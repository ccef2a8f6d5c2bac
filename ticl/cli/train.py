"""`ticl train`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ticl.backbones.named import BACKBONES, check_backbone
from ticl.catalogue.hub import VIT_L
from ticl.cli.app import err, new_app, out
from ticl.cli.options import Device, Force, ModelOutput, check_new_model, counting
from ticl.cli.timed_photos import DatasetPath, Images, Seed, report_problems
from ticl.errors import require
from ticl.estimation.settings import Label, Loss, Model, Preprocessing, TimeEncoding, TrainSettings

app = new_app()


@app.command()
def train(
    dataset: DatasetPath,
    output: ModelOutput,
    images: Images = None,
    model: Annotated[Model, typer.Option(case_sensitive=False, help="A TICL head, or a regressor.")] = "ticl",
    label: Annotated[Label, typer.Option(case_sensitive=False, help="What the classes are.")] = "hour",
    classes: Annotated[int, typer.Option(help="Parts of the day.")] = 24,
    backbone: Annotated[str, typer.Option(help=f"{', '.join(BACKBONES)} or a CLIP weights file.")] = VIT_L,
    preprocessing: Annotated[
        Preprocessing,
        typer.Option(help="For CLIP: its own, or the TICL authors' bilinear resize and ImageNet statistics."),
    ] = "clip",
    adaptor: Annotated[bool, typer.Option(help="Learn the image-time adaptor.")] = True,
    time_encoding: Annotated[
        TimeEncoding,
        typer.Option(help="The time encoder's input. none: no encoder, a free vector per class."),
    ] = "one-hot",
    loss: Loss = "contrastive",
    finetune: Annotated[bool, typer.Option("--finetune", help="Train a regressor's ResNet too.")] = False,
    epochs: int = 20,
    batch_size: Annotated[
        int | None,
        typer.Option(help="Over all processes.  [default: 512, less on small sets; regressors 64]"),
    ] = None,
    learning_rate: Annotated[float | None, typer.Option(help="[default: 5e-4; regressors 1e-4]")] = None,
    seed: Seed = 0,
    force: Force = False,
    device: Device = None,
) -> None:
    """Train a time estimator. The defaults are the TICL paper's recipe."""
    check_backbone(backbone)
    if backbone not in BACKBONES:
        backbone = str(Path(backbone).resolve())  # the head must find it from any folder
    settings = TrainSettings(
        model=model,
        label=label,
        classes=classes,
        backbone=backbone,
        preprocessing=preprocessing,
        adaptor=adaptor,
        time_encoding=time_encoding,
        loss=loss,
        finetune=finetune,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
    )
    check_new_model(output, force, Path(backbone))
    require("research", "accelerate")
    from ticl.features.datasets import read_dataset

    photos = read_dataset(dataset, images)
    from ticl.estimation.train import train

    def on_epoch(epoch: int, mean_loss: float) -> None:
        err.print(f"epoch {epoch}/{epochs}: loss {mean_loss:.4f}")

    with counting("embedding") as on_progress:
        trained = train(photos, output, settings, device, on_progress, on_epoch, force=force)
    if os.environ.get("RANK", "0") != "0":  # set by `accelerate launch`
        return
    out.print(f"{output}: trained on {len(trained.dataset.samples)} photos")
    if trained.empty_classes:
        err.print(f"note: no photos to learn {', '.join(trained.empty_classes)} from")
    report_problems(trained.dataset.problems)
