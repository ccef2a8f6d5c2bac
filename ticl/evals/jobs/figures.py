"""For each generator and target: a contact sheet, and a plot of the light reached against the scene kept."""

import textwrap
import warnings
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure

from ticl.editing.scene_kept import LOST_BELOW
from ticl.evals.jobs.layout import Cell, Item, Results, groups_of
from ticl.evals.jobs.report import JUDGES, Report, Row
from ticl.evals.jobs.weights import is_guided_by_judge
from ticl.files import atomic_path
from ticl.images.photo import Photo
from ticl.images.read import read_preview
from ticl.images.sheet import contact_sheet
from ticl.images.write import write_photo
from ticl.tables.write import one_line

_SHEET_ITEMS, _SHEET_SIDE, _MOST_DOTS = 8, 320, 200


def write_figures(report: Report, cells: Sequence[Cell], items: Sequence[Item], results: Results) -> None:
    rows = iter(report.rows)
    for group in groups_of(cells):
        _write_sheet(group, items[:_SHEET_ITEMS], results)
        # Names are users' text, and may hold letters that the font lacks.
        with (
            matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}),
            warnings.catch_warnings(action="ignore", category=UserWarning),
            atomic_path(results.figure(group[0]), force=True) as temporary,
        ):
            methods = [(cell, next(rows)) for cell in group]
            _plot(report, methods, items[:_MOST_DOTS], results).savefig(temporary, dpi=110)


def _write_sheet(group: Sequence[Cell], items: Sequence[Item], results: Results) -> None:
    """The first pictures and not the best, so that the sheet is a fair sample."""
    rows = [[read_preview(results.image(cell, item), _SHEET_SIDE).pixels for cell in group] for item in items]
    sheet = contact_sheet(rows, [one_line(cell.method.name) for cell in group])
    write_photo(
        Photo(sheet), results.sheet(group[0]), mark={"target": group[0].target}, quality=88, force=True
    )


def _plot(
    report: Report, methods: Sequence[tuple[Cell, Row]], items: Sequence[Item], results: Results
) -> Figure:
    judge = "judge_dinov2" if any(map(is_guided_by_judge, report.job.methods)) else "judge"
    figure = Figure((7.5, 4.2), layout="constrained")
    axes = figure.add_subplot(
        title=f"{methods[0][0].group}: pictures, and means with 95% intervals",
        xlabel="Scene kept (lost left of the dotted line)",
        ylabel=f"Probability of the target's light ({JUDGES[judge]})",
        ylim=(-0.03, 1.03),
    )
    axes.axvline(LOST_BELOW, color="0.6", linestyle=":")
    axes.spines[["top", "right"]].set_visible(False)
    marks = []
    for place, (cell, row) in enumerate(methods):
        colour, marker = f"C{place - 1}" if place else "0.4", "osD^vP"[place % 6]
        scores = [report.images[results.name(cell, item)] for item in items]
        across, up = ([score[name] for score in scores] for name in ("scene_kept", judge))
        axes.scatter(across, up, s=14, alpha=0.3, linewidth=0, color=colour, marker=marker)
        (x, x_error), (y, y_error) = row.score("scene_kept"), row.score(judge)
        marks.append(axes.errorbar(x, y, y_error, x_error, marker, color=colour, capsize=3))  # type: ignore[arg-type]
    names = [textwrap.fill(one_line(row.method)[:60], 24) for _, row in methods]
    figure.legend(marks, names, loc="outside right center", frameon=False)  # type: ignore[call-overload]
    return figure
