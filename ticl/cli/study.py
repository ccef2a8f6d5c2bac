"""`ticl study`: blind rating studies."""

import contextlib
import json
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option, echo

from ticl.cli.app import err, new_app, out
from ticl.cli.options import Force, counting

app = new_app()
study = new_app("Run a blind user study of edits: export a form, serve it, collect the votes.")
app.add_typer(study, name="study")


@study.command()
def export(
    context: Context,
    results: Annotated[Path, Argument(help="A job's output, or a tree with a folder per method.")],
    output: Annotated[Path, Option("-o", "--output", help="A new folder, to hand out.")] = Path("study"),
    task: Annotated[
        Literal["rating", "choice"], Option(help="Rate each edit from 1 to 5, or choose the better of two.")
    ] = "rating",
    key: Annotated[Path | None, Option(help="Where the key goes.  [default: OUTPUT.key.json]")] = None,
    source: Annotated[str, Option(help="The folder of unedited pictures.")] = "source",
    target: Annotated[str | None, Option(help="The time asked about.  [default: from the folders]")] = None,
    scenes: Annotated[int, Option(min=1, help="Scenes drawn for each generator and target.")] = 20,
    trials: Annotated[int, Option(min=1, max=2000, help="The most edits, or pairs, for one rater.")] = 100,
    raters: Annotated[int, Option(min=1, max=1000, help="Balanced lists; more raters reuse them.")] = 30,
    practice: Annotated[int, Option(min=0, max=50, help="Opening trials that do not count.")] = 3,
    checks: Annotated[int, Option(min=0, max=50, help="Attention checks per rater.")] = 2,
    size: Annotated[int, Option(min=64, max=8192, help="Longest side of the pictures.")] = 1024,
    seed: Annotated[int, Option(help="Fixes the scenes, subsets and orders.")] = 0,
    title: Annotated[str, Option(help="The heading that raters see.")] = "Rate edited pictures",
    question: Annotated[str | None, Option(help="Your own question; {target} is filled in.")] = None,
    code: Annotated[str | None, Option(help="One completion code for all.  [default: one each]")] = None,
    base_url: Annotated[str, Option(help="Where OUTPUT will be hosted, for survey.csv's links.")] = "",
) -> None:
    """Write a blind form that works from a file, any static host or `ticl study serve`."""
    from ticl.user_study import export as exporting

    chosen = {field.name: context.params[field.name] for field in fields(exporting.StudyOptions)}
    options = exporting.StudyOptions(**{name: value for name, value in chosen.items() if value is not None})
    with counting("Scenes") as on_progress:
        done = exporting.export(results, output, options, key, on_progress)
    for note in done.notes:
        err.print(f"note: {note}")
    methods = len({one.method for one in done.key.stimuli.values()})
    # The key lists each pair twice, once for each order.
    count, kind = (
        (len(done.key.stimuli) // 2, "pairs") if task == "choice" else (len(done.key.stimuli), "edits")
    )
    out.print(
        f"{count} {kind} by {methods} methods, {done.key.trials} for each rater; "
        f"{raters} raters give each about {raters * done.key.trials / count:.0f} votes.\n"
        f"Hand out {output}: index.html is the form, print.html its paper version, survey.csv its list.\n"
        f"Keep {done.key_path} private, and do not lose it: it says which method made which picture."
    )


@study.command()
def serve(
    folder: Annotated[Path, Argument(help="The folder from `ticl study export`.")] = Path("study"),
    host: Annotated[str | None, Option(help="0.0.0.0 lets other devices in.  [default: loopback]")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    votes: Annotated[Path | None, Option(help="The SQLite file.  [default: FOLDER.votes.sqlite]")] = None,
) -> None:
    """Show the form in a browser, and store each vote as it is given."""
    from ticl.user_study.serve import StudyServer

    with StudyServer(folder, host, port, votes) as server, contextlib.suppress(KeyboardInterrupt):
        out.print(f"Serving {server.url} and keeping votes in {server.votes}. Ctrl+C stops.")
        server.serve_forever()


@study.command()
def collect(
    votes: Annotated[
        list[Path], Argument(help="A study's folder, SQLite files, response files, vote tables, or folders.")
    ],
    output: Annotated[Path | None, Option("-o", "--output", help="A folder for tables and a plot.")] = None,
    key: Annotated[Path | None, Option(help="The study's key.  [default: beside its folder]")] = None,
    min_correlation: Annotated[
        float | None, Option(min=-1, max=1, help="A fixed bar for a rater's correlation with the MOS.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON.")] = False,
    force: Force = False,
) -> None:
    """Merge votes, screen raters, and give each method's score with intervals and paired tests."""
    from ticl.user_study.collect import collect as collect_votes
    from ticl.user_study.report import summary

    results = collect_votes(votes, key, min_correlation, output, force=force)
    for note in results["notes"]:
        err.print(f"note: {note}")
    echo((json.dumps(results) if as_json else summary(results).rstrip()).encode())  # UTF-8 in any locale
