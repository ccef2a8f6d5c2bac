"""From per-picture records to a report's rows, differences and notes."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import stats

from ticl.editing.scene_kept import LOST_BELOW
from ticl.evals.fid.compare import cautions, check_comparable
from ticl.evals.fid.distance import frechet_distance, kernel_distance
from ticl.evals.fid.statistics import Accumulator, Provenance, Statistics
from ticl.evals.intervals import Score, mean_score, set_score
from ticl.evals.jobs.file import Job, generator_name
from ticl.evals.jobs.layout import Cell, Item, Results, groups_of
from ticl.evals.jobs.references import References
from ticl.evals.jobs.report import Report, Row
from ticl.evals.jobs.scoring import PictureScores
from ticl.evals.jobs.weights import is_guided_by_dino, is_guided_by_judge
from ticl.evals.judge import shift

_Records = dict[str, NDArray]  # each field of `PictureScores`, stacked


def make_report(
    job: Job,
    cells: Sequence[Cell],
    items: Sequence[Item],
    results: Results,
    references: References,
    provenance: Provenance,
) -> Report:
    """Records are added up in the job's order, whichever process made them and when."""
    report, notes = Report(job=job), []
    reference_at = functools.lru_cache(1)(references.statistics)
    for group in groups_of(cells):
        sources, reference = _gather(group[0], items, results), None
        if job.reference:
            reference, unread = reference_at(path := group[0].fill(job.reference))
            check_comparable(
                _statistics(sources["features"], provenance), reference, "the results", str(path)
            )
            report.references[str(path)] = reference.count
            notes.append(_reference_note(path.name, reference.count, unread))
        counts = [len(items), reference.count if reference else len(items)]
        notes += cautions(provenance, sources["features"].shape[1], counts)
        direction = references.direction(group[0])

        scored = []
        for cell in group:
            records = sources if cell is group[0] else _gather(cell, items, results)
            values = _picture_scores(records, sources, direction)
            for index, item in enumerate(items):
                name = results.name(cell, item)
                report.images[name] = {score: float(column[index]) for score, column in values.items()}
            scores = {name: mean_score(column) for name, column in values.items()}
            scores["fid"] = _fid(records["features"], sources["features"], reference, provenance)
            kid = _kid(records["features"], reference, provenance)
            report.rows.append(_row(cell, cell.method.name, len(items), scores, **kid))
            scored.append(scores)
        last, its_scores = group[-1], scored[-1]
        for other, scores in zip(group[:-1], scored[:-1], strict=True):
            gaps = {name: its_scores[name] - score for name, score in scores.items()}
            report.differences.append(_row(last, other.method.name, len(items), gaps))
    report.notes.extend(dict.fromkeys(notes + _gap_notes(report) + _job_notes(job)))
    return report


def _gather(cell: Cell, items: Sequence[Item], results: Results) -> _Records:
    records = [vars(PictureScores.load(results.score(cell, item))) for item in items]
    return {name: np.stack([record[name] for record in records]) for name in records[0]}


def _picture_scores(records: _Records, sources: _Records, direction: NDArray | None) -> _Records:
    scores = {name: column for name, column in records.items() if column.ndim == 1}
    if direction is not None and direction.any():
        arrays = sources["embedding"], records["embedding"], direction
        scores["shift"] = shift(*map(torch.from_numpy, arrays)).double().numpy()
    return scores


def _statistics(features: NDArray, provenance: Provenance) -> Statistics:
    sums = Accumulator()
    sums.add(features)
    return sums.statistics(provenance)


def _fid(features: NDArray, sources: NDArray, reference: Statistics | None, provenance: Provenance) -> Score:
    """Against the reference, or else against the same pictures unedited."""

    def measure(chosen: NDArray) -> float:
        if reference is None and features is sources:
            return 0.0
        against = reference or _statistics(sources[chosen], provenance)
        return frechet_distance(_statistics(features[chosen], provenance), against)

    return set_score(measure, len(features))


def _kid(features: NDArray, reference: Statistics | None, provenance: Provenance) -> dict[str, float]:
    if not (reference and (kid := kernel_distance(_statistics(features, provenance), reference))):
        return {}
    freedom = min(len(features), reference.count or len(features)) - 1
    return {
        "kid": kid.value,
        "kid_error": kid.error,
        "kid_ci95": float(stats.t.ppf(0.975, freedom) * kid.error),
    }


def _row(cell: Cell, method: str, count: int, scores: Mapping[str, Score], **more: float) -> Row:
    values = {name: score.value for name, score in scores.items()}
    intervals = {f"{name}_ci95": score.ci95 for name, score in scores.items()}
    generator = generator_name(cell.generator)
    figures = values | intervals | more
    return Row(generator=generator, target=cell.target, method=method, count=count, **figures)  # type: ignore[arg-type]


def _reference_note(name: str, count: int | None, unread: int) -> str:
    note = f"The reference {name} has {count or 'an unknown number of'} pictures"
    return note + (f"; {unread} more could not be read (ticl fid lists them)." if unread else ".")


def _gap_notes(report: Report) -> list[str]:
    """Why cells of the table are empty."""
    job, rows, notes = report.job, report.rows, []
    if job.reference is None:
        notes.append(
            "No reference was given, so FID is measured against the unedited pictures. "
            "KID is empty, since it needs an independent set: add --reference PATH."
        )
    elif any(row.kid is None for row in rows):
        notes.append("KID is empty where a set has under 3 pictures, or is a file without their features.")
    if any(row.fid_ci95 is None for row in rows):
        notes.append("FID has no interval with under 3 pictures.")
    if not job.scores.cameras:
        notes.append("Shift is left out, since the job names no scores.cameras.")
    elif any(row.shift is None for row in rows):
        notes.append("Shift is empty where the cameras' frames of the target are their frames of day.")
    return notes


def _job_notes(job: Job) -> list[str]:
    notes = [
        "source is the unedited pictures. ± gives a 95% interval for other pictures of the same kind.",
        f"Scene kept is how the outlines agree with the source's. Below {LOST_BELOW}, the scene is lost.",
        "Each judge gives the probability of the target's light, among day, sunset and night.",
    ]
    if job.scores.cameras:
        notes.append(
            "Shift is the CLIP judge's move from the source: 0 for no edit, 1 for that of real cameras."
        )
    for judge, is_guided in (("CLIP ViT-B/32", is_guided_by_judge), ("DINOv2", is_guided_by_dino)):
        if guided := [method.name for method in job.methods if is_guided(method)]:
            notes.append(f"The {judge} judge flatters methods that optimise against it: {', '.join(guided)}.")
    return notes
