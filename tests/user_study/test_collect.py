import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from ticl.tables import write_csv
from ticl.user_study.collect import collect

HEADER = ["rater", "stimulus", "method", "scene", "score"]


def rows_of(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def simulate(path, qualities, raters=12, scenes=10, noise=0.7, seed=0):
    """Writes made-up votes, and returns them as [rater, method, scene]."""
    rng = np.random.default_rng(seed)
    scores = np.array(list(qualities.values()))[:, None] + rng.normal(0, 0.3, (raters, 1, 1))
    scores = (scores + rng.normal(0, noise, (raters, len(qualities), scenes))).round().clip(1, 5)
    names = list(qualities)
    rows = [
        [f"r{r:02}", f"scene{s}", names[m], f"scene{s}", score] for (r, m, s), score in np.ndenumerate(scores)
    ]
    write_csv(path, HEADER, rows)
    return scores


def respond(path, key, rater, scores, milliseconds=3000, at=1):
    votes = [{"stimulus": s, "score": v, "milliseconds": milliseconds, "at": at} for s, v in scores.items()]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"version": 1, "study": key.study, "rater": rater, "votes": votes}))


@pytest.mark.parametrize(("suffix", "rejected"), [("", []), ("_noisy", ["r01", "r02", "r03", "r04", "r05"])])
def test_published_scores_and_altered_raters(cli, shared, suffix, rejected):
    votes = shared(f"data/mos/ratings{suffix}.csv")
    found = json.loads(cli("study", "collect", votes, "--json").out)
    assert found["rejected"] == collect([votes], min_correlation=0.75)["rejected"] == rejected
    assert found["screened"]["raters"] == 26 - len(rejected)
    ours = {one["stimulus"]: one for one in found["all"]["stimuli"]}
    names = {"ci95_t": "ci95", "ap_mos": "corrected_mos", "ap_sos": "corrected_se"}
    for row in rows_of(votes.with_name(f"expected{suffix}.csv")):
        mine = ours[row.pop("stimulus")]
        for column, value in row.items():
            assert mine[names.get(column, column)] == pytest.approx(float(value), abs=1e-7), column


def test_published_rater_figures(shared):
    raters = collect([shared("data/mos/ratings_noisy.csv")])["raters"]
    for mine, row in zip(raters, rows_of(shared("data/mos/expected_noisy_raters.csv")), strict=True):
        expected = [float(row[name]) for name in ("ap_bias", "ap_inconsistency", "pearson_r")]
        assert [mine["bias"], mine["inconsistency"], mine["pearson_r"]] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("raters", "wilcoxon"), [(9, "auto"), (80, "asymptotic")])
def test_intervals_and_paired_tests_match_scipy(tmp_path, raters, wilcoxon):
    scores = simulate(tmp_path / "votes.csv", {"a": 3.6, "b": 3.3, "c": 2.2}, raters)
    found = collect([tmp_path / "votes.csv"])["all"]
    a, b, _ = scores.mean(axis=2).T
    interval = stats.ttest_1samp(a, 0).confidence_interval()
    first = found["methods"][0]
    assert (first["mos"] - first["ci95"], first["mos"] + first["ci95"]) == pytest.approx(interval)
    assert first["sd"] == pytest.approx(scores[:, 0].std(ddof=1))
    test = found["comparisons"][0]
    assert (test["first"], test["second"]) == ("a", "b")
    assert test["p"] == pytest.approx(stats.ttest_rel(a, b).pvalue, rel=1e-6, abs=0)
    assert test["p_scenes"] == pytest.approx(stats.ttest_rel(*scores.mean(axis=0)[:2]).pvalue)
    expected = stats.wilcoxon((a - b).round(9), method=wilcoxon).pvalue
    assert test["p_wilcoxon"] == pytest.approx(expected, rel=1e-6, abs=0)
    ranked = sorted(found["comparisons"], key=lambda one: one["p"])
    assert [one["p_holm"] / one["p"] for one in ranked] == pytest.approx([3, 2, 1])


