"""Scores with their intervals."""

import textwrap
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from ticl.files import atomic_path
from ticl.user_study.statistics import Results
from ticl.user_study.study import SCALE

_MOST_GROUPS = 12  # more would not be legible


def plot_scores(results: Results, path: Path, force: bool) -> None:
    """A panel of methods per group, or all stimuli in order if the votes name no method."""
    series = [("All raters", results["all"], "#9aa0a6" if results["rejected"] else "#1f5fbf")]
    if results["rejected"] and results["screened"]:
        series.append(("After screening", results["screened"], "#1f5fbf"))
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):  # names are users' text
        figure = _methods(series, results["task"]) if results["all"]["methods"] else _stimuli(series)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
        with atomic_path(path, force=force) as temporary:
            figure.savefig(temporary, dpi=150)


def _methods(series: list[tuple[str, Results, str]], task: str) -> Figure:
    everyone = series[0][1]["methods"]
    methods, groups = (sorted({one[name] for one in everyone}) for name in ("method", "group"))
    groups = groups[:_MOST_GROUPS]
    columns = min(3, len(groups))
    rows = -(-len(groups) // columns)
    size = 2 + 3.2 * columns, min(40, 0.5 + rows * (1.1 + 0.4 * len(methods)))
    figure = Figure(figsize=size, layout="constrained")
    for place, group in enumerate(groups):
        axes = figure.add_subplot(rows, columns, place + 1, ylim=(len(methods) - 0.5, -0.5))
        for n, (label, panel, colour) in enumerate(series):
            shown = [one for one in panel["methods"] if one["group"] == group]
            heights = [methods.index(one["method"]) + 0.24 * (n - (len(series) - 1) / 2) for one in shown]
            scores, ci95 = _columns(shown)
            axes.errorbar(scores, heights, xerr=ci95, fmt="o", capsize=3, color=colour, label=label)
        axes.set_yticks(range(len(methods)), [textwrap.fill(name[:60], 30) for name in methods])
        axes.tick_params(labelleft=place % columns == 0)
        axes.set_title(group)
        if task == "rating":
            axes.set_xlim(0.9, 5.1)
            _scale(axes.xaxis, "\n")
        else:
            axes.sharex(figure.axes[0])
            axes.set_xlabel("Bradley–Terry score")
            axes.axvline(0, color="#e3e3e3", zorder=0)
    return figure


def _stimuli(series: list[tuple[str, Results, str]]) -> Figure:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.add_subplot(ylim=(0.9, 5.1), xlabel="Stimuli, from the lowest MOS to the highest")
    ranked = sorted(series[0][1]["stimuli"], key=lambda one: one["mos"])
    places = {one["stimulus"]: place for place, one in enumerate(ranked, 1)}
    for n, (label, panel, colour) in enumerate(series):
        mos, ci95 = _columns(panel["stimuli"])
        across = [places[one["stimulus"]] + 0.3 * n for one in panel["stimuli"]]
        axes.errorbar(across, mos, yerr=ci95, fmt=".", linewidth=0.8, color=colour, label=label)
    _scale(axes.yaxis, " ")
    return figure


def _columns(rows: list[Results]) -> tuple[np.ndarray, np.ndarray]:
    scores = np.array([one.get("score", one.get("mos")) for one in rows], float)
    return scores, np.array([one["ci95"] or 0 for one in rows])


def _scale(axis: Any, gap: str) -> None:
    axis.set_ticks(range(1, 6), [f"{score}{gap}{word}" for score, word in enumerate(SCALE, 1)])
    axis.grid(color="#e3e3e3")
    axis.axes.spines[["top", "right"]].set_visible(False)
