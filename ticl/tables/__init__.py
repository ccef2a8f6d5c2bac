"""Tables as people save them, and tables that are safe to open."""

from ticl.tables.cells import Moment, parse_moment, parse_number, parse_offset
from ticl.tables.read import Row, Table, read_table, read_text
from ticl.tables.write import csv_text, latex_table, markdown_table, write_csv

__all__ = [
    "Moment",
    "Row",
    "Table",
    "csv_text",
    "latex_table",
    "markdown_table",
    "parse_moment",
    "parse_number",
    "parse_offset",
    "read_table",
    "read_text",
    "write_csv",
]
