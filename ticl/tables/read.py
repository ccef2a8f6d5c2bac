"""The one reader of delimited tables."""

import csv
import io
import itertools
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ticl.clock import parse_clock
from ticl.errors import TiclError
from ticl.tables import cells as parsers
from ticl.tables.cells import Moment, fold, parse_moment, parse_number

MAX_BYTES = 256 * 2**20
_HEADER_SEARCH_ROWS = 50
_SEPARATORS = ",;\t"
_NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null"})
_DEFUSED_FORMULA = re.compile(r"'+\s*[=+\-@]")  # as `write_csv` writes it
_QUALTRICS_IDS = re.compile(r"""\{["']ImportId["']""")  # the last of that platform's three header rows

# Each column's name in the code, with the other headings that mean it, best first.
Columns = Mapping[str, Sequence[str]]
T = TypeVar("T")


@dataclass(kw_only=True)
class Table:
    """Iterating gives the data rows."""

    path: Path
    header: list[str]
    columns: dict[str, int]  # the position of each wanted column that was found
    _rows: list[tuple[int, tuple[str, ...]]] = field(default_factory=list)
    _column_styles: dict[tuple[str, Callable], Any] = field(default_factory=dict)

    def __iter__(self) -> Iterator["Row"]:
        return (Row(table=self, line=line, cells=cells) for line, cells in self._rows)

    def column_style(self, name: str, judge: Callable[[set[str]], T]) -> T:
        """What `judge` makes of a whole column, such as the order of day and month. It is asked once."""
        if (name, judge) not in self._column_styles:
            self._column_styles[name, judge] = judge({row[name] for row in self})
        return self._column_styles[name, judge]


@dataclass(slots=True)
class Row:
    """A parsed cell is None if it holds no value, and raises a `TiclError` with the line if it is wrong."""

    table: Table
    line: int
    cells: tuple[str, ...]

    def __getitem__(self, name: str) -> str:
        """The trimmed text, with accents composed. Empty if the table lacks the column."""
        return unicodedata.normalize("NFC", self._as_written(name)).replace("\xa0", " ")

    def _as_written(self, name: str) -> str:
        index = self.table.columns.get(name, len(self.cells))
        text = self.cells[index].strip() if index < len(self.cells) else ""
        return text[1:] if text[:1] == "'" and _DEFUSED_FORMULA.match(text) else text

    def error(self, message: str) -> TiclError:
        return TiclError(f"{self.table.path}, line {self.line}: {message}")

    def parse(self, name: str, parser: Callable[[str], T]) -> T | None:
        """For example `row.parse("utc_offset", parse_offset)`."""
        text = self[name]
        if text.lower() in _NO_VALUE:
            return None
        try:
            return parser(unicodedata.normalize("NFKC", text))
        except TiclError as error:
            raise self.error(f"{name} {error}") from None

    def number(self, name: str, low: float = -math.inf, high: float = math.inf) -> float | None:
        return self.parse(name, lambda text: parse_number(text, low, high))

    def moment(self, name: str) -> Moment | None:
        """The other dates in the column decide whether 01/02/2024 is in January or February."""
        return self.parse(
            name, lambda text: parse_moment(text, self.table.column_style(name, parsers.day_comes_first))
        )

    def clock(self, name: str) -> float | None:
        """Hours since midnight. The other times in the column decide whether 13.25 can be taken as 13:25."""
        if not self.table.column_style(name, parsers.dots_mean_minutes):
            self.parse(name, parsers.check_dotted_time)
        return self.parse(name, parse_clock)

    def path(self, name: str, root: Path | None = None) -> Path:
        """Relative to `root` or the table's folder. Windows and macOS spellings find the file too."""
        written = self._as_written(name)
        if not written or "\0" in written:
            raise self.error(f"{name} {written!r} is not a file name")
        folder = self.table.path.parent if root is None else root
        portable = self[name].replace("\\", "/")
        spellings = dict.fromkeys((written, unicodedata.normalize("NFD", portable)))
        found = (text for text in spellings if text != portable and (folder / text).exists())
        return folder / next(found, portable)


