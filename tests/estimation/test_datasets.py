import datetime as dt
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from ticl.errors import TiclError
from ticl.features.datasets import Sample, read_dataset, write_dataset
from ticl.sun import Place


def table(folder, text):
    (folder / "a.jpg").touch()
    (folder / "b.jpg").touch()
    (folder / "set.csv").write_text(text)
    return folder / "set.csv"


@pytest.mark.parametrize(
    "text",
    [
        "file,local_time,date\na.jpg,21:30,2021-06-13",
        "My photos\n\nFilename;Time;Date\na.jpg;9:30 PM;13.06.2021\n;;\n",
        "image,datetime\na.jpg,2021-06-13T21:30:00+02:00",
        "image,time\na.jpg,2021:06:13 21:30:00",
        "image,time\na.jpg,6/13/21 9:30 pm",
        "image,time\na.jpg,13 Jun 21 21:30",
        "image,time\na.jpg,44360.8958333",
        "file,time,date\na.jpg,2130,20210613",
        "file,utc_time,utc_offset\na.jpg,2021-06-14 02:30,-05:00",
        "file,time,timezone\na.jpg,2021-06-13T19:30:00Z,Europe/Rome",
        "file,utc,lat,lon\na.jpg,2021-06-13 19:30,40.42,-3.70",  # Madrid keeps UTC+2, far from its longitude
    ],
)
def test_spellings_of_one_moment(tmp_path, text):
    (sample,) = read_dataset(table(tmp_path, text)).samples
    assert (sample.file, sample.hours, sample.date) == (tmp_path / "a.jpg", 21.5, dt.date(2021, 6, 13))


@pytest.mark.parametrize(
    ("row", "named"),
    [
        ("b.jpg,25:00,", "line 3: local_time '25:00'"),
        ("b.jpg,,", "line 3: b.jpg has no time"),
        ("b.jpg,2021-06-13,", "line 3: b.jpg has no time"),
        ("b.jpg,10:00,95", "line 3: latitude"),
        ("b.jpg,2021-06-13T10:00Z,", "line 3: a UTC time needs"),
        (f"{'n' * 300}.jpg,10:00,", "too long"),
        ("gone.jpg,10:00,", "gone.jpg is missing"),
        ("a.jpg,11:00,", "a.jpg is listed again"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_kept(tmp_path, row, named):
    dataset = read_dataset(table(tmp_path, f"file,time,lat\na.jpg,10:00,\n{row}"))
    assert [sample.hours for sample in dataset.samples] == [10]
    assert len(dataset.problems) == 1 and named in dataset.problems[0]


@pytest.mark.parametrize(
    ("text", "named"),
    [("file,size\na.jpg,3", "no column 'local_time'"), ("file,time\nc.jpg,3:00", "c.jpg is missing")],
)
def test_nothing_usable_says_why(tmp_path, text, named):
    with pytest.raises(TiclError, match=named):
        read_dataset(table(tmp_path, text))


@pytest.mark.parametrize("other", ["18.50", "13.75", "7.5", "9"])
def test_a_dot_in_a_time_may_mean_decimal_hours(tmp_path, other):
    dataset = read_dataset(table(tmp_path, f"file,time\na.jpg,13.25\nc.jpg,{other}\nb.jpg,14.00"))
    assert dataset.hours.tolist() == [14]
    assert "line 2: local_time '13.25' is ambiguous: in decimal hours it is 13:15" in dataset.problems[0]


@pytest.mark.parametrize("others", [["09.30"], ["9:30"], [f"10.{minute}" for minute in range(10, 24)]])
def test_other_times_can_show_that_a_dot_means_minutes(tmp_path, others):
    text = "file,time\na.jpg,13.25\n" + "".join(f"b.jpg,{other}\n" for other in others)
    assert read_dataset(table(tmp_path, text)).hours[0] == pytest.approx(13 + 25 / 60)


def test_toc_as_published(tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train/1.jpg").touch()
    record = {"ground_path": "1.jpg", "latitude": 51.5, "longitude": "-0.1", "timezone": "Europe/London"}
    records = [record | {"time": "2008-07-04 18:45:00.0"}, record | {"time": "2008-07-04 61:00:00"}, 7]
    (tmp_path / "train_metadata.json").write_text(json.dumps(records))
    dataset = read_dataset(tmp_path / "train_metadata.json")
    assert dataset.samples == [
        Sample(tmp_path / "train/1.jpg", 18.75, dt.date(2008, 7, 4), None, Place(51.5, -0.1))
    ]
    assert "record 2" in dataset.problems[0] and "record 3" in dataset.problems[1]


def test_a_folder_is_read_from_exif_and_grouped_by_album(tmp_path):
    for album, taken in (("rome", "2019:05:06 07:15:00"), ("oslo", "2020:01:02 23:00:00"), ("scans", None)):
        exif = Image.Exif()
        if taken:
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
        (tmp_path / album).mkdir()
        Image.new("RGB", (8, 8)).save(tmp_path / album / "1.jpg", exif=exif)
    dataset = read_dataset(tmp_path)
    assert [(sample.group, sample.hours) for sample in dataset.samples] == [("oslo", 23), ("rome", 7.25)]
    assert "scans" in dataset.problems[0] and "no EXIF" in dataset.problems[0]
    assert read_dataset(tmp_path / "rome").samples[0].group == "2019-05-06"


@given(
    seconds=st.integers(0, 86399),
    date=st.none() | st.dates(dt.date(1900, 1, 1), dt.date(2100, 1, 1)),
    offset=st.none() | st.sampled_from([-9.5, 0.0, 5.75, 12.0]),
    place=st.none() | st.builds(Place, st.floats(-90, -1e-3), st.floats(-180, 180)),
    group=st.sampled_from([None, "=1+1", "Zürich, 2020"]),
)
def test_written_samples_read_back(tmp_path_factory, seconds, date, offset, place, group):
    folder = tmp_path_factory.getbasetemp().resolve()
    (folder / "-a.jpg").touch()
    (folder / "back.csv").unlink(missing_ok=True)
    write_dataset(
        folder / "back.csv", [Sample(folder / "-a.jpg", seconds / 3600, date, offset, place, group)]
    )
    (back,) = read_dataset(folder / "back.csv").samples
    assert back == Sample(folder / "-a.jpg", pytest.approx(seconds / 3600), date, offset, place, group)


def test_reading_and_scoring_load_no_torch():
    code = "import sys, ticl.features.review, ticl.evals.time_metrics; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
