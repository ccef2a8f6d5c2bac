"""`ticl dataset`."""

from pathlib import Path
from typing import Annotated

import typer

from ticl.cli.app import err, new_app, out
from ticl.cli.options import DatasetPath, Device, Force, Images, Seed, counting, report_problems
from ticl.errors import TiclError

app = new_app("Check and split photos with known times.", "dataset")

_WRITTEN = ("review.html", "flagged.csv", "train.csv", "test.csv", "last-check.csv")


@app.command()
def check(
    dataset: DatasetPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", file_okay=False, help=f"The folder for {', '.join(_WRITTEN)}.")
    ] = Path("dataset-check"),
    images: Images = None,
    test_share: Annotated[float, typer.Option(help="Of the photos, as nearly as the groups allow.")] = 0.1,
    webcams: Annotated[
        bool, typer.Option("--webcams", help="Also flag frames with an SNR up to 15 dB.")
    ] = False,
    radius: Annotated[float, typer.Option(help="DBSCAN's epsilon, on ResNet-18 features.")] = 6.5,
    min_points: Annotated[
        int, typer.Option(min=2, help="DBSCAN's minPts. Hours with fewer are not clustered.")
    ] = 100,
    seed: Seed = 0,
    force: Force = False,
    device: Device = None,
) -> None:
    """Flag doubtful photos, and write a review page and a split by group. Deletes nothing."""
    if not (0 < test_share < 1 and 0 < radius < float("inf")):
        raise TiclError("--test-share must be between 0 and 1, and --radius above 0")
    from ticl.files import OverwriteRule

    OverwriteRule(force, [dataset]).check(*(output / name for name in _WRITTEN))
    from ticl.features.datasets import read_dataset

    photos = read_dataset(dataset, images)
    from ticl.clock import class_of
    from ticl.features.curation import curate
    from ticl.features.decisions import read_decisions
    from ticl.features.review import write_review
    from ticl.features.split import split

    read_decisions(output, photos)  # so that a mistyped row stops the check before its costly part
    with counting("checking") as on_progress:
        curation = curate(photos, webcams, radius, min_points, device, on_progress)
    decisions = read_decisions(output, photos)
    halves = split(decisions.apply(curation), test_share, seed, decisions.in_test)
    write_review(output, curation, halves, decisions, force=force)

    reasons = [flag.reason for flag in curation.flags]
    flagged = ", ".join(f"{reasons.count(reason)} {reason}" for reason in dict.fromkeys(reasons))
    out.print(f"{len(curation.dataset.samples)} photos; flagged: {flagged or 'none'}")
    if decisions.keep:
        out.print(f"kept your decisions on {len(decisions.keep)} photos")
    out.print(f"split by {halves.by}: {len(halves.train)} to train, {len(halves.test)} to test")
    out.print(f"review: {output / 'review.html'}")
    if empty := sorted(set(range(24)) - set(class_of([sample.hours for sample in halves.train]))):
        err.print(f"note: no photos to train on at {', '.join(f'{hour:02d}:00' for hour in empty)}")
    report_problems(curation.dataset.problems)


@app.command("list")
def list_photos(dataset: DatasetPath, images: Images = None) -> None:
    """Print the data set as ticl reads it, as a CSV with local times."""
    from ticl.features.datasets import HEADER, dataset_rows, read_dataset
    from ticl.tables import csv_text

    photos = read_dataset(dataset, images)
    typer.echo(csv_text(HEADER, dataset_rows(photos.samples, Path())), nl=False)
    report_problems(photos.problems)
