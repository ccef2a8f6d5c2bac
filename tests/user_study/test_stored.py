"""A study that ticl 0.1.0 exported, its votes, and the results that version gave."""

import json
import shutil
import threading
from pathlib import Path

import pytest

from tests.user_study.test_serve import request, response
from ticl.user_study.collect import collect
from ticl.user_study.serve import StudyServer
from ticl.user_study.study import read_key


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("study-0.1.0.zip"), tmp_path)
    return tmp_path


def test_its_votes_give_the_same_results(stored):
    then = json.loads((stored / "results.json").read_text())
    now = collect([stored / "study", stored / "answers.json"])
    assert (now["votes"], now["corrections"], now["notes"]) == (8, 1, [])
    for rater, before in zip(now["raters"], then["raters"], strict=True):
        assert rater.pop("reasons") == before.pop("reasons") and rater == pytest.approx(before)
    for kind in ("methods", "comparisons", "stimuli"):
        assert now["all"][kind] == [pytest.approx(row) for row in then["all"][kind]]


def test_it_can_still_be_served(stored):
    with StudyServer(stored / "study", port=0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        page = request(server, "/")
        reply = request(server, "/votes", response(read_key(stored / "study.key.json"), "cy"))
        server.shutdown()
    assert b'data-collector="yes"' in page[1] and reply[0] == 200
    assert [rater["rater"] for rater in collect([stored / "study"])["raters"]] == ["ann", "cy"]
