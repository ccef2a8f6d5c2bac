"""A job's results, as tables and as the manifest."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ticl.evals.jobs.file import Job
from ticl.evals.jobs.layout import Results
from ticl.files import write_text
from ticl.tables import latex_table, markdown_table, write_csv
from ticl.tables.write import escape_markdown, one_line

VERSION = 1
JUDGES = {"judge": "CLIP judge", "judge_dinov2": "DINOv2 judge"}


@dataclass(frozen=True, kw_only=True)
class Row:
    """Each `_ci95` is half the width of its score's 95% interval."""

    generator: str
    target: str
    method: str
    count: int
    fid: float
    kid: float | None = None
    kid_error: float | None = None  # one standard error
    perceptual: float
    judge: float
    shift: float | None = None
    judge_dinov2: float
    scene_kept: float
    fid_ci95: float | None
    kid_ci95: float | None = None
    perceptual_ci95: float
    judge_ci95: float
    shift_ci95: float | None = None
    judge_dinov2_ci95: float
    scene_kept_ci95: float

    def score(self, name: str) -> tuple[float | None, float | None]:
        return getattr(self, name), getattr(self, f"{name}_ci95")


@dataclass(frozen=True)
class Report:
    job: Job
    rows: list[Row] = field(default_factory=list)
    differences: list[Row] = field(default_factory=list)  # the job's last method minus each row's, paired
    notes: list[str] = field(default_factory=list)
    references: dict[str, int | None] = field(default_factory=dict)  # pictures in each
    images: dict[str, dict[str, float]] = field(default_factory=dict)  # scores by path in the results

    def markdown(self) -> str:
        parts = [f"# {escape_markdown(self.job.title)}\n"] * bool(self.job.title)
        parts.append(markdown_table(*self._shown(self.rows)))
        if self.differences:
            parts += [f"{escape_markdown(self._caption)}\n", markdown_table(*self._shown(self.differences))]
        return "\n".join([*parts, "".join(f"- {escape_markdown(note)}\n" for note in self.notes)])

    def latex(self) -> str:
        text = "".join(f"% {one_line(note)}\n" for note in (self.job.title, *self.notes) if note)
        text += latex_table(*self._shown(self.rows))
        if self.differences:
            text += f"\n% {one_line(self._caption)}\n{latex_table(*self._shown(self.differences))}"
        return text

    def record(self) -> dict[str, Any]:
        """For JSON."""
        table, differences = (list(map(asdict, rows)) for rows in (self.rows, self.differences))
        return {"table": table, "differences": differences, "notes": self.notes}

    @property
    def _caption(self) -> str:
        return f"{self.job.methods[-1].name} minus each other method, paired by picture:"

    def _shown(self, rows: Sequence[Row]) -> tuple[list[str], list[list[object]]]:
        scores, is_difference = self.job.scores, rows is self.differences
        suffix = {"inception": "", "clip": " (CLIP)", "dinov2": " (DINOv2)"}[scores.features]
        titles = {"fid": f"FID{suffix} ↓"} | ({} if is_difference else {"kid": f"KID{suffix} ↓"})
        titles["perceptual"] = "DINOv2 distance ↓" if scores.perceptual == "dinov2" else "LPIPS ↓"
        titles |= {"scene_kept": "Scene kept ↑"} | {name: f"{title} ↑" for name, title in JUDGES.items()}
        titles |= {"shift": "Shift ↑"} if scores.cameras else {}

        def cell(row: Row, name: str) -> str | None:
            (value, ci95), digits = row.score(name), {"fid": 2, "kid": 4}.get(name, 3)
            if value is None:
                return None
            text = f"{value:{'+' * is_difference}.{digits}f}"
            return text if ci95 is None else f"{text} ± {ci95:.{digits}f}"

        return ["Generator", "Target", "Minus" if is_difference else "Method", "N", *titles.values()], [
            [row.generator, row.target, row.method, row.count, *(cell(row, name) for name in titles)]
            for row in rows
        ]


def write_tables(report: Report, results: Results) -> None:
    markdown, csv, latex, differences = results.tables
    write_text(markdown, report.markdown(), force=True)
    write_text(latex, report.latex(), force=True)
    scores = report.job.scores
    perceptual = "dinov2_distance" if scores.perceptual == "dinov2" else "lpips"
    header = [column.name.replace("perceptual", perceptual) for column in fields(Row)]
    for path, rows in ((csv, report.rows), (differences, report.differences)):
        cells = ([*asdict(row).values(), scores.features] for row in rows)
        write_csv(path, [*header, "features"], cells, force=True)


def write_manifest(results: Results, set_up: Mapping[str, Any], report: Report | None) -> None:
    """Without a report it says that the job is unfinished."""
    manifest = {"version": VERSION, "complete": report is not None, **set_up}
    if report:
        manifest |= {"references": report.references, **report.record(), "images": report.images}
    write_text(results.manifest, json.dumps(manifest, indent=1), force=True)
