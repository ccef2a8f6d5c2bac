"""From votes to results, with and without rater screening."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from ticl.user_study import screening, statistics
from ticl.user_study.bradley_terry import analyse_choices
from ticl.user_study.merge import merge
from ticl.user_study.statistics import Ratings, Results
from ticl.user_study.study import TASK_VERSIONS


def collect(
    paths: Sequence[Path],
    key_file: Path | None = None,
    min_correlation: float | None = None,
    report: Path | None = None,
    *,
    force: bool = False,
) -> Results:
    """What `ticl study collect --json` prints. `report` is a folder for tables and a plot."""
    merged = merge(paths, key_file)
    ratings = Ratings.of(merged.votes)
    analyse = _analyse_choices if merged.task == "choice" else _analyse_ratings
    everyone, habits = analyse(ratings)
    raters = screening.screen(merged, ratings, min_correlation)
    for rater, habit in zip(raters, habits, strict=True):
        rater |= habit
        if merged.key:
            rater["complete"] = rater["votes"] >= merged.key.trials
            rater["code"] = merged.key.completion_code(rater["rater"])
    raters.sort(key=lambda rater: rater["rater"])
    rejected = {rater["rater"] for rater in raters if rater["reasons"]}
    screened: Results | None = everyone
    if rejected:
        kept = [vote for vote in merged.votes if vote.rater not in rejected]
        screened = analyse(Ratings.of(kept))[0] if kept else None
    results = {
        "version": TASK_VERSIONS[merged.task],
        "task": merged.task,
        "votes": len(merged.votes),
        "corrections": merged.corrections,
        "duplicates": merged.duplicates,
        "rule": screening.rule(merged.task, min_correlation),
        "rejected": sorted(rejected),
        "raters": raters,
        "all": everyone,
        "screened": screened,
        "notes": merged.notes,
    }
    if report is not None:
        from ticl.user_study.report import write_report

        write_report(results, merged, report, force)
    return results


def _analyse_choices(ratings: Ratings) -> tuple[Results, list[Results]]:
    results = {"votes": len(ratings.score), "raters": len(ratings.raters)} | analyse_choices(ratings)
    return results, [{} for _ in ratings.raters]


def _analyse_ratings(ratings: Ratings) -> tuple[Results, list[Results]]:
    """The results, and each rater's bias and inconsistency."""
    mos, error, bias, inconsistency = statistics.corrected_scores(ratings)
    stimuli = statistics.by_stimulus(ratings, mos, error)
    stimuli.sort(key=lambda row: (row["group"], row["method"], row["stimulus"]))
    methods, comparisons = statistics.by_method(ratings)
    results: Results = {"votes": len(ratings.score), "raters": len(ratings.raters)}
    for name in ("mos", "sd", "se", "ci95"):
        known = [row[name] for row in stimuli if row[name] is not None]
        results[f"mean_{name}"] = fmean(known) if known else None
    results |= {"methods": methods, "comparisons": comparisons, "stimuli": stimuli}
    return results, statistics.results_by_row({"bias": bias, "inconsistency": inconsistency})
