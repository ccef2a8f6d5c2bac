"""`ticl rebuild`: train the small networks that ship in the package."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from ticl.cli.app import new_app, out, progress_bar
from ticl.cli.rebuild_head import head
from ticl.cli.rebuild_parts import parts
from ticl.cli.rebuild_relighter import guide, relighter, setting

app, commands = new_app(), new_app("Train the small networks that ship with ticl.")
app.add_typer(commands, name="rebuild")
for command in (head, parts, relighter, guide, setting):
    commands.command()(command)


@commands.command()
def regions(
    photos: Annotated[list[Path], typer.Argument(help="Folders of varied photos. They need no labels.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new .safetensors file.")],
    steps: Annotated[int, typer.Option(min=20, help="Training steps for each network.")] = 2000,
    tune_sky: Annotated[
        bool, typer.Option("--tune-sky", help="Keep the packaged probe, and train its sky network further.")
    ] = False,
    cache: Annotated[Path | None, typer.Option(help="A folder that keeps DINOv2's patches.")] = None,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or mps.")] = None,
) -> None:
    """The relight editor's region probe and sky network."""
    from ticl.devices import pick_device
    from ticl.generators.relight.training.regions import rebuild
    from ticl.images.find import find_images

    with progress_bar() as progress, TemporaryDirectory() as scratch:
        files = progress.track(find_images(photos), description="encoding")
        rebuild(files, output, pick_device(device), steps, cache or Path(scratch), tune_sky)
    out.print(f"wrote {output}")
