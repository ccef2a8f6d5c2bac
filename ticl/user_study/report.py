"""Results as tables for people and papers."""

import json
from pathlib import Path

from ticl.errors import require
from ticl.files import OverwriteRule, write_text
from ticl.tables import latex_table, markdown_table, write_csv
from ticl.tables.write import figure
from ticl.user_study.merge import MergedVotes
from ticl.user_study.statistics import Results
from ticl.user_study.study import SIDES, Pair, Stimulus, check_private
from ticl.user_study.votes import Vote

_FILES = (
    *("results.json", "report.md", "table.md", "table.tex", "table.csv"),
    *("methods.csv", "comparisons.csv", "stimuli.csv", "raters.csv", "votes.csv"),
)
_PLOTS = {"rating": "mos.png", "choice": "scores.png"}
_SCORES = {
    "rating": "Scores are MOS ± 95% interval.",
    "choice": "Scores are Bradley–Terry log-odds ± 95% interval: a lead of 1 means winning 73% of choices.",
}
_TESTS = {"p": "p, raters", "p_wilcoxon": "p, Wilcoxon", "p_scenes": "p, scenes"}


def summary(results: Results) -> str:
    """Markdown: the table with and without screening, the paired tests, and who was rejected."""
    everyone, screened, rejected = results["all"], results["screened"], results["rejected"]
    parts = [
        f"{results['votes']:,} votes by {everyone['raters']:,} raters on {len(everyone['stimuli']):,} "
        f"stimuli. {_SCORES[results['task']]}\n"
    ]
    if count := results["corrections"]:
        parts.append(f"Corrections: {count:,}. Each replaces its rater's earlier vote.\n")
    if count := results["duplicates"]:
        parts.append(f"Duplicates: {count:,}. A vote that arrived twice counts once.\n")
    if screened:
        title = f"After screening (raters: {screened['raters']})" if rejected else "All raters"
        parts += [f"## {title}\n", markdown_table(*_table(screened)), _means(screened)]
    if rejected:
        parts += ["## All raters\n", markdown_table(*_table(everyone)), _means(everyone)]
    if tests := (screened or everyone)["comparisons"]:
        names = [name for name in _TESTS if name in tests[0]]
        header = ["Group", "Higher", "Lower", "Difference", *(_TESTS[name] for name in names)]
        rows = [
            [test["group"], test["first"], test["second"], figure(test["difference"])]
            + [figure(test[f"{name}_holm"], "#.2g") for name in names]
            for test in tests
        ]
        start = 0 if any(test["group"] for test in tests) else 1
        parts += [
            f"## Paired tests, Holm-corrected ({'screened' if screened and rejected else 'all'} raters)\n",
            markdown_table(header[start:], [row[start:] for row in rows]),
        ]
    parts += [f"## Rejected raters: {len(rejected) or 'none'}\n", results["rule"] + "\n"]
    if rejected:
        reasons = [[one["rater"], "; ".join(one["reasons"])] for one in results["raters"] if one["reasons"]]
        parts.append(markdown_table(["Rater", "Reason"], reasons))
    if unfinished := [
        [one["rater"], one["votes"]] for one in results["raters"] if not one.get("complete", True)
    ]:
        parts += [
            f"## Unfinished raters: {len(unfinished)}\n",
            "Their votes count, unless they were rejected.\n",
        ]
        parts.append(markdown_table(["Rater", "Votes"], unfinished))
    return "\n".join(parts)


def write_report(results: Results, merged: MergedVotes, folder: Path, force: bool) -> None:
    """The paper's table and the plot show screened raters, if any are left."""
    require("research", "matplotlib")
    from ticl.user_study.plot import plot_scores

    check_private(folder, "the report names the methods, so it")
    plot = folder / _PLOTS[merged.task]
    OverwriteRule(force, merged.files).check(plot, *(folder / name for name in _FILES))
    main = results["screened"] or results["all"]
    header, rows = _table(main)
    write_text(folder / "results.json", json.dumps(results, indent=1), force=force)
    write_text(folder / "report.md", summary(results), force=force)
    write_text(folder / "table.md", markdown_table(header, rows), force=force)
    write_text(folder / "table.tex", latex_table(header, rows), force=force)
    write_csv(folder / "table.csv", header, rows, force=force)
    panels = {name: results[name] for name in ("screened", "all") if results[name]}
    for kind in ("methods", "comparisons", "stimuli"):
        found = [{"panel": name, **one} for name, panel in panels.items() for one in panel[kind]]
        _write_rows(folder / f"{kind}.csv", found, force)
    raters = [rater | {"reasons": "; ".join(rater["reasons"])} for rater in results["raters"]]
    _write_rows(folder / "raters.csv", raters, force)
    _write_rows(folder / "votes.csv", [*map(_vote_row, merged.votes)], force)
    plot_scores(results, plot, force)


def _vote_row(vote: Vote) -> Results:
    """With the headings that `collect` reads."""
    one = vote.stimulus
    assert isinstance(one, Stimulus)
    methods, answer = {"method": one.method}, {"score": f"{vote.score:g}"}
    if isinstance(one, Pair):
        methods, answer = (
            {"method_a": one.method, "method_b": one.rival},
            {"choice": SIDES[int(vote.score) - 1]},
        )
    described = {"stimulus": one.name, **methods, "group": one.group, "scene": one.scene}
    return {"rater": vote.rater, **described, **answer, "milliseconds": vote.milliseconds}


def _write_rows(path: Path, rows: list[Results], force: bool) -> None:
    """Also when there are none, so that no table of an earlier report is left standing."""
    header = list(rows[0]) if rows else ["panel"]
    write_csv(path, header, (list(row.values()) for row in rows), force=force)


def _table(panel: Results) -> tuple[list[str], list[list[str]]]:
    """Methods down and groups across, as in the paper. Votes that name no method get a row per stimulus."""
    if not panel["methods"]:
        rows = [[one["stimulus"], one["n"], _score(one), figure(one["sd"])] for one in panel["stimuli"]]
        return ["Stimulus", "Votes", "MOS ↑", "SD"], rows
    cells = {(one["method"], one["group"]): _score(one) for one in panel["methods"]}
    methods, groups = (sorted(set(names)) for names in zip(*cells, strict=True))
    rows = [[method, *(cells.get((method, group), "–") for group in groups)] for method in methods]
    name = "Score" if "share_a" in panel else "MOS"
    return ["Method", *(f"{group or name} ↑" for group in groups)], rows


def _means(panel: Results) -> str:
    if "share_a" in panel:
        text = f"Side A was chosen in {panel['share_a']:.0%} of the votes."
        if any(row["smoothed"] for row in panel["methods"]):
            text += " Where methods never lost or never won, each pair got half a win both ways."
        if any(row["score"] is None for row in panel["methods"]):
            text += " A group has no scores until comparisons link all its methods."
        return text + "\n"
    mos, sd, se = (figure(panel[f"mean_{name}"], ".4f") for name in ("mos", "sd", "se"))
    return f"Mean over stimuli: MOS {mos}, SD {sd}, standard error {se}.\n"


def _score(row: Results) -> str:
    return figure(row.get("score", row.get("mos"))) + ("" if row["ci95"] is None else f" ± {row['ci95']:.2f}")
