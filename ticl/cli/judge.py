"""`ticl judge`."""

import itertools
import json
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ticl.cli.app import new_app, out, progress_bar
from ticl.cli.options import Device

if TYPE_CHECKING:
    from ticl.evals.judge import Score

app = new_app()

_HEADINGS = (
    "night shift ↑",
    "distance ratio ↓",
    "lightness",
    "highlights",
    "chroma",
    "colour spread",
    "distance against the row above",
)


@app.command()
def judge(
    scenes: Annotated[
        Path,
        typer.Argument(
            help="A folder with day/ and night/, or a data set of fixed cameras, named in its group column."
        ),
    ],
    pairs: Annotated[int, typer.Option(min=1, help="Day and night pairs per camera.")] = 3,
    half: Annotated[int | None, typer.Option(min=1, max=2, help="Use every other pair or camera.")] = None,
    steps: Annotated[int | None, typer.Option(min=0, help="Optimisation steps.")] = None,
    head: Annotated[Path | None, typer.Option(help="A TICL head other than the default.")] = None,
    device: Device = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Compare day-to-night edits with the real night."""
    from ticl.editing.relight.settings import RelightSettings
    from ticl.evals.cameras import find_pairs, holds_pairs, judge_editor, read_pairs
    from ticl.features.datasets import read_dataset

    paired = holds_pairs(scenes)
    chosen = read_pairs(scenes, half) if paired else find_pairs(read_dataset(scenes).samples, pairs, half)
    with progress_bar() as progress:
        task = progress.add_task("editing", total=len(chosen) * (1 if steps == 0 else 2))
        settings = RelightSettings(steps=steps, head=head, device=device)
        scores = judge_editor(chosen, settings, lambda: progress.advance(task), with_real_night=paired)
    out.print(_as_json(scores) if as_json else _as_tables(scores))


def _as_json(scores: list["Score"]) -> str:
    return json.dumps(
        [
            {"edit": s.edit, "kind": s.kind, "pairs": s.pairs, **asdict(s.verdict), **asdict(s.look)}
            | {"change": s.change, "change_ci95": s.change_ci95}
            for s in scores
        ]
    )


def _as_tables(scores: list["Score"]) -> str:
    from ticl.tables import markdown_table

    def cells(score: "Score") -> list[str]:
        return [
            score.edit,
            *(f"{x:.2f}" for x in astuple(score.verdict)),
            *(f"{x:.1f}" for x in astuple(score.look)),
            "" if score.change_ci95 is None else f"{score.change:+.3f} ± {score.change_ci95:.3f}",
        ]

    return "\n".join(
        markdown_table(
            [f"{count} pairs" if kind == "all" else f"{kind}: {count}", *_HEADINGS], map(cells, rows)
        )
        for (kind, count), rows in itertools.groupby(scores, lambda score: (score.kind, score.pairs))
    ).rstrip()
