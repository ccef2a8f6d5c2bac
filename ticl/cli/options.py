"""Options and checks that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ticl.cli.app import progress_bar
from ticl.files import OverwriteRule

Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:1 or mps.")]
HeadFile = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="A head from `ticl train`, or the authors'.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]
ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", dir_okay=False, help="The .safetensors file to write.")
]


def check_new_model(output: Path, force: bool, *inputs: Path | str | None) -> None:
    OverwriteRule(force, inputs).check(output, suffixes=[".safetensors"])


@contextmanager
def counting(label: str) -> Iterator[Callable[[int, int], None]]:
    """A progress bar, as a callback that takes the count done and the total."""
    with progress_bar() as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
