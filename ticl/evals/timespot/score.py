"""TimeSpot's metrics and diagnostics. A missing or malformed answer is wrong."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ticl.clock import circular_gap
from ticl.errors import TiclError
from ticl.evals.time_metrics import calibration_error
from ticl.evals.timespot.atlas import distance_km
from ticl.evals.timespot.consistency import CONTRADICTIONS
from ticl.evals.timespot.fields import CLASSES, FIELDS, LATITUDE, LONGITUDE, TIME, Values
from ticl.evals.timespot.records import VERSION, pair_up, read_records

SCORED = tuple(field for field in FIELDS if field not in (LATITUDE, LONGITUDE))
SPLITS = ("continent", "climate_zone", "environment_type", "season", "daylight_phase")
_NEAR_KM, _FAR_KM = 200, 1000

# One number per photo under each name, and NaN where it does not apply.
Columns = dict[str, NDArray[np.float64]]


def score(answers: Path, truth: Path | None = None) -> dict[str, Any]:
    """What `ticl timespot score --json` prints. Without `truth`, the records hold their own labels."""
    given = read_records(answers)
    if not truth and not any(record.is_answered for record in given):
        raise TiclError(f"{answers} has no raw_model_answer; if its fields are the answers, give --truth")
    labelled = read_records(truth) if truth else given
    paired, strays = pair_up(labelled, [record for record in given if truth or record.is_answered])
    if not paired:
        raise TiclError(f"{answers} and {truth} share no image: {given[0].image!r}, {labelled[0].image!r}")
    notes: list[str] = []
    truths = [record.truth(notes) for record in labelled]
    if not any(truths):
        raise TiclError(f"{truth or answers} has no ground_truth; give the labels with --truth")
    notes += (
        f"{record.origin} has no labels" for record, one in zip(labelled, truths, strict=True) if not one
    )
    values = [paired[record.image].answer() if record.image in paired else {} for record in labelled]
    if not any(values):
        raise TiclError(f"no answer in {answers} has a line like '- season : Summer' or a field of that name")
    unanswered = [record.image for record in labelled if record.image not in paired]
    named = {"unanswered": unanswered, "without_truth": strays, "notes": notes}
    return {"version": VERSION, **score_values(truths, values), **named}


def score_values(truths: Sequence[Values], answers: Sequence[Values]) -> dict[str, Any]:
    columns = _outcomes(truths, answers)
    by: dict[str, dict[str, Any]] = {field: {} for field in SPLITS}
    for field in SPLITS:
        labels = np.array([truth.get(field, "") for truth in truths])
        for name in filter(labels.__contains__, CLASSES[field]):
            chosen = labels == name
            by[field][name] = _summary({key: column[chosen] for key, column in columns.items()})
    empty = {field: [name for name in CLASSES[field] if name not in by[field]] for field in SPLITS}
    return _summary(columns) | {"by": by, "empty_classes": empty}


def _outcomes(truths: Sequence[Values], answers: Sequence[Values]) -> Columns:
    def column(values: Sequence[Values], field: str) -> NDArray[np.float64]:
        return np.array([one.get(field) for one in values], dtype=np.float64)

    def where(applies: NDArray, values: NDArray) -> NDArray[np.float64]:
        return np.where(applies, values, np.nan)

    pairs, columns = list(zip(truths, answers, strict=True)), {}
    for field in FIELDS:
        labelled = np.array([field in truth for truth in truths])
        columns[f"{field} malformed"] = where(labelled, np.array([field not in one for one in answers]))
        if field in SCORED:
            columns[field] = where(labelled, np.array([a.get(field) == t.get(field) for t, a in pairs]))
            stated = [one.get(f"{field}_confidence", one.get("confidence")) for one in answers]
            columns[f"{field} confidence"] = where(labelled, np.array(stated, dtype=np.float64))

    true_time, time = column(truths, TIME), column(answers, TIME)
    columns["minutes"] = (60 * np.abs(time - true_time)).round(6)
    columns["circular minutes"] = (60 * circular_gap(time, true_time)).round(6)
    columns[TIME] = where(~np.isnan(true_time), columns["minutes"] <= 60)
    columns["circular hit"] = where(~np.isnan(true_time), columns["circular minutes"] <= 60)

    true_place, place = (
        np.column_stack([column(v, LATITUDE), column(v, LONGITUDE)]) for v in (truths, answers)
    )
    columns["latitude"], columns["longitude"] = np.abs(place - true_place).T
    columns["km"] = km = distance_km(true_place, place)
    located, right = ~np.isnan(km), columns["country"]
    columns["right_country_beyond_200_km"] = where(located & ~np.isnan(right), (right == 1) & (km > _NEAR_KM))
    columns["wrong_country_within_200_km"] = where(
        located & ~np.isnan(right), (right == 0) & (km <= _NEAR_KM)
    )
    columns["beyond_1000_km"] = where(located, km > _FAR_KM)
    for name, check in CONTRADICTIONS.items():
        columns[name] = np.array([check(answer) for answer in answers], dtype=np.float64)
    return columns


def _summary(columns: Columns) -> dict[str, Any]:
    def known(name: str) -> NDArray[np.float64]:
        return columns[name][~np.isnan(columns[name])]

    def average(name: str, how: Callable[[NDArray], Any] = np.mean) -> float | None:
        return float(how(known(name))) if len(known(name)) else None

    calibration = {}
    for field in SCORED:
        if len(confidence := known(f"{field} confidence")):
            correct = columns[field][~np.isnan(columns[f"{field} confidence"])]
            calibration[field] = {
                "calibration_error": calibration_error(confidence, correct),
                "risk_coverage_area": risk_coverage_area(confidence, correct),
            }
    checks = (*CONTRADICTIONS, "right_country_beyond_200_km", "wrong_country_within_200_km", "beyond_1000_km")
    return {
        "photos": len(columns[TIME]),
        "accuracy": {field: average(field) for field in SCORED},
        "labelled": {field: len(known(f"{field} malformed")) for field in FIELDS},
        "malformed": {field: int(known(f"{field} malformed").sum()) for field in FIELDS},
        "time": {
            "within_hour": average(TIME),
            "mean_error_minutes": average("minutes"),
            "circular_within_hour": average("circular hit"),
            "circular_mean_error_minutes": average("circular minutes"),
        },
        "place": {
            "latitude_error": average("latitude"),
            "longitude_error": average("longitude"),
            "mean_distance_km": average("km"),
            "median_distance_km": average("km", np.median),
        },
        "diagnostics": {
            name: {"rate": average(name), "count": int(known(name).sum()), "of": len(known(name))}
            for name in checks
        },
        "calibration": calibration,
    }


def risk_coverage_area(confidence: NDArray, correct: NDArray) -> float:
    """The error rate among the k most confident answers, averaged over k. Ties share their errors."""
    _, level, sizes = np.unique(-confidence, return_inverse=True, return_counts=True)
    errors = np.repeat(np.bincount(level, 1 - correct) / sizes, sizes)
    return float(np.mean(errors.cumsum() / np.arange(1, len(errors) + 1)))
