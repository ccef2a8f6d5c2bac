"""`ticl estimate`."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ticl.cli.app import err, new_app, out
from ticl.cli.declared import with_options
from ticl.cli.options import AsJson, Device, HeadFile, counting
from ticl.errors import TiclError
from ticl.workflow.options import RUN_OPTIONS, RunOptions, read_options

if TYPE_CHECKING:
    from ticl.estimation.day import Day
    from ticl.estimation.estimate import Estimate
    from ticl.estimation.predict import Predictions
    from ticl.images.photo import Photo

app = new_app()

_FILES_AT_ONCE = 32
_NOTHING: dict[str, Any] = dict.fromkeys(
    ("light", "sun_elevation", "time", "spread_minutes", "candidates", "assumption", "probabilities")
)
_CHART_ROWS = 3
_BLOCKS, _ASCII_BLOCKS = " ▁▂▃▄▅▆▇█", " ...:::##"


@app.command()
@with_options({name: RUN_OPTIONS[name] for name in ("date", "place", "utc_offset", "ordinary_day")})
def estimate(
    photos: Annotated[list[Path] | None, typer.Argument(help="Photos or folders.")] = None,
    text: Annotated[
        list[str] | None, typer.Option(help='A phrase, such as "breakfast". May be repeated.')
    ] = None,
    head: HeadFile = None,
    chart: Annotated[bool, typer.Option(help="Draw the probability of each hour.")] = True,
    as_json: AsJson = False,
    device: Device = None,
    **sun: Any,
) -> None:
    """Tell the light in photos, and from it the time. EXIF's date and place are used, but not its time."""
    if not photos and not text:
        raise TiclError("give photos, folders or --text PHRASE")
    if not all(phrase.strip() for phrase in text or ()):
        raise TiclError("--text needs a phrase")
    _, options = read_options(sun)
    if not photos:
        options.refuse(options.changed(), "on --text")
    from ticl.images.find import find_images

    headers, failed = [], 0
    for file in find_images(photos or ()):
        try:  # a mistyped name, or a date without a place, is answered before the model loads
            headers.append((file, _header(file, options)))
        except TiclError as error:
            err.print(f"error: {error}")
            failed += 1

    def show(key: str, name: str, record: dict[str, Any]) -> None:
        out.print(json.dumps({key: name} | record) if as_json else _describe(name, record, chart))

    if text:
        from ticl.estimation.estimate import estimate_text
        from ticl.estimation.head_file import load_head

        for phrase in text:
            show("text", phrase, _NOTHING | _times(estimate_text(phrase, load_head(head), device)))
    if headers:
        from ticl.estimation.head_file import load_estimator
        from ticl.estimation.predict import predict
        from ticl.workflow.photo_day import day_for

        model = load_estimator(head)
        with counting("estimating") as on_progress:
            for start in range(0, len(headers), _FILES_AT_ONCE):
                some = headers[start : start + _FILES_AT_ONCE]
                days = [day_for(header, model, options) for _, header in some]

                def advance(done: int, _: int, before: int = start) -> None:
                    on_progress(before + done, len(headers))

                found = predict(model, [file for file, _ in some], device, advance)
                for row, position in enumerate(found.kept):
                    show("file", str(some[position][0]), _record(found, row, days[position]))
                for problem in found.problems:
                    err.print(f"error: {problem}")
                failed += len(found.problems)
    if failed:
        raise typer.Exit(1)


def _header(file: Path, options: RunOptions) -> "Photo":
    """The date and place alone: a library's metadata could fill the memory."""
    from ticl.images.photo import Photo
    from ticl.images.read import read_header
    from ticl.sun import Target

    header = read_header(file)
    try:
        options.light_for(Target(12), header)
    except TiclError as error:
        raise TiclError(f"{file}: {error}") from None
    return Photo(header.pixels, taken=header.taken, place=header.place)


def _times(estimate: "Estimate") -> dict[str, Any]:
    from ticl.clock import format_clock

    return {
        "time": estimate.time,
        "spread_minutes": round(estimate.spread),
        "candidates": [
            {
                "time": one.time,
                "from": format_clock(one.start),
                "to": format_clock(one.end),
                "probability": round(one.probability, 2),
            }
            for one in estimate.candidates
        ],
        "probabilities": [round(value, 8) for value in estimate.probabilities],
    }


def _record(found: "Predictions", row: int, day: "Day | None") -> dict[str, Any]:
    from ticl.clock import format_clock
    from ticl.estimation.estimate import Estimate

    record = dict(_NOTHING)
    if found.probabilities is not None:
        table = found.labels.by_period(found.probabilities[row : row + 1])[0]
        if found.labels.parts > 1:
            estimate = Estimate.of(table.sum(axis=0), day)
            record |= _times(estimate)
            if day:
                record["light"], record["assumption"] = estimate.light.kind, estimate.assumption
                record["sun_elevation"] = round(estimate.light.elevation, 1)
        if len(table) > 1:
            period = found.labels.periods[table.sum(axis=1).argmax()]
            record[found.labels.kind.removesuffix("-hour")] = period
    elif found.hours is not None:
        record["time"] = format_clock(found.hours[row])
    return record


def _describe(name: str, record: dict[str, Any], chart: bool) -> str:
    times = " or ".join(
        f"{one['time']} ({one['from']} to {one['to']}, {one['probability']:.0%})"
        for one in record["candidates"] or ()
    )
    words = (record["light"], times or record["time"], record.get("month"), record.get("season"))
    lines = [f"{name}: {', '.join(filter(None, words))}"]
    if record["assumption"]:
        lines[0] += f" on {record['assumption']}"
    if chart and record["probabilities"]:
        lines += _chart(record["probabilities"], _ASCII_BLOCKS if out.options.ascii_only else _BLOCKS)
    return "\n".join(lines)


def _chart(probabilities: Sequence[float], blocks: str) -> list[str]:
    """Two characters an hour, whatever the number of classes."""
    count = len(probabilities)
    columns = [
        max(probabilities[column * count // 48 : math.ceil((column + 1) * count / 48)])
        for column in range(48)
    ]
    eighths = [round(8 * _CHART_ROWS * value / max(columns)) for value in columns]
    rows = [
        "".join(blocks[min(8, max(0, height - 8 * row))] for height in eighths).rstrip()
        for row in reversed(range(_CHART_ROWS))
    ]
    axis = "".join(f"{hour:02d}    " for hour in range(0, 24, 3)) + "24"
    return [f"  {row}" for row in (*rows, axis)]
