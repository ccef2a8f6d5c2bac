"""`ticl rebuild relighter`, `guide` and `setting`: the networks that learn from the labelled photos."""

from pathlib import Path
from typing import Annotated

import typer

from ticl.cli.app import out, progress_bar
from ticl.cli.options import Force, ModelOutput, check_new_model, counting
from ticl.files import cache_dir

Data = Annotated[Path, typer.Argument(exists=True, file_okay=False, help="A folder with lights and photos.")]
Cache = Annotated[
    Path | None, typer.Option(file_okay=False, help="Where to keep DINOv2's patches of the photos.")
]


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
        rebuild_relighter(data, output, cache or cache_dir() / "patches", steps, on_progress, force=force)
    out.print(f"wrote {output}")


def guide(data: Data, output: ModelOutput, cache: Cache = None, force: Force = False) -> None:
    """The TICL head on DINOv2 that guides the relight editor. Rebuild it after the others."""
    check_new_model(output, force)
    from ticl.estimation.head_file import save_estimator
    from ticl.generators.relight.training.guide_head import train_guide_head

    with progress_bar() as bar:
        task = bar.add_task("embedding", total=None)
        head = train_guide_head(data, cache or cache_dir() / "patches", lambda: bar.advance(task))
    save_estimator(head, output, force=force)
    out.print(f"wrote {output}")


def setting(data: Data, output: ModelOutput, cache: Cache = None, force: Force = False) -> None:
    """The probes that tell rooms, towns and open country apart, and read a source's light."""
    check_new_model(output, force)
    from ticl.generators.relight.training.setting import train_setting_probes
    from ticl.generators.relight.training.weights import save_weights

    save_weights(train_setting_probes(data, cache or cache_dir() / "patches"), output, force=force)
    out.print(f"wrote {output}")
