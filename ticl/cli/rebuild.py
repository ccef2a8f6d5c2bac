"""`ticl rebuild`: train the small networks that ship in the package."""

from pathlib import Path
from typing import Annotated

import typer

from ticl.cli.app import new_app, out, progress_bar
from ticl.cli.options import (
    DatasetPath,
    Device,
    Force,
    ModelOutput,
    check_new_model,
    counting,
    report_problems,
)
from ticl.files import cache_dir

app = new_app("Train the small networks that ship with ticl.", "rebuild")

Data = Annotated[Path, typer.Argument(exists=True, file_okay=False, help="A folder with lights and photos.")]
Cache = Annotated[Path | None, typer.Option(file_okay=False, help="Where to keep DINOv2's patches.")]
Steps = Annotated[int, typer.Option(min=20, help="Training steps.")]


def _patches(cache: Path | None) -> Path:
    return cache or cache_dir() / "patches"


@app.command()
def head(
    photos: DatasetPath,
    output: ModelOutput,
    lights: Annotated[
        Path | None,
        typer.Option(
            exists=True, help="More photos, as a CSV or a folder's manifest.csv with file and light."
        ),
    ] = None,
    force: Force = False,
    device: Device = None,
) -> None:
    """The default TICL head, from timed photos, generated captions and photos of named lights."""
    check_new_model(output, force)
    from ticl.estimation.training.default_head import rebuild

    with counting("embedding") as on_progress:
        used = rebuild(photos, output, device, on_progress, lights=lights, force=force)
    out.print(f"{output}: fitted to {len(used.samples)} timed photos")
    report_problems(used.problems)


@app.command()
def regions(
    photos: Annotated[list[Path], typer.Argument(help="Folders of varied photos. They need no labels.")],
    output: ModelOutput,
    steps: Steps = 2000,
    tune_sky: Annotated[
        bool, typer.Option("--tune-sky", help="Keep the packaged probe, and train its sky network further.")
    ] = False,
    cache: Cache = None,
    force: Force = False,
    device: Device = None,
) -> None:
    """The relight editor's region probe and sky network."""
    check_new_model(output, force)
    from ticl.devices import pick_device
    from ticl.generators.relight.training.regions import rebuild
    from ticl.images.find import find_images

    with progress_bar() as progress:
        files = progress.track(find_images(photos), description="encoding")
        rebuild(files, output, pick_device(device), steps, _patches(cache), tune_sky, force=force)
    out.print(f"wrote {output}")


@app.command()
def parts(
    data: Data,
    output: ModelOutput,
    cache: Cache = None,
    steps: Steps = 13_000,
    force: Force = False,
    device: Device = None,
) -> None:
    """The relight editor's finder of windows and light fixtures. DATA also needs masks/cmp."""
    check_new_model(output, force)
    from ticl.devices import pick_device
    from ticl.generators.relight.training.parts import rebuild

    with counting("training") as on_progress:
        rebuild(data, output, _patches(cache), pick_device(device), steps, on_progress, force=force)
    out.print(f"wrote {output}")


@app.command()
def glazing(data: Data, output: ModelOutput, steps: Steps = 11_000, force: Force = False) -> None:
    """The network that tells a window's glass from its frames. DATA also needs masks/cmp."""
    check_new_model(output, force)
    from ticl.generators.relight.training.glazing import rebuild_glazing

    with counting("training") as on_progress:
        rebuild_glazing(data, output, steps, on_progress, force=force)
    out.print(f"wrote {output}")


@app.command()
def relighter(
    data: Data,
    output: ModelOutput,
    cache: Cache = None,
    steps: Annotated[int, typer.Option(min=1, help="Training steps.")] = 8000,
    force: Force = False,
) -> None:
    """The network that lights towns after dark. An interrupted run carries on from its cache."""
    check_new_model(output, force)
    from ticl.generators.relight.training.relighter import rebuild_relighter

    with counting("training") as on_progress:
        rebuild_relighter(data, output, _patches(cache), steps, on_progress, force=force)
    out.print(f"wrote {output}")


@app.command()
def guide(data: Data, output: ModelOutput, cache: Cache = None, force: Force = False) -> None:
    """The TICL head on DINOv2 that guides the relight editor. Rebuild it after the others."""
    check_new_model(output, force)
    from ticl.estimation.head_file import save_estimator
    from ticl.generators.relight.training.guide_head import train_guide_head

    with progress_bar() as bar:
        task = bar.add_task("embedding", total=None)
        head = train_guide_head(data, _patches(cache), lambda: bar.advance(task))
    save_estimator(head, output, force=force)
    out.print(f"wrote {output}")


@app.command()
def setting(data: Data, output: ModelOutput, cache: Cache = None, force: Force = False) -> None:
    """The probes that tell rooms, towns and open country apart, and read a source's light."""
    check_new_model(output, force)
    from ticl.checkpoints import save_tensors
    from ticl.generators.relight.training.setting import train_setting_probes

    save_tensors(train_setting_probes(data, _patches(cache)), output, force=force)
    out.print(f"wrote {output}")
