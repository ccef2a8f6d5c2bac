"""`ticl estimate`."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ticl.cli.app import err, new_app, out
from ticl.cli.options import AsJson, Device, HeadFile, counting
from ticl.errors import TiclError

if TYPE_CHECKING:
    from ticl.estimation.estimate import Estimate
    from ticl.estimation.predict import Predictions

app = new_app()

_FILES_AT_ONCE = 32
_CHART_ROWS = 3
_BLOCKS, _ASCII_BLOCKS = " ▁▂▃▄▅▆▇█", " ...:::##"


@app.command()
def estimate(
    photos: Annotated[list[Path] | None, typer.Argument(help="Photos or folders.")] = None,
    text: Annotated[
        list[str] | None, typer.Option(help='A phrase, such as "breakfast". May be repeated.')
    ] = None,
    head: HeadFile = None,
    chart: Annotated[bool, typer.Option(help="Draw the probability of each hour.")] = True,
    as_json: AsJson = False,
    device: Device = None,
) -> None:
    """Tell the time of day from the light in photos. EXIF times are not used."""
    if not photos and not text:
        raise TiclError("give photos, folders or --text PHRASE")
    if not all(phrase.strip() for phrase in text or ()):
        raise TiclError("--text needs a phrase")
    from ticl.images.find import find_images
    from ticl.images.formats import format_of

    files, failed = [], 0
    for file in find_images(photos or ()):
        try:
            format_of(file)  # a mistyped name is answered before the model loads
            files.append(file)
        except TiclError as error:
            err.print(f"error: {error}")
            failed += 1

    def show(key: str, name: str, record: dict[str, Any]) -> None:
        out.print(json.dumps({key: name} | record) if as_json else _describe(name, record, chart))

    if text:
        from ticl.estimation.estimate import estimate_text
        from ticl.estimation.head_file import load_head

        for phrase in text:
            show("text", phrase, _record(estimate_text(phrase, load_head(head), device)))
    if files:
        from ticl.estimation.head_file import load_estimator
        from ticl.estimation.predict import predict

        model = load_estimator(head)
        with counting("estimating") as on_progress:
            for start in range(0, len(files), _FILES_AT_ONCE):
                some = files[start : start + _FILES_AT_ONCE]

                def advance(done: int, _: int, before: int = start) -> None:
                    on_progress(before + done, len(files))

                found = predict(model, some, device, advance)
                for position, record in zip(found.kept, _records(found), strict=True):
                    show("file", str(some[position]), record)
                for problem in found.problems:
                    err.print(f"error: {problem}")
                failed += len(found.problems)
    if failed:
        raise typer.Exit(1)


def _record(estimate: "Estimate") -> dict[str, Any]:
    probabilities = [round(value, 8) for value in estimate.probabilities]
    return {"time": estimate.time, "spread_minutes": round(estimate.spread), "probabilities": probabilities}


def _records(found: "Predictions") -> Iterator[dict[str, Any]]:
    from ticl.clock import format_clock
    from ticl.estimation.estimate import Estimate

    for row in range(len(found.kept)):
        record: dict[str, Any] = {"time": None, "spread_minutes": None, "probabilities": None}
        if found.probabilities is not None:
            table = found.labels.by_period(found.probabilities[row : row + 1])[0]
            if found.labels.parts > 1:
                record = _record(Estimate.of(table.sum(axis=0)))
            if len(table) > 1:
                record[found.labels.kind.removesuffix("-hour")] = found.labels.periods[
                    table.sum(axis=1).argmax()
                ]
        if found.hours is not None:
            record["time"] = format_clock(found.hours[row])
        yield record


def _describe(name: str, record: dict[str, Any], chart: bool) -> str:
    plain = out.options.ascii_only
    spread = record["spread_minutes"] and f"{'+/-' if plain else '±'} {record['spread_minutes']} min"
    words = (record["time"], spread, record.get("month"), record.get("season"))
    line = f"{name}: {' '.join(filter(None, words))}"
    if chart and record["probabilities"]:
        return "\n".join([line, *_chart(record["probabilities"], _ASCII_BLOCKS if plain else _BLOCKS)])
    return line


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
