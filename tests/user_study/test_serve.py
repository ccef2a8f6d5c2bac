import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ticl.errors import TiclError
from ticl.user_study.collect import collect
from ticl.user_study.export import StudyOptions, export
from ticl.user_study.serve import StudyServer
from ticl.user_study.store import stored_votes


def request(server, route, body=None, **headers):
    with closing(http.client.HTTPConnection(*server.server_address)) as connection:
        headers = {"Content-Type": "application/json"} | {k.replace("_", "-"): v for k, v in headers.items()}
        connection.request("GET" if body is None else "POST", route, body and json.dumps(body), headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


def response(key, rater="ann", **changes):
    vote = {"stimulus": next(iter(key.stimuli)), "score": 4, "milliseconds": 900, "at": 1} | changes
    return {"version": 1, "study": key.study, "rater": rater, "votes": [vote]}


def test_only_the_form_is_served_and_only_on_loopback(server, study):
    assert server.server_address[0] == "127.0.0.1"
    (study[0] / "notes.txt").write_text("private")
    assert request(server, "/?rater=1")[0] == request(server, f"/images/{study[1].practice[0]}.jpg")[0] == 200
    for route in ("/../study.key.json", "/%2e%2e/study.votes.sqlite", "/images/", "/notes.txt", "/votes"):
        assert request(server, route)[0] == 404
    assert request(server, "/", Host="example.org")[0] == 403


def test_raters_at_once_get_the_lists_evenly_and_lose_no_vote(server, study):
    folder, key = study

    def take_part(number):
        body = response(key, f"rater {number}")
        assert request(server, "/votes", body)[0] == request(server, "/votes", body)[0] == 200
        return json.loads(request(server, "/join", body)[1])["list"]

    with ThreadPoolExecutor(6) as pool:
        lists = list(pool.map(take_part, range(12)))
    assert sorted(lists) == [0] * 4 + [1] * 4 + [2] * 4 and take_part(5) == lists[5]
    assert collect([folder])["votes"] == collect([server.votes])["votes"] == 12


def test_bad_votes_are_refused(server, study):
    key = study[1]
    bad = [response(key, score=score) for score in (0, 6, 2.5, "3", True, None)]
    bad += [response(key, stimulus="other"), response(key, at=2**70), response(key, ""), [1]]
    bad += [response(key) | {"study": "other"}, response(key) | {"version": 3}]
    assert {request(server, "/votes", body)[0] for body in bad} == {400}
    assert request(server, "/votes", response(key), Content_Type="text/plain")[0] == 415
    assert request(server, "/votes", {}, Content_Length=str(2**21))[0] == 413
    assert stored_votes(server.votes) == (key.study, [])


def test_the_server_will_not_mix_studies_or_share_a_port(cli, server, study, results, tmp_path):
    export(results, tmp_path / "other", StudyOptions(seed=1))
    with pytest.raises(TiclError, match="another study"):
        StudyServer(tmp_path / "other", port=0, votes=server.votes)
    assert "cannot listen" in cli("study", "serve", study[0], "--port", server.server_port).err
    assert "cannot go inside" in cli("study", "serve", study[0], "--votes", study[0] / "v.sqlite").err
