import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ticl.evals.timespot.fields import CLASSES, FIELDS, answer_lines, as_text, read_values
from ticl.evals.timespot.score import risk_coverage_area, score, score_values
from ticl.tables import write_csv

TRUTH = {
    "season": "Fall",
    "month": "October",
    "time_of_day": "21:36",
    "daylight_phase": "Night",
    "continent": "Europe",
    "country": "Poland",
    "climate_zone": "Continental (D)",
    "environment_type": "Urban",
    "coordinates_latitude": "+53.0533603",
    "coordinates_longitude": "16.7307758",
}
ANSWER = TRUTH | {
    "season": "Autumn",
    "time_of_day": "11:00:00",
    "climate_zone": "D",
    "environment_type": "Rural",
    "coordinates_latitude": "52.25",
    "coordinates_longitude": "19.0",
}


def write(path, *records):
    path.write_text(json.dumps(records))
    return path


def record(name="a.jpg", truth=TRUTH, answer=ANSWER):
    return {"image_file": name, "ground_truth": truth, "raw_model_answer": answer_lines(answer)}


def scored(*answers, **truth):
    return score_values([read_values(TRUTH | truth)[0]] * len(answers), [read_values(a)[0] for a in answers])


def test_the_worked_example_without_torch(tmp_path):
    path = write(tmp_path / "a.json", record())
    code = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules)); "
    code += "from ticl.cli.main import main; main()"
    command = [sys.executable, "-c", code, "timespot", "score", path, "--json"]
    text, loaded_torch = subprocess.check_output(command, text=True).splitlines()
    found = json.loads(text)
    assert loaded_torch == "False"
    assert found["time"]["mean_error_minutes"] == found["time"]["circular_mean_error_minutes"] == 636
    assert round(1000 * found["place"]["mean_distance_km"]) == 177_222
    assert found["place"]["latitude_error"] == pytest.approx(0.8033603)
    assert {field for field, share in found["accuracy"].items() if share != 1} == {
        "time_of_day",
        "environment_type",
    }
    assert [name for name, one in found["diagnostics"].items() if one["count"]] == ["phase_against_time"]
    assert found["by"]["season"]["Autumn"]["accuracy"]["season"] == 1
    assert found["empty_classes"]["season"] == ["Winter", "Spring", "Summer"]


def test_time_across_midnight_and_at_the_hour_s_edge():
    found = scored(
        {"time": "00:10"}, {"time": "22:50"}, {"time": "22:49"}, {"time": "25:00"}, time_of_day="23:50"
    )
    assert found["time"] == pytest.approx(
        {
            "within_hour": 1 / 4,
            "circular_within_hour": 2 / 4,
            "mean_error_minutes": (1420 + 60 + 61) / 3,
            "circular_mean_error_minutes": (20 + 60 + 61) / 3,
        }
    )
    assert found["malformed"]["time_of_day"] == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. **Country:** The U.S.A.", {"country": "United States"}),
        ("Country: Türkiye\nCountry: Côte d’Ivoire", {"country": "Ivory Coast"}),
        ('```json\n{"Season": "fall", "lat": -1.5}\n```', {"season": "Autumn", "coordinates_latitude": -1.5}),
        ("- Time of day: approx. 2:30 PM (local)", {"time_of_day": 14.5}),
        ("Coordinates: 33.9° S, 70.7°W", {"coordinates_latitude": -33.9, "coordinates_longitude": -70.7}),
        ("- climate_zone : Cfb\n- confidence : 80%", {"climate_zone": "Temperate (C)", "confidence": 0.8}),
        ("- season : Summer or Autumn\n- climate : Arid (C)\n- latitude : 91\n- month : Ju", {}),
        ("- season : Summer or maybe autumn\n- country : N/A\n- time : 14:00-15:00", {}),
    ],
)
def test_answers_as_models_write_them(text, expected):
    assert read_values(text)[0] == expected


