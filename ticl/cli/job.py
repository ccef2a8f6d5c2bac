"""`ticl job`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from ticl.cli.app import err, new_app, out
from ticl.cli.options import Device, labelled_progress
from ticl.errors import require

app = new_app("Compare editing methods over many pictures.", "job")


@app.command()
def run(
    file: Annotated[Path, typer.Argument(metavar="JOB.toml", help="Methods, targets, pictures and scores.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="[default: results/JOB]")
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Do one of N parts; I may count from 0 or from 1.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="Use seeds 0 to N-1, not the file's.")
    ] = None,
    generator: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this generator or checkpoint, not the file's.")
    ] = None,
    reference: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Measure FID against this, not the file's.")
    ] = None,
    redo_changed: Annotated[
        bool, typer.Option("--redo-changed", help="Delete and remake pictures whose settings have changed.")
    ] = False,
    device: Device = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the table as JSON.")] = False,
) -> None:
    """Edit, score and tabulate. Run it again to resume."""
    require("research", "pydantic", "matplotlib")
    from ticl.evals.jobs.file import read_job
    from ticl.evals.jobs.share import find_share

    share = find_share(shard)
    if generator and Path(generator).is_file():  # the file's own paths start at its folder
        generator = str(Path(generator).absolute())
    overrides = {"seeds": seeds, "generators": generator, "reference": reference and reference.absolute()}
    job = read_job(file, {key: value for key, value in overrides.items() if value is not None})
    output = output or Path("results", file.stem)
    from ticl.evals.jobs.run import run_job

    with labelled_progress() as show:
        outcome = run_job(job, output, share, device, redo_changed, show if err.is_terminal else _log())
    report = outcome.report
    if as_json:
        summary = {"complete": report is not None, "made": outcome.made, "missing": outcome.missing}
        out.print(json.dumps(summary | (report.record() if report else {})))
    elif report:
        out.print(report.markdown(), end="")
    state = f"complete, with sheets and figures in {output / 'report'}"
    if not report:
        state = f"{outcome.missing} are left to other processes; the last writes the table"
    err.print(f"{output}: made {outcome.made} pictures; {state}")
    if outcome.left_over:
        err.print(
            f"note: {outcome.left_over} pictures that the job no longer lists remain in {output / 'images'}"
        )


def _log() -> Callable[[str, int, int], None]:
    """A line for each new folder, for the logs of batch systems."""
    seen = set()

    def log(label: str, done: int, total: int) -> None:
        if label not in seen:
            seen.add(label)
            err.print(f"{done}/{total} {label}")

    return log
