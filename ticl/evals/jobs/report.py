"""From per-picture records to the table and the manifest."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, fields
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from ticl.evals.fid.compare import cautions, check_comparable
from ticl.evals.fid.distance import frechet_distance, kernel_distance
from ticl.evals.fid.statistics import Accumulator, Provenance, Statistics
from ticl.evals.jobs.file import Job, SourceMethod, generator_name
from ticl.evals.jobs.layout import Cell, Item, Results
from ticl.evals.jobs.references import References
from ticl.evals.jobs.scoring import PictureScores
from ticl.evals.jobs.weights import is_guided_by_judge
from ticl.evals.judge import shift
from ticl.files import write_text
from ticl.tables import latex_table, markdown_table, write_csv
from ticl.tables.write import escape_markdown, one_line

VERSION = 1


@dataclass(frozen=True)
class Row:
    generator: str
    target: str
    method: str
    count: int
    fid: float
    kid: float | None
    kid_error: float | None
    perceptual: float
    judge: float
    shift: float | None = None


@dataclass(frozen=True)
class Report:
    job: Job
    rows: list[Row]
    notes: list[str]
    references: dict[str, int | None]  # pictures in each
    images: dict[str, dict[str, float]]  # scores by path in the results

    def markdown(self) -> str:
        title = f"# {escape_markdown(self.job.title)}\n\n" if self.job.title else ""
        notes = "".join(f"- {escape_markdown(note)}\n" for note in self.notes)
        return f"{title}{markdown_table(*self._shown())}\n{notes}"

    def latex(self) -> str:
        comments = "".join(f"% {one_line(note)}\n" for note in (self.job.title, *self.notes) if note)
        return comments + latex_table(*self._shown())

    def _shown(self) -> tuple[list[str], list[list[object]]]:
        scores = self.job.scores
        suffix = {"inception": "", "clip": " (CLIP)", "dinov2": " (DINOv2)"}[scores.features]
        header = ["Generator", "Target", "Method", "N", f"FID{suffix} ↓", f"KID{suffix} ↓"]
        header += ["DINOv2 distance ↓" if scores.perceptual == "dinov2" else "LPIPS ↓", "Judge ↑"]
        header += ["Shift ↑"] * bool(scores.cameras)
        cells: list[list[object]] = [
            [
                *(row.generator, row.target, row.method, row.count, f"{row.fid:.2f}"),
                None if row.kid is None else f"{row.kid:.4f} ± {row.kid_error:.4f}",
                *(f"{value:.3f}" for value in (row.perceptual, row.judge, row.shift) if value is not None),
            ]
            for row in self.rows
        ]
        return header, cells


def make_report(
    job: Job,
    cells: Sequence[Cell],
    items: Sequence[Item],
    results: Results,
    references: References,
    provenance: Provenance,
) -> Report:
    """Records are added up in the job's order, whichever process made them and when."""
    report, notes = Report(job=job, rows=[], notes=[], references={}, images={}), []
    reference_at = functools.lru_cache(1)(references.statistics)
    for cell in cells:
        statistics, embeddings, scores = _gather(cell, items, results, provenance)
        if isinstance(cell.method, SourceMethod):  # comes first for its generator and target
            reference, sources, direction = statistics, embeddings, references.direction(cell)
            if job.reference:
                reference, unread = reference_at(path := cell.fill(job.reference))
                check_comparable(statistics, reference, "the results", str(path))
                report.references[str(path)] = reference.count
                notes.append(_reference_note(path.name, reference.count, unread))
            notes += cautions(provenance, len(statistics.mean), [len(items), reference.count])
        if direction is not None:
            # Cameras whose target frames are their day frames give no direction, and no shift.
            scores["shift"] = shift(sources, embeddings, torch.from_numpy(direction)).nan_to_num().tolist()
        # KID takes the sets to be independent, which edits and their own sources are not.
        kid = kernel_distance(statistics, reference) if job.reference else None
        report.rows.append(
            Row(
                generator=generator_name(cell.generator),
                target=cell.target,
                method=cell.method.name,
                count=len(items),
                fid=0.0 if reference is statistics else frechet_distance(statistics, reference),
                kid=kid.value if kid else None,
                kid_error=kid.error if kid else None,
                **{name: fmean(values) for name, values in scores.items()},
            )
        )
        for index, item in enumerate(items):
            name = results.image(cell, item).relative_to(results.root).as_posix()
            report.images[name] = {score: values[index] for score, values in scores.items()}
    report.notes.extend(dict.fromkeys(notes + _job_notes(job)))
    return report


def _gather(
    cell: Cell, items: Sequence[Item], results: Results, provenance: Provenance
) -> tuple[Statistics, Tensor, dict[str, list[float]]]:
    """A cell's FID statistics, the judge's embeddings, and each picture's scores."""
    sums, embeddings, perceptual, judge = Accumulator(), [], [], []
    for item in items:
        record = PictureScores.load(results.score(cell, item))
        sums.add(record.features[None])
        embeddings.append(torch.from_numpy(record.embedding))
        perceptual.append(record.perceptual)
        judge.append(record.judge)
    return sums.statistics(provenance), torch.stack(embeddings), {"perceptual": perceptual, "judge": judge}


def _reference_note(name: str, count: int | None, unread: int) -> str:
    note = f"The reference {name} has {count or 'an unknown number of'} pictures"
    return note + (f"; {unread} more could not be read (ticl fid lists them)." if unread else ".")


def _job_notes(job: Job) -> list[str]:
    notes = ["source is the unedited pictures."]
    if job.reference is None:
        notes.append("No reference was given, so FID is measured against the unedited pictures.")
    notes.append("Judge is CLIP ViT-B/32's probability of the target's light, among day, sunset and night.")
    if job.scores.cameras:
        notes.append("Shift is the judge's move from the source: 0 for no edit, 1 for that of real cameras.")
    if guided := [method.name for method in job.methods if is_guided_by_judge(method)]:
        notes.append(f"The judge flatters methods that optimise against ViT-B/32: {', '.join(guided)}.")
    return notes


def write_tables(report: Report, results: Results) -> None:
    markdown, csv, latex = results.tables
    write_text(markdown, report.markdown(), force=True)
    write_text(latex, report.latex(), force=True)
    scores = report.job.scores
    names = {"perceptual": "dinov2_distance" if scores.perceptual == "dinov2" else "lpips"}
    header = [names.get(field.name, field.name) for field in fields(Row)]
    write_csv(
        csv, [*header, "features"], ([*astuple(row), scores.features] for row in report.rows), force=True
    )


def write_manifest(results: Results, set_up: Mapping[str, Any], report: Report | None) -> None:
    """Without a report it says that the job is unfinished."""
    manifest = {"version": VERSION, "complete": report is not None, **set_up}
    if report:
        manifest |= {"references": report.references, "table": list(map(asdict, report.rows))}
        manifest |= {"notes": report.notes, "images": report.images}
    write_text(results.manifest, json.dumps(manifest, indent=1), force=True)
