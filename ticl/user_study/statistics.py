"""Mean opinion scores, their intervals and paired tests. Time and memory grow with the number of votes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from ticl.errors import TiclError
from ticl.user_study.study import Stimulus
from ticl.user_study.votes import Vote

MAX_METHODS = 200  # per group; every pair of them is tested

Results = dict[str, Any]  # named results, as they go into JSON


@dataclass(frozen=True)
class Ratings:
    """One entry per vote in `rater`, `stimulus` (positions in the two lists) and `score`."""

    raters: list[str]
    stimuli: list[Stimulus]
    rater: NDArray[np.intp]
    stimulus: NDArray[np.intp]
    score: NDArray[np.float64]

    @classmethod
    def of(cls, votes: Sequence[Vote]) -> "Ratings":
        raters: dict[str, int] = {}
        stimuli: dict[Any, int] = {}
        rater = np.array([raters.setdefault(vote.rater, len(raters)) for vote in votes], np.intp)
        stimulus = np.array([stimuli.setdefault(vote.stimulus, len(stimuli)) for vote in votes], np.intp)
        score = np.array([vote.score for vote in votes], float)
        return cls(raters=list(raters), stimuli=list(stimuli), rater=rater, stimulus=stimulus, score=score)


def means(index: NDArray, values: NDArray) -> NDArray:
    """The mean of the values at each index, and NaN where there are none."""
    return ratio(np.bincount(index, values), np.bincount(index))


def ratio(above: NDArray, below: NDArray) -> NDArray:
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)


def _variances(index: NDArray, values: NDArray) -> NDArray:
    return means(index, (values - means(index, values)[index]) ** 2)


def corrected_scores(ratings: Ratings) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """MOS and its standard error per stimulus, then bias and inconsistency per rater.

    A vote is modelled as MOS + bias + noise. The two are estimated in turn, trusting noisy raters less.
    """
    rater, stimulus, score = ratings.rater, ratings.stimulus, ratings.score
    mos = means(stimulus, score)
    bias = means(rater, score - mos[stimulus])
    for _ in range(200):
        residuals = score - mos[stimulus] - bias[rater]
        variances = _variances(rater, residuals)
        # Rounding to whole scores alone has variance 1/12. Without it a rater with one vote outweighs all.
        weights = 1 / np.maximum(variances, 1 / 12)[rater]
        previous = mos
        mos = np.bincount(stimulus, weights * (score - bias[rater])) / np.bincount(stimulus, weights)
        bias = means(rater, score - mos[stimulus])
        if np.abs(mos - previous).max() < 1e-9:
            break
    error = np.sqrt(_variances(stimulus, residuals) / np.bincount(stimulus))
    return mos + bias.mean(), error, bias - bias.mean(), np.sqrt(variances)


def by_stimulus(ratings: Ratings, corrected_mos: NDArray, corrected_se: NDArray) -> list[Results]:
    n = np.bincount(ratings.stimulus)
    sd = np.sqrt(ratio(n * _variances(ratings.stimulus, ratings.score), n - 1))
    se = sd / np.sqrt(n)
    columns = {
        "n": n,
        "mos": means(ratings.stimulus, ratings.score),
        "sd": sd,
        "se": se,
        "ci95": stats.t.ppf(0.975, n - 1) * se,
        "ci95_normal": stats.norm.ppf(0.975) * se,
        "corrected_mos": corrected_mos,
        "corrected_se": np.where(n > 1, corrected_se, np.nan),
    }
    return [
        {"stimulus": one.name, "method": one.method, "group": one.group, **figures}
        for one, figures in zip(ratings.stimuli, results_by_row(columns), strict=True)
    ]


def results_by_row(columns: dict[str, NDArray]) -> list[Results]:
    """Rows of plain numbers, with None for what is undefined."""
    lists = [np.ma.masked_invalid(column).tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def by_method(ratings: Ratings) -> tuple[list[Results], list[Results]]:
    """Results for each method and group, and for each pair of methods within a group."""
    cells: dict[tuple[str, str], int] = {}
    scenes: dict[str, int] = {}
    cell = np.array([cells.setdefault((s.group, s.method), len(cells)) for s in ratings.stimuli])
    scene = np.array([scenes.setdefault(s.scene or s.name, len(scenes)) for s in ratings.stimuli])
    cell, scene = cell[ratings.stimulus], scene[ratings.stimulus]
    members = np.split(np.argsort(cell, kind="stable"), np.cumsum(np.bincount(cell))[:-1])
    methods = []
    groups: dict[str, dict[str, tuple[_Averages, _Averages]]] = defaultdict(dict)
    for (group, method), votes in sorted(zip(cells, members, strict=True), key=lambda pair: pair[0]):
        if method:
            scores = ratings.score[votes]
            raters = _Averages.of(ratings.rater[votes], scores)
            groups[group][method] = raters, _Averages.of(scene[votes], scores)
            methods.append({"method": method, "group": group, **_summary(scores, raters)})
    return methods, [test for group, units in groups.items() for test in _compare(group, units)]


@dataclass(frozen=True)
class _Averages:
    """One method's votes, averaged per rater or per scene."""

    ids: NDArray
    means: NDArray
    counts: NDArray

    @classmethod
    def of(cls, unit: NDArray, scores: NDArray) -> "_Averages":
        ids, index, counts = np.unique(unit, return_inverse=True, return_counts=True)
        return cls(ids=ids, means=means(index, scores), counts=counts)

    def minus(self, other: "_Averages") -> NDArray:
        _, mine, theirs = np.intersect1d(self.ids, other.ids, assume_unique=True, return_indices=True)
        return (self.means[mine] - other.means[theirs]).round(12)  # so that equal differences tie