def test_scores_biases_and_altered_raters_of_a_drawn_panel(tmp_path):
    rng = np.random.default_rng(0)
    quality, bias, noise = rng.uniform(2, 4, (60, 1)), rng.normal(0, 0.3, 20), rng.uniform(0.4, 0.7, 20)
    scores = (quality + bias + noise * rng.normal(size=(60, 20))).round().clip(1, 5)
    scores[:, :3] = rng.permuted(scores[:, :3], axis=0)  # these three answer at random
    rows = [[f"r{rater:02}", f"s{stimulus:02}", score] for (stimulus, rater), score in np.ndenumerate(scores)]
    write_csv(tmp_path / "votes.csv", ["rater", "stimulus", "score"], rows)
    found = collect([tmp_path / "votes.csv"])
    assert found["rejected"] == ["r00", "r01", "r02"]

    def column(rows, name):
        return np.array([row[name] for row in rows])

    stimuli, raters = found["all"]["stimuli"], found["raters"]
    interval = stats.ttest_1samp(scores, 0, axis=1).confidence_interval()
    assert column(stimuli, "mos") + column(stimuli, "ci95") == pytest.approx(interval.high)
    assert column(raters, "pearson_r") == pytest.approx(
        stats.pearsonr(scores.T, scores.mean(axis=1), axis=1)[0]
    )
    # The corrected scores must be the weighted least-squares fit, and the inconsistencies its residuals.
    design = np.hstack([np.repeat(np.eye(60), 20, axis=0), np.tile(np.eye(20), (60, 1))])
    weights = np.tile(1 / column(raters, "inconsistency"), 60)
    fitted = design @ np.linalg.lstsq(design * weights[:, None], scores.ravel() * weights)[0]
    ours = column(stimuli, "corrected_mos")[:, None] + column(raters, "bias")
    assert ours.ravel() == pytest.approx(fitted) and column(raters, "bias").mean() == pytest.approx(0)
    assert column(raters, "inconsistency") == pytest.approx((scores - ours).std(axis=0))


def test_honest_raters_of_a_hard_task_are_kept(tmp_path):
    simulate(tmp_path / "votes.csv", {"a": 3.5, "b": 3, "c": 2.5}, raters=40, scenes=30, noise=1)
    assert collect([tmp_path / "votes.csv"])["rejected"] == []
    assert len(collect([tmp_path / "votes.csv"], min_correlation=0.75)["rejected"]) == 40


def test_each_rejection_has_its_reason(cli, results, tmp_path):
    from ticl.user_study.export import export

    key = export(results, tmp_path / "study").key
    honest = {blind: {"ticl": 5, "=1+1": 3, "<b>x": 1}[one.method] for blind, one in key.stimuli.items()}
    for name in ("ann", "bo", "cy"):
        respond(tmp_path / "in" / f"{name}.json", key, name, honest | key.checks)
    respond(tmp_path / "in/1.json", key, "dozed", honest | dict.fromkeys(key.checks, 3))
    respond(tmp_path / "in/2.json", key, "flat", dict.fromkeys(honest, 4) | key.checks)
    respond(tmp_path / "in/3.json", key, "hasty", honest | key.checks, milliseconds=200)
    respond(tmp_path / "in/4.json", key, "inverted", {blind: 6 - score for blind, score in honest.items()})
    found = collect([tmp_path / "study", tmp_path / "in"])
    assert {one["rater"]: one["reasons"] for one in found["raters"] if one["reasons"]} == {
        "dozed": ["failed 2 of 2 attention checks"],
        "flat": ["gave 4 to everything"],
        "hasty": ["took a median of 200 ms a vote"],
        "inverted": ["correlation -1.00 with the others; the median is 1.00"],
    }
    assert {one["mos"] for one in found["screened"]["methods"]} == {1, 3, 5}
    alone = cli("study", "collect", tmp_path / "study", tmp_path / "in/1.json", "-o", tmp_path / "report")
    assert alone.code == 0 and "5.00" in alone.out and "After screening" not in alone.out


