"""Forced choice between two edits, and Bradley–Terry scores."""

import json
from collections import Counter
from itertools import combinations

import choix
import numpy as np
import pytest
import statsmodels.api as sm
from PIL import Image
from scipy import stats
from scipy.special import expit

from tests.user_study.conftest import GREYS, paint
from tests.user_study.test_collect import respond, rows_of
from ticl.tables import write_csv
from ticl.user_study.collect import collect
from ticl.user_study.study import read_key

HEADER = ["rater", "stimulus", "scene", "method_a", "method_b", "choice"]
TRUTH = np.array([1.0, 0.3, -0.2, -1.1])


def simulate(path, seed=0, raters=15, scenes=8, taste=0.7):
    """Each rater and each scene favours methods of its own. Returns rows of rater, scene, winner, loser."""
    rng = np.random.default_rng(seed)
    scores = TRUTH + rng.normal(0, taste, (raters, 1, 4)) + rng.normal(0, taste, (scenes, 4))
    rows, votes = [], []
    for rater, scene in np.ndindex(raters, scenes):
        for a, b in map(rng.permutation, combinations(range(4), 2)):
            chose_a = rng.random() < expit(scores[rater, scene, a] - scores[rater, scene, b])
            rows.append([f"r{rater}", f"s{scene}", f"s{scene}", f"m{a}", f"m{b}", "A" if chose_a else "b"])
            votes.append((rater, scene, *((a, b) if chose_a else (b, a))))
    write_csv(path, HEADER, rows, force=True)
    return np.array(votes)


def table_of(path, *contests):
    rows = [
        [rater, f"s{n}", f"s{n}", *pair, "A"] for n, pair in enumerate(contests) for rater in ("ann", "bo")
    ]
    write_csv(path, HEADER, rows)
    return path


def test_scores_match_choix_and_errors_match_statsmodels(tmp_path):
    rater, scene, winner, loser = simulate(tmp_path / "votes.csv").T
    found = collect([tmp_path / "votes.csv"])
    assert found["task"] == "choice" and found["rejected"] == []
    methods, tests = found["all"]["methods"], found["all"]["comparisons"]
    expected = choix.ilsr_pairwise(4, list(zip(winner, loser, strict=True)), tol=1e-12)
    assert [row["score"] for row in methods] == pytest.approx(expected, abs=1e-6)

    coding = np.vstack([np.eye(3), -np.ones(3)])  # the fourth score is minus the sum of the others
    signs = np.resize([1, -1], len(winner))  # a regression needs both outcomes
    model = sm.Logit(signs > 0, signs[:, None] * (coding[winner] - coding[loser]))

    def error(weights, units):
        clustering = {"groups": units, "use_correction": False}
        clustered = model.fit(disp=0, cov_type="cluster", cov_kwds=clustering).t_test(weights).sd.item()
        count = len(set(units))
        return max(clustered * (count / (count - 1)) ** 0.5, model.fit(disp=0).t_test(weights).sd.item())

    for row, weights in zip(methods, coding, strict=True):
        assert row["ci95"] == pytest.approx(stats.t.ppf(0.975, 14) * error(weights, rater), rel=1e-5)
    for test in tests:
        first, second = int(test["first"][1]), int(test["second"][1])
        assert test["difference"] == pytest.approx(expected[first] - expected[second], abs=1e-6)
        for name, units, freedom in (("p", rater, 14), ("p_scenes", scene, 7)):
            t = test["difference"] / error(coding[first] - coding[second], units)
            assert test[name] == pytest.approx(2 * stats.t.sf(t, freedom), rel=1e-4)
    holm = sm.stats.multipletests([test["p"] for test in tests], method="holm")[1]
    assert [test["p_holm"] for test in tests] == pytest.approx(holm)


def test_a_rater_with_another_taste_is_kept(tmp_path):
    rows = [
        [rater, f"s{scene}", f"s{scene}", *pair, "AB"[(pair[0] == "ours") == (rater == "eve")]]
        for rater in ("ann", "bo", "cy", "di", "eve")
        for scene, pair in enumerate([("ours", "tint"), ("tint", "ours")] * 10)
    ]
    write_csv(tmp_path / "votes.csv", HEADER, rows)
    found = collect([tmp_path / "votes.csv"])
    assert found["rejected"] == [] and found["screened"]["comparisons"][0]["difference"] == pytest.approx(
        np.log(4)
    )
    assert collect([tmp_path / "votes.csv"], min_correlation=0)["rejected"] == ["eve"]


