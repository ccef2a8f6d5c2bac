"""`ticl rebuild head`."""

from ticl.cli.app import out
from ticl.cli.options import Device, Force, ModelOutput, check_new_model, counting
from ticl.cli.timed_photos import DatasetPath, report_problems


def head(photos: DatasetPath, output: ModelOutput, force: Force = False, device: Device = None) -> None:
    """The default TICL head, from timed photos and generated captions."""
    check_new_model(output, force)
    from ticl.estimation.training.default_head import rebuild

    with counting("embedding") as on_progress:
        used = rebuild(photos, output, device, on_progress, force=force)
    out.print(f"{output}: fitted to {len(used.samples)} photos")
    report_problems(used.problems)
