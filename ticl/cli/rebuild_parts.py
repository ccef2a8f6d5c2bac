"""`ticl rebuild parts`."""

from pathlib import Path
from typing import Annotated

import typer

from ticl.cli.app import out
from ticl.cli.options import Device, Force, ModelOutput, check_new_model, counting
from ticl.files import cache_dir


def parts(
    data: Annotated[
        Path,
        typer.Argument(exists=True, file_okay=False, help="A folder with masks/cmp, lights and photos."),
    ],
    output: ModelOutput,
    cache: Annotated[
        Path | None, typer.Option(file_okay=False, help="Where to keep DINOv2's patches of the photos.")
    ] = None,
    steps: Annotated[int, typer.Option(min=20, help="Training steps.")] = 4000,
    force: Force = False,
    device: Device = None,
) -> None:
    """The relight editor's finder of windows and light fixtures."""
    check_new_model(output, force)
    from ticl.devices import pick_device
    from ticl.generators.relight.training.parts import rebuild

    with counting("training") as on_progress:
        rebuild(data, output, cache or cache_dir() / "patches", pick_device(device), steps, on_progress)
    out.print(f"wrote {output}")