def test_duplicates_count_once_and_corrections_win(study, tmp_path):
    _, key = study
    blind = next(iter(key.stimuli))
    respond(tmp_path / "in/a.json", key, "ann", {blind: 4, key.practice[0]: 1}, at=2)
    respond(tmp_path / "in/a (1).json", key, "ann", {blind: 4}, at=2)
    respond(tmp_path / "in/b.json", key, "ann", {blind: 2}, at=1)
    write_csv(tmp_path / "in/t.csv", ["rater", "stimulus", "score"], [["bo", blind, 3], ["bo", blind, 1]])
    found = collect([tmp_path / "in"], tmp_path / "study.key.json")
    assert (found["votes"], found["corrections"], found["duplicates"]) == (2, 1, 2)
    assert found["all"]["mean_mos"] == 3.5
    assert "1 repeated vote(s) with another score" in found["notes"][0]


def test_a_name_typed_another_way_is_the_same_name(tmp_path):
    rows = [["Ann", "x", "OURS.", "s", 5], ["ann", "y", "ours", "t", 3], ["ann", "z", "ours", "u", 1]]
    write_csv(tmp_path / "a.csv", HEADER, rows)
    write_csv(tmp_path / "b.csv", HEADER, [["Bo", "X", "Ours", "ｓ", 3]])
    found = collect([tmp_path])["all"]
    assert [(one["method"], one["n"], one["raters"]) for one in found["methods"]] == [("ours", 4, 2)]
    assert [one["mos"] for one in found["stimuli"]] == [4, 3, 1]


def test_names_stay_text_in_the_report(cli, tmp_path):
    simulate(tmp_path / "in.csv", {"=1+1": 4, "<b>x": 3, r"$\bad{$": 2})
    report = tmp_path / "report"
    done = cli("study", "collect", tmp_path / "in.csv", "-o", report)
    assert done.code == 0 and (report / "mos.png").read_bytes().startswith(b"\x89PNG")
    for table in ("table", "methods", "comparisons", "stimuli", "votes"):
        cells = {cell for row in rows_of(report / f"{table}.csv") for cell in row.values()}
        assert "'=1+1" in cells and "=1+1" not in cells
    for text in (done.out, (report / "table.md").read_text(), (report / "table.tex").read_text()):
        assert "<b>" not in text and r"$\bad" not in text and "=1+1" in text
    assert collect([report / "votes.csv"])["all"] == json.loads((report / "results.json").read_text())["all"]
    assert "is an input" in cli("study", "collect", report / "votes.csv", "-o", report, "--force").err


def test_a_report_replaces_nothing_without_force_and_deletes_nothing(cli, tmp_path):
    write_csv(tmp_path / "in.csv", ["rater", "stimulus", "score"], [["ann", "a", 3], ["bo", "a", 4]])
    report = tmp_path / "report"
    report.mkdir()
    for name in ("results.json", "report.md", "methods.csv"):
        (report / name).write_text("precious")
    done = cli("study", "collect", tmp_path / "in.csv", "-o", report)
    assert done.code == 1 and "--force" in done.err
    assert [file.read_text() for file in report.iterdir()] == ["precious"] * 3
    assert cli("study", "collect", tmp_path / "in.csv", "-o", report, "--force").code == 0
    assert rows_of(report / "methods.csv") == [] and "3.50" in (report / "report.md").read_text()


def test_nothing_private_goes_into_a_folder_that_raters_get(cli, results, study, tmp_path):
    folder, key = study
    respond(tmp_path / "a.json", key, "ann", dict.fromkeys(key.stimuli, 3))
    (tmp_path / "link").symlink_to(folder / "images")
    before = set(folder.rglob("*"))
    for command in (
        ["collect", folder, tmp_path / "a.json", "-o", folder / "report"],
        ["collect", tmp_path / "study.key.json", tmp_path / "a.json", "--force", "-o", folder],
        ["collect", folder, tmp_path / "a.json", "-o", tmp_path / "link"],
        ["export", results, "-o", folder / "second"],
        ["export", results, "-o", tmp_path / "second", "--key", folder / "key.json"],
    ):
        done = cli("study", *command)
        assert done.code == 1 and "which raters get" in done.err
    assert set(folder.rglob("*")) == before