def _summary(scores: NDArray, raters: _Averages) -> Results:
    """One rater's votes are not independent, so the interval counts raters (a cluster-robust error)."""
    mos, count, ci95 = float(scores.mean()), len(raters.ids), None
    if count > 1:
        variance = count / (count - 1) * np.sum((raters.counts * (raters.means - mos) / len(scores)) ** 2)
        ci95 = float(stats.t.ppf(0.975, count - 1) * np.sqrt(variance))
    sd = float(scores.std(ddof=1)) if len(scores) > 1 else None
    return {"n": len(scores), "raters": count, "mos": mos, "sd": sd, "ci95": ci95}


def check_method_count(count: int) -> None:
    if count > MAX_METHODS:
        raise TiclError(f"the votes name {count} methods; the limit is {MAX_METHODS}")


def _compare(group: str, units: dict[str, tuple[_Averages, _Averages]]) -> list[Results]:
    check_method_count(len(units))
    ranked = sorted(units, key=lambda name: -np.average(units[name][0].means, weights=units[name][0].counts))
    tests: list[Results] = []
    for first, second in combinations(ranked, 2):
        raters, scenes = map(_Averages.minus, units[first], units[second])
        tests.append(
            {
                "group": group,
                "first": first,
                "second": second,
                "raters": len(raters),
                "scenes": len(scenes),
                "difference": float(raters.mean()) if len(raters) else None,
                "p": _paired_t(raters),
                "p_wilcoxon": _wilcoxon(raters),
                "p_scenes": _paired_t(scenes),
            }
        )
    holm(tests, "p", "p_wilcoxon", "p_scenes")
    return tests


def _paired_t(differences: NDArray) -> float | None:
    if len(differences) < 2 or not np.ptp(differences):  # no spread to test against
        return 1.0 if len(differences) > 1 and not differences.any() else None
    return float(stats.ttest_1samp(differences, 0).pvalue)


def _wilcoxon(differences: NDArray) -> float | None:
    """Exact up to 50 raters. With ties, SciPy's takes 1.5 s a test for 13 raters and approximates from 14."""
    if len(differences) < 2:
        return None
    differences = differences[differences != 0]
    _, index, ties = np.unique(np.abs(differences), return_inverse=True, return_counts=True)
    ranks = (2 * np.cumsum(ties) - ties + 1)[index]  # doubled, so that mid-ranks are whole
    smaller = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    if len(ranks) > 50:
        return float(2 * stats.norm.cdf((2 * smaller - ranks.sum()) / np.linalg.norm(ranks)))
    chances = np.eye(1, ranks.sum() + 1)[0]
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    return min(1.0, float(2 * chances[: smaller + 1].sum()))


def holm(tests: list[Results], *names: str) -> None:
    """Beside each named p-value, add `name`_holm: the same, corrected for the number of tests."""
    for name in names:
        for test in tests:
            test[f"{name}_holm"] = None
        ranked = sorted((test for test in tests if test[name] is not None), key=lambda test: test[name])
        highest = 0.0
        for place, test in enumerate(ranked):
            test[f"{name}_holm"] = highest = min(1.0, max(highest, (len(ranked) - place) * test[name]))
