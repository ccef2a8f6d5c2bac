"""Scores as Markdown tables."""

from typing import Any

from ticl.evals.timespot.fields import FIELDS, TIME
from ticl.evals.timespot.score import SCORED, SPLITS
from ticl.tables import markdown_table
from ticl.tables.write import figure

_ERRORS = {
    ("time", "mean_error_minutes"): "Time, mean plain difference (min)",
    ("time", "circular_mean_error_minutes"): "Time, mean round the clock (min)",
    ("place", "latitude_error"): "Latitude, mean (°)",
    ("place", "longitude_error"): "Longitude, mean (°)",
    ("place", "mean_distance_km"): "Distance, mean (km)",
    ("place", "median_distance_km"): "Distance, median (km)",
}


def report(scores: dict[str, Any], splits: bool = False) -> str:
    fields = []
    for field in FIELDS:
        name = f"{field}, ±60 min" if field == TIME else field
        counts = scores["labelled"][field], scores["malformed"][field]
        fields.append([name, *counts, _percent(scores["accuracy"].get(field))])
        if field == TIME:
            fields.append(
                ["the same, round the clock", *counts, _percent(scores["time"]["circular_within_hour"])]
            )
    errors = [[label, figure(scores[part][name], ".3f")] for (part, name), label in _ERRORS.items()]
    diagnostics = [
        [name.replace("_", " ").capitalize(), one["count"], one["of"], _percent(one["rate"])]
        for name, one in scores["diagnostics"].items()
    ]
    tables = [
        markdown_table(["Field", "Labelled", "Missing or malformed", "Accuracy ↑"], fields),
        markdown_table(["Error of readable answers", "Value ↓"], errors),
        markdown_table(["Diagnostic", "Count", "Of", "Rate ↓"], diagnostics),
    ]
    if scores["calibration"]:
        rows = [
            [field, *(figure(v, ".3f") for v in one.values())] for field, one in scores["calibration"].items()
        ]
        tables.append(markdown_table(["Confidence in", "Calibration error ↓", "Risk-coverage area ↓"], rows))
    if splits:
        tables += (_split(field, scores["by"][field]) for field in SPLITS if scores["by"][field])
    return "\n".join(tables)


def remarks(scores: dict[str, Any]) -> list[str]:
    """What was missing, one line each."""
    lines = list(scores["notes"])
    lines += (f"{image} has no answer, which counts as wrong" for image in scores["unanswered"])
    lines += (f"{image} has an answer but no labels" for image in scores["without_truth"])
    empty = [
        name for field, names in scores["empty_classes"].items() if scores["by"][field] for name in names
    ]
    return [f"no photo is labelled {', '.join(empty)}", *lines] if empty else lines


def _split(field: str, groups: dict[str, Any]) -> str:
    rows = []
    for name, one in groups.items():
        errors = (
            figure(x, ".0f") for x in (one["time"]["mean_error_minutes"], one["place"]["median_distance_km"])
        )
        rows.append([name, one["photos"], *map(_percent, one["accuracy"].values()), *errors])
    short = [FIELDS[name][0] if FIELDS[name] else name for name in SCORED]
    return markdown_table([f"True {field}", "Photos", *short, "min", "km"], rows)


def _percent(share: float | None) -> str:
    return figure(share, ".2%")