def test_a_method_that_never_loses_has_a_finite_score_and_the_report_says_why(cli, tmp_path):
    table = table_of(tmp_path / "votes.csv", ("ours", "tint"), ("Ours", "tint"))
    best, _ = collect([table])["all"]["methods"]
    assert best["score"] == pytest.approx(np.log(4.5 / 0.5) / 2) and best["smoothed"] and best["ci95"] > 1
    assert "half a win" in cli("study", "collect", table).out


def test_methods_that_no_comparison_links_get_no_scores(cli, tmp_path):
    table = table_of(tmp_path / "votes.csv", ("a", "b"), ("b", "a"), ("c", "d"))
    assert {row["score"] for row in collect([table])["all"]["methods"]} == {None}
    assert "no scores until" in cli("study", "collect", table, "-o", tmp_path / "report").out


def test_the_form_is_blind_and_balanced_and_the_key_is_right(cli, results, tmp_path):
    folder = tmp_path / "study"
    done = cli("study", "export", results, "-o", folder, "--task", "choice", "--raters", 8, "--trials", 12)
    assert "24 pairs by 3 methods, 12 for each rater" in done.out
    key, form = read_key(tmp_path / "study.key.json"), json.loads((folder / "study.json").read_text())
    assert form["version"] == 2
    for file in folder.glob("*.*"):
        assert not any(word in file.read_text() for word in ("ticl", "=1+1", "<b>x", "lhq"))
    for blind, pair in key.stimuli.items():
        pictures = [Image.open(folder / "images" / f"{edit}.jpg") for edit in form["trials"][blind]["edits"]]
        assert [picture.getpixel((9, 9))[0] for picture in pictures] == [
            GREYS[pair.method],
            GREYS[pair.rival],
        ]
    lists = [[key.stimuli[blind] for blind in order if blind not in key.checks] for order in form["lists"]]
    assert Counter(pair for order in lists for pair in order) == dict.fromkeys(key.stimuli.values(), 2)
    for order in lists:
        assert len({(pair.group, pair.scene, frozenset((pair.method, pair.rival))) for pair in order}) == 12
    assert sorted(key.checks.values()) == [1, 2]


def test_from_a_filled_survey_sheet_to_a_report_that_reads_back(cli, results, tmp_path):
    folder, report = tmp_path / "study", tmp_path / "report"
    cli("study", "export", results, "-o", folder, "--task", "choice", "--raters", 4)
    key, rows = read_key(tmp_path / "study.key.json"), rows_of(folder / "survey.csv")
    for row in rows:
        a, b = (Image.open(folder / row[column]).getpixel((0, 0)) for column in ("a_url", "b_url"))
        score = key.checks.get(row["stimulus"], 1 if a > b or row["list"] == "4" else 2)
        row |= {"rater": f"paper {row['list']}", "choice": "AB"[score - 1]}
    write_csv(tmp_path / "filled.csv", list(rows[0]), [list(row.values()) for row in rows])
    done = cli("study", "collect", folder, tmp_path / "filled.csv", "-o", report)
    assert "gave A to everything" in done.out and (report / "scores.png").read_bytes().startswith(b"\x89PNG")
    found = json.loads((report / "results.json").read_text())
    assert found["rejected"] == ["paper 4"]
    night = [row for row in found["screened"]["methods"] if row["group"] == "lhq/night"]
    assert [row["method"] for row in sorted(night, key=lambda row: row["score"])] == ["<b>x", "=1+1", "ticl"]
    assert collect([report / "votes.csv"])["all"] == found["all"]


@pytest.mark.parametrize("task", ["choice"])
def test_what_cannot_be_a_choice_is_refused(cli, study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blind = next(iter(study[1].stimuli))
    respond(tmp_path / "three.json", study[1], "ann", {blind: 3})
    write_csv(tmp_path / "rated.csv", ["rater", "stimulus", "score"], [["ann", blind, 4]])
    table_of(tmp_path / "pairs.csv", ("a", "b"))
    table_of(tmp_path / "alike.csv", ("a", "A"))
    for method in ("source", "ours"):
        paint(tmp_path / "single" / method, 100, "a")
    for command, message in [
        ("collect study three.json", "neither A nor B"),
        ("collect study rated.csv", "line 2: score '4' is neither A nor B"),
        ("collect pairs.csv rated.csv", "collect them apart"),
        ("collect alike.csv", "two different methods"),
        ("export single -o new --task choice", "needs two methods"),
    ]:
        done = cli("study", *command.split())
        assert done.code == 1 and message in done.err and done.err.count("\n") == 1
