"""`ticl judge`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ticl.cli.app import new_app, out, progress_bar

app = new_app()


@app.command()
def judge(
    cameras: Annotated[Path, typer.Argument(help="A data set of fixed cameras, named in its group column.")],
    pairs: Annotated[int, typer.Option(min=1, help="Day and night pairs per camera.")] = 3,
    half: Annotated[int | None, typer.Option(min=1, max=2, help="Use every other camera only.")] = None,
    steps: Annotated[int | None, typer.Option(min=0, help="Optimisation steps.")] = None,
    head: Annotated[Path | None, typer.Option(help="A TICL head other than the default.")] = None,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or mps.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Compare day-to-night edits with the real night."""
    from ticl.features.datasets import read_dataset

    dataset = read_dataset(cameras)

    from ticl.editing.settings import EditSettings
    from ticl.evals.cameras import find_pairs, judge_editor

    chosen = find_pairs(dataset.samples, pairs, half)
    with progress_bar() as progress:
        task = progress.add_task("editing", total=len(chosen) * (1 if steps == 0 else 2))
        settings = EditSettings(steps=steps, head=head, device=device)
        verdicts = judge_editor(chosen, settings, lambda: progress.advance(task))
    if as_json:
        out.print(
            json.dumps([{"edit": name, "pairs": len(chosen), **asdict(v)} for name, v in verdicts.items()])
        )
        return
    out.print(f"{f'{len(chosen)} pairs':<20}night shift ↑  distance ratio ↓")
    for name, verdict in verdicts.items():
        out.print(f"{name:<20}{verdict.night_shift:<15.2f}{verdict.distance_ratio:.2f}")
