"""`ticl study`: blind rating studies."""

import contextlib
import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from ticl.cli.app import new_app, note, out
from ticl.cli.declared import with_options
from ticl.cli.options import Force, counting
from ticl.options import options_of
from ticl.user_study.options import StudyOptions

app = new_app("Run a blind user study of edits: export a form, serve it, collect the votes.", "study")


@app.command()
@with_options(options_of(StudyOptions))
def export(
    results: Annotated[Path, Argument(help="A job's output, or a tree with a folder per method.")],
    output: Annotated[Path, Option("-o", "--output", help="A new folder, to hand out.")] = Path("study"),
    key: Annotated[Path | None, Option(help="Where the key goes.  [default: OUTPUT.key.json]")] = None,
    **given: Any,
) -> None:
    """Write a blind form that works from a file, any static host or `ticl study serve`."""
    from ticl.user_study import export as exporting

    options = StudyOptions(**given)
    with counting("Scenes") as on_progress:
        done = exporting.export(results, output, options, key, on_progress)
    note(*done.notes)
    methods = len({one.method for one in done.key.stimuli.values()})
    # The key lists each pair twice, once for each order.
    sides, kind = (2, "pairs") if options.task == "choice" else (1, "edits")
    count, raters = len(done.key.stimuli) // sides, options.raters
    out.print(
        f"{count} {kind} by {methods} methods, {done.key.trials} for each rater; "
        f"{raters} raters give each about {raters * done.key.trials / count:.0f} votes.\n"
        f"Hand out {output}: index.html is the form, print.html its paper version, survey.csv its list.\n"
        f"Keep {done.key_path} private, and do not lose it: it says which method made which picture."
    )


@app.command()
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


@app.command()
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
    note(*results["notes"])
    echo((json.dumps(results) if as_json else summary(results).rstrip()).encode())  # UTF-8 in any locale