def test_votes_left_inside_the_study_are_read_or_named(study, tmp_path):
    folder, key = study
    respond(folder / "answers-C1.json", key, "ann", dict.fromkeys(key.stimuli, 3))
    assert collect([folder])["notes"] == [
        f"read {folder / 'answers-C1.json'}; move it before handing out its folder again"
    ]
    rows = [row | {"rater": "bo", "score": 4} for row in rows_of(folder / "survey.csv") if row["list"] == "1"]
    write_csv(folder / "survey.csv", list(rows[0]), [list(row.values()) for row in rows], force=True)
    (folder / "survey.xlsx").touch()
    (folder / "budget.csv").write_text("item,cost\ntea,2")
    for paths in ([folder], [folder, folder / "survey.csv"], [tmp_path / "study/../study"]):
        found = collect(paths)
        assert (found["votes"], found["duplicates"]) == (12, 0)
        assert all(name in " ".join(found["notes"]) for name in ("survey.xlsx", "budget.csv"))


def test_exports_of_survey_platforms(tmp_path):
    (tmp_path / "mturk.csv").write_text(
        "WorkerId,AssignmentStatus,Input.stimulus,Answer.score\nA1,Approved,a,4\nA2,Rejected,a,1\nA3,Submitted,a,2"
    )
    found = collect([tmp_path / "mturk.csv"])
    assert (
        found["all"]["mean_mos"] == 3 and "skipped 1 row(s) marked Rejected, from line 3" in found["notes"][0]
    )
    ids = [json.dumps({"ImportId": name}) for name in ("status", "p", "s", "QID1")]
    rows = [["Response Type", "Your name", "Which image", "How good?"], ids, ["Survey Preview", "me", "a", 1]]
    rows += [["IP Address", "p1", "a", 4], ["IP Address", "p2", "a", 3]]
    write_csv(tmp_path / "qualtrics.csv", ["Status", "participant", "stimulus", "rating"], rows)
    found = collect([tmp_path / "qualtrics.csv"])
    assert (found["votes"], found["all"]["mean_mos"]) == (2, 3.5)


def test_the_report_names_corrections_and_unfinished_raters(cli, study, tmp_path):
    folder, key = study
    first = next(iter(key.stimuli))
    respond(tmp_path / "in/1.json", key, "ann", dict.fromkeys(key.stimuli, 3))
    respond(
        tmp_path / "in/2.json", key, "ann", dict.fromkeys(key.stimuli, 3) | {first: 5}, milliseconds=200, at=2
    )
    respond(tmp_path / "in/3.json", key, "bo", {first: 4})
    text = cli("study", "collect", folder, tmp_path / "in").out
    assert "Corrections: 1." in text and "Unfinished raters: 1" in text and "| bo " in text
    assert collect([folder, tmp_path / "in"])["raters"][0]["milliseconds"] == 3000


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("v.csv", "rater,stimulus,score\na,x,6", "line 2: score '6' is outside 1 to 5"),
        ("v.csv", "rater,stimulus,score\n,x,3", "line 2: a score without a rater"),
        ("v.csv", "rater,stimulus,score\na,x,3", "the study has no stimulus 'x'"),
        ("v.csv", "rater,stimulus,score\na,x,", "no votes yet"),
        ("v.json", "{", "not valid JSON"),
        ("v.json", '{"version": 3}', "format version 3"),
        ("v.json", '{"version": 1, "study": "s", "rater": "a", "votes": [1]}', "not a whole response"),
        ("v.json", '{"version": 1, "study": "s", "rater": "a", "votes": []}', "belongs to study 's'"),
        ("v.sqlite", "not a database at all", "cannot read votes"),
    ],
)
def test_bad_votes_are_named(cli, study, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    done = cli("study", "collect", study[0], tmp_path / name)
    assert done.code == 1 and message in done.err and done.err.count("\n") == 1


def test_nothing_loads_torch():
    modules = ", ".join(f"ticl.user_study.{name}" for name in ("export", "serve", "collect", "report"))
    code = f"import sys, ticl.cli.study, {modules}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
