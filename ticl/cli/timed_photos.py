"""What the commands that read a data set of timed photos share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ticl.cli.app import err
from ticl.errors import TiclError

DatasetPath = Annotated[
    Path, typer.Argument(exists=True, help="A CSV, TOC's JSON, or a folder of photos with EXIF times.")
]
Images = Annotated[
    Path | None,
    typer.Option(
        exists=True, file_okay=False, help="Where the table's file names start from.  [default: beside it]"
    ),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32)]


def report_problems(problems: Sequence[str]) -> None:
    """Call it last: the work is done, and the exit status says that some photos had no part in it."""
    for problem in problems:
        err.print(f"skipped: {problem}")
    if problems:
        raise TiclError(f"{len(problems)} skipped; the rest were used")
