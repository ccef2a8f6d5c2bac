"""`ticl cliptime`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ticl.cli.app import err, new_app, out
from ticl.cli.options import AsJson, Device, Force, ModelOutput, Seed, check_new_model, counting
from ticl.errors import require
from ticl.files import OverwriteRule

app = new_app("Estimate the stage and age of fungal growth.", "cliptime")

Table = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A CSV of file, run, stage, hours.")]
Model = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="From `ticl cliptime train`.")]


@app.command()
def synthesize(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="A new or empty folder.")],
    runs: Annotated[int, typer.Option(min=2, help="Cultures to grow. A fifth go to test.csv.")] = 250,
    frames: Annotated[int, typer.Option(min=1, help="Pictures of each.")] = 8,
    seed: Seed = 0,
) -> None:
    """Simulate growth from spores to mycelium, and photograph it."""
    from ticl.cliptime.data import synthesize

    with counting("growing") as on_progress:
        train, test = synthesize(folder, runs, frames, seed, on_progress)
    out.print(f"{runs * frames} frames of {runs} runs, listed in {train} and {test}")


@app.command()
def train(
    table: Table,
    output: ModelOutput,
    use_text: Annotated[
        bool, typer.Option("--use-text", help="Add the descriptions, as published. They may name the stage.")
    ] = False,
    epochs: Annotated[int, typer.Option(min=1)] = 30,
    seed: Seed = 0,
    force: Force = False,
    device: Device = None,
) -> None:
    """Train the stage classifier and the Time-Transformer."""
    check_new_model(output, force, table)
    from ticl.cliptime.data import read_frames

    frames = read_frames(table)
    from ticl.cliptime.model import train

    with counting("embedding, then training") as on_progress:
        model = train(frames, use_text, epochs, seed, device, on_progress)
    model.save(output, force=force)
    out.print(f"{output}: {', '.join(model.stages)}, from {len(frames)} frames of {len(model.runs)} runs")


@app.command()
def predict(
    model: Model,
    pictures: Annotated[list[Path], typer.Argument(help="Pictures or folders.")],
    text: Annotated[str | None, typer.Option(help="Their description, for a --use-text model.")] = None,
    as_json: AsJson = False,
    device: Device = None,
) -> None:
    """The stage and elapsed hours of each picture."""
    from ticl.cliptime.model import load_cliptime, predict
    from ticl.images.find import find_images

    files = find_images(pictures)
    texts = None if text is None else [text] * len(files)
    with counting("embedding") as on_progress:
        predictions = predict(load_cliptime(model), files, texts, device, on_progress)
    for file, found in zip(files, predictions, strict=True):
        line = f"{file}: {found.stage} ({found.probability:.0%}), {found.hours:.1f} h"
        out.print(json.dumps({"file": str(file), **vars(found)}) if as_json else line)


@app.command()
def evaluate(
    model: Model,
    table: Table,
    plots: Annotated[Path | None, typer.Option(file_okay=False, help="A folder for the three plots.")] = None,
    force: Force = False,
    as_json: AsJson = False,
    device: Device = None,
) -> None:
    """Stage accuracy and time error on runs that the model has not seen."""
    if plots:
        require("research", "matplotlib")
    from ticl.cliptime.data import read_frames

    frames = read_frames(table)
    from ticl.cliptime.model import load_cliptime
    from ticl.evals.cliptime import evaluate, plot_paths, write_plots

    if plots:
        OverwriteRule(force, [frame.file for frame in frames]).check(*plot_paths(plots))
    loaded = load_cliptime(model)
    with counting("embedding") as on_progress:
        result = evaluate(loaded, frames, device, on_progress)
    if result.left_out:
        err.print(f"note: left out {result.left_out} frames of runs that the model was trained on")
    scores = result.scores()
    inputs = "images and descriptions" if loaded.uses_text else "images alone"
    lines = [
        f"{scores['frames']} frames of {result.runs} unseen runs, from {inputs}",
        f"stage accuracy {scores['stage_accuracy']:.2%}",
        "time error {error_hours:.2f} h, {error_share:.1%} of the {range_hours:.0f} h range".format(**scores),
        *(f"  {stage}: {error:.2f} h" for stage, error in scores["error_hours_by_stage"].items()),
    ]
    out.print(json.dumps(scores) if as_json else "\n".join(lines))
    if plots:
        write_plots(result, plots, force=force)
