"""CSV, Markdown and LaTeX in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ticl.files import write_text

Rows = Iterable[Sequence[object]]

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")
_FIGURE = re.compile(r"[+-]?\d[\d.,:]*( ?%| ± [\d.]+|e[+-]\d+)?|[-–]?")
_MARKDOWN = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_HTML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},  # after \\ they would be read as its arguments
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "→": r"$\rightarrow$",
        "–": "--",
    }
)


def csv_text(header: Sequence[str], rows: Rows) -> str:
    """Text that a spreadsheet would run as a formula gets a leading ', which `read_table` removes."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(_guard, header))
    writer.writerows(map(_guard, row) for row in rows)
    return buffer.getvalue()


def write_csv(path: Path, header: Sequence[str], rows: Rows, *, force: bool = False) -> None:
    text = csv_text(header, rows)
    # Excel needs the byte-order mark to show accents; other programs are better off without it.
    write_text(path, text if text.isascii() else "\ufeff" + text, force=force)


def markdown_table(header: Sequence[str], rows: Rows) -> str:
    """Padded, so that it reads in a terminal too. Format numbers first; None is an empty cell."""
    cells, numeric = _layout(header, rows)
    cells = [[escape_markdown(cell) for cell in row] for row in cells]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    shapes = list(zip(widths, numeric, strict=True))
    cells.insert(1, ["-" * (width - 1) + (":" if right else "-") for width, right in shapes])
    line = "| " + " | ".join(f"{{:{'>' if right else '<'}{width}}}" for width, right in shapes) + " |\n"
    return "".join(line.format(*row) for row in cells)


def latex_table(header: Sequence[str], rows: Rows) -> str:
    """A `tabular` for the booktabs package."""
    cells, numeric = _layout(header, rows)
    top, *body = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in cells)
    opening = r"\begin{tabular}{" + "".join("r" if right else "l" for right in numeric) + "}"
    return "\n".join([opening, r"\toprule", top, r"\midrule", *body, r"\bottomrule", "\\end{tabular}\n"])


def escape_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text)).translate(_HTML)


def one_line(text: str) -> str:
    """Without line breaks or terminal control codes."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


def _guard(value: object) -> object:
    if isinstance(value, str | Path) and _FORMULA.match(text := str(value)) and not _NUMBER.fullmatch(text):
        return "'" + text
    return value


def _layout(header: Sequence[str], rows: Rows) -> tuple[list[list[str]], list[bool]]:
    """All cells as text, and which columns hold figures."""
    cells = [["" if value is None else one_line(str(value)) for value in row] for row in (header, *rows)]
    return cells, [all(map(_FIGURE.fullmatch, column[1:])) for column in zip(*cells, strict=True)]