@given(
    st.fixed_dictionaries({field: st.sampled_from(names) for field, names in CLASSES.items()}),
    st.integers(0, 1439),
)
def test_written_answers_read_back(classes, minute):
    values, unread = read_values(answer_lines(as_text(classes | {"time_of_day": minute / 60})))
    assert (values.pop("time_of_day"), values, unread) == (pytest.approx(minute / 60), classes, {})


@given(st.sampled_from(list(FIELDS)), st.text())
def test_any_text_is_a_value_or_malformed(field, text):
    values, unread = read_values({field: text + "?"})
    assert (field in values) != (field in unread)


@pytest.mark.parametrize(
    ("changes", "flagged"),
    [
        ({}, set()),
        ({"month": "April"}, {"month_against_season"}),
        ({"month": "April", "lat": -33.9, "lon": 151.2}, {"right_country_beyond_200_km", "beyond_1000_km"}),
        ({"country": "Germany"}, {"wrong_country_within_200_km"}),
        ({"continent": "Asia"}, {"country_against_continent"}),
        ({"continent": "Asia", "country": "Russia", "lat": 55.8, "lon": 37.6}, {"beyond_1000_km"}),
        ({"phase": "Sunset"}, {"phase_against_time"}),
        ({"phase": "Sunset", "month": "June", "season": "Summer"}, set()),  # a Polish June evening is light
    ],
)
def test_diagnostics(changes, flagged):
    assert {name for name, one in scored(TRUTH | changes)["diagnostics"].items() if one["count"]} == flagged


def test_calibration():
    stated = [("Poland", 0.95), ("Peru", 0.95), ("Poland", 0.25)]
    found = scored(*({"country": country, "confidence": sure} for country, sure in stated))["calibration"]
    assert found["country"]["calibration_error"] == pytest.approx(2 / 3 * 0.45 + 1 / 3 * 0.75)
    assert found["country"]["risk_coverage_area"] == pytest.approx((1 / 2 + 1 / 2 + 1 / 3) / 3)
    assert risk_coverage_area(np.array([0.9, 0.1]), np.array([1.0, 0.0])) == 0.25


def test_separate_files_and_what_is_missing(cli, tmp_path):
    names = ["in/a.jpg", "in/b.jpg", "in/c.jpg"]
    truths = [TRUTH, TRUTH, TRUTH | {"time_of_day": "27:00"}]
    truth = tmp_path / "truth.jsonl"
    truth.write_text(
        "\n".join(
            json.dumps({"image_file": n, "ground_truth": t}) for n, t in zip(names, truths, strict=True)
        )
    )
    answers = tmp_path / "answers.csv"
    write_csv(
        answers,
        ["Image", *TRUTH],
        [[name, *TRUTH.values()] for name in ("a.jpg", "C:\\in\\c.jpg", "x/b.jpg")],
    )
    found = score(answers, truth)
    assert (found["accuracy"]["country"], found["accuracy"]["time_of_day"]) == (2 / 3, 1 / 2)
    done = cli("timespot", "score", answers, "--truth", truth, "--splits")
    for named in (
        "in/b.jpg has no answer",
        "x/b.jpg has an answer but no labels",
        "time_of_day '27:00'",
        "Spring",
    ):
        assert named in done.err
    assert "66.67%" in done.out and "True climate_zone" in done.out


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "holds no records"),
        ([3], "record 1 has no image_file"),
        ([record(), record(answer=TRUTH)], "'a.jpg' is listed again"),
        ([record(truth=None)], "has no ground_truth"),
        ([record(answer={})], "no answer in"),
        ([{"image_file": "a.jpg", "ground_truth": TRUTH}], "has no raw_model_answer"),
        ([record() | {"ticl_format": 2}], "format version 2"),
    ],
)
def test_bad_files_are_named(cli, tmp_path, records, message):
    done = cli("timespot", "score", write(tmp_path / "a.json", *records))
    assert done.code == 1 and message in done.err and done.err.count("\n") == 1