def read_text(path: Path) -> str:
    """A UTF-8 file of at most `MAX_BYTES`."""
    if path.stat().st_size > MAX_BYTES:
        raise TiclError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise TiclError(f"{path} is not UTF-8 text; in a spreadsheet, save it as 'CSV UTF-8'") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise TiclError(f"{path} is not valid JSON: {error}") from None


def read_table(
    path: Path, required: Columns, optional: Columns | None = None, may_be_empty: bool = False
) -> Table:
    """Find the header by its column names, whatever the separator, case, order or rows above it.

    read_table(path, {"file": ["filename", "image"]}, {"date": [], "latitude": ["lat"]})
    """
    text = read_text(path)
    separator, header_line, table = _find_header(path, text, required, optional or {})
    width = max(index for index, heading in enumerate(table.header) if heading.strip()) + 1
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    last = 0
    try:
        for cells in reader:
            line, last = last + 1, reader.line_num
            content = "".join(cells).strip()
            if line <= header_line or content in ("", "```") or cells == table.header:
                continue
            if len(cells) > len(table.header) and "".join(cells[width:]).strip():
                raise TiclError(
                    f"{path}, line {line}: {len(cells)} cells under {width} headings; "
                    f"put quotes around values that contain {separator!r}"
                )
            if len(table._rows) < 2 and _QUALTRICS_IDS.match(content):
                table._rows.clear()  # the row above holds the questions' wording
            else:
                table._rows.append((line, tuple(cells)))
    except csv.Error as error:
        raise TiclError(f"{path}, line {last + 1}: check the quotes in this row ({error})") from None
    if not (table._rows or may_be_empty):
        raise TiclError(f"{path} has a header but no rows")
    return table


def heading_key(heading: str) -> str:
    """`Local Time`, `local_time` and `localTime (h)` are one heading."""
    return re.sub(r"\(.*\)$|\[.*\]$|[\W_]", "", fold(heading))


def _find_header(path: Path, text: str, required: Columns, optional: Columns) -> tuple[str, int, Table]:
    """The separator and the line that give the most of the wanted columns, and a table without rows."""
    keys = {name: [*map(heading_key, (name, *others))] for name, others in {**required, **optional}.items()}
    candidates = []
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text[: 2**20]), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # the wrong separator can make one endless cell
            for cells in filter(any, itertools.islice(reader, _HEADER_SEARCH_ROWS)):
                columns = _match(cells, keys)
                rank = (len(columns.keys() & required.keys()), len(columns), -reader.line_num, len(cells))
                candidates.append((rank, separator, reader.line_num, cells, columns))
    if not candidates:
        raise TiclError(f"{path} holds no table")
    _, separator, line, cells, columns = max(candidates, key=lambda candidate: candidate[0])
    if missing := [name for name in required if name not in columns]:
        name, found = missing[0], ", ".join(" ".join(cell.split()) for cell in cells)[:200]
        others = f" (or {', '.join(required[name])})" if required[name] else ""
        raise TiclError(f"{path} has no column {name!r}{others}; line {line} has: {found}")
    headings = [*map(heading_key, cells)]
    for index in columns.values():
        if headings.count(headings[index]) > 1:
            raise TiclError(f"{path}, line {line}: two columns are called {cells[index].strip()!r}")
    return separator, line, Table(path=path, header=cells, columns=columns)


def _match(cells: list[str], keys: Mapping[str, list[str]]) -> dict[str, int]:
    """The position of each name's best heading. A heading serves one name only."""
    unused = {heading_key(cell): index for index, cell in reversed(list(enumerate(cells)))}
    columns = {}
    for name, options in keys.items():
        if found := [key for key in options if key in unused]:
            columns[name] = unused.pop(found[0])
    return columns
