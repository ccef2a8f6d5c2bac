"""`ticl fid`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import typer

from ticl.cli.app import err, new_app, note, out
from ticl.cli.options import Device, Force, labelled_progress
from ticl.errors import TiclError

app = new_app()

_SKIPPED_SHOWN = 10


@app.command()
def fid(
    first: Annotated[Path, typer.Argument(metavar="A", help="A folder, a zip or saved statistics (.npz).")],
    second: Annotated[Path | None, typer.Argument(metavar="B", help="The set to compare it with.")] = None,
    save_stats: Annotated[
        Path | None, typer.Option(metavar="FILE.npz", help="Save A's statistics instead of comparing.")
    ] = None,
    features: Annotated[
        Literal["inception", "clip", "dinov2"] | None,
        typer.Option(case_sensitive=False, help="The feature network.  [default: inception]"),
    ] = None,
    resize: Annotated[
        Literal["legacy", "clean"] | None,
        typer.Option(
            case_sensitive=False,
            help="As pytorch-fid, or antialiased.  [default: legacy for Inception, else clean]",
        ),
    ] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Local Inception or CLIP weights, with no download.")
    ] = None,
    device: Device = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    force: Force = False,
) -> None:
    """FID and KID between two sets of pictures."""
    if (second is None) == (save_stats is None):
        raise TiclError("give two sets to compare, or one set and --save-stats FILE.npz")
    for path in filter(None, (first, second, weights)):
        path.stat()
    from ticl.evals.fid.compare import FidSettings, compare, save

    settings = FidSettings(features=features, resize=resize, weights=weights, device=device)
    if save_stats:
        with labelled_progress() as on_progress:
            measured = save(first, save_stats, settings, on_progress, force=force)
        _report_skipped(first, measured.skipped)
        summary = measured.as_json() | vars(measured.statistics.provenance) | {"saved": str(save_stats)}
        out.print(
            json.dumps(summary) if as_json else f"{save_stats}: statistics of {summary['count']} pictures"
        )
        return
    assert second
    with labelled_progress() as on_progress:
        result = compare(first, second, settings, on_progress)
    if as_json:
        out.print(json.dumps(result.as_json()))
    else:
        out.print(f"FID {result.fid:.4f}")
        out.print(
            f"KID {result.kid.value:.6f} ± {result.kid.error:.6f}" if result.kid else "KID not available"
        )
        out.print(f"{result.provenance.features} features, {result.provenance.resize} resizing")
    for measured in result.sets:
        if not as_json:
            count = measured.statistics.count or "an unknown number of"
            out.print(f"{measured.path}: {count} pictures used, {len(measured.skipped)} skipped")
        _report_skipped(measured.path, measured.skipped)
    note(*result.notes)


def _report_skipped(path: Path, skipped: Mapping[str, str]) -> None:
    # Damaged pictures are found last and matter most.
    for name in list(skipped)[-_SKIPPED_SHOWN:]:
        err.print(f"skipped {path / name}: {skipped[name]}")
    if len(skipped) > _SKIPPED_SHOWN:
        err.print(f"skipped {len(skipped) - _SKIPPED_SHOWN} more in {path}; --json lists them all")
