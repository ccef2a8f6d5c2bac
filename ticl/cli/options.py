"""Options and checks that several commands share."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ticl.cli.app import err, progress_bar
from ticl.errors import TiclError
from ticl.files import OverwriteRule

Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:1 or mps.  [default: the best]")]
HeadFile = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="A head from `ticl train`, or the authors'.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]
ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", dir_okay=False, help="The .safetensors file to write.")
]
DatasetPath = Annotated[
    Path, typer.Argument(exists=True, help="A CSV or JSON list, or a folder of photos with EXIF times.")
]
Images = Annotated[
    Path | None,
    typer.Option(
        exists=True, file_okay=False, help="Where the table's file names start from.  [default: beside it]"
    ),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32)]


def check_new_model(output: Path, force: bool, *inputs: Path | str | None) -> None:
    OverwriteRule(force, inputs).check(output, suffixes=[".safetensors"])


@contextmanager
def labelled_progress(first: str = "loading") -> Iterator[Callable[[str, int, int], None]]:
    """A progress bar, as a callback that takes its label, the count done and the total."""
    with progress_bar() as bar:
        task = bar.add_task(first, total=None)
        yield lambda label, done, total: bar.update(task, description=label, completed=done, total=total)


@contextmanager
def counting(label: str) -> Iterator[Callable[[int, int], None]]:
    with labelled_progress(label) as update:
        yield functools.partial(update, label)


def report_problems(problems: Sequence[str]) -> None:
    """Call it last: the work is done, and the exit status says that some photos had no part in it."""
    for problem in problems:
        err.print(f"skipped: {problem}")
    if problems:
        raise TiclError(f"{len(problems)} skipped; the rest were used")
