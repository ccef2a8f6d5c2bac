import csv
import datetime as dt
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml

from ticl import tables
from ticl.clock import parse_clock
from ticl.errors import TiclError
from ticl.tables import Moment, parse_moment, parse_number, parse_offset

JUNE = dt.date(2024, 6, 21)


@pytest.fixture
def read(tmp_path):
    def call(text):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return tables.read_table(path, {"file": ["image"]}, {"local_time": ["time"], "lat": [], "date": []})

    return call


@pytest.mark.parametrize(
    "text",
    [
        "file,local_time,lat\né.jpg,22:30,-1.5\n",
        "\ufeffFILE;Local Time;Lat (°)\r\né.jpg;22.30;-1,5\r\n;;\r\n",
        "My photos, 2024\n\nlat\ttime\timage\n\n−1.5\t10:30 PM\te\u0301.jpg",
        'sep=,\r"file", "time", "lat",\r é.jpg , "22:30", "-1,5",\r',
        "```csv\nfile,time,lat,notes\né.jpg,２２:３０,-15e-1\nfile,time,lat,notes\n```\n",
        "time,file,local_time,lat\n9:00,é.jpg,22:30,-1.5\n",
    ],
)
def test_files_as_people_save_them_read_alike(read, text):
    rows = [(row["file"], row.parse("local_time", parse_clock), row.number("lat")) for row in read(text)]
    assert rows == [("é.jpg", 22.5, -1.5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no table"),
        ("file,lat\n", "header but no rows"),
        ("name;lat\na;1\n", r"no column 'file' \(or image\); line 1 has: name, lat"),
        ("file,lat,Lat\na,1,2\n", "two columns are called 'lat'"),
        ("file,lat\na,1,5\n", "line 2: 3 cells under 2 headings"),
        ('file,lat\na,1\n"b,2\nc,3\n', "line 3: check the quotes"),
        ('Title\nfile,lat\n"a\nb",1\n\nc,north\n', "line 6: lat 'north' is not a number"),
        ("file,lat\na,91\n", "'91' is outside -90 to 90"),
        ("file\né".encode("cp1252"), "not UTF-8"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(TiclError, match=message):
        [row.number("lat", -90, 90) for row in read(text)]


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**30)
    with pytest.raises(TiclError, match="limit of 256 MB"):
        tables.read_table(tmp_path / "huge.csv", {"file": []})


def test_missing_values_and_columns_are_none(read):
    assert [(row.number("lat"), row.moment("date")) for row in read("file,lat\na\nb,n/a\n")] == [
        (None, None)
    ] * 2


def test_paths_from_other_systems_find_the_file(read, tmp_path):
    photo = tmp_path / "in" / unicodedata.normalize("NFD", "é.jpg")
    photo.parent.mkdir()
    photo.touch()
    assert all(row.path("file").samefile(photo) for row in read("file\nin\\é.jpg\nin/e\u0301.jpg\n"))


def test_the_column_decides_the_order_of_day_and_month(read):
    def first_date(other):
        return next(iter(read(f"file,date\na,01/02/2024\nb,{other}\n"))).moment("date").date

    assert first_date("13/02/2024") == dt.date(2024, 2, 1)
    assert first_date("2/13/2024") == dt.date(2024, 1, 2)
    for other in ("03/04/2024", "13/02/2024\nc,2/13/2024"):
        with pytest.raises(TiclError, match=r"line 2: date '01/02/2024' could be 1 February or 2 January"):
            first_date(other)


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2024:06:21 22:30:00", Moment(JUNE, 22.5)),
        ("2024-06-21T22:30:00.000Z", Moment(JUNE, 22.5, 0)),
        ("2024-06-21 22:30-0330", Moment(JUNE, 22.5, -3.5)),
        ("6/21/24 10:30 PM", Moment(JUNE, 22.5)),
        ("June 21st, 2024", Moment(JUNE)),
        ("21st of June 2024", Moment(JUNE)),
        ("2024-06-20 24:00", Moment(JUNE, 0)),
        ("45464", Moment(JUNE)),
        ("45464,75", Moment(JUNE, 18)),
    ],
)
def test_moments(text, moment):
    assert parse_moment(text) == moment


def test_a_cell_cannot_say_today():
    """The table would mean something else tomorrow."""
    with pytest.raises(TiclError, match="not a date"):
        parse_moment("Today")


@given(
    st.dates(dt.date(1970, 1, 1), dt.date(2060, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y"]),
)
def test_dates_round_trip(date, pattern):
    assert parse_moment(date.strftime(pattern)) == Moment(date)


@given(st.text("0123456789-+/.,: TZjune", max_size=26))
def test_cell_parsers_raise_only_our_error(text):
    for parser in (parse_moment, parse_number, parse_offset):
        try:
            assert parser(text) is not None
        except TiclError as error:
            assert "\n" not in str(error)


def test_numbers_and_offsets():
    assert {parse_number(text) for text in ("1234.5", "1234,5", "1.2345e3")} == {1234.5}
    assert parse_number("58,380", -90, 90) == 58.38
    assert [parse_offset(text) for text in ("+05:30", "5,5", "UTC-3", "-0330", "Z")] == [
        5.5,
        5.5,
        -3,
        -3.5,
        0,
    ]
    for parser, text in [
        *((parse_number, text) for text in ("1,234", "1.234,5", "inf")),
        (parse_offset, "5.30"),
    ]:
        with pytest.raises(TiclError):
            parser(text)


@given(st.text("=+-@'\",;aé1 ", min_size=1).map(str.strip).filter(bool))
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    tables.write_csv(path, ["name", "value"], [[text, -1.5]], force=True)
    (row,) = tables.read_table(path, {"name": [], "value": []})
    assert (row["name"], row["value"]) == (text, "-1.5")
    cell = list(csv.reader(io.StringIO(tables.read_text(path))))[1][0]
    assert cell[0] not in "=+-@" or cell[1:].isdigit()


@given(st.text("<>&b*_`[]()|\\~!a", min_size=1))
def test_markdown_renders_text_as_itself(text):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    assert f'left">{escapeHtml(text)}</td>' in html(tables.markdown_table(["name", "n"], [[text, 1]]))


def test_latex_escapes_and_aligns():
    text = tables.latex_table(["Method", "FID ↓"], [[r"\input{a_b} 5%", "1.5 ± 0.2"]])
    assert text.startswith(r"\begin{tabular}{lr}")
    assert r"\textbackslash{}input\{a\_b\} 5\% & 1.5 $\pm$ 0.2 \\" in text
    assert " {[}a{]} " in tables.latex_table(["Method"], [["[a]"]])
