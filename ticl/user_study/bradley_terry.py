"""Scores from choices between two edits.

In the Bradley–Terry model each method has a score, and the difference between two scores is the log of the
odds that a rater prefers the first method.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, log_expit

from ticl.user_study.statistics import Ratings, Results, check_method_count, holm, means
from ticl.user_study.study import Pair


@dataclass(frozen=True, kw_only=True)
class _Choices:
    """One group's votes. `winner` and `loser` are positions in `methods`."""

    methods: list[str]
    winner: NDArray
    loser: NDArray
    rater: NDArray
    scene: NDArray


def analyse_choices(ratings: Ratings) -> Results:
    """Like the results of ratings: `methods` and `comparisons` within each group, and `stimuli`."""
    pairs = [pair for pair in ratings.stimuli if isinstance(pair, Pair)]
    columns = np.array([(pair.group, pair.scene or pair.name, pair.method, pair.rival) for pair in pairs])
    group, scene, a, b = columns[ratings.stimulus].T
    chose_a = ratings.score == 1
    results: Results = {"share_a": float(chose_a.mean()), "methods": [], "comparisons": []}
    for name in np.unique(group).tolist():
        own = group == name
        methods, places = np.unique(np.where(chose_a, [a, b], [b, a])[:, own], return_inverse=True)
        winner, loser = places.reshape(2, -1)
        choices = _Choices(
            methods=methods.tolist(), winner=winner, loser=loser, rater=ratings.rater[own], scene=scene[own]
        )
        for kind, rows in zip(("methods", "comparisons"), _analyse_group(choices), strict=True):
            results[kind] += ({"group": name} | row for row in rows)
    counts, shares = np.bincount(ratings.stimulus).tolist(), means(ratings.stimulus, chose_a).tolist()
    results["stimuli"] = [
        {
            "stimulus": pair.name,
            "method_a": pair.method,
            "method_b": pair.rival,
            "group": pair.group,
            "n": n,
            "share_a": share,
        }
        for pair, n, share in sorted(
            zip(pairs, counts, shares, strict=True), key=lambda one: (one[0].group, one[0].name)
        )
    ]
    return results


def _analyse_group(choices: _Choices) -> tuple[list[Results], list[Results]]:
    count = len(choices.methods)
    check_method_count(count)
    wins = np.zeros((count, count))  # how often the row's method was preferred to the column's
    np.add.at(wins, (choices.winner, choices.loser), 1)
    met = wins + wins.T
    methods: list[Results] = [
        {
            "method": name,
            "n": int(n),
            "win_rate": float(won / n),
            "score": None,
            "ci95": None,
            "smoothed": False,
        }
        for name, n, won in zip(choices.methods, met.sum(axis=1), wins.sum(axis=1), strict=True)
    ]
    if connected_components(met)[0] > 1:  # some methods never met, even through others: no common scale
        return methods, []
    # Methods that never lose to the rest would get infinite scores. Half a win each way keeps them finite.
    smoothed = bool(connected_components(wins, connection="strong")[0] > 1)
    scores, covariance = _fit(wins + 0.5 * (met > 0) * smoothed)
    by_rater, by_scene = (
        _Errors.of(choices, units, scores, covariance) for units in (choices.rater, choices.scene)
    )
    unit = np.eye(count)
    for place, method in enumerate(methods):
        method |= {"score": float(scores[place]), "ci95": by_rater.ci95(unit[place]), "smoothed": smoothed}
    tests: list[Results] = []
    for first, second in combinations(np.argsort(-scores.round(9), kind="stable"), 2):
        contrast, n = unit[first] - unit[second], int(met[first, second])
        difference = float(contrast @ scores)
        tests.append(
            {
                "first": choices.methods[first],
                "second": choices.methods[second],
                "n": n,
                "win_rate": float(wins[first, second] / n) if n else None,
                "difference": difference,
                "ci95": by_rater.ci95(contrast),
                "p": by_rater.p_value(contrast, difference),
                "p_scenes": by_scene.p_value(contrast, difference),
            }
        )
    holm(tests, "p", "p_scenes")
    return methods, tests


def _fit(wins: NDArray) -> tuple[NDArray, NDArray]:
    """The likeliest scores, which sum to zero, and their covariance if all votes were independent."""

    def gaps(scores: NDArray) -> NDArray:
        return scores[:, None] - scores

    # Only differences matter, so the loss has a second term that holds the scores' sum at zero.
    def loss(scores: NDArray) -> float:
        return -(wins * log_expit(gaps(scores))).sum() + scores.sum() ** 2 / 2

    def gradient(scores: NDArray) -> NDArray:
        surprises = wins * expit(-gaps(scores))
        return surprises.sum(axis=0) - surprises.sum(axis=1) + scores.sum()

    def hessian(scores: NDArray) -> NDArray:
        weights = (wins + wins.T) * expit(gaps(scores)) * expit(-gaps(scores))
        return np.diag(weights.sum(axis=1)) - weights + 1

    start = np.zeros(len(wins))
    scores = optimize.minimize(loss, start, jac=gradient, hess=hessian, method="trust-exact", tol=1e-8).x
    centring = np.eye(len(wins)) - 1 / len(wins)
    return scores, centring @ np.linalg.inv(hessian(scores)) @ centring


@dataclass(frozen=True, kw_only=True)
class _Errors:
    """Errors of weighted sums of scores, where the votes of one unit (a rater or a scene) go together."""

    units: int
    covariances: tuple[NDArray, NDArray]

    @classmethod
    def of(cls, choices: _Choices, unit: NDArray, scores: NDArray, covariance: NDArray) -> "_Errors":
        """By the cluster-robust (sandwich) estimator."""
        names, unit = np.unique(unit, return_inverse=True)
        surprises = expit(scores[choices.loser] - scores[choices.winner])
        pulls = np.zeros((len(names), len(scores)))
        np.add.at(pulls, (unit, choices.winner), surprises)
        np.add.at(pulls, (unit, choices.loser), -surprises)
        shifts = pulls @ covariance  # how far each unit's votes move the scores
        clustered = shifts.T @ shifts * len(names) / max(len(names) - 1, 1)
        return cls(units=len(names), covariances=(covariance, clustered))

    def _standard_error(self, weights: NDArray) -> float:
        """Never below that of independent votes: a few raters who happen to agree would give zero."""
        return max(float(weights @ covariance @ weights) for covariance in self.covariances) ** 0.5

    def ci95(self, weights: NDArray) -> float | None:
        if self.units < 2:
            return None
        return float(stats.t.ppf(0.975, self.units - 1) * self._standard_error(weights))

    def p_value(self, weights: NDArray, value: float) -> float | None:
        if self.units < 2:
            return None
        return float(2 * stats.t.sf(abs(value) / self._standard_error(weights), self.units - 1))
