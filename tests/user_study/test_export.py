import csv
import json
import random
from collections import Counter
from itertools import chain, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.user_study.conftest import GREYS, paint
from ticl.user_study import design
from ticl.user_study.study import read_key


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def form_of(folder):
    return json.loads((folder / "study.json").read_text())


def test_the_folder_is_blind_and_the_key_beside_it_is_right(cli, results, tmp_path):
    folder = tmp_path / "study"
    assert cli("study", "export", results, "-o", folder).code == 0
    for name, content in contents(folder).items():
        for word in ("ticl", "=1+1", "<b>x", "lhq", "clip", "nada", "directional", "relight", "ours"):
            assert word not in name and word.encode() not in content.lower(), (name, word)
    key = read_key(tmp_path / "study.key.json")
    assert len(key.stimuli) == 24
    for blind, stimulus in key.stimuli.items():
        with Image.open(folder / "images" / f"{blind}.jpg") as picture:
            assert picture.size == (96, 64)
            assert [marker for marker, _ in picture.applist] == ["APP0"]
            assert picture.getpixel((9, 9))[0] == GREYS[stimulus.method]
        assert stimulus.group.removeprefix("lhq/") in form_of(folder)["trials"][blind]["question"]


def test_a_seed_fixes_the_study_and_each_option_changes_it(cli, results, tmp_path):
    def exported(name, *options):
        assert cli("study", "export", results, "-o", tmp_path / name, *options).code == 0
        return contents(tmp_path / name)

    plain = exported("plain")
    assert exported("again") == plain
    options = {
        **{"seed": 1, "scenes": 2, "trials": 6, "raters": 2, "practice": 0, "checks": 0, "size": 64},
        **{"target": "22:00", "title": "T", "question": "Q", "code": "C", "source": "ticl"},
        "base-url": "https://example.org/s",
    }
    for option, value in options.items():
        assert exported(option, f"--{option}", value) != plain, option


@pytest.mark.parametrize(
    "layout",
    [
        ["source", "ours", "theirs"],
        ["Source", "night/ours", "night/theirs"],
        ["source", "ours/night", "theirs/night"],
    ],
)
def test_any_tree_with_a_folder_per_method(cli, tmp_path, layout):
    for folder, names in zip(layout, ["abc", "abc", "ab"], strict=True):
        paint(tmp_path / folder, 100, names)
    for name in ("first", "second"):  # the first study, inside the tree, is not taken for a method
        done = cli("study", "export", tmp_path, "-o", tmp_path / name)
        assert "left out 1 lacking a source or a method: c" in done.err
        stimuli = read_key(tmp_path / f"{name}.key.json").stimuli.values()
        assert {(one.method, one.scene) for one in stimuli} == {
            (m, s) for m in ("ours", "theirs") for s in "ab"
        }


def test_refusals_leave_nothing_behind_and_lose_nothing(cli, results, study, tmp_path):
    (results / "images/lhq/night/ticl/a.png").write_bytes(b"broken")
    (tmp_path / "taken.key.json").write_text("precious")
    before, new = contents(tmp_path), tmp_path / "new"
    for options, message in [
        (["-o", study[0]], "is not empty"),
        (["-o", tmp_path / "taken"], "taken.key.json exists"),
        (["-o", new, "--key", new / "key.json"], "cannot go inside"),
        (["-o", new, "--source", "input"], "no folder 'input'"),
        (["-o", new, "--trials", 2], "at least 3"),
        (["-o", new, "--trials", 3, "--raters", 2], "cannot cover 8 scenes"),
        (["-o", new, "--target", "teatime"], "not a time of day"),
        (["-o", new], "a.png"),
    ]:
        done = cli("study", "export", results, *options)
        assert done.code == 1 and message in done.err and done.err.count("\n") == 1
        assert contents(tmp_path) == before and not new.exists()


def test_a_filled_survey_sheet_is_a_vote_table(cli, study, tmp_path):
    folder, key = study
    with (folder / "survey.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows[:16]:
        assert (folder / row["edit_url"]).is_file() and (folder / row["original_url"]).is_file()
        row |= {"rater": f"paper {row['list']}", "score": key.checks.get(row["stimulus"], "4 - Good")}
    with (tmp_path / "filled.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    found = json.loads(cli("study", "collect", folder, tmp_path / "filled.csv", "--json").out)
    assert (found["votes"], found["rejected"]) == (12, [])
    assert {one["mos"] for one in found["all"]["methods"]} == {4}
    assert "skipped 8 row(s)" in found["notes"][0]


@given(st.integers(1, 5), st.integers(2, 9), st.integers(2, 9), st.integers(1, 20), st.integers())
def test_lists_are_balanced(methods, per_group, per_rater, raters, seed):
    rng, groups = random.Random(seed), ["night"] * per_group + ["sunset"] * per_group
    per_rater = min(per_rater, len(groups))
    scenes = [[(scene, method) for method in range(methods)] for scene in range(len(groups))]
    hands = design.assign_scenes(groups, per_rater, raters, rng)
    lists = design.order_trials(scenes, hands, rng)
    for hand, order in zip(hands, lists, strict=True):
        assert sorted(order) == sorted(edit for scene in set(hand) for edit in scenes[scene])
        assert all(first[0] != second[0] for first, second in pairwise(order))
        assert abs(sum(groups[scene] == "night" for scene in hand) - per_rater / 2) <= 0.5
    for edits in (
        chain(*lists),
        [edit for order in lists for edit in order[:per_rater]],
    ):  # all, and first met
        counts = Counter(edits)
        assert all(max(counts[e] for e in scene) - min(counts[e] for e in scene) <= 1 for scene in scenes)
    uses = Counter(scene for hand in hands for scene in hand)
    assert max(uses.values()) - min(uses[scene] for scene in range(len(groups))) <= 1
