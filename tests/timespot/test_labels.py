import datetime as dt
import json
import zlib

import numpy as np
import pytest
from PIL import Image

from ticl.evals.timespot.consistency import CONTRADICTIONS
from ticl.evals.timespot.fields import FIELDS, answer_lines, as_text, read_values
from ticl.evals.timespot.guess import Guesser
from ticl.evals.timespot.labels import derive, middle_of
from ticl.sun import Place
from ticl.tables import write_csv

JUNE = dt.date(2024, 6, 21)


@pytest.mark.parametrize(
    ("place", "hours", "expected"),
    [
        ((41.89, 12.49), 22.0, "Italy, Europe, Temperate (C), Summer, Night"),
        ((60.17, 24.94), 22.0, "Finland, Europe, Continental (D), Summer, Sunset"),
        ((-33.86, 151.21), 7.0, "Australia, Oceania, Temperate (C), Winter, Sunrise"),
        ((30.04, 31.24), 9.0, "Egypt, Africa, Arid (B), Summer, Morning"),
        ((1.29, 103.85), 13.0, "Singapore, Asia, Tropical (A), Summer, Midday"),
        ((55.03, 82.92), 17.0, "Russia, Asia, Continental (D), Summer, Afternoon"),
        ((78.22, 15.65), 0.0, "Svalbard and Jan Mayen, Europe, Polar (E), Summer, Afternoon"),
    ],
)
def test_labels_of_known_places(place, hours, expected):
    values = derive(hours, JUNE, Place(*place))
    fields = "country", "continent", "climate_zone", "season", "daylight_phase"
    assert ", ".join(values[field] for field in fields) == expected


def test_borders_and_the_open_sea():
    places = {
        "Vietnam": (21.03, 105.85),
        "Switzerland": (46.02, 7.75),
        "Canada": (49.05, -113.9),
        None: (30, -40),
    }
    assert [derive(12, JUNE, Place(*place)).get("country") for place in places.values()] == list(places)


@pytest.fixture
def labels(cli, tmp_path):
    rows = [[f"{n}.png", f"{3 * n}:00", JUNE, 41.9, 12.5, f"camera {n // 2}"] for n in range(8)]
    for n in range(7):
        Image.new("RGB", (32, 32), (30 * n, 90, 200 - 20 * n)).save(tmp_path / f"{n}.png")
    rows[6][3] = None
    write_csv(tmp_path / "photos.csv", ["file", "time", "date", "lat", "lon", "camera"], rows)
    done = cli("timespot", "labels", tmp_path / "photos.csv", "-o", tmp_path / "out" / "labels.json")
    assert "6.png has no coordinates" in done.err and "7.png is missing" in done.err
    return tmp_path / "out" / "labels.json"


def test_pairs_keep_cameras_apart_and_their_replies_score_full_marks(cli, labels, tmp_path):
    folder = tmp_path / "tuning"
    assert cli("timespot", "pairs", labels, "-o", folder).code == 0
    train, test = (
        [*map(json.loads, (folder / f"{n}.jsonl").read_text().splitlines())] for n in ("train", "test")
    )
    cameras = [
        {int((folder / one["images"][0]).resolve(strict=True).stem) // 2 for one in s} for s in (train, test)
    ]
    assert (len(train), len(test)) == (2, 4) and cameras[0].isdisjoint(cameras[1])
    assert "environment_type" not in str(train) and "environment_type" in cli("timespot", "prompt").out
    replies = [[one["image_file"], one["messages"][1]["content"][0]["text"]] for one in test]
    write_csv(tmp_path / "replies.csv", ["image_file", "raw_model_answer"], replies)
    done = cli("timespot", "score", tmp_path / "replies.csv", "--truth", folder / "test.jsonl", "--json")
    assert set(json.loads(done.out)["accuracy"].values()) == {1, None}
    assert "4 training" in cli("timespot", "pairs", labels, "-o", folder, "--train-share", 0.7, "--force").out
    assert "confidence" in cli("timespot", "prompt", "--confidence").out


def test_answering_and_scoring_from_the_command_line(cli, labels, tiny_models, tmp_path):
    (tmp_path / "5.png").write_bytes(b"broken")
    assert "is an input" in cli("timespot", "answer", labels, "-o", labels).err
    done = cli("timespot", "answer", labels, "-o", tmp_path / "answers.json")
    assert "Answered 5" in done.out and "5.png" in done.err
    found = json.loads(cli("timespot", "score", tmp_path / "answers.json", "--json").out)
    assert found["unanswered"] == ["../5.png"] and found["malformed"]["country"] == 1
    assert all(found["diagnostics"][name] == {"rate": 0, "count": 0, "of": 5} for name in CONTRADICTIONS)
    assert read_values(cli("timespot", "answer", tmp_path / "0.png").out)[0].keys() == FIELDS.keys()


def bag_of_words(texts):
    def vector(word):
        return np.random.default_rng(zlib.crc32(word.strip(".,").encode())).standard_normal(256)

    return np.array([sum(map(vector, text.split())) for text in texts])


def test_guesses_follow_the_evidence_and_the_labelling_rules():
    guesser, rng = Guesser(bag_of_words), np.random.default_rng(0)
    dawn_or_dusk = np.bincount([7, 7, 17, 17, 17], minlength=24) / 5
    found = guesser.guess(bag_of_words(["Australia Australia Perth July winter coast"])[0], dawn_or_dusk)
    assert [found[field] for field in ("country", "month", "environment_type")] == [
        "Australia",
        "July",
        "Coastal",
    ]
    assert 115 < found["coordinates_longitude"] < 117 and 17 <= found["time_of_day"] < 18
    for classes in (6, 24, 144) * 8:
        guess = guesser.guess(rng.standard_normal(256), rng.dirichlet(np.full(classes, 0.3)))
        read = read_values(answer_lines(as_text(guess)))[0]
        assert [check(read) for check in CONTRADICTIONS.values()] == [False] * 3
        place = Place(guess["coordinates_latitude"], guess["coordinates_longitude"])
        assert derive(guess["time_of_day"], middle_of(guess["month"]), place).items() <= guess.items()
