"""CSV, Markdown and LaTeX in which users' text stays text."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from tabulate import tabulate

from ticl.files import write_text

Rows = Iterable[Sequence[object]]

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")
_FIGURE = re.compile(r"[+-]?\d[\d.,:]*( ?%| ± [\d.]+|e[+-]\d+)?|[-–]?")
_MARKDOWN = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_HTML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# What tabulate leaves unescaped. After a row's \\, LaTeX would read [ or * as its argument.
_LATEX = str.maketrans(
    {"[": "{[}", "]": "{]}", "*": "{*}", "|": r"\textbar{}", "–": "--", "±": r"$\pm$", "×": r"$\times$"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", "→": r"$\rightarrow$"}
)


def csv_text(header: Sequence[str], rows: Rows) -> str:
    """Text that a spreadsheet would run as a formula gets a leading ', which `read_table` removes."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(_defuse_formula, header))
    writer.writerows(map(_defuse_formula, row) for row in rows)
    return buffer.getvalue()


def write_csv(path: Path, header: Sequence[str], rows: Rows, *, force: bool = False) -> None:
    text = csv_text(header, rows)
    # Excel needs the byte-order mark to show accents; other programs are better off without it.
    write_text(path, text if text.isascii() else "\ufeff" + text, force=force)


def markdown_table(header: Sequence[str], rows: Rows) -> str:
    """Padded, so that it reads in a terminal too. Format numbers first; None is an empty cell."""
    return _tabulate(header, rows, "pipe", escape_markdown)


def latex_table(header: Sequence[str], rows: Rows) -> str:
    """A `tabular` for the booktabs package."""
    return _tabulate(header, rows, "latex_booktabs", one_line).translate(_LATEX)


def figure(value: float | None, style: str = ".2f") -> str:
    return "–" if value is None else format(value, style)


def escape_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text)).translate(_HTML)


def one_line(text: str) -> str:
    """Without line breaks or terminal control codes."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def _defuse_formula(value: object) -> object:
    if isinstance(value, str | Path) and _FORMULA.match(text := str(value)) and not _NUMBER.fullmatch(text):
        return "'" + text
    return value


def _tabulate(header: Sequence[str], rows: Rows, style: str, escape: Callable[[str], str]) -> str:
    """Columns of figures are aligned right."""
    top, *body = (["" if value is None else escape(str(value)) for value in row] for row in (header, *rows))
    sides = ["right" if all(map(_FIGURE.fullmatch, column)) else "left" for column in zip(*body, strict=True)]
    return tabulate(body, top, style, disable_numparse=True, colalign=sides) + "\n"
