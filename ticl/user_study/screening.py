"""Which raters were not doing the task, and why we think so."""

from collections import defaultdict
from statistics import median

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm

from ticl.user_study.merge import MergedVotes
from ticl.user_study.statistics import Ratings, Results, means, ratio, results_by_row
from ticl.user_study.study import SIDES

_ENOUGH_VOTES = 10
_FASTEST_MILLISECONDS = 400
_FALSE_ALARMS = 0.05  # the chance of rejecting anyone from a panel of equally good raters


def rule(task: str, min_correlation: float | None) -> str:
    signs = ["give one answer throughout", f"take a median of under {_FASTEST_MILLISECONDS} ms a vote"]
    if min_correlation is not None:
        signs.append(f"correlate with the mean answer below {min_correlation:g}")
    elif task == "rating":
        signs.append(
            "correlate with the other raters less than half as well as the median rater, beyond chance"
        )
    return (
        f"Raters are rejected if they fail an attention check or, over {_ENOUGH_VOTES} or more votes, "
        f"{', '.join(signs[:-1])}, or {signs[-1]}."
    )


def screen(merged: MergedVotes, ratings: Ratings, min_correlation: float | None = None) -> list[Results]:
    """Results for each rater. `reasons` is empty for those who are kept."""
    rater, stimulus, score = ratings.rater, ratings.stimulus, ratings.score
    counts = np.bincount(rater)
    others = ratio(np.bincount(stimulus, score)[stimulus] - score, np.bincount(stimulus)[stimulus] - 1)
    shared = ~np.isnan(others)  # `others` is, for each vote, the other raters' mean score of its stimulus
    agreement = _correlations(rater[shared], score[shared], others[shared], len(counts))
    pearson = _correlations(rater, score, means(stimulus, score)[stimulus], len(counts))
    overlap = np.bincount(rater[shared], minlength=len(counts))
    judged = (overlap >= _ENOUGH_VOTES) & ~np.isnan(agreement)
    typical = float(np.median(agreement[judged])) if judged.sum() >= 3 else 0.0
    if min_correlation is not None:
        disagrees = pearson < min_correlation
    elif merged.task == "choice":  # rejecting those who prefer another method would widen the winner's lead
        disagrees = np.zeros(len(counts), bool)
    else:
        # Compared with the median rater by Fisher's z: a fixed bar rejects honest raters of a hard task.
        gap = np.arctanh(np.clip(typical, 0, 0.999)) - np.arctanh(np.clip(agreement, -0.999, 0.999))
        beyond_chance = norm.sf(gap * np.sqrt(np.maximum(overlap - 3, 0))) < _FALSE_ALARMS / len(counts)
        disagrees = judged & (typical > 0) & (agreement < typical / 2) & beyond_chance
    mean = means(rater, score)
    constant = np.bincount(rater, np.abs(score - mean[rater])) < 1e-9

    failed: dict[str, list[bool]] = defaultdict(list)
    for vote in merged.checks:
        assert merged.key is not None
        failed[vote.rater].append(vote.score != merged.key.checks[str(vote.stimulus)])
    times = defaultdict(list)
    for vote in merged.votes:
        if vote.milliseconds is not None:
            times[vote.rater].append(vote.milliseconds)

    figures = results_by_row({"votes": counts, "mean": mean, "pearson_r": pearson, "agreement": agreement})
    raters = []
    for n, (name, row) in enumerate(zip(ratings.raters, figures, strict=True)):
        pace = median(times[name]) if times[name] else None
        reasons = []
        if any(failed[name]):
            reasons.append(f"failed {sum(failed[name])} of {len(failed[name])} attention checks")
        if counts[n] >= _ENOUGH_VOTES:
            if constant[n]:
                answer = SIDES[round(mean[n]) - 1] if merged.task == "choice" else f"{mean[n]:g}"
                reasons.append(f"gave {answer} to everything")
            if pace is not None and pace < _FASTEST_MILLISECONDS:
                reasons.append(f"took a median of {pace:.0f} ms a vote")
            if disagrees[n] and min_correlation is None:
                reasons.append(f"correlation {agreement[n]:.2f} with the others; the median is {typical:.2f}")
            elif disagrees[n]:
                reasons.append(f"correlation {pearson[n]:.2f} with the mean answer")
        raters.append({"rater": name, **row, "milliseconds": pace, "reasons": reasons})
    return raters


def _correlations(rater: NDArray, first: NDArray, second: NDArray, raters: int) -> NDArray:
    """Pearson's r over each rater's votes; NaN where either side is constant."""
    if not len(rater):
        return np.full(raters, np.nan)
    x, y = ((values - means(rater, values)[rater]).round(12) for values in (first, second))
    xy, xx, yy = (np.bincount(rater, product, raters) for product in (x * y, x * x, y * y))
    return ratio(xy, np.sqrt(xx * yy))
