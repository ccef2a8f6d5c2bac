"""`ticl evaluate`."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ticl.cli.app import err, new_app, note, out
from ticl.cli.options import AsJson, DatasetPath, Device, Force, Images, counting, report_problems
from ticl.errors import require
from ticl.files import OverwriteRule

app = new_app()

_COLUMNS = {
    "error": ("Error (min)", ".0f"),
    "median_error": ("By median", ".0f"),
    "argmax_error": ("By argmax", ".0f"),
    "within_hour": ("Within 1 h", ".1%"),
    "top1": ("Top-1", ".1%"),
    "top3": ("Top-3", ".1%"),
    "top5": ("Top-5", ".1%"),
    "month_top1": ("Month or season", ".1%"),
    "calibration_error": ("ECE", ".3f"),
    "spread": ("Spread (min)", ".0f"),
}


@app.command()
def evaluate(
    dataset: DatasetPath,
    heads: Annotated[
        list[Path] | None,
        typer.Argument(
            exists=True, dir_okay=False, help="Heads or regressors.  [default: the packaged head]"
        ),
    ] = None,
    more_heads: Annotated[
        list[Path] | None, typer.Option("--head", exists=True, dir_okay=False, help="The same, as an option.")
    ] = None,
    images: Images = None,
    zero_shot: Annotated[bool, typer.Option("--zero-shot", help="Add a row for untrained CLIP.")] = False,
    neighbours: Annotated[
        Path | None,
        typer.Option(
            exists=True, metavar="DATASET", help="Also answer with the time of the nearest of these photos."
        ),
    ] = None,
    plots: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="A folder for confusion, calibration and t-SNE plots."),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
    device: Device = None,
) -> None:
    """Score time estimators on photos with known times."""
    if plots:
        require("research", "matplotlib")
    from ticl.features.datasets import read_dataset
    from ticl.tables.write import figure, markdown_table

    photos = read_dataset(dataset, images)
    known = read_dataset(neighbours, images) if neighbours else None
    from ticl.devices import pick_device
    from ticl.estimation.head_file import load_estimator
    from ticl.evals.time_evaluation import BY_NEIGHBOUR, evaluate

    paths = [*(heads or ()), *(more_heads or ())]
    unique_stems = len({path.stem for path in paths}) == len(paths)
    models = {path.stem if unique_stems else str(path): load_estimator(path) for path in paths}
    models = models or {"default head": load_estimator()}
    if zero_shot:
        from ticl.estimation.zero_shot import zero_shot_head

        models = {"zero-shot CLIP": zero_shot_head(pick_device(device))} | models
    names = [name + ending for name in models for ending in ["", BY_NEIGHBOUR][: 2 if known else 1]]
    stems = (re.sub(r"\W+", "-", f"{number} {name}") for number, name in enumerate(names, start=1))
    plot_files = [plots / f"{stem}.plots.png" for stem in stems] if plots else []
    OverwriteRule(force, [*photos.files, *paths]).check(*plot_files)
    with counting("embedding") as on_progress:
        evaluation = evaluate(photos, models, known, device, on_progress)

    count = len(evaluation.results[0].dataset.samples)
    rows = [(name, asdict(scores)) for name, scores in evaluation.rows]
    if as_json:
        for name, scores in rows:
            out.print(json.dumps({"estimator": name, "photos": count} | scores))
    else:
        shown = [key for key in _COLUMNS if any(row[key] is not None for _, row in rows)]
        cells = [[name, *(figure(row[key], _COLUMNS[key][1]) for key in shown)] for name, row in rows]
        out.print(markdown_table([f"{count} photos", *(_COLUMNS[key][0] for key in shown)], cells), end="")
    if plots:
        from ticl.evals.time_plots import write_plots

        for result, path in zip(evaluation.results, plot_files, strict=True):
            write_plots(result, path, force=force)
            err.print(f"wrote {path}")
    note(*evaluation.notes)
    report_problems(evaluation.problems)
